// Stores a process's trace events until they are written. A fixed amount of memory is cut into
// chunks, which each thread fills on its own. When none is free, the oldest full one is moved to
// disk or discarded. A reader takes no lock, so the watchdog can read while a thread is stopped
// anywhere.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/base/buffers.hpp>
#include <ranklap/base/memory_budget.hpp>
#include <ranklap/features/trace/spill_file.hpp>
#include <ranklap/record/call_tree.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail {

using Word = std::uint64_t;

// A TraceEvent is one call of a region.
struct TraceEvent {
  std::uint32_t path = 0;  // the index of the path's node in its lane
  Ticks start = 0;
  Ticks end = 0;
  bool has_index = false;
  std::int64_t index = 0;
};

// A chunk holds these words, and then events. Every word is stored with release and loaded with
// acquire, so a reader that has seen any word of a chunk's next use will then see its new serial.
enum ChunkHeader : std::size_t {
  chunk_serial,  // counts up from 1 each time that any chunk is handed out
  chunk_lane,
  chunk_used,  // in words, including the header
  chunk_next,  // in the queue of full ones
  chunk_header_size
};

[[gnu::always_inline]] inline void publish(Word& target, Word value) noexcept {
  __atomic_store_n(&target, value, __ATOMIC_RELEASE);
}

inline Word load_published(const Word& target) noexcept {
  return __atomic_load_n(&target, __ATOMIC_ACQUIRE);
}

// An event is its start, then its length in the upper half of a word whose lower half is its path
// and two flags. A length that does not fit there, and an index, take a further word each.
inline constexpr std::size_t longest_event = 4;
inline constexpr Word event_is_long = 1;
inline constexpr Word event_has_index = 2;

// A TraceChunk is the chunk that one thread is filling.
struct TraceChunk {
  Word* chunk = nullptr;
  std::size_t used = 0;
  std::size_t limit = 0;  // any event fits while `used` is below it

  [[gnu::always_inline]] bool has_room() const noexcept { return used < limit; }

  // `index` is null unless the region is an iteration.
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

// Reads the event at `at` in a copy of a chunk, and advances `at`. Returns false at the end.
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

  enum class RefillError { none, no_memory, max_memory, threads, max_size, disk };

  explicit TraceStore(StoreLimits given)
      : limits(std::move(given)),
        chunk_words_(std::clamp<std::size_t>(std::min(limits.memory, memory_budget.limit()) / 256,
                                             512, largest_chunk_bytes) /
                     sizeof(Word)),
        chunks_(std::clamp(limits.memory, least_memory, memory_budget.limit()) / chunk_bytes()) {}

  // Replaces `current` with an empty chunk. After an error, `current` has no chunk.
  RefillError refill(TraceChunk& current, int lane) {
    const Lock lock{mutex_};
    if (current.chunk != nullptr && !released_) enqueue(current.chunk);
    take_from_writer(current);
    if (released_ || !map()) return RefillError::no_memory;
    Word* chunk = nullptr;
    // Without room in the budget, the buffer works as a smaller one would.
    const std::size_t used = chunks_used_.load(std::memory_order_relaxed);
    if (used < chunks_ && charge_.try_set((used + 1) * chunk_bytes(),
                                          queued_ == 0 ? Priority::high : Priority::low)) {
      chunk = chunk_at(used);
      chunks_used_.store(used + 1, std::memory_order_release);
    } else if (queued_ == 0) {
      return used < chunks_ ? RefillError::max_memory : RefillError::threads;
    } else {
      chunk = chunk_at(oldest_);
      if (const RefillError failure = limits.keep_last ? RefillError::none : spill_oldest();
          failure != RefillError::none) {
        return failure;
      }
      oldest_ = chunk[chunk_next];
      --queued_;
    }
    const Word serial = serial_.load(std::memory_order_relaxed) + 1;
    publish(chunk[chunk_serial], 0);  // A reader must not pair the new serial with the old events.
    publish(chunk[chunk_lane], static_cast<Word>(lane));
    publish(chunk[chunk_used], chunk_header_size);
    publish(chunk[chunk_serial], serial);
    serial_.store(serial, std::memory_order_release);
    current = {chunk, chunk_header_size, chunk_words_ - longest_event + 1};
    ++writers_;
    return RefillError::none;
  }

  // A thread that will write no more calls this.
  void finish_writing(TraceChunk& current) {
    const Lock lock{mutex_};
    take_from_writer(current);
  }

  // Returns whether chunks are being used again although max_memory has kept the buffer smaller
  // than limits.memory.
  bool is_cut_short() const {
    return serial_.load() > chunks_used_.load() && memory_used() + chunk_bytes() <= limits.memory;
  }

  std::size_t memory_used() const { return chunks_used_.load() * chunk_bytes(); }

  // Frees the memory and the disk. The addresses stay valid until no thread has a chunk.
  void release() {
    const Lock lock{mutex_};
    released_ = true;
    if (words_ != nullptr) ::madvise(words_, chunks_ * chunk_bytes(), MADV_DONTNEED);
    charge_.set(0);
    unmap_if_unused();
    file_.release();
  }

  // Returns the cause of the last failure to get memory or disk.
  Errno error() const { return error_.load(std::memory_order_relaxed); }

