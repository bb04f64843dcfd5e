// These attribute types and properties have Caliper's values, since programs combine them.
#pragma once

#include <stdint.h>

typedef uint64_t cali_id_t;
#define CALI_INV_ID UINT64_MAX

typedef enum {
  CALI_TYPE_INV = 0,
  CALI_TYPE_INT = 2,
  CALI_TYPE_UINT = 3,
  CALI_TYPE_STRING = 4,
  CALI_TYPE_ADDR = 5,
  CALI_TYPE_DOUBLE = 6,
  CALI_TYPE_BOOL = 7
} cali_attr_type;

typedef enum {
  CALI_ATTR_DEFAULT = 0,
  CALI_ATTR_NESTED = 0x100,

  // With any of these three, a value is metadata and never a region.
  CALI_ATTR_SKIP_EVENTS = 0x40,
  CALI_ATTR_HIDDEN = 0x80,
  CALI_ATTR_GLOBAL = 0x200,

  // A number is added to a count of the innermost open region.
  CALI_ATTR_AGGREGATABLE = 0x800,

  // All threads share the attribute's values, so one thread may end what another began.
  CALI_ATTR_SCOPE_PROCESS = 12,

  // The regions of an attribute of level 4 or higher are phases.
  CALI_ATTR_LEVEL_0 = 0,
  CALI_ATTR_LEVEL_1 = 0x10000,
  CALI_ATTR_LEVEL_2 = 0x20000,
  CALI_ATTR_LEVEL_3 = 0x30000,
  CALI_ATTR_LEVEL_4 = 0x40000,
  CALI_ATTR_LEVEL_5 = 0x50000,
  CALI_ATTR_LEVEL_6 = 0x60000,
  CALI_ATTR_LEVEL_7 = 0x70000,

  // These tell Caliper how to store a value. ranklap ignores them.
  CALI_ATTR_ASVALUE = 1,
  CALI_ATTR_NOMERGE = 2,
  CALI_ATTR_SCOPE_THREAD = 20,
  CALI_ATTR_UNALIGNED = 0x400
} cali_attr_properties;

#define CALI_ATTR_SCOPE_MASK 60
#define CALI_ATTR_LEVEL_MASK 0x70000
