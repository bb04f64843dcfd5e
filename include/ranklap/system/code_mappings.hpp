// Finds the file that an address of code lies in, at the moment when that code runs. Later the
// library may have been unloaded, as MPI's own are in MPI_Finalize. A signal handler may use this:
// it reads /proc, allocates nothing and takes no lock of the dynamic linker's.
#pragma once

#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cstdint>
#include <new>
#include <string_view>
#include <utility>

#include <ranklap/base/memory_budget.hpp>
#include <ranklap/system/build_id.hpp>
#include <ranklap/system/memory_maps.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail {

// A CodeMapping is a range of addresses that holds code, or once did. It is never freed.
struct CodeMapping {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t inode = 0;
  std::uint64_t file_start = 0;  // where the file's first byte is loaded
  std::string_view path;         // empty for code that was made at run time
  BuildId build_id;
  FileStatus status;  // read only if there is no build id
  // It is false if /proc/self/map_files need not or cannot confirm that the mapping is still there.
  mutable std::atomic<bool> can_be_checked{false};
  const CodeMapping* next = nullptr;

  bool contains(std::uint64_t address) const noexcept { return start <= address && address < end; }
  std::string_view file_name() const noexcept { return path.substr(path.rfind('/') + 1); }
};

class CodeMappings {
 public:
  // Takes memory for the mappings, unless it has some already. Returns false if there is none.
  bool reserve(std::size_t bytes) noexcept {
    const Lock lock{mutex_};
    if (line_buffer_ != nullptr) return true;
    bytes = std::max(std::min(bytes, memory_budget.room(Priority::low) / 4), 8 * longest_line);
    void* const memory = memory_budget.allocate(bytes, Priority::normal);
    if (memory == nullptr) return false;
    line_buffer_ = new (memory) MapsBuffer;
    unused_ = static_cast<char*>(memory) + longest_line;
    unused_size_ = bytes - longest_line;
    return true;
  }

  // Returns null if the address is not one of code, /proc cannot be read, there is no room for
  // another mapping, or another thread is adding one for longer than `longest_wait`. The calling
  // thread must have all signals blocked.
  const CodeMapping* find(std::uint64_t address,
                          Nanoseconds longest_wait = 1'000'000'000) noexcept {
    if (const CodeMapping* known = find_known(address)) return known;
    if (!mutex_.lock_within(longest_wait)) return nullptr;
    const Lock lock{mutex_, std::adopt_lock};
    const CodeMapping* const added_meanwhile = find_known(address);
    return added_meanwhile != nullptr ? added_meanwhile : add(address);
  }

  // This adds no mapping, and so is quick for any address.
  const CodeMapping* find_known(std::uint64_t address) const noexcept {
    const CodeMapping* mapping = newest();
    while (mapping != nullptr && !(mapping->contains(address) && is_still_loaded(*mapping)))
      mapping = mapping->next;
    return mapping;
  }

 private:
  static constexpr std::size_t longest_line = sizeof(MapsBuffer);

  // The acquire pairs with the release in add().
  const CodeMapping* newest() const noexcept { return newest_.load(std::memory_order_acquire); }

  // Another library may have taken the place of one that was unloaded. The buffers are small, since
  // a signal handler may have little stack.
  static bool is_still_loaded(const CodeMapping& mapping) noexcept {
    if (!mapping.can_be_checked) return true;
    constexpr std::string_view folder = "/proc/self/map_files/";
    constexpr std::size_t digits = 16;
    std::array<char, folder.size() + 2 * digits + 2> link{};
    char* end = link.data() + folder.copy(link.data(), folder.size());
    end = std::to_chars(end, end + digits, mapping.start, 16).ptr;
    *end++ = '-';
    std::to_chars(end, end + digits, mapping.end, 16);
    std::array<char, 512> target;
    const std::string_view found = link_target(link.data(), target);
    return !found.empty() && found == mapping.path.substr(0, target.size());
  }

  // The dynamic linker's list begins with the files that the program started with, and has the
  // linker itself among them. That part never changes, so it needs no lock.
  static bool is_never_unloaded(const CodeMapping& mapping) noexcept {
    if (mapping.contains(::getauxval(AT_ENTRY)) ||
        mapping.contains(reinterpret_cast<std::uintptr_t>(&::getauxval)))
      return true;
    const std::uintptr_t linker = ::getauxval(AT_BASE);
    for (const link_map* file = _r_debug.r_map; linker != 0 && file != nullptr;
         file = file->l_next) {
      if (file->l_addr == mapping.file_start) return true;
      if (file->l_addr == linker) break;
    }
    return false;
  }

  const CodeMapping* add(std::uint64_t address) noexcept {
    if (unused_size_ < sizeof(CodeMapping) + longest_line) return nullptr;
    MemoryMapping line;
    std::uint64_t file_inode = 0;
    std::uint64_t file_start = 0;
    visit_mappings(*line_buffer_, [&](const MemoryMapping& mapping) {
      line = mapping;
      if (line.inode != 0 && std::exchange(file_inode, line.inode) != line.inode)
        file_start = line.start;
      return line.end <= address;
    });
    if (address < line.start || address >= line.end || !line.is_code) return nullptr;
    for (const CodeMapping* known = newest(); known != nullptr; known = known->next) {
      if (known->start != line.start || known->end != line.end || known->inode != line.inode)
        continue;
      known->can_be_checked = false;  // The check has failed, as it does once a file is replaced.
      return known;
    }

    CodeMapping& mapping = new_mapping(line.path);
    mapping.start = line.start;
    mapping.end = line.end;
    mapping.inode = line.inode;
    mapping.file_start = line.inode != 0 ? file_start : line.start;
    if (line.inode != 0) {
      mapping.can_be_checked =
          !is_never_unloaded(mapping);  // The check is much of a sample's cost.
      mapping.build_id = build_id_at(OwnMemory{}, mapping.file_start);
      if (mapping.build_id.size == 0 && !line.is_deleted)
        mapping.status = cached_status(mapping.path.data());
    }
    mapping.next = newest();
    newest_.store(&mapping, std::memory_order_release);
    return &mapping;
  }

  // The copy of the path follows the mapping, and ends in a NUL.
  CodeMapping& new_mapping(std::string_view path) noexcept {
    constexpr std::size_t word = alignof(CodeMapping);
    auto& mapping = *new (unused_) CodeMapping;
    char* const text = unused_ + sizeof(CodeMapping);
    text[path.copy(text, path.size())] = '\0';
    mapping.path = {text, path.size()};
    const std::size_t size = sizeof(CodeMapping) + path.size() / word * word + word;
    unused_ += size;
    unused_size_ -= size;
    return mapping;
  }

  std::atomic<const CodeMapping*> newest_{nullptr};
  Mutex mutex_;  // guards the rest
  MapsBuffer* line_buffer_ = nullptr;
  char* unused_ = nullptr;
  std::size_t unused_size_ = 0;
};

}  // namespace ranklap::detail