  // A Reader copies each chunk that was handed out before it was made, roughly the newest first.
  class Reader {
   public:
    explicit Reader(const TraceStore& store)
        : store_(store),
          newest_(store.serial_.load(std::memory_order_acquire)),
          in_memory_(store.chunks_used_.load(std::memory_order_acquire)) {
      for (std::size_t i = 0; i < in_memory_.size(); ++i)
        in_memory_[i] = {load_published(store.chunk_at(i)[chunk_serial]), i};
      sort_values(in_memory_);
      left_in_memory_ = in_memory_.size();
    }

    // Copies the next chunk, or returns false if there are no more.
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
        if (store_.file_.read(--left_on_disk_ * bytes, copy.data(), bytes) &&
            copy[chunk_serial] <= newest_ && !was_copied(copy[chunk_serial])) {
          return true;
        }
      }
      return false;
    }

   private:
    using Entry = std::pair<Word, std::size_t>;  // a chunk's serial and its index

    bool copy_from_memory(Entry& entry, std::vector<Word>& copy) const {
      const Word* chunk = store_.chunk_at(std::exchange(entry.second, SIZE_MAX));
      const std::size_t used = std::min<Word>(load_published(chunk[chunk_used]), copy.size());
      Word* const words = copy.data();
      words[chunk_lane] = load_published(chunk[chunk_lane]);
      words[chunk_used] = used;
      for (std::size_t i = chunk_header_size; i < used; ++i) words[i] = load_published(chunk[i]);
      const bool whole = entry.first != 0 && entry.first <= newest_ &&
                         load_published(chunk[chunk_serial]) == entry.first;
      if (whole) entry.second = 0;
      return whole;
    }

    bool was_copied(Word serial) const {
      return std::binary_search(in_memory_.begin(), in_memory_.end(), Entry{serial, 0});
    }

    const TraceStore& store_;
    const Word newest_;
    std::vector<Entry> in_memory_;  // an index is 0 once copied, or SIZE_MAX if that failed
    std::size_t left_in_memory_ = 0;
    std::size_t left_on_disk_ = SIZE_MAX;
  };

  const StoreLimits limits;

 private:
  std::size_t chunk_bytes() const { return chunk_words_ * sizeof(Word); }
  Word* chunk_at(std::size_t index) const { return words_ + index * chunk_words_; }

  // Maps the memory on first use. A page costs nothing until an event is written to it.
  bool map() {
    if (words_ != nullptr) return true;
    void* memory = ::mmap(nullptr, chunks_ * chunk_bytes(), PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) {
      error_.store(errno, std::memory_order_relaxed);
      return false;
    }
    // Page faults would dominate otherwise.
    ::madvise(memory, chunks_ * chunk_bytes(), MADV_HUGEPAGE);
    words_ = static_cast<Word*>(memory);
    return true;
  }

  void take_from_writer(TraceChunk& current) {
    if (std::exchange(current, {}).chunk != nullptr) --writers_;
    unmap_if_unused();
  }

  void unmap_if_unused() {
    if (released_ && writers_ == 0 && words_ != nullptr)
      ::munmap(std::exchange(words_, nullptr), chunks_ * chunk_bytes());
  }

  void enqueue(Word* chunk) {
    const auto index = static_cast<std::size_t>(chunk - words_) / chunk_words_;
    if (queued_ == 0) {
      oldest_ = index;
    } else {
      chunk_at(youngest_)[chunk_next] = index;
    }
    ++queued_;
    youngest_ = index;
  }

  // Makes sure that the oldest full chunk is on disk, so that it can be used again. A write costs
  // far more than a small chunk's bytes, so it includes the next oldest if they follow in memory.
  RefillError spill_oldest() {
    if (spilled_ahead_ > 0) {
      --spilled_ahead_;
      return RefillError::none;
    }
    const std::size_t spilled = spilled_.load(std::memory_order_relaxed);
    const std::size_t room = limits.disk / chunk_bytes() - spilled;
    if (room == 0) return RefillError::max_size;
    const std::size_t most = std::min({room, queued_, largest_chunk_bytes / chunk_bytes()});
    std::size_t count = 1;
    while (count < most && chunk_at(oldest_ + count - 1)[chunk_next] == oldest_ + count) ++count;
    Errno error = this->error();
    if (error == 0) {
      error = file_.append(
          limits.folder, {reinterpret_cast<const char*>(chunk_at(oldest_)), count * chunk_bytes()});
    }
    error_.store(error, std::memory_order_relaxed);
    if (error != 0) return RefillError::disk;
    spilled_ahead_ = count - 1;
    spilled_.store(spilled + count, std::memory_order_release);  // This publishes the contents.
    return RefillError::none;
  }

  static constexpr std::size_t largest_chunk_bytes = 65536;

  const std::size_t chunk_words_;
  const std::size_t chunks_;
  // A reader may use words_ once it has acquired a serial, and file_ once it has a spilled chunk.
  std::atomic<Word> serial_{0};
  std::atomic<std::size_t> chunks_used_{0};  // those that have ever been handed out
  std::atomic<std::size_t> spilled_{0};
  std::atomic<Errno> error_{0};

  Mutex mutex_;  // guards every change to the store
  Word* words_ = nullptr;
  SpillFile file_;
  Word oldest_ = 0;
  Word youngest_ = 0;
  std::size_t queued_ = 0;
  std::size_t spilled_ahead_ = 0;  // the oldest in the queue that are on disk already
  std::size_t writers_ = 0;
  MemoryCharge charge_;
  bool released_ = false;
};

}  // namespace ranklap::detail
