// Where a process's trace events wait to be written: a fixed amount of memory, cut into chunks
// that each thread fills on its own. When none is free, the oldest full one is moved to disk or
// given up. A reader takes no lock, so the watchdog can read while a thread is stopped anywhere.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/record/call_tree.hpp>
#include <ranklap/system/files.hpp>

namespace ranklap::detail {

using Word = std::uint64_t;

// One call of a region.
struct TraceEvent {
  std::uint32_t path = 0;  // its node's index in the lane
  Ticks start = 0;
  Ticks end = 0;
  bool has_index = false;
  std::int64_t index = 0;
};

// A chunk is these words, and then events. Every word is stored with release and loaded with
// acquire: a reader that has seen any word of a chunk's next use will then see its new serial.
enum ChunkHeader : std::size_t {
  chunk_serial,  // counts up from 1, each time that any chunk is handed out
  chunk_lane,
  chunk_used,  // in words, with this header
  chunk_next,  // in the queue of full chunks
  chunk_header_size
};

[[gnu::always_inline]] inline void publish(Word& place, Word value) noexcept {
  __atomic_store_n(&place, value, __ATOMIC_RELEASE);
}

inline Word published(const Word& place) noexcept {
  return __atomic_load_n(&place, __ATOMIC_ACQUIRE);
}

// An event is its start, then its length in the upper half of a word whose lower half is its path
// and two flags. A length that does not fit there, and an index, take a further word each.
inline constexpr std::size_t longest_event = 4;
inline constexpr Word event_is_long = 1;
inline constexpr Word event_has_index = 2;

// One thread's chunk.
struct TraceChunk {
  Word* chunk = nullptr;
  std::size_t used = 0;
  std::size_t limit = 0;  // while `used` is below it, any event fits

  [[gnu::always_inline]] bool has_room() const noexcept { return used < limit; }

  // `index` is an iteration's, else null.
  [[gnu::always_inline]] void write(std::uint32_t path, Ticks start, Ticks end,
                                    const std::int64_t* index) noexcept {
    Word* const words = chunk;
    const std::size_t first = used;
    std::size_t next = first + 2;
    const auto length = static_cast<Word>(end - start);
    Word packed = length << 32U | Word{path} << 2U;
    if (__builtin_expect(length >> 32U != 0, 0)) {
      packed |= event_is_long;
      publish(words[next++], length);
    }
    if (index != nullptr) {
      packed |= event_has_index;
      publish(words[next++], static_cast<Word>(*index));
    }
    publish(words[first], static_cast<Word>(start));
    publish(words[first + 1], packed);
    used = next;
    publish(words[chunk_used], next);
  }
};

// Reads the event at `at` in a copy of a chunk, and moves past it. False at the chunk's end.
inline bool read_event(const std::vector<Word>& chunk, std::size_t& at, TraceEvent& event) {
  const Word* const words = chunk.data();
  if (at >= words[chunk_used] || at + longest_event > chunk.size()) return false;
  const Word start = words[at++];
  const Word packed = words[at++];
  event.path = static_cast<std::uint32_t>(packed) >> 2U;
  event.start = static_cast<Ticks>(start);
  event.end =
      static_cast<Ticks>(start + ((packed & event_is_long) != 0 ? words[at++] : packed >> 32U));
  event.has_index = (packed & event_has_index) != 0;
  if (event.has_index) event.index = static_cast<std::int64_t>(words[at++]);
  return true;
}

struct StoreLimits {
  std::size_t memory = 0;
  std::size_t disk = 0;
  bool keep_last = false;
  std::string folder;  // for the spill file
};

class TraceStore {
 public:
  static constexpr std::size_t least_memory = 16 * 1024;

  enum class Refusal { none, no_memory, threads, max_size, disk };

  explicit TraceStore(StoreLimits given)
      : limits(std::move(given)),
        chunk_words_(std::clamp<std::size_t>(limits.memory / 256, 512, 65536) / sizeof(Word)),
        chunks_(std::max(limits.memory, least_memory) / chunk_bytes()) {}

  // Gives `pen` an empty chunk in place of the one it has. After a refusal it has none.
  Refusal refill(TraceChunk& pen, int lane) {
    const std::lock_guard<std::mutex> lock{mutex_};
    if (released_ || !map()) return Refusal::no_memory;
    if (pen.chunk != nullptr) enqueue(pen.chunk);
    pen = {};
    Word* chunk = nullptr;
    if (const Word serial = serial_.load(std::memory_order_relaxed); serial < chunks_) {
      chunk = chunk_at(serial);
    } else if (queued_ == 0) {
      return Refusal::threads;
    } else {
      chunk = chunk_at(oldest_);
      if (const Refusal refusal = limits.keep_last ? Refusal::none : spill(chunk);
          refusal != Refusal::none) {
        return refusal;
      }
      oldest_ = chunk[chunk_next];
      --queued_;
    }
    const Word serial = serial_.load(std::memory_order_relaxed) + 1;
    publish(chunk[chunk_serial], 0);  // no reader is to pair the new serial with the old events
    publish(chunk[chunk_lane], static_cast<Word>(lane));
    publish(chunk[chunk_used], chunk_header_size);
    publish(chunk[chunk_serial], serial);
    serial_.store(serial, std::memory_order_release);
    pen = {chunk, chunk_header_size, chunk_words_ - longest_event + 1};
    return Refusal::none;
  }

  // Returns the memory and the disk. The addresses stay valid, for a thread that is still writing.
  void release() {
    const std::lock_guard<std::mutex> lock{mutex_};
    released_ = true;
    if (words_ != nullptr) ::madvise(words_, chunks_ * chunk_bytes(), MADV_DONTNEED);
    if (file_ >= 0) ::close(file_);
  }

