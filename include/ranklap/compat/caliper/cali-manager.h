// This is Caliper's ConfigManager for C and C++. ConfigManager.h says what each function does.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "unsupported.h"

#ifdef __cplusplus
#include "ConfigManager.h"

extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct {
  void* addr;
  int idtor;  // unused, but programs initialise it
} cali_ConfigManager;

typedef struct {
  void* addr;
  int idtor;
} cali_SHROUD_capsule_data;

// This holds a string at addr.ccharp. Release it with cali_SHROUD_memory_destructor(&text.cxx).
typedef struct {
  cali_SHROUD_capsule_data cxx;
  union {
    const void* base;
    const char* ccharp;
  } addr;
  size_t elem_len;  // the string's length
} cali_SHROUD_array;

// Returns `manager`.
cali_ConfigManager* cali_ConfigManager_new(cali_ConfigManager* manager);
void cali_ConfigManager_delete(cali_ConfigManager* manager);

void cali_ConfigManager_set_default_parameter(cali_ConfigManager* manager, const char* key,
                                              const char* value);
void cali_ConfigManager_set_default_parameter_for_config(cali_ConfigManager* manager,
                                                         const char* channel, const char* key,
                                                         const char* value);
void cali_ConfigManager_add(cali_ConfigManager* manager, const char* config);
void cali_ConfigManager_add_config_spec(cali_ConfigManager* manager, const char* json);
void cali_ConfigManager_add_option_spec(cali_ConfigManager* manager, const char* json);
bool cali_ConfigManager_error(cali_ConfigManager* manager);
void cali_ConfigManager_error_msg_bufferify(cali_ConfigManager* manager, cali_SHROUD_array* text);
void cali_ConfigManager_start(cali_ConfigManager* manager);
void cali_ConfigManager_stop(cali_ConfigManager* manager);
void cali_ConfigManager_flush(cali_ConfigManager* manager);

void cali_SHROUD_memory_destructor(cali_SHROUD_capsule_data* memory);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
