// This table counts the samples of profile.samples, for each pair of a call path and an
// instruction. Signal handlers on many threads add to it, so it takes no lock, and has all its
// memory from the start.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <vector>

#include <ranklap/base/memory_budget.hpp>
#include <ranklap/record/lane.hpp>
#include <ranklap/system/code_mappings.hpp>

namespace ranklap::detail {

struct SampledPlace {
  const PathNode* node;        // null on a thread that has no lane
  const CodeMapping* mapping;  // null if the address was left out
  std::uint64_t address;
  bool is_main_thread;

  bool operator==(const SampledPlace& other) const noexcept {
    return node == other.node && mapping == other.mapping && address == other.address &&
           is_main_thread == other.is_main_thread;
  }
};

// CpuSampleTotals is a snapshot's copy of the table's numbers.
struct CpuSampleTotals {
  struct Total {
    std::uint64_t count;
    std::uint64_t cpu_ns;
  };

  std::vector<Total> of_places;  // indexed as the table is
  std::uint64_t process_cpu_ns = 0;

  // Adds earlier totals if `sign` is +1, and subtracts them if it is -1.
  void add(const CpuSampleTotals& earlier, int sign) {
    const auto factor = static_cast<std::uint64_t>(sign);  // Unsigned wrapping makes -1 subtract.
    process_cpu_ns += factor * earlier.process_cpu_ns;
    for (std::size_t i = 0; i < std::min(of_places.size(), earlier.of_places.size()); ++i) {
      of_places[i].count += factor * earlier.of_places[i].count;
      of_places[i].cpu_ns += factor * earlier.of_places[i].cpu_ns;
    }
  }
};

class CpuSampleTable {
 public:
  // Takes memory for that many places, or for fewer if max_memory is low. Only the first call that
  // succeeds has an effect. One thread at a time calls this.
  bool reserve(std::size_t places) noexcept {
    if (relaxed(entries_) != nullptr) return true;
    constexpr std::size_t size = sizeof(Entry) + sizeof(*buckets_);
    constexpr std::size_t fewest = 16;
    constexpr std::size_t most = std::size_t{1} << 30U;
    places =
        std::clamp(std::min(places, memory_budget.room(Priority::low) / 2 / size), fewest, most);
    // calloc leaves the pages untouched until they are used.
    auto* const entries = static_cast<Entry*>(std::calloc(places, size));
    if (entries == nullptr) return false;
    memory_budget.add(places * size);
    buckets_ = reinterpret_cast<std::uint32_t*>(entries + places);
    capacity_ = static_cast<std::uint32_t>(places);
    first_cpu_ns_ = cpu_time(CLOCK_PROCESS_CPUTIME_ID);
    release(entries_, entries);  // This pairs with the acquire in totals().
    return true;
  }

  // The last eighth of the table is kept for paths without addresses, so that a path's total stays
  // right when the rest is full. Entry 0 takes what fits nowhere, and belongs to no path.
  void add(const SampledPlace& place, std::uint64_t count, std::uint64_t cpu_ns) noexcept {
    std::uint32_t index = 0;
    if (place.mapping != nullptr) index = find_or_add(place, capacity_ - capacity_ / 8);
    if (index == 0) index = find_or_add({place.node, nullptr, 0, place.is_main_thread}, capacity_);
    __atomic_fetch_add(&entries_[index].cpu_ns, cpu_ns, __ATOMIC_RELAXED);
    // The release lets a thread that sees a count read the place.
    __atomic_fetch_add(&entries_[index].count, count, __ATOMIC_RELEASE);
  }

  CpuSampleTotals totals() const {
    CpuSampleTotals copy;
    const Entry* const entries = acquire(entries_);
    if (entries == nullptr) return copy;
    copy.process_cpu_ns = static_cast<std::uint64_t>(cpu_time(process_cpu_clock()) - first_cpu_ns_);
    copy.of_places.resize(relaxed(size_));
    for (std::size_t i = 0; i < copy.of_places.size(); ++i)
      copy.of_places[i] = {acquire(entries[i].count), relaxed(entries[i].cpu_ns)};
    return copy;
  }

  // Only an index at which totals() has given a count has a place.
  const SampledPlace& place(std::size_t index) const noexcept { return entries_[index].place; }

 private:
  struct Entry {
    SampledPlace place;
    std::uint64_t count;
    std::uint64_t cpu_ns;
    std::uint32_t next;  // the next entry of the same bucket, or 0
  };

  // Returns 0 if the place is new and the table has `limit` entries. Two threads may both add one
  // place, which does no harm, since a report adds up equal ones.
  std::uint32_t find_or_add(const SampledPlace& place, std::uint32_t limit) noexcept {
    const std::uint64_t key = place.address + 31 * reinterpret_cast<std::uintptr_t>(place.node);
    std::uint32_t& bucket = buckets_[(key * 0x9e3779b97f4a7c15U >> 32U) % capacity_];
    for (std::uint32_t index = acquire(bucket); index != 0; index = entries_[index].next) {
      if (entries_[index].place == place) return index;
    }
    std::uint32_t index = relaxed(size_);
    do {
      if (index >= limit) return 0;
    } while (!__atomic_compare_exchange_n(&size_, &index, index + 1, true, __ATOMIC_RELAXED,
                                          __ATOMIC_RELAXED));
    Entry& entry = entries_[index];
    entry.place = place;
    entry.next = relaxed(bucket);
    // The release publishes the entry to the acquire above.
    while (!__atomic_compare_exchange_n(&bucket, &entry.next, index, true, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED)) {
    }
    return index;
  }

  Entry* entries_ = nullptr;
  std::uint32_t* buckets_ = nullptr;
  std::uint32_t capacity_ = 0;
  std::uint32_t size_ = 1;
  Nanoseconds first_cpu_ns_ = 0;
};

}  // namespace ranklap::detail