  // Why the last refusal for want of memory or disk came.
  Errno error() const { return error_.load(std::memory_order_relaxed); }

  // Copies each chunk that had been handed out when it was made, about the newest first.
  class Reader {
   public:
    explicit Reader(const TraceStore& store)
        : store_(store),
          newest_(store.serial_.load(std::memory_order_acquire)),
          in_memory_(std::min<Word>(newest_, store.chunks_)) {
      for (std::size_t i = 0; i < in_memory_.size(); ++i)
        in_memory_[i] = {published(store.chunk_at(i)[chunk_serial]), i};
      std::sort(in_memory_.begin(), in_memory_.end());
      left_in_memory_ = in_memory_.size();
    }

    // False when there are no more.
    bool next(std::vector<Word>& copy) {
      if (copy.size() != store_.chunk_words_) copy = std::vector<Word>(store_.chunk_words_);
      while (left_in_memory_ > 0) {
        if (copy_from_memory(in_memory_[--left_in_memory_], copy)) return true;
      }
      // A chunk that was taken for other events before it could be copied is on disk by now.
      if (left_on_disk_ == SIZE_MAX)
        left_on_disk_ = store_.spilled_.load(std::memory_order_acquire);
      const std::size_t bytes = store_.chunk_bytes();
      while (left_on_disk_ > 0) {
        const auto offset = static_cast<off_t>(--left_on_disk_ * bytes);
        if (::pread(store_.file_, copy.data(), bytes, offset) == static_cast<ssize_t>(bytes) &&
            copy[chunk_serial] <= newest_ && !was_copied(copy[chunk_serial])) {
          return true;
        }
      }
      return false;
    }

   private:
    using Entry = std::pair<Word, std::size_t>;  // a chunk's serial and its place

    bool copy_from_memory(Entry& entry, std::vector<Word>& copy) const {
      const Word* chunk = store_.chunk_at(std::exchange(entry.second, SIZE_MAX));
      const std::size_t used = std::min<Word>(published(chunk[chunk_used]), copy.size());
      Word* const words = copy.data();
      words[chunk_lane] = published(chunk[chunk_lane]);
      words[chunk_used] = used;
      for (std::size_t i = chunk_header_size; i < used; ++i) words[i] = published(chunk[i]);
      const bool whole = entry.first != 0 && entry.first <= newest_ &&
                         published(chunk[chunk_serial]) == entry.first;
      if (whole) entry.second = 0;
      return whole;
    }

    bool was_copied(Word serial) const {
      return std::binary_search(in_memory_.begin(), in_memory_.end(), Entry{serial, 0});
    }

    const TraceStore& store_;
    const Word newest_;
    std::vector<Entry> in_memory_;  // once tried, the place is 0 if it was copied, else SIZE_MAX
    std::size_t left_in_memory_ = 0;
    std::size_t left_on_disk_ = SIZE_MAX;
  };

  const StoreLimits limits;

 private:
  std::size_t chunk_bytes() const { return chunk_words_ * sizeof(Word); }
  Word* chunk_at(std::size_t place) const { return words_ + place * chunk_words_; }

  // A page costs nothing until an event reaches it.
  bool map() {
    if (words_ != nullptr) return true;
    void* memory = ::mmap(nullptr, chunks_ * chunk_bytes(), PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) {
      error_.store(errno, std::memory_order_relaxed);
      return false;
    }
    ::madvise(memory, chunks_ * chunk_bytes(), MADV_HUGEPAGE);  // or faults cost more than events
    words_ = static_cast<Word*>(memory);
    return true;
  }

  void enqueue(Word* chunk) {
    const auto place = static_cast<std::size_t>(chunk - words_) / chunk_words_;
    (queued_++ == 0 ? oldest_ : chunk_at(youngest_)[chunk_next]) = place;
    youngest_ = place;
  }

  Refusal spill(const Word* chunk) {
    const std::size_t spilled = spilled_.load(std::memory_order_relaxed);
    if (spilled >= limits.disk / chunk_bytes()) return Refusal::max_size;
    Errno error = this->error();
    if (error == 0 && file_ < 0) error = open_spill_file();
    if (error == 0) error = write_all(file_, {reinterpret_cast<const char*>(chunk), chunk_bytes()});
    error_.store(error, std::memory_order_relaxed);
    if (error != 0) return Refusal::disk;
    spilled_.store(spilled + 1, std::memory_order_release);  // after the file and its contents
    return Refusal::none;
  }

  // It has no name, so however the process ends, it goes too.
  Errno open_spill_file() {
    if (const Errno error = make_folders(limits.folder); error != 0) return error;
    std::string path = path_in(limits.folder, ".ranklap-spill-XXXXXX");
    file_ = ::mkostemp(path.data(), O_CLOEXEC);
    if (file_ < 0) return errno;
    ::unlink(path.c_str());
    return 0;
  }

  const std::size_t chunk_words_;
  const std::size_t chunks_;
  // A reader that has acquired a serial may use words_, and one that has a spilled chunk, file_.
  std::atomic<Word> serial_{0};
  std::atomic<std::size_t> spilled_{0};
  std::atomic<Errno> error_{0};

  std::mutex mutex_;  // guards changes to all of it
  Word* words_ = nullptr;
  int file_ = -1;
  Word oldest_ = 0;
  Word youngest_ = 0;
  std::size_t queued_ = 0;
  bool released_ = false;
};

}  // namespace ranklap::detail
