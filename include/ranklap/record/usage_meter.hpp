// Implements profile.cpu, profile.memory and profile.io. A thread reads its usage where a measured
// call begins or ends, and gives the difference to the innermost measured path. A reading takes
// microseconds, so the calls of a path are measured only while that costs under 1% of their time.
#pragma once

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <new>
#include <utility>

#include <ranklap/record/clock.hpp>
#include <ranklap/record/limits.hpp>
#include <ranklap/record/long_calls.hpp>
#include <ranklap/record/usage_totals.hpp>

namespace ranklap::detail {

class UsageMeter {
 public:
  UsageMeter(const Clock& clock, const ProblemLog& log) : clock_(clock), log_(log) {}

  // The order is relaxed, since a thread that sees a change late only applies it late.
  void set_resources(unsigned resources) noexcept {
    resources_.store(resources, std::memory_order_relaxed);
  }

  // Returns true if the node's next call is certainly not to be measured.
  [[gnu::always_inline]] static bool skips(const ThreadLane& lane, const Node& node) noexcept {
    return relaxed(node.calls) >= early_calls && !is_long(lane, node);
  }

  // Starts the timer of a call, and keeps what find_long_call() needs.
  [[gnu::always_inline]] static void start_call(ThreadLane& lane, PathNode& node,
                                                Ticks now) noexcept {
    start_timer(node, now);
    if (NodeExtra* extra = extra_in(&node)) extra->net_while_open = relaxed(node.net_ticks);
    lane.last_timed = &node;
  }

  // The first entry after next_usage_check calls this, before its timer starts. Returns the time.
  // Readings at intervals show what is usual, and keep the time before a long call short. Once the
  // intervals have grown, they cost 0.1%.
  [[gnu::noinline]] Ticks check(ThreadLane& lane, Ticks now) noexcept {
    const bool is_on = lane.usage != nullptr && resources_.load(std::memory_order_relaxed) != 0;
    lane.next_usage_check = is_on ? now + lane.shortest_measured_call : INT64_MAX;
    if (!is_on) return now;
    LaneUsage& usage = *lane.usage;
    const UsageTotals before = totals_around(usage);
    const bool is_quiet = find_long_call(lane, now).node == nullptr;
    if (is_quiet && now - usage.last_time < std::min(1000 * usage.reading_cost, before.ticks))
      return now;
    update(lane);
    if (is_quiet) (usage.latest = totals_around(usage)).add(before, -1);
    if (NodeExtra* extra = extra_in(lane.last_timed))
      increase(extra->usage.cost, usage.reading_cost);
    return clock_.now();
  }

  // Starts to measure the call that is about to begin, if it is due. Returns whether it did.
  bool begin(ThreadLane& lane, PathNode& node) noexcept {
    LaneUsage* usage = skips(lane, node) ? nullptr : usage_of(lane);
    if (usage == nullptr || usage->busy || !is_due(lane, *usage, node)) return false;
    const bool has_extra = node.extra.load(std::memory_order_relaxed) != nullptr;
    NodeExtra* extra = has_extra || has_room_for_path(0) ? lane.extra_of(node) : nullptr;
    if (extra == nullptr) return false;  // The report counts the path as not measured.
    update(lane);
    if (usage->innermost == nullptr) measuring_lanes_.fetch_add(1, std::memory_order_relaxed);
    extra->measured_outer = std::exchange(usage->innermost, &node);
    increase(extra->usage.cost, 2 * usage->reading_cost);
    return true;
  }

  // Ends the innermost call for which begin() returned true.
  void end(ThreadLane& lane) noexcept {
    update(lane);
    PathNode*& innermost = lane.usage->innermost;
    innermost = innermost->extra.load(std::memory_order_relaxed)->measured_outer;
    if (innermost == nullptr) measuring_lanes_.fetch_sub(1, std::memory_order_relaxed);
  }

