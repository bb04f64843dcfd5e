// This is the hot path for C and Fortran. It has its own file so that it can be optimised even in a
// debug build.
#undef RANKLAP_DISABLE  // A flag for the whole build must not remove the definitions.

#include <ranklap/ranklap.h>

#include "labels.hpp"

using ranklap::RegionKind;
using namespace ranklap::detail;

void ranklap_begin_region(const char* name) { begin_text(name); }
void ranklap_end_region(const char* name) { end_text(name); }

void ranklap_begin_iteration(const char* name, int64_t index) {
  begin_text(name, RegionKind::iteration, &index);
}
void ranklap_end_iteration(const char* name) { end_text(name); }

void ranklap_add_count(const char* name, double amount) { count_text(name, amount); }

void* ranklap_detail_enter(const char* name) { return enter_text(name, RegionKind::region); }

void* ranklap_detail_enter_iteration(const char* name, int64_t index) {
  return enter_text(name, RegionKind::iteration, &index);
}

void ranklap_detail_leave(void* const* region) { leave_if_entered(*region); }

// The Fortran module calls these.
extern "C" {

void ranklap_detail_begin_sized(const char* name, std::size_t size) {
  begin_text(FortranText{name, size});
}

void ranklap_detail_begin_iteration_sized(const char* name, std::size_t size, int64_t index) {
  begin_text(FortranText{name, size}, RegionKind::iteration, &index);
}

void ranklap_detail_end_sized(const char* name, std::size_t size) {
  end_text(FortranText{name, size});
}

void ranklap_detail_add_count_sized(const char* name, std::size_t size, double amount) {
  count_text(FortranText{name, size}, amount);
}

}  // extern "C"
