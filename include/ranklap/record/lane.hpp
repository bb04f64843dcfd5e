// Defines the parts of a lane and its nodes that the hot path does not see. One thread at a time
// owns a lane. Any thread may walk its nodes, from the newest back, with no lock.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string>

#include <ranklap/record/call_tree.hpp>
#include <ranklap/record/exact_sum.hpp>
#include <ranklap/record/metrics.hpp>
#include <ranklap/record/names.hpp>
#include <ranklap/record/sampler.hpp>
#include <ranklap/record/scope_end.hpp>
#include <ranklap/record/storage.hpp>
#include <ranklap/record/usage_totals.hpp>
#include <ranklap/system/text_conversion.hpp>

namespace ranklap::detail {

struct PathNode;
struct SinkSet;

// These bits of Node::slow_exit lie above those of the sinks, and come with exit_by_recorder.
inline constexpr std::uint32_t exit_stopped = 1U << 29U;   // See overlaps.hpp.
inline constexpr std::uint32_t exit_measured = 1U << 30U;  // See usage_meter.hpp.
// The call is a worker's outermost. Its parent is open on the thread that began the team.
inline constexpr std::uint32_t exit_to_root = 1U << 31U;

// CountTotal is the sum of one count on one call path. A path has a short list of them.
struct CountTotal {
  const Name* name;
  ExactSum amount;
  CountTotal* next;
};

// NodeExtra holds the data that few nodes need, so it is allocated on demand.
struct NodeExtra {
  Sampler sampler;
  std::atomic<MetricTotal*> totals;  // both lists published with release
  std::atomic<CountTotal*> counts;
  UsageTotals usage;         // written and read with relaxed order
  PathNode* measured_outer;  // the next measured path around the open call, or null
  Ticks net_while_open;      // of the latest timed call, from which the end of that call follows
  Ticks after_stop;          // how long the regions inside it have outlasted it
  std::uint64_t repeats;     // the open calls that were only counted
};

struct PathNode : Node {
  std::uint32_t index;  // by first visit, from 0 for the root
  std::uint32_t depth;  // 1 for a region with no parent
  Ticks created;
  PathNode* previous;
  PathNode* chain;
  const SinkSet* sinks;           // the sinks that slow_exit's bits refer to
  std::atomic<NodeExtra*> extra;  // published with a release store
  ScopeEnd scope_end;

  // Returns when the open call's scope ended on another thread, or ScopeEnd::not_ended.
  Ticks ended_elsewhere() const noexcept { return scope_end.time(relaxed(start)); }

  static std::size_t hash(const PathNode& parent_node, std::uint32_t name_hash) noexcept {
    return name_hash + std::size_t{parent_node.index} * 0x9e3779b1U;
  }
  std::size_t hash() const noexcept { return hash(up(), stored(*name).text_hash); }
  PathNode& up() const noexcept { return *static_cast<PathNode*>(parent); }

  // Returns whether the call is over, and stays on the path only for a region inside it.
  bool has_stopped() const noexcept { return (relaxed(slow_exit) & exit_stopped) != 0; }

  // Returns the next open region around this open one on the same thread, or null.
  PathNode* outer_open() const noexcept {
    return depth <= 1 || (relaxed(slow_exit) & exit_to_root) != 0 ? nullptr : &up();
  }
};

// A PendingCallSlot keeps what the innermost region is waiting for, in case a snapshot finds it
// open.
class PendingCallSlot {
 public:
  void set(const Node& node, const PendingCall& pending) noexcept {
    for (std::size_t i = 0; i < std::size(pending.values); ++i)
      set_relaxed(pending_.values[i], pending.values[i]);
    set_relaxed(pending_.describe, pending.describe);
    set_relaxed(call_, relaxed(node.calls));
    node_.store(&node, std::memory_order_release);  // This publishes the stores above.
  }

  // Describes the pending call, or returns an empty text if none was set in the node's latest call.
  std::string text_for(const Node& node) const {
    if (node_.load(std::memory_order_acquire) != &node || relaxed(call_) != relaxed(node.calls))
      return {};
    PendingCall copy{};
    for (std::size_t i = 0; i < std::size(copy.values); ++i)
      copy.values[i] = relaxed(pending_.values[i]);
    std::string text;
    relaxed(pending_.describe)(copy.values, sink_into(text));
    return text;
  }

 private:
  std::atomic<const Node*> node_{nullptr};
  std::uint64_t call_ = 0;
  PendingCall pending_{};
};

class Recorder;
class RetiredRecord;
class TeamRecord;
struct LaneUsage;

class ThreadLane : public Lane {
 public:
  ThreadLane(Recorder& its_recorder, int lane_number) noexcept
      : Lane{&root_, &root_.guess_inside, nullptr}, recorder(its_recorder), number(lane_number) {
    nameless_.size = SIZE_MAX;  // No label can be equal to it.
    for (PathNode* node : {&root_, &placeholder_}) {
      node->name = &nameless_;
      node->lane = this;
      node->guess_inside = node->guess_after = &placeholder_;
    }
  }

  PathNode& top() const noexcept { return *static_cast<PathNode*>(current); }

  // Returns null if no region is open.
  PathNode* innermost_open() const noexcept { return current == &root_ ? nullptr : &top(); }

  // Makes `node` the parent of the next region, without opening it.
  void move_to(PathNode& node) noexcept {
    set_relaxed<Node*>(current, &node);
    set_relaxed(guess, &node.guess_inside);
  }