  // Takes a reading on the lane's thread, so that the amounts of its open paths are up to date.
  void update(ThreadLane& lane) noexcept {
    if (lane.usage == nullptr || lane.usage->busy) return;
    LaneUsage& usage = *lane.usage;
    const int error = errno;
    usage.busy = true;
    const Ticks before = clock_.now();
    const UsageReading reading = read(usage);
    const Ticks now = clock_.now();
    if (usage.last_time != 0) share_out(usage, reading, now, find_long_call(lane, before));
    usage.last = reading;
    usage.last_time = now;
    usage.last_claimed = claimed_growth_.load(std::memory_order_relaxed);
    if (usage.timed_resources != reading.resources ||
        usage.timed_with_inherited_peak != usage.reader.may_have_inherited_peak()) {
      usage.reading_cost = usage.least_cost = time_a_reading(usage);
    } else if (now - before < 32 * usage.least_cost) {  // A longer one was preempted.
      usage.reading_cost += (now - before - usage.reading_cost) / 8;
    }
    lane.shortest_measured_call = 200 * usage.reading_cost;
    lane.next_usage_check = now + lane.shortest_measured_call;
    usage.busy = false;
    errno = error;
  }

  // The files that the lane has open describe the thread that is ending.
  static void end_thread(ThreadLane& lane) noexcept {
    if (lane.usage == nullptr) return;
    lane.usage->~LaneUsage();
    memory_budget.deallocate(std::exchange(lane.usage, nullptr), sizeof(LaneUsage));
  }

 private:
  // A path's first calls are always measured. Those up to early_calls are also measured if they are
  // rare, since a region such as "output" often does nothing in most of its calls.
  static constexpr std::uint64_t first_calls = 16;
  static constexpr std::uint64_t early_calls = 1024;

  static void increase(std::int64_t& total, std::int64_t by) noexcept {
    set_relaxed(total, relaxed(total) + by);
  }

  [[gnu::always_inline]] static bool is_long(const ThreadLane& lane, const Node& node) noexcept {
    const std::uint64_t timed_calls = relaxed(node.calls) - relaxed(node.untimed_calls);
    Ticks least = 0;
    return !__builtin_mul_overflow(static_cast<Ticks>(timed_calls), lane.shortest_measured_call,
                                   &least) &&
           relaxed(node.net_ticks) >= least;
  }

  // A path's short calls are rare if reading for all of them would take under 0.2% of the time.
  // All such paths together may take 0.1%.
  bool is_due(const ThreadLane& lane, LaneUsage& usage, const PathNode& node) const noexcept {
    const std::uint64_t calls = relaxed(node.calls);
    if (calls < first_calls || is_long(lane, node)) return true;
    const Ticks now = clock_.now();
    const Ticks cost = 2 * usage.reading_cost;
    if (static_cast<Ticks>(calls) * cost > (now - node.created) / 500 ||
        usage.spent_on_rare_calls + cost > (now - clock_.origin()) / 1000) {
      return false;
    }
    usage.spent_on_rare_calls += cost;
    return true;
  }

  static LaneUsage* usage_of(ThreadLane& lane) noexcept {
    if (lane.usage != nullptr) return lane.usage;
    void* memory = memory_budget.allocate(sizeof(LaneUsage), Priority::high);
    return lane.usage = memory == nullptr ? nullptr : new (memory) LaneUsage;
  }

  // The CPU's figures are always read, since part_of_call() needs them.
  UsageReading read(LaneUsage& usage) const noexcept {
    const unsigned asked = resources_.load(std::memory_order_relaxed);
    return usage.reader.read((asked == 0 ? 0 : asked | resource::cpu) & ~usage.unavailable,
                             [&](const UsageReader::Failure& failure) {
                               usage.unavailable |= failure.resource;
                               if ((asked & failure.resource) != 0)
                                 guarded([&] { report(failure); });
                             });
  }

