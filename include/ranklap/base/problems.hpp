// A problem is anything that was dropped, estimated or wrong, and that a report must therefore
// mention. This file has the kinds of problem, and the one list that a process keeps of them.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <new>
#include <string_view>

#include <ranklap/base/memory_budget.hpp>

namespace ranklap::detail {

// Users' scripts read these names, so they never change. docs/problems.md explains each.
namespace problem {
inline constexpr const char* bad_configuration = "bad-configuration";
inline constexpr const char* bad_count = "bad-count";
inline constexpr const char* bad_count_name = "bad-count-name";
inline constexpr const char* cores_unavailable = "cores-unavailable";
inline constexpr const char* count_total = "count-total";
inline constexpr const char* cpu_unavailable = "cpu-unavailable";
inline constexpr const char* earlier_signal = "earlier-signal";
inline constexpr const char* earlier_stall = "earlier-stall";
inline constexpr const char* empty_window = "empty-window";
inline constexpr const char* estimated_loop = "estimated-loop";
inline constexpr const char* ignored_call = "ignored-call";
inline constexpr const char* incompatible_part = "incompatible-part";
inline constexpr const char* io_unavailable = "io-unavailable";
inline constexpr const char* kokkos_late_start = "kokkos-late-start";
inline constexpr const char* kokkos_no_tool = "kokkos-no-tool";
inline constexpr const char* kokkos_other_tool = "kokkos-other-tool";
inline constexpr const char* late_start = "late-start";
inline constexpr const char* max_addresses = "max-addresses";
inline constexpr const char* max_counts = "max-counts";
inline constexpr const char* max_depth = "max-depth";
inline constexpr const char* max_memory = "max-memory";
inline constexpr const char* max_name = "max-name";
inline constexpr const char* max_paths = "max-paths";
inline constexpr const char* max_ranges = "max_ranges";
inline constexpr const char* memory_unavailable = "memory-unavailable";
inline constexpr const char* mismatched_end = "mismatched-end";
inline constexpr const char* missing_ranks = "missing-ranks";
inline constexpr const char* mpi_mismatch = "mpi-mismatch";
inline constexpr const char* mpi_unseen = "mpi-unseen";
inline constexpr const char* mpi_unsized = "mpi-unsized";
inline constexpr const char* nan_unchecked = "nan-unchecked";
inline constexpr const char* nvtx_dropped = "nvtx-dropped";
inline constexpr const char* nvtx_other_tool = "nvtx-other-tool";
inline constexpr const char* nvtx_overlap = "nvtx-overlap";
inline constexpr const char* openmp_team = "openmp-team";
inline constexpr const char* out_of_memory = "out-of-memory";
inline constexpr const char* outside_regions = "outside-regions";
inline constexpr const char* provisional = "provisional";
inline constexpr const char* sample_signal = "sample-signal";
inline constexpr const char* shortened_report = "shortened-report";
inline constexpr const char* stack_signal = "stack-signal";
inline constexpr const char* timers_unseen = "timers-unseen";
inline constexpr const char* too_many_channels = "too-many-channels";
inline constexpr const char* trace_full = "trace-full";
inline constexpr const char* trace_not_gathered = "trace-not-gathered";
inline constexpr const char* unclosed_region = "unclosed-region";
inline constexpr const char* unmeasured_path = "unmeasured-path";
inline constexpr const char* unsupported = "unsupported";
inline constexpr const char* worker_processes = "worker-processes";
}  // namespace problem

// ProblemList counts each kind of problem and keeps its first message. It takes no lock, because
// the watchdog reads it while the program's threads may be stopped anywhere. Its memory comes from
// malloc, because the program's operator new may be annotated.
class ProblemList {
 public:
  // The scope of a problem says which reports show it.
  using Scope = std::uint64_t;
  static constexpr Scope whole_process = 1;      // shown by every later report
  static constexpr Scope while_recording = 2;    // shown by the managers running at the time
  static constexpr Scope no_scope = UINT64_MAX;  // matches no problem

  struct Entry {
    std::atomic<Scope> scope{unused};  // released after `kind` and `message` are set
    std::atomic<std::uint64_t> count{0};
    std::string_view kind;
    std::string_view message;
    char* text = nullptr;  // the memory of `kind` and `message`
    Entry* next = nullptr;
  };

