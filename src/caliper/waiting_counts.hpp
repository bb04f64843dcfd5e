// Holds the amounts that the main thread gives while it has no region open. In Caliper a value
// stays set, so programs set one just before they begin the regions that it describes. Each amount
// waits for the next region to end, which is the innermost of those.
#pragma once

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <string>

#include <ranklap/annotate.hpp>
#include <ranklap/base/problems.hpp>
#include <ranklap/runtime/client/calls.hpp>
#include <ranklap/system/proc.hpp>

namespace ranklap::detail {

// Only the main thread uses the list. Another may end with amounts still waiting, and an OpenMP
// worker's amounts belong to its team's region. The atomics publish nothing, so they are relaxed.
class WaitingCounts {
 public:
  // Counts the amount now or later. `name` must never be destroyed.
  void add(const std::string& name, double amount) noexcept {
    release(name);
    if (!must_wait()) return add_count(name, amount);
    counts_[size()] = {&name, amount};
    resize(size() + 1);
  }

  // The attribute's value is no longer set, so it cannot describe a later region.
  void release(const std::string& name) noexcept {
    if (!has_any_for_this_thread()) return;
    for (std::size_t i = 0; i < size(); ++i) {
      if (counts_[i].name != &name) continue;
      add_count(name, counts_[i].amount);
      counts_[i] = counts_[size() - 1];
      return resize(size() - 1);
    }
  }

  [[gnu::always_inline]] void before_region_ends() noexcept {
    if (__builtin_expect(has_any_for_this_thread(), 0)) release_all();
  }

  void add_to(Report* report) const noexcept {
    if (size() == 0) return;
    client::call(&RuntimeTable::report_problem, report, problem::outside_regions, size(),
                 to_text("an aggregatable attribute was set while no region was open, and none has "
                         "ended since; left it out. Set it inside a region, or just before one."));
  }

 private:
  struct Count {
    const std::string* name = nullptr;
    double amount = 0;
  };

  std::size_t size() const noexcept { return size_.load(std::memory_order_relaxed); }

  void resize(std::size_t new_size) noexcept {
    thread_.store(this_thread(), std::memory_order_relaxed);
    size_.store(new_size, std::memory_order_relaxed);
  }

  [[gnu::always_inline]] bool has_any_for_this_thread() const noexcept {
    return size() != 0 && thread_.load(std::memory_order_relaxed) == this_thread();
  }

  bool must_wait() const noexcept {
    if (!is_recording()) return false;
    const Lane* lane = ranklap_thread_state_v1.lane;
    if (lane != nullptr && lane->current->parent != nullptr) return false;
    recording();  // Only once the runtime has started is it known whether anything records.
    return is_recording() && size() < counts_.size() && this_thread_id() == ::getpid();
  }

  [[gnu::noinline]] void release_all() noexcept {
    for (std::size_t i = 0; i < size(); ++i) add_count(*counts_[i].name, counts_[i].amount);
    resize(0);
  }

  std::atomic<std::size_t> size_{0};
  std::atomic<const void*> thread_{nullptr};
  std::array<Count, 256> counts_{};
};

RANKLAP_DETAIL_LOCAL inline WaitingCounts waiting_counts;

}  // namespace ranklap::detail
