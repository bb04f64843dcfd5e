// The bridge to GPTL, and to the fork in E3SM and CIME, which adds prefixes and names with a
// length. The two differ in what a handle points to, and the bridge only passes it on. Fortran's
// calls that run often are wrapped too, since they may reach the C functions within one file.
#include <climits>
#include <utility>

#include "bridge.hpp"

extern "C" [[gnu::weak, gnu::visibility("default")]] int omp_get_level() noexcept;

namespace ranklap::detail::bridge {
namespace {

Timers timers{RegionKind::gptl, "profile.gptl",
              "If the program has a static GPTL, link ranklap::gptl."};

struct Prefix {
  std::array<char, 127> text;  // as much as GPTL keeps
  std::size_t size;

  std::string_view view() const { return {text.data(), size}; }
};

std::atomic<bool> is_disabled{false};
Prefix serial_prefix{};  // As in GPTL, it changes only while no other thread runs timers.
thread_local Prefix thread_prefix{};
thread_local bool is_in_gptl = false;  // whose functions call each other

// Calls one of GPTL's functions, so that the wrappers which that calls only pass their calls on.
template <class... Parameter>
int pass_on(int (*next)(Parameter...), Parameter... arguments) {
  const bool was_in_gptl = std::exchange(is_in_gptl, true);
  const int result = next(arguments...);
  is_in_gptl = was_in_gptl;
  return result;
}

struct GivenName {
  const char* text;
  int size = INT_MAX;
};

template <auto start_or_stop>
void record(GivenName given) {
  if (is_in_gptl || is_disabled) return;
  const std::string_view name =
      fortran_text(given.text, static_cast<std::size_t>(std::max(given.size, 0)));
  if (serial_prefix.size + thread_prefix.size == 0) {
    (timers.*start_or_stop)(name);
  } else {
    (timers.*start_or_stop)(JoinedName{serial_prefix.view(), thread_prefix.view(), name});
  }
}

template <class... Parameter>
int start(GivenName name, int (*next)(Parameter...), Parameter... arguments) {
  const int result = pass_on(next, arguments...);
  if (result == 0) record<&Timers::start>(name);
  return result;
}

template <class... Parameter>
int stop(GivenName name, int (*next)(Parameter...), Parameter... arguments) {
  record<&Timers::stop>(name);
  return pass_on(next, arguments...);
}

// The program gives such a timer its time afterwards, so there is no moment at which it runs.
template <class... Parameter>
int add_time(int (*next)(Parameter...), Parameter... arguments) {
  static std::atomic<bool> is_noted{false};
  if (timers.are_wanted() && !is_disabled && !is_noted.exchange(true)) {
    client::call(&RuntimeTable::note_problem, problem::ignored_call,
                 to_text("the times given to GPTLstartstop_val are only in GPTL's own table."));
  }
  return pass_on(next, arguments...);
}

int set_prefix(const char* text, int size, int result) {
  if (result != 0 || is_disabled) return result;
  Prefix& prefix = omp_get_level != nullptr && omp_get_level() > 0 ? thread_prefix : serial_prefix;
  prefix.size = std::min(static_cast<std::size_t>(std::max(size, 0)), prefix.text.size());
  std::copy_n(text, prefix.size, prefix.text.data());
  return result;
}

int set_disabled(bool disabled, int result) {
  is_disabled = disabled;
  return result;
}

}  // namespace

RANKLAP_DETAIL_BRIDGE(gptl, timers)

RANKLAP_DETAIL_BRIDGED_ALWAYS(GPTLstart, int, const char* name) {
  return start({name}, RANKLAP_DETAIL_NEXT(GPTLstart), name);
}
RANKLAP_DETAIL_BRIDGED_ALWAYS(GPTLstop, int, const char* name) {
  return stop({name}, RANKLAP_DETAIL_NEXT(GPTLstop), name);
}
RANKLAP_DETAIL_BRIDGED(GPTLstart_handle, int, const char* name, void* handle) {
  return start({name}, RANKLAP_DETAIL_NEXT(GPTLstart_handle), name, handle);
}
RANKLAP_DETAIL_BRIDGED(GPTLstop_handle, int, const char* name, void* handle) {
  return stop({name}, RANKLAP_DETAIL_NEXT(GPTLstop_handle), name, handle);
}
RANKLAP_DETAIL_BRIDGED(GPTLstartf, int, const char* name, int size) {
  return start({name, size}, RANKLAP_DETAIL_NEXT(GPTLstartf), name, size);
}
RANKLAP_DETAIL_BRIDGED(GPTLstopf, int, const char* name, int size) {
  return stop({name, size}, RANKLAP_DETAIL_NEXT(GPTLstopf), name, size);
}
RANKLAP_DETAIL_BRIDGED(GPTLstartf_handle, int, const char* name, int size, void* handle) {
  return start({name, size}, RANKLAP_DETAIL_NEXT(GPTLstartf_handle), name, size, handle);
}
RANKLAP_DETAIL_BRIDGED(GPTLstopf_handle, int, const char* name, int size, void* handle) {
  return stop({name, size}, RANKLAP_DETAIL_NEXT(GPTLstopf_handle), name, size, handle);
}

// Fortran passes a length as size_t or as int, and GPTL reads an int.
RANKLAP_DETAIL_BRIDGED(gptlstart_, int, const char* name, std::size_t size) {
  return start({name, static_cast<int>(size)}, RANKLAP_DETAIL_NEXT(gptlstart_), name, size);
}
RANKLAP_DETAIL_BRIDGED(gptlstop_, int, const char* name, std::size_t size) {
  return stop({name, static_cast<int>(size)}, RANKLAP_DETAIL_NEXT(gptlstop_), name, size);
}
RANKLAP_DETAIL_BRIDGED(gptlstart_handle_, int, const char* name, void* handle, std::size_t size) {
  return start({name, static_cast<int>(size)}, RANKLAP_DETAIL_NEXT(gptlstart_handle_), name, handle,
               size);
}
RANKLAP_DETAIL_BRIDGED(gptlstop_handle_, int, const char* name, void* handle, std::size_t size) {
  return stop({name, static_cast<int>(size)}, RANKLAP_DETAIL_NEXT(gptlstop_handle_), name, handle,
              size);
}

RANKLAP_DETAIL_BRIDGED(GPTLstartstop_val, int, const char* name, double time) {
  return add_time(RANKLAP_DETAIL_NEXT(GPTLstartstop_val), name, time);
}
RANKLAP_DETAIL_BRIDGED(GPTLstartstop_vals, int, const char* name, double time, int calls) {
  return add_time(RANKLAP_DETAIL_NEXT(GPTLstartstop_vals), name, time, calls);
}
RANKLAP_DETAIL_BRIDGED(GPTLstartstop_valsf, int, const char* name, int size, double time,
                       int calls) {
  return add_time(RANKLAP_DETAIL_NEXT(GPTLstartstop_valsf), name, size, time, calls);
}

// An MPI_Comm is an int or a pointer, and is passed in a register either way.
RANKLAP_DETAIL_BRIDGED(GPTLbarrier, int, void* comm, const char* name) {
  record<&Timers::start>({name});
  const int result = pass_on(RANKLAP_DETAIL_NEXT(GPTLbarrier), comm, name);
  record<&Timers::stop>({name});
  return result;
}

RANKLAP_DETAIL_BRIDGED(GPTLprefix_set, int, const char* text) {
  return set_prefix(text, static_cast<int>(std::strlen(text)),
                    RANKLAP_DETAIL_NEXT(GPTLprefix_set)(text));
}
RANKLAP_DETAIL_BRIDGED(GPTLprefix_setf, int, const char* text, int size) {
  return set_prefix(text, size, RANKLAP_DETAIL_NEXT(GPTLprefix_setf)(text, size));
}
RANKLAP_DETAIL_BRIDGED(GPTLprefix_unset, int, void) {
  return set_prefix("", 0, RANKLAP_DETAIL_NEXT(GPTLprefix_unset)());
}
RANKLAP_DETAIL_BRIDGED(GPTLdisable, int, void) {
  return set_disabled(true, RANKLAP_DETAIL_NEXT(GPTLdisable)());
}
RANKLAP_DETAIL_BRIDGED(GPTLenable, int, void) {
  return set_disabled(false, RANKLAP_DETAIL_NEXT(GPTLenable)());
}
RANKLAP_DETAIL_BRIDGED(gptldisable_, int, void) {
  return set_disabled(true, RANKLAP_DETAIL_NEXT(gptldisable_)());
}
RANKLAP_DETAIL_BRIDGED(gptlenable_, int, void) {
  return set_disabled(false, RANKLAP_DETAIL_NEXT(gptlenable_)());
}
RANKLAP_DETAIL_BRIDGED(GPTLfinalize, int, void) {
  serial_prefix.size = 0;
  return set_disabled(false, RANKLAP_DETAIL_NEXT(GPTLfinalize)());
}

}  // namespace ranklap::detail::bridge