  ProblemList() noexcept {
    out_of_memory_.kind = problem::out_of_memory;
    out_of_memory_.message =
        "out of memory; regions not seen before go unrecorded. A lower max_paths needs less.";
    out_of_memory_.scope = while_recording;
  }

  // Returns a scope for the problems of one manager or one channel.
  Scope new_scope() noexcept { return next_scope_.fetch_add(1, std::memory_order_relaxed); }

  // Counts a problem. Returns its entry if it is the first of its kind in that scope, else null.
  const Entry* add(Scope scope, std::string_view kind,
                   std::initializer_list<std::string_view> message) noexcept {
    Entry* entry = find([&](Entry& each) { return in_scope(each, scope) && each.kind == kind; });
    if (entry == nullptr) entry = make(scope, kind, message);
    if (entry == nullptr) entry = &out_of_memory_;
    return entry->count.fetch_add(1, std::memory_order_relaxed) == 0 ? entry : nullptr;
  }

  // Calls visit(entry, count) for each problem of the scope. A kind comes twice if two threads
  // were the first to meet it.
  template <class Visit>
  void for_each(Scope scope, const Visit& visit) const {
    for (const Entry* entry = first(); entry != nullptr; entry = entry->next) {
      if (!in_scope(*entry, scope)) continue;
      if (const std::uint64_t count = entry->count.load(std::memory_order_relaxed))
        visit(*entry, count);
    }
  }

  // Frees a scope's entries for other scopes to use. No thread may be reading that scope.
  void forget(Scope scope) noexcept {
    for (Entry* entry = first(); entry != nullptr; entry = entry->next) {
      if (in_scope(*entry, scope)) entry->scope.store(unused, std::memory_order_release);
    }
  }

 private:
  static constexpr Scope unused = 0;
  static constexpr Scope being_written = 3;

  Entry* first() const noexcept { return first_.load(std::memory_order_acquire); }

  static bool in_scope(const Entry& entry, Scope scope) noexcept {
    return entry.scope.load(std::memory_order_acquire) == scope;
  }

  template <class Test>
  Entry* find(const Test& test) const noexcept {
    Entry* entry = first();
    while (entry != nullptr && !test(*entry)) entry = entry->next;
    return entry;
  }

  // Claims an unused entry, or else adds one to the list. Returns null if memory has run out.
  Entry* claim_entry() noexcept {
    Entry* entry = find([](Entry& each) {
      Scope expected = unused;
      return each.scope.compare_exchange_strong(expected, being_written, std::memory_order_acquire);
    });
    void* memory = entry == nullptr ? std::malloc(sizeof(Entry)) : nullptr;
    if (memory == nullptr) return entry;
    memory_budget.add(sizeof(Entry));
    entry = new (memory) Entry;
    entry->scope = being_written;
    entry->next = first();
    while (!first_.compare_exchange_weak(entry->next, entry, std::memory_order_acq_rel)) {
    }
    return entry;
  }

  Entry* make(Scope scope, std::string_view kind,
              std::initializer_list<std::string_view> message) noexcept {
    std::size_t size = kind.size();
    for (const std::string_view piece : message) size += piece.size();
    char* const text = static_cast<char*>(std::malloc(size));
    Entry* const entry = text == nullptr ? nullptr : claim_entry();
    if (entry == nullptr) {
      std::free(text);
      return nullptr;
    }
    char* end = text + kind.copy(text, kind.size());
    for (const std::string_view piece : message) end += piece.copy(end, piece.size());
    memory_budget.add(size);
    memory_budget.give_back(entry->kind.size() + entry->message.size());
    std::free(entry->text);
    entry->text = text;
    entry->kind = {text, kind.size()};
    entry->message = {text + kind.size(), size - kind.size()};
    entry->count.store(0, std::memory_order_relaxed);
    entry->scope.store(scope, std::memory_order_release);
    return entry;
  }

  Entry out_of_memory_;  // made ahead, since it cannot be made when needed
  std::atomic<Entry*> first_{&out_of_memory_};
  std::atomic<Scope> next_scope_{being_written + 1};
};

}  // namespace ranklap::detail
