// This table counts the samples of profile.samples, for each call path, instruction and list of
// callers. Signal handlers on many threads add to it, so it takes no lock, and has all its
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

struct SampledCall {
  const CodeMapping* mapping;
  std::uint64_t address;  // inside the call instruction
};

struct SampledCallers {
  const SampledCall* calls = nullptr;  // the innermost first
  std::size_t size = 0;
  bool is_whole = false;
};

// A place is where samples fell, or one of the calls that led there.
struct SampledPlace {
  // Any other `caller` is the index of a place in the table.
  static constexpr std::uint32_t cut = 0;
  static constexpr std::uint32_t none = UINT32_MAX;
  static constexpr std::uint32_t left_out = UINT32_MAX - 1;

  const PathNode* node;        // null on a thread that has no lane
  const CodeMapping* mapping;  // null if the address was left out
  std::uint64_t address;
  bool is_main_thread;
  std::uint32_t caller = cut;

  bool operator==(const SampledPlace& other) const noexcept {
    return node == other.node && mapping == other.mapping && address == other.address &&
           is_main_thread == other.is_main_thread && caller == other.caller;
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
  std::uint64_t squared_ms = 0;  // as in ProfiledCode

  // Adds earlier totals if `sign` is +1, and subtracts them if it is -1.
  void add(const CpuSampleTotals& earlier, int sign) {
    const auto factor = static_cast<std::uint64_t>(sign);  // Unsigned wrapping makes -1 subtract.
    process_cpu_ns += factor * earlier.process_cpu_ns;
    squared_ms += factor * earlier.squared_ms;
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
  // right when the rest is full, and the eighth before it for addresses without callers. Entry 0
  // takes what fits nowhere, and belongs to no path.
  void add(SampledPlace place, const SampledCallers& callers, std::uint64_t count,
           std::uint64_t cpu_ns) noexcept {
    std::uint32_t index = 0;
    if (place.mapping != nullptr) {
      if (place.caller != SampledPlace::left_out) index = find_or_add(place, callers);
      place.caller = SampledPlace::left_out;
      if (index == 0) index = find_or_add(place, capacity_ - capacity_ / 8);
    }
    if (index == 0) index = find_or_add({place.node, nullptr, 0, place.is_main_thread}, capacity_);
    const std::uint64_t ms = (cpu_ns + 999'999) / 1'000'000;
    __atomic_fetch_add(&squared_ms_, ms * ms, __ATOMIC_RELAXED);
    __atomic_fetch_add(&entries_[index].cpu_ns, cpu_ns, __ATOMIC_RELAXED);
    // The release lets a thread that sees a count read the place.
    __atomic_fetch_add(&entries_[index].count, count, __ATOMIC_RELEASE);
  }

  CpuSampleTotals totals() const {
    CpuSampleTotals copy;
    const Entry* const entries = acquire(entries_);
    if (entries == nullptr) return copy;
    copy.process_cpu_ns = static_cast<std::uint64_t>(cpu_time(process_cpu_clock()) - first_cpu_ns_);
    copy.squared_ms = relaxed(squared_ms_);
    copy.of_places.resize(relaxed(size_));
    for (std::size_t i = 0; i < copy.of_places.size(); ++i)
      copy.of_places[i] = {acquire(entries[i].count), relaxed(entries[i].cpu_ns)};
    return copy;
  }

  // Only an index at which totals() has given a count has a place, and so have its callers.
  const SampledPlace& place(std::size_t index) const noexcept { return entries_[index].place; }

 private:
  struct Entry {
    SampledPlace place;
    std::uint64_t count;
    std::uint64_t cpu_ns;
    std::uint32_t next;  // the next entry of the same bucket, or 0
  };

  std::uint32_t find_or_add(SampledPlace place, const SampledCallers& callers) noexcept {
    const std::uint32_t limit = capacity_ - capacity_ / 4;
    place.caller = callers.is_whole ? SampledPlace::none : SampledPlace::cut;
    for (std::size_t i = callers.size; i-- > 0;) {
      const auto [mapping, address] = callers.calls[i];
      place.caller = find_or_add({nullptr, mapping, address, false, place.caller}, limit);
      if (place.caller == 0) return 0;
    }
    return find_or_add(place, limit);
  }

  // Returns 0 if the place is new and the table has `limit` entries. Two threads may both add one
  // place, which does no harm, since a report adds up equal ones.
  std::uint32_t find_or_add(const SampledPlace& place, std::uint32_t limit) noexcept {
    const std::uint64_t key = place.address + 31 * reinterpret_cast<std::uintptr_t>(place.node) +
                              (std::uint64_t{place.caller} << 20U);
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
  std::uint64_t squared_ms_ = 0;
  Nanoseconds first_cpu_ns_ = 0;
};

}  // namespace ranklap::detail
