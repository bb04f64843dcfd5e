// Reads the process's mappings from /proc. It allocates nothing and takes no lock, so a signal
// handler may use it.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include <ranklap/system/proc.hpp>

namespace ranklap::detail {

struct MemoryMapping {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t inode = 0;
  std::string_view path;  // empty unless it is a file's, or "[vdso]"
  bool is_readable = false;
  bool is_code = false;
  bool is_deleted = false;
};

// A line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH".
inline MemoryMapping parse_mapping(std::string_view line) noexcept {
  constexpr std::string_view deleted = " (deleted)";
  MemoryMapping mapping;
  mapping.start = leading_number(line, 16);
  mapping.end = number_after(line, "-", 16);
  line.remove_prefix(line.find(' ') + 1);
  mapping.is_readable = starts_with(line, "r");
  mapping.is_code = line.size() > 2 && line[2] == 'x';
  for (int word = 0; word < 3; ++word) line.remove_prefix(line.find(' ') + 1);
  mapping.inode = leading_number(line, 10);
  line.remove_prefix(std::min(line.find_first_of("/["), line.size()));
  mapping.is_deleted =
      line.size() > deleted.size() && line.substr(line.size() - deleted.size()) == deleted;
  if (mapping.is_deleted) line.remove_suffix(deleted.size());
  if (starts_with(line, "/") || line == "[vdso]") mapping.path = line;
  return mapping;
}

using MapsBuffer = std::array<char, PATH_MAX + 256>;

// Visits the mappings in the order of their addresses, for as long as `visit` returns true. A path
// lies in the buffer, and is cut short if it does not fit.
template <class Visit>
void visit_mappings(MapsBuffer& buffer, const Visit& visit) {
  // qemu emulates only the first file, which is empty if the main thread has called pthread_exit.
  for (const char* path : {"/proc/self/maps", "/proc/thread-self/maps"}) {
    const ProcFile maps{path};
    std::uint64_t offset = 0;
    std::string_view rest;
    bool is_cut = false;
    for (;;) {
      const std::size_t kept = rest.size();
      if (kept > 0) std::memmove(buffer.data(), rest.data(), kept);
      const std::size_t size = maps.read(buffer.data() + kept, buffer.size() - kept, offset);
      if (size == 0) break;
      offset += size;
      rest = {buffer.data(), kept + size};
      for (std::size_t end = 0;
           (end = rest.find('\n')) != rest.npos || rest.size() == buffer.size();) {
        const bool is_new_line = !std::exchange(is_cut, end == rest.npos);
        if (is_new_line && !visit(parse_mapping(rest.substr(0, end)))) return;
        rest.remove_prefix(is_cut ? rest.size() : end + 1);
      }
    }
    if (offset > 0) return;
  }
}

// Returns whether a signal's frame might overflow another thread's stack. The C library keeps a
// thread's list of robust mutexes at the top of that stack, so the mapping below it gives the size.
inline bool has_small_stack(int thread) {
  void* list = nullptr;
  std::size_t size = 0;
  if (thread == getpid() || ::syscall(SYS_get_robust_list, thread, &list, &size) != 0) return false;
  const auto top = reinterpret_cast<std::uintptr_t>(list);
  bool is_small = false;
  MapsBuffer buffer;
  visit_mappings(buffer, [&](const MemoryMapping& mapping) {
    is_small = top < mapping.end && top - mapping.start < small_stack_size / 2;
    return top >= mapping.end;
  });
  return is_small;
}

}  // namespace ranklap::detail
