// This is Caliper's annotation interface, recorded by ranklap. It needs C99, or C++11 or later.
// docs/caliper.md says what is the same, what is different and what is absent.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "cali_definitions.h"
#include "caliper-config.h"
#include "common/cali_types.h"
#include "unsupported.h"

#ifdef __cplusplus
#include <iostream>  // Caliper's cali.h includes it, and programs rely on that.
#include <map>
#include <string>

extern "C" {
#endif
#pragma GCC visibility push(default)

// ranklap starts by itself at first use. These start it now, and never communicate.
void cali_init(void);
int cali_is_initialized(void);

const char* cali_caliper_version(void);

// CALI_CONFIG has an effect if the environment names no channel, and a default scope of "process"
// turns on openmp.nest. Other settings are ignored, and a run that measures anything says so once.
void cali_config_preset(const char* key, const char* value);
void cali_config_set(const char* key, const char* value);
void cali_config_allow_read_env(int allow);

// Writes this rank's output for the environment's channels. It never communicates, and resets
// nothing.
void cali_flush(int flush_opts);

void cali_begin_region(const char* name);
void cali_end_region(const char* name);

// Phases are the regions that level=phase selects.
void cali_begin_phase(const char* name);
void cali_end_phase(const char* name);

// Communication regions are recorded as ordinary regions.
void cali_begin_comm_region(const char* name);
void cali_end_comm_region(const char* name);

// These add to the metadata of every later report.
void cali_set_global_double_byname(const char* attr_name, double val);
void cali_set_global_int_byname(const char* attr_name, int val);
void cali_set_global_string_byname(const char* attr_name, const char* val);
void cali_set_global_uint_byname(const char* attr_name, uint64_t val);

// An attribute has the properties that it was first given. Its type is not checked.
cali_id_t cali_create_attribute(const char* name, cali_attr_type type, int properties);
cali_id_t cali_find_attribute(const char* name);
cali_id_t cali_make_loop_iteration_attribute(const char* name);
const char* cali_attribute_name(cali_id_t attr_id);
cali_attr_type cali_attribute_type(cali_id_t attr_id);
int cali_attribute_properties(cali_id_t attr_id);

// Beginning a string opens a region of that name. Any other value opens one named after the
// attribute, which for an integer is an iteration with that index.
void cali_begin(cali_id_t attr);
void cali_begin_double(cali_id_t attr, double val);
void cali_begin_int(cali_id_t attr, int val);
void cali_begin_string(cali_id_t attr, const char* val);
void cali_begin_byname(const char* attr_name);
void cali_begin_double_byname(const char* attr_name, double val);
void cali_begin_int_byname(const char* attr_name, int val);
void cali_begin_string_byname(const char* attr_name, const char* val);

// Setting replaces the attribute's open region. If it has none, the value is metadata, or a new
// region if the attribute is CALI_ATTR_NESTED.
void cali_set_double(cali_id_t attr, double val);
void cali_set_int(cali_id_t attr, int val);
void cali_set_string(cali_id_t attr, const char* val);
void cali_set_double_byname(const char* attr_name, double val);
void cali_set_int_byname(const char* attr_name, int val);
void cali_set_string_byname(const char* attr_name, const char* val);

void cali_end(cali_id_t attr);
void cali_end_byname(const char* attr_name);

#ifdef __cplusplus
}

namespace cali {
using config_map_t = std::map<std::string, std::string>;

// ranklap has no services to make a channel of, so this says so and returns CALI_INV_ID.
cali_id_t create_channel(const char* name, int flags, const config_map_t& config);
}  // namespace cali
#endif
#pragma GCC visibility pop

#include "cali_macros.h"
