// The bridge to DrHook, the tracer of ECMWF's IFS. Its Fortran and C interfaces all end in these
// two functions, which they call only under DR_HOOK=1.
#include "bridge.hpp"

namespace ranklap::detail::bridge {
namespace {

Timers timers{RegionKind::drhook, "profile.drhook",
              "Set DR_HOOK=1, and if the program has a static DrHook, link ranklap::drhook."};

// DrHook ends the innermost routine whatever name it is given, and programs do give wrong ones.
struct OpenRoutines {
  std::array<const Name*, 128> names;  // null where the given name has to do
  std::size_t count;
};
thread_local OpenRoutines routines{};

// The lengths come from Fortran as size_t, and from C as int. DrHook reads an int.
std::string_view name_of(const char* name, std::size_t size) {
  return fortran_text(name, static_cast<std::size_t>(std::max(static_cast<int>(size), 0)));
}

}  // namespace

RANKLAP_DETAIL_BRIDGE(drhook, timers)

RANKLAP_DETAIL_BRIDGED_ALWAYS(c_drhook_start_, void, const char* name, const int* thread, void* key,
                              const char* file, const int* bytes, std::size_t size,
                              std::size_t file_size) {
  RANKLAP_DETAIL_NEXT(c_drhook_start_)(name, thread, key, file, bytes, size, file_size);
  const Name* const started = timers.start(name_of(name, size));
  OpenRoutines& open = routines;
  if (open.count < open.names.size()) open.names[open.count] = started;
  ++open.count;
}

RANKLAP_DETAIL_BRIDGED_ALWAYS(c_drhook_end_, void, const char* name, const int* thread, void* key,
                              const char* file, const int* bytes, std::size_t size,
                              std::size_t file_size) {
  OpenRoutines& open = routines;
  const bool is_known = open.count > 0 && --open.count < open.names.size();
  const Name* const started = is_known ? open.names[open.count] : nullptr;
  timers.stop(started != nullptr ? std::string_view{started->text, started->size}
                                 : name_of(name, size));
  RANKLAP_DETAIL_NEXT(c_drhook_end_)(name, thread, key, file, bytes, size, file_size);
}

}  // namespace ranklap::detail::bridge