  // The quickest of a few readings is the one that was not interrupted.
  Ticks time_a_reading(LaneUsage& usage) const noexcept {
    Ticks least = INT64_MAX;
    for (int attempt = 0; attempt < 4; ++attempt) {
      const Ticks before = clock_.now();
      usage.timed_resources = read(usage).resources;
      least = std::min(least, clock_.now() - before);
    }
    usage.timed_with_inherited_peak = usage.reader.may_have_inherited_peak();
    return std::max<Ticks>(least, 1);
  }

  // Gives what was used since the last reading to the long call, if any, and the innermost path.
  void share_out(LaneUsage& usage, const UsageReading& reading, Ticks now,
                 const LongCall& call) noexcept {
    UsageTotals used{{}, now - usage.last_time};
    for (std::size_t i = 0; i < usage_metrics.size(); ++i) {
      const UsageMetric& metric = usage_metrics[i];
      if ((reading.resources & usage.last.resources & metric.resource) == 0) continue;
      const std::int64_t rise = reading.*metric.member - usage.last.*metric.member;
      if (rise <= 0) continue;
      const bool claims = metric.resource == resource::memory &&
                          (usage.innermost != nullptr || call.node != nullptr);
      used.amounts[i] = claims ? claim_growth(usage, reading, rise) : rise;
    }
    if (const UsageTotals part = part_of_call(usage, reading, used, call.ticks); part.ticks > 0) {
      increase(extra_in(call.node)->usage, part);
      used.add(part, -1);
      used.bytes_of_long_calls = 0;
    }
    increase(totals_around(usage), used);
  }

  static void increase(UsageTotals& totals, const UsageTotals& by) noexcept {
    for (std::size_t i = 0; i < usage_metrics.size(); ++i)
      increase(totals.amounts[i], by.amounts[i]);
    increase(totals.ticks, by.ticks);
    increase(totals.bytes_of_long_calls, by.bytes_of_long_calls);
  }

  // All threads see the same peak rise. This returns the part that no other has claimed, so that
  // the regions add up to the rank's growth. A thread that touched no new page leaves it to others.
  std::int64_t claim_growth(const LaneUsage& usage, const UsageReading& reading,
                            std::int64_t rise) noexcept {
    if (reading.page_faults && reading.page_faults == usage.last.page_faults &&
        measuring_lanes_.load(std::memory_order_relaxed) > (usage.innermost != nullptr ? 1 : 0)) {
      return 0;
    }
    const std::int64_t wanted = usage.last_claimed + rise;
    std::int64_t claimed = claimed_growth_.load(std::memory_order_relaxed);
    while (claimed < wanted && !claimed_growth_.compare_exchange_weak(claimed, wanted)) {
    }
    return std::max<std::int64_t>(wanted - claimed, 0);
  }

  // The cause is mostly the same on all ranks, so only the first prints it.
  void report(const UsageReader::Failure& failure) const {
    const auto [option, kind] = failure.resource == resource::io
                                    ? std::pair{"profile.io", problem::io_unavailable}
                                : failure.resource == resource::memory
                                    ? std::pair{"profile.memory", problem::memory_unavailable}
                                    : std::pair{"profile.cpu", problem::cpu_unavailable};
    std::string lost;
    for (const UsageMetric& metric : usage_metrics) {
      if (metric.resource == failure.resource)
        append(lost, {lost.empty() ? "" : " and ", metric.name});
    }
    const std::string message =
        concat({option, " cannot read ", failure.source, ": ", errno_text(failure.error),
                "; left out ", lost, ". Ask whether this kernel or container allows it."});
    if (log_.list.add(ProblemList::whole_process, kind, {message}) != nullptr &&
        log_.self.rank() == 0)
      warn(log_.self, message);
  }

  const Clock& clock_;
  const ProblemLog& log_;
  std::atomic<unsigned> resources_{0};
  // These two are on a line of their own, since every annotation reads the recorder's other data.
  alignas(64) std::atomic<std::int64_t> claimed_growth_{0};
  std::atomic<int> measuring_lanes_{0};  // with a measured call open
};

}  // namespace ranklap::detail