  void move_to_root() noexcept { move_to(root_); }

  // Returns the node that stands for every region inside an overflow node. It never becomes the
  // current node, and no name matches it.
  PathNode& placeholder() noexcept { return placeholder_; }

  std::size_t path_count() const noexcept { return table_.count(); }

  // Returns the newest node, from which `previous` leads back to the root. The acquire pairs with
  // the release in add(), so all these nodes are fully initialised.
  PathNode& newest() const noexcept { return *newest_.load(std::memory_order_acquire); }

  // Returns the child of top() with that label, or null if there is none.
  PathNode* find(const Label& label, std::uint32_t label_hash) const noexcept {
    PathNode* node = table_.first_with(PathNode::hash(top(), label_hash));
    for (; node != nullptr; node = node->chain) {
      if (node->parent != current || stored(*node->name).text_hash != label_hash) continue;
      if (node->name == &label || (node->name->kind == label.kind && same_text(*node->name, label)))
        break;
    }
    return node;
  }

  // Adds a child to top() and returns it, or returns null if memory has run out.
  PathNode* add(const StoredName& name, Ticks now) noexcept {
    auto* node = arena_.make<PathNode>();
    if (node == nullptr) return nullptr;
    node->name = &name;
    node->lane = this;
    node->parent = current;
    node->guess_inside = node->guess_after = &placeholder_;
    node->shortest = INT64_MAX;
    node->previous = &newest();
    node->index = node->previous->index + 1;
    node->depth = top().depth + 1;
    node->created = now;
    if (!table_.add(*node)) return nullptr;
    newest_.store(node, std::memory_order_release);
    return node;
  }

  // Returns the node's extra data, which it allocates at first use, or null if memory has run out.
  NodeExtra* extra_of(PathNode& node) noexcept {
    NodeExtra* extra = node.extra.load(std::memory_order_relaxed);  // This thread wrote it.
    if (extra == nullptr) {
      extra = arena_.make<NodeExtra>();
      node.extra.store(extra, std::memory_order_release);
      set_relaxed(extra_count, extra_count + 1);
    }
    return extra;
  }

  // Adds to one of the node's metrics. Returns false if memory has run out.
  bool add_amount(PathNode& node, const KnownMetric& metric, std::int64_t amount) noexcept {
    NodeExtra* extra = extra_of(node);
    if (extra == nullptr) return false;
    // The load is relaxed, since only this thread writes the list.
    MetricTotal* const first = extra->totals.load(std::memory_order_relaxed);
    for (MetricTotal* total = first; total != nullptr; total = total->next) {
      if (total->metric != &metric) continue;
      set_relaxed(total->amount, apply(metric.rule, relaxed(total->amount), amount));
      return true;
    }
    auto* added = arena_.make<MetricTotal>();
    if (added == nullptr) return false;
    *added = {&metric, amount, first};
    extra->totals.store(added, std::memory_order_release);
    return true;
  }

  // Gives the node a count that it lacks. Returns false if memory has run out.
  bool add_count(PathNode& node, const Name& name, double amount) noexcept {
    NodeExtra* extra = extra_of(node);
    auto* added = extra == nullptr ? nullptr : arena_.make<CountTotal>();
    if (added == nullptr) return false;
    added->name = &name;
    added->amount.add(amount);
    added->next = extra->counts.load(std::memory_order_relaxed);
    extra->counts.store(added, std::memory_order_release);
    set_relaxed(count_totals, count_totals + 1);
    return true;
  }

  Recorder& recorder;
  const int number;            // 0 for the main thread
  ThreadLane* next = nullptr;  // set once, before the lane joins the recorder's list
  long os_thread = 0;          // of the latest owner; read by the watchdog too
  PendingCallSlot pending_call;
  std::size_t extra_count = 0;  // these two for the size of a snapshot
  std::size_t count_totals = 0;
  // It is set for good once a scope of this lane has ended on another thread.
  std::atomic<bool> has_moved_scopes{false};
  // These are set for good too. With the second, some paths stand for another thread's regions.
  std::atomic<bool> was_openmp_worker{false};
  std::atomic<bool> has_joined_team{false};
  std::atomic<RetiredRecord*> retired_records{nullptr};  // see channels/lane_records.hpp

  // The rest belongs to the owning thread.
  ThreadLane* next_free = nullptr;
  bool exiting = false;
  std::uint64_t overflow_depth = 0;  // regions open inside an overflow node
  TeamRecord* team = nullptr;
  LaneUsage* usage = nullptr;
  Ticks shortest_measured_call = 0;  // the least mean call of a measured path
  Ticks next_usage_check = INT64_MAX;
  PathNode* last_timed = nullptr;  // the latest that the recorder entered

 private:
  StoredName nameless_{};
  PathNode root_{};
  PathNode placeholder_{};
  std::atomic<PathNode*> newest_{&root_};
  Arena arena_;
  ChainedTable<PathNode> table_;
};

// Returns the size of an array that is indexed by the numbers of `newest` and all older lanes.
inline std::size_t lane_array_size(const ThreadLane* newest) noexcept {
  int highest = -1;
  for (const ThreadLane* lane = newest; lane != nullptr; lane = lane->next)
    highest = std::max(highest, lane->number);
  return static_cast<std::size_t>(highest) + 1;
}

}  // namespace ranklap::detail
