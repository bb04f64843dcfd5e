// Implements profile.cpu, profile.memory and profile.io. A thread reads its usage where a measured
// call begins or ends, and gives the difference to the innermost measured path. A reading takes
// microseconds, so the calls of a path are measured only while that costs under 1% of their time.
//
// A call of another path may still turn out to be long, as when "output" writes in every 100th.
// The next entry notices that from the clock that it reads anyway, and takes a reading afterwards.
#pragma once

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <new>
#include <utility>

#include <ranklap/record/clock.hpp>
#include <ranklap/record/limits.hpp>
#include <ranklap/record/usage_totals.hpp>

namespace ranklap::detail {

// A lane has one of these from its thread's first measured call until that thread ends.
struct LaneUsage {
  UsageReader reader;
  UsageReading last;
  Ticks last_time = 0;
  std::int64_t last_claimed = 0;  // UsageMeter::claimed_growth_ at the last reading
  PathNode* innermost = nullptr;
  UsageTotals outside;           // while no measured path is open
  unsigned unavailable = 0;      // resources that failed, and are not tried again
  unsigned timed_resources = 0;  // with the next, the reading that the costs are for
  bool timed_with_inherited_peak = false;
  Ticks least_cost = 0;    // of a reading whose code and data are in the caches
  Ticks reading_cost = 0;  // a moving average of what the readings really take
  Ticks spent_on_rare_calls = 0;
  bool busy = false;  // keeps out an annotated operator new, and an exit from a handler
};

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
    node.net_while_open = relaxed(node.net_ticks);
    lane.last_timed = &node;
  }

  // The first entry after next_usage_check calls this, before its timer starts. Returns the time.
  // Readings at intervals keep the time before a long call short, and cost 0.1%.
  [[gnu::noinline]] Ticks check(ThreadLane& lane, Ticks now) noexcept {
    const bool is_on = lane.usage != nullptr && resources_.load(std::memory_order_relaxed) != 0;
    lane.next_usage_check = is_on ? now + lane.shortest_measured_call : INT64_MAX;
    if (!is_on || (now - lane.usage->last_time < 1000 * lane.usage->reading_cost &&
                   find_long_call(lane, now).node == nullptr)) {
      return now;
    }
    update(lane);
    if (NodeExtra* extra = extra_of(lane.last_timed))
      increase(extra->usage.cost, lane.usage->reading_cost);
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

  struct LongCall {
    PathNode* node = nullptr;
    Ticks ticks = 0;  // since the last reading
  };

  static NodeExtra* extra_of(const PathNode* node) noexcept {
    return node == nullptr ? nullptr : node->extra.load(std::memory_order_relaxed);
  }

  // Since the last entry the thread has only left regions, so a long stretch with no entry lies in
  // that region or in one around it. Of several long ones, the outer stands for the inner too.
  static LongCall find_long_call(const ThreadLane& lane, Ticks now) noexcept {
    const LaneUsage& usage = *lane.usage;
    LongCall found;
    if (lane.last_timed == nullptr) return found;
    Ticks from = std::max(relaxed(lane.last_timed->start), usage.last_time);
    for (PathNode* node = lane.last_timed; node != usage.innermost && node->depth > 0;
         node = &node->up()) {
      const Ticks net = relaxed(node->net_ticks);
      const Ticks end = net < 0 ? now : std::min(net - node->net_while_open, now);
      const Ticks stretch = end - from;
      if (stretch >= lane.shortest_measured_call && stretch > found.ticks / 4 &&
          extra_of(node) != nullptr) {
        found = {node, found.ticks + stretch};
      }
      from = std::max(from, end);
    }
    return found;
  }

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

  UsageReading read(LaneUsage& usage) const noexcept {
    return usage.reader.read(resources_.load(std::memory_order_relaxed) & ~usage.unavailable,
                             [&](const UsageReader::Failure& failure) {
                               usage.unavailable |= failure.resource;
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

  // Returns how much of a rise in `ticks` goes to a long call. The rest of that time is taken to
  // have gone on as in `around` so far. Bytes go to the call only if they stand out from that.
  static std::int64_t part_of_call(const LongCall& call, const UsageTotals& around,
                                   std::size_t metric, std::int64_t rise, Ticks ticks) noexcept {
    const bool is_bytes = usage_metrics[metric].is_bytes();
    // Integers are used, since floating point could raise a flag that the program traps.
    __extension__ using Wide = __int128;
    const Wide rest = std::max<Ticks>(ticks - call.ticks, 0);
    const Wide usual = around.ticks > 0 ? rest * around.amounts[metric] / around.ticks
                                        : (is_bytes ? 0 : rest * rise / ticks);
    if (rise <= (is_bytes ? 4 * usual : usual)) return 0;
    return is_bytes ? rise : rise - static_cast<std::int64_t>(usual);
  }

  // Gives what was used since the last reading to the long call, if any, and the innermost path.
  void share_out(LaneUsage& usage, const UsageReading& reading, Ticks now,
                 const LongCall& call) noexcept {
    UsageTotals& around =
        usage.innermost != nullptr ? extra_of(usage.innermost)->usage : usage.outside;
    UsageTotals* const own = call.node != nullptr ? &extra_of(call.node)->usage : nullptr;
    const Ticks ticks = now - usage.last_time;
    for (std::size_t i = 0; i < usage_metrics.size(); ++i) {
      const UsageMetric& metric = usage_metrics[i];
      if ((reading.resources & usage.last.resources & metric.resource) == 0) continue;
      std::int64_t rise = reading.*metric.member - usage.last.*metric.member;
      if (rise <= 0) continue;
      std::int64_t part = own == nullptr ? 0 : part_of_call(call, around, i, rise, ticks);
      if (metric.resource == resource::memory && (part > 0 || usage.innermost != nullptr)) {
        rise = claim_growth(usage, reading, rise);
        part = std::min(part, rise);
      }
      increase(around.amounts[i], rise - part);
      if (own == nullptr) continue;
      increase(own->amounts[i], part);
      if (metric.is_bytes()) increase(own->bytes_of_long_calls, part);
    }
    increase(around.ticks, ticks - call.ticks);
    if (own != nullptr) increase(own->ticks, call.ticks);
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
