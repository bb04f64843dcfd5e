// These calls label allocations for Caliper. ranklap does not follow allocations, so it ignores
// them, and says so once.
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

void cali_datatracker_track(const void* ptr, const char* label, size_t size);
void cali_datatracker_track_dimensional(const void* ptr, const char* label, size_t elem_size,
                                        const size_t* dimensions, size_t num_dimensions);
void cali_datatracker_untrack(const void* ptr);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#define CALI_DATATRACKER_TRACK(ptr, size) cali_datatracker_track(ptr, #ptr, size)
#define CALI_DATATRACKER_TRACK_DIMENSIONAL(ptr, ...) \
  cali_datatracker_track_dimensional(ptr, #ptr, __VA_ARGS__)
#define CALI_DATATRACKER_UNTRACK(ptr) cali_datatracker_untrack(ptr)
