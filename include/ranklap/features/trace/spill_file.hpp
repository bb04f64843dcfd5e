// Holds the chunks of a trace that no longer fit in memory. One thread at a time appends, and any
// thread may read what has been appended.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include <ranklap/system/file_systems.hpp>

namespace ranklap::detail {

// The file is unlinked at once, so that it disappears however the process ends. One page of it is
// mapped, which keeps it alive if the program closes its descriptor. Its contents can then still be
// read, and its inode number cannot pass to one of the program's files. Writing goes on in a new
// segment.
class SpillFile {
 public:
  Errno append(const std::string& folder, std::string_view data) {
    const Segment* last = newest();
    if (last == nullptr || !last->file.is_open()) {
      if (const Errno error = add_segment(folder)) return error;
    }
    const Errno error = newest()->file.write(data);
    if (error == 0) size_ += data.size();
    return error;
  }

  // Reads all or part of what one call of append() wrote.
  bool read(std::size_t offset, void* into, std::size_t size) const {
    const Segment* segment = newest();
    while (segment->first_offset > offset) segment = segment->earlier;
    offset -= segment->first_offset;
    if (const int file = segment->file.number(); file >= 0)
      return ::pread(file, into, size, static_cast<off_t>(offset)) == static_cast<ssize_t>(size);
    // With an old size of 0, mremap maps the same file once more.
    void* whole = ::mremap(segment->first_page, 0, offset + size, MREMAP_MAYMOVE);
    if (whole == MAP_FAILED) return false;
    std::memcpy(into, static_cast<const char*>(whole) + offset, size);
    ::munmap(whole, offset + size);
    return true;
  }

  // Frees the disk. No thread may be reading.
  void release() {
    for (Segment* segment = newest_.exchange(nullptr); segment != nullptr;) {
      segment->file.close();
      ::munmap(segment->first_page, 1);
      delete std::exchange(segment, segment->earlier);
    }
  }

 private:
  struct Segment {
    Descriptor file;
    void* first_page;
    std::size_t first_offset;
    Segment* earlier;
  };

  // The acquire pairs with the release in add_segment().
  Segment* newest() const { return newest_.load(std::memory_order_acquire); }

  Errno add_segment(const std::string& folder) {
    // The kernel limits the mappings of a process, and the program needs them too.
    constexpr int most_segments = 1000;
    if (++segments_ > most_segments) return EBADF;
    std::string path = path_in(folder, ".ranklap-spill-XXXXXX");
    if (!file_system_answers(path)) return ETIMEDOUT;
    if (const Errno error = make_folders(folder)) return error;
    Descriptor file = Descriptor::make_temporary(path);
    if (!file.is_open()) return errno;
    void* page = ::mmap(nullptr, 1, PROT_READ, MAP_SHARED, file.number(), 0);
    const Errno error = page == MAP_FAILED ? errno : 0;
    ::unlink(path.c_str());
    if (error == 0)
      newest_.store(new Segment{std::move(file), page, size_, newest()}, std::memory_order_release);
    return error;
  }

  std::atomic<Segment*> newest_{nullptr};
  std::size_t size_ = 0;
  int segments_ = 0;
};

}  // namespace ranklap::detail
