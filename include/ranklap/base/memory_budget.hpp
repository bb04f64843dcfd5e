// MemoryBudget counts all the memory that ranklap keeps in a process, and holds it to the option
// max_memory. It takes no lock, so any thread may use it at any time. Parts outside the runtime
// reach it through runtime/client/table_memory.hpp.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

// A request is granted if the total then stays within this many eighths of the limit. So at least a
// quarter of the limit is always left for building a report.
enum class Priority : unsigned {
  low = 3,     // buffers that also work when they are smaller
  normal = 4,  // anything new that the program asks to have recorded
  high = 6,    // what it takes to go on with the things that are recorded already
};

// These are the things, other than new paths, that are left out when there is no room for them. The
// numbers cross the runtime's table, so a new one goes at the end.
enum class Dropped : unsigned {
  nothing,  // a cache, or a loss that the caller reports itself
  thread_region,
  metadata,
  channel,
  channel_event,
  caliper_value,
  nvtx_name,
  pushed_region,
  mpi_request,
  count,
};
inline constexpr std::size_t dropped_kinds = static_cast<std::size_t>(Dropped::count) + 1;

// Every access is relaxed, because the numbers publish no other data.
class MemoryBudget {
 public:
  static constexpr std::size_t least_limit = std::size_t{1} << 20U;

  std::size_t limit() const noexcept { return limit_.load(std::memory_order_relaxed); }
  std::size_t used() const noexcept { return used_.load(std::memory_order_relaxed); }

  void set_limit(std::size_t bytes) noexcept {
    limit_.store(std::max(bytes, least_limit), std::memory_order_relaxed);
  }

  // Returns the most that one request of that priority would get now.
  std::size_t room(Priority priority) const noexcept { return above(used(), ceiling(priority)); }

  // Returns what is left of the whole limit, which only a report may use.
  std::size_t unused() const noexcept { return above(used(), limit()); }

  [[nodiscard]] bool take(std::size_t bytes, Priority priority) noexcept {
    for (std::size_t before = used(); bytes <= above(before, ceiling(priority));) {
      if (used_.compare_exchange_weak(before, before + bytes, std::memory_order_relaxed))
        return true;
    }
    return false;
  }

  // Counts memory that cannot be refused, which leaves less for everything else.
  void add(std::size_t bytes) noexcept { used_.fetch_add(bytes, std::memory_order_relaxed); }

  void give_back(std::size_t bytes) noexcept { used_.fetch_sub(bytes, std::memory_order_relaxed); }

  // Returns memory that shares no cache line with any other, or null if the budget or the system
  // has none. It comes from malloc, so nothing is thrown and an annotated operator new is safe.
  void* allocate(std::size_t bytes, Priority priority) noexcept {
    if (!take(in_lines(bytes), priority)) return nullptr;
    void* memory = std::aligned_alloc(cache_line, in_lines(bytes));
    if (memory == nullptr) give_back(in_lines(bytes));
    return memory;
  }

  void deallocate(void* memory, std::size_t bytes) noexcept {
    if (memory != nullptr) give_back(in_lines(bytes));
    std::free(memory);
  }

  // Returns true for the first of its kind.
  bool count_dropped(Dropped what) noexcept {
    return dropped_[static_cast<std::size_t>(what)].fetch_add(1, std::memory_order_relaxed) == 0;
  }

  std::uint64_t dropped(Dropped what) const noexcept {
    return dropped_[static_cast<std::size_t>(what)].load(std::memory_order_relaxed);
  }

 private:
  static constexpr std::size_t cache_line = 128;

  static std::size_t in_lines(std::size_t bytes) noexcept {
    return (bytes + cache_line - 1) / cache_line * cache_line;
  }

  static std::size_t above(std::size_t level, std::size_t top) noexcept {
    return top - std::min(level, top);
  }

  std::size_t ceiling(Priority priority) const noexcept {
    return limit() / 8 * static_cast<unsigned>(priority);
  }

  std::atomic<std::size_t> limit_{std::size_t{512} << 20U};  // the option's default
  std::atomic<std::size_t> used_{0};
  std::array<std::atomic<std::uint64_t>, dropped_kinds> dropped_{};
};

// It is constant-initialised, so it counts before the runtime has started.
inline MemoryBudget memory_budget;

// A MemoryCharge counts the memory of the object that holds it, for as long as that object lives.
class MemoryCharge {
 public:
  MemoryCharge() = default;
  explicit MemoryCharge(std::size_t bytes) noexcept { set(bytes); }
  MemoryCharge(const MemoryCharge& other) noexcept { set(other.bytes_); }
  MemoryCharge(MemoryCharge&& other) noexcept : bytes_(std::exchange(other.bytes_, 0)) {}
  MemoryCharge& operator=(MemoryCharge other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~MemoryCharge() { set(0); }

  std::size_t bytes() const noexcept { return bytes_; }

  // Returns false, and changes nothing, if that would take more than the budget grants.
  [[nodiscard]] bool try_set(std::size_t bytes, Priority priority) noexcept {
    if (bytes > bytes_ && !memory_budget.take(bytes - bytes_, priority)) return false;
    if (bytes < bytes_) memory_budget.give_back(bytes_ - bytes);
    bytes_ = bytes;
    return true;
  }

  void set(std::size_t bytes) noexcept {
    if (bytes > bytes_) memory_budget.add(bytes - bytes_);
    if (bytes < bytes_) memory_budget.give_back(bytes_ - bytes);
    bytes_ = bytes;
  }

 private:
  std::size_t bytes_ = 0;
};

}  // namespace ranklap::detail
