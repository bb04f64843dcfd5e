// The recorder handles the slow paths of annotations: a first visit, a wrong guess, sinks,
// sampling, mistakes and limits. One recorder serves all channels, and it is never destroyed.
#pragma once

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <new>

#include <ranklap/base/problems.hpp>
#include <ranklap/record/clock.hpp>
#include <ranklap/record/dropped.hpp>
#include <ranklap/record/full_names.hpp>
#include <ranklap/record/hot_path.hpp>
#include <ranklap/record/lane.hpp>
#include <ranklap/record/names.hpp>
#include <ranklap/record/recording_control.hpp>
#include <ranklap/record/sink.hpp>
#include <ranklap/system/cores.hpp>
#include <ranklap/system/guarded.hpp>
#include <ranklap/system/identity.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail {

// The limits are read with relaxed order, since a thread that sees a change late only applies it
// late.
struct Limits {
  std::atomic<std::size_t> depth{SIZE_MAX};
  std::atomic<std::size_t> paths{SIZE_MAX};
  std::atomic<std::size_t> name{SIZE_MAX};
};

class Recorder final : public Recording {
 public:
  Recorder(bool may_use_counter, const Identity& self, ProblemList& problem_list)
      : Recording{&entry_points},
        clock(may_use_counter),
        control(clock.uses_counter()),
        problems(problem_list),
        self_(self) {
    has_key_ = pthread_key_create(&key_, on_thread_exit) == 0;
  }

  Node* enter(ThreadState& thread, Site& site, const std::int64_t* index) noexcept {
    ThreadLane* lane = recording_lane(thread);
    if (lane == nullptr) return nullptr;
    auto* node = static_cast<PathNode*>(*lane->guess);
    if (!is_for(*node, site)) node = look_up(*lane, site);
    return open(*lane, node, index);
  }

  Node* enter(ThreadState& thread, const Label& label, const std::int64_t* index) noexcept {
    ThreadLane* lane = recording_lane(thread);
    if (lane == nullptr) return nullptr;
    auto* node = static_cast<PathNode*>(*lane->guess);
    if (!is_for(*node, label)) node = look_up(*lane, label);
    return open(*lane, node, index);
  }

  // A function with no full name, or one past max_name, is named at its first entry as any site is.
  void name_function(FunctionSite& site) noexcept {
    if (control.is_closed() || site.label.size > name_limit()) return;
    const FunctionName full_name{site};
    const std::string_view text = full_name.text();
    if (text.empty()) return;
    const Name* name = names.intern({text.data(), text.size(), function_kind});
    if (name == nullptr) return out_of_memory();
    give_name(site, *name);
  }

  void leave(ThreadState& thread, Node& node) noexcept {
    if (thread.lane != nullptr && thread.lane->current == &node) {
      close_top(*static_cast<ThreadLane*>(thread.lane));
    } else {
      leave_out_of_order(thread, node);
    }
  }

  void end(ThreadState& thread, const Label& label) noexcept {
    auto* lane = static_cast<ThreadLane*>(thread.lane);
    if (lane != nullptr && lane->overflow_depth == 0 && same_text(*lane->current->name, label)) {
      close_top(*lane);
    } else {
      end_out_of_order(thread, label);
    }
  }

  // Returns the calling thread's lane, or null while nothing is being recorded.
  ThreadLane* recording_lane(ThreadState& thread) noexcept {
    if ((relaxed(control.gate()) & gate_on) == 0) return nullptr;
    if (thread.lane == nullptr) take_lane(thread);
    auto* lane = static_cast<ThreadLane*>(thread.lane);
    if (lane != nullptr && lane->has_moved_scopes.load(std::memory_order_relaxed))
      close_moved_scopes(*lane);
    return lane;
  }

  // Amounts that are added outside all regions belong to none, and are not kept.
  void add_to_metrics(ThreadState& thread, const MetricAmount* amounts,
                      std::size_t count) noexcept {
    ThreadLane* lane = recording_lane(thread);
    for (std::size_t i = 0; lane != nullptr && i < count; ++i) {
      const auto [metric, amount] = amounts[i];
      if (metric == nullptr || !lane->add_amount(*metric, amount)) out_of_memory();
    }
  }

  // Returns the newest lane, from which `next` leads to the rest. Acquire pairs with take_lane().
  ThreadLane* lanes() const noexcept { return lanes_.load(std::memory_order_acquire); }

  // Visits the lanes whose threads have ended. No thread can take one meanwhile.
  template <class Visit>
  void for_each_free_lane(const Visit& visit) noexcept {
    const Lock lock{lanes_mutex_};
    for (ThreadLane* lane = free_lanes_; lane != nullptr; lane = lane->next_free) visit(*lane);
  }

  // Counts something that max_memory has no room for, and prints the first of its kind.
  [[gnu::noinline]] void note_dropped(Dropped what) const noexcept {
    std::uint64_t count = 0;
    if (memory_budget.count_dropped(what)) guarded([&] { warn(self_, dropped_message(count)); });
  }

  const Clock clock;
  RecordingControl control;
  Limits limits;
  ProblemList& problems;
  Names names;
  CoreSet cores_of_ended_threads;

 private:
  static Recorder& of(Recording* recording) noexcept { return *static_cast<Recorder*>(recording); }

  template <class SiteOrLabel>
  static Node* call_enter(Recording* self, ThreadState* thread, SiteOrLabel* what,
                          const std::int64_t* index) noexcept {
    return of(self).enter(*thread, *what, index);
  }
  static void call_leave(Recording* self, ThreadState* thread, Node* node) noexcept {
    of(self).leave(*thread, *node);
  }
  static void call_end(Recording* self, ThreadState* thread, const Label* label) noexcept {
    of(self).end(*thread, *label);
  }
  static constexpr RecordingFunctions entry_points{call_enter<Site>, call_enter<const Label>,
                                                   call_leave, call_end};

  // Returns the calling thread's lane, or null if it has none yet. Each shared object may have its
  // own ThreadState, so the pthread key has the last word.
  ThreadLane* existing_lane(ThreadState& thread) const noexcept {
    if (thread.lane == nullptr && has_key_) {
      thread.lane = static_cast<ThreadLane*>(pthread_getspecific(key_));
    }
    return static_cast<ThreadLane*>(thread.lane);
  }

  [[gnu::noinline]] void take_lane(ThreadState& thread) noexcept {
    if (existing_lane(thread) != nullptr) return;
    const long os_thread = ::syscall(SYS_gettid);
    const bool is_main = os_thread == ::getpid();
    std::unique_lock<Mutex> lock{lanes_mutex_};
    ThreadLane* lane = is_main ? nullptr : free_lanes_;
    if (lane != nullptr) {
      free_lanes_ = lane->next_free;
    } else if (!is_main && !has_room_for_path(0)) {
      lock.unlock();
      return note_dropped(Dropped::thread_region);
    } else if (void* memory = memory_budget.allocate(sizeof(ThreadLane), Priority::high)) {
      lane = new (memory) ThreadLane{*this, is_main ? 0 : ++other_lanes_};
      lane->next = lanes();
      lanes_.store(lane, std::memory_order_release);
    } else {
      return out_of_memory();
    }
    set_relaxed(lane->os_thread, os_thread);
    lane->exiting = false;
    set_relaxed(lane->owner, this_thread());
    thread.lane = lane;
    if (has_key_) pthread_setspecific(key_, lane);
  }

  static void on_thread_exit(void* value) noexcept {
    auto& lane = *static_cast<ThreadLane*>(value);
    Recorder& self = lane.recorder;
    if (self.control.is_closed()) return;
    if (!lane.exiting) {
      // Other keys' destructors may still annotate. Setting the key again gets this called later.
      lane.exiting = true;
      pthread_setspecific(self.key_, value);
      return;
    }
    self.close_moved_scopes(lane);
    if (lane.top().depth > 0) {
      self.note_problem(problem::unclosed_region,
                        {"a thread ended while \"", shown(*lane.top().name),
                         "\" was open; closed it. A region must end on the thread that began it."});
    }
    while (lane.top().depth > 0) self.close_early(lane);
    self.cores_of_ended_threads.add_thread(0);
    ranklap_thread_state_v1 = {};
    set_relaxed<const void*>(lane.owner, nullptr);
    if (lane.number == 0) return;
    const Lock lock{self.lanes_mutex_};
    lane.next_free = self.free_lanes_;
    self.free_lanes_ = &lane;
  }

  // Counts a problem, and prints the first of its kind.
  [[gnu::noinline]] void note_problem(const char* kind,
                                      std::initializer_list<std::string_view> message) noexcept {
    if (const ProblemList::Entry* first = problems.add(ProblemList::while_recording, kind, message))
      guarded([&] { warn(self_, first->message); });
  }

  // Returns as much of a name as a message shows.
  static std::string_view shown(const Label& name) noexcept {
    return text_of(short_label(name)).substr(0, 120);
  }

  static bool has_room_for_path(std::size_t name_size) noexcept {
    return memory_budget.room(Priority::normal) > sizeof(PathNode) + name_size;
  }

  // Reports a failed allocation, which either the budget or the system has refused.
  void out_of_memory() noexcept {
    if (has_room_for_path(0)) return note_problem(problem::out_of_memory, {});
    note_problem(problem::max_memory,
                 {"ranklap is at the limit max_memory; regions not seen before count only in the "
                  "time of the enclosing region. Raise max_memory to see them."});
  }

  std::size_t name_limit() const noexcept { return limits.name.load(std::memory_order_relaxed); }

  CutName cut_and_warn(const Label& label) noexcept {
    if (label.size > name_limit()) {
      note_problem(problem::max_name, {"the name \"", shown(label),
                                       "...\" is too long; cut it. Raise max_name to keep more."});
    }
    return {label, name_limit()};
  }

  [[gnu::noinline]] PathNode* look_up(ThreadLane& lane, const Label& label) noexcept {
    return label.size <= name_limit() ? look_up(lane, label, nullptr)
                                      : look_up(lane, cut_and_warn(label).label(), nullptr);
  }

  static void give_name(Site& site, const Name& name) noexcept {
    set_relaxed<const Site*>(stored(name).site, &site);
    release(site.name, &name);  // This pairs with the acquire in look_up().
  }

  [[gnu::noinline]] PathNode* look_up(ThreadLane& lane, Site& site) noexcept {
    // This needs acquire and release, since another thread may have made the name.
    const Name* name = __atomic_load_n(&site.name, __ATOMIC_ACQUIRE);
    if (name == nullptr) {
      name = names.intern(cut_and_warn(site.label).label());
      if (name == nullptr) {
        out_of_memory();
        return nullptr;
      }
      give_name(site, *name);
    }
    return look_up(lane, *name, &stored(*name));
  }

  // Returns the child of the open region with that label, and adds it if need be. `name` is the
  // stored copy of the label, or null if the caller does not have it.
  [[gnu::noinline]] PathNode* look_up(ThreadLane& lane, const Label& label,
                                      const StoredName* name) noexcept {
    if (lane.top().name->kind == RegionKind::overflow) return &lane.placeholder();
    PathNode* node = lane.find(label, name != nullptr ? name->text_hash : hash_of(label));
    if (node == nullptr) {
      if (lane.top().depth >= limits.depth.load(std::memory_order_relaxed)) {
        return overflow(lane, label, problem::max_depth, "(past max_depth)", "max_depth");
      }
      if (lane.path_count() >= limits.paths.load(std::memory_order_relaxed)) {
        return overflow(lane, label, problem::max_paths, "(past max_paths)", "max_paths");
      }
      if (!has_room_for_path(name != nullptr ? 0 : label.size)) {
        return overflow(lane, label, problem::max_memory, "(past max_memory)", "max_memory");
      }
      node = add(lane, name != nullptr ? name : names.intern(label));
    }
    if (node != nullptr) *lane.guess = node;
    return node;
  }

  // Returns the overflow node that counts a region past a limit. It is a child of the open region,
  // so that self times still add up.
  PathNode* overflow(ThreadLane& lane, const Label& past_limit, const char* kind,
                     std::string_view marker, std::string_view option) noexcept {
    note_problem(
        kind, {"\"", shown(past_limit), "\" is past the limit ", option,
               "; such regions are counted as \"", marker, "\". Raise ", option, " to see them."});
    const Label label{marker.data(), marker.size(), RegionKind::overflow};
    PathNode* node = lane.find(label, hash_of(label));
    return node != nullptr ? node : add(lane, names.intern(label));
  }

  PathNode* add(ThreadLane& lane, const StoredName* name) noexcept {
    PathNode* node = name == nullptr ? nullptr : lane.add(*name, clock.now());
    // Without room for a path, this was an overflow node, whose problem has been counted.
    if (node == nullptr && has_room_for_path(0)) out_of_memory();
    return node;
  }

  [[gnu::always_inline]] Node* open(ThreadLane& lane, PathNode* node,
                                    const std::int64_t* index) noexcept {
    if (node == nullptr) return nullptr;
    if (node == &lane.placeholder()) {
      ++lane.overflow_depth;
      set_relaxed(node->calls, relaxed(node->calls) + 1);  // The watchdog sees this as progress.
      return node;
    }
    push(lane, *node);
    const SinkSet* sinks = control.sinks();

    if (sinks != nullptr && sinks->size == 1 && !needs_slow_exit(*node) &&
        wants(*sinks->sinks[0], index)) {
      // One sink is the usual case, and is worth doing without the loop and the call.
      const Event event{lane, *node, read_counter(), index};
      start_timer(*node, event.now);
      node->sinks = sinks;
      if (sinks->sinks[0]->begin(event)) set_relaxed(node->slow_exit, exit_first_sink);
    } else if (!is_sampling() || wants(sinks, index) || !skip_timer(*node)) {
      open_timed(lane, *node, sinks, index);
    }
    return node;
  }

  static bool wants(const Sink& sink, const std::int64_t* index) noexcept {
    return index != nullptr || sink.interest() == Sink::Interest::regions;
  }

  static bool wants(const SinkSet* sinks, const std::int64_t* index) noexcept {
    for (std::size_t i = 0; sinks != nullptr && i < sinks->size; ++i) {
      if (wants(*sinks->sinks[i], index)) return true;
    }
    return false;
  }

  bool is_sampling() const noexcept { return (relaxed(control.gate()) & gate_sampling) != 0; }

  // Returns whether the hot path cannot close the node. An overflow node stands for many names.
  bool needs_slow_exit(const PathNode& node) const noexcept {
    return !clock.uses_counter() || is_sampling() || node.name->kind == RegionKind::overflow;
  }

  [[gnu::noinline]] void open_timed(ThreadLane& lane, PathNode& node, const SinkSet* sinks,
                                    const std::int64_t* index) const noexcept {
    std::uint32_t slow_exit = needs_slow_exit(node) ? exit_by_recorder : 0;
    const Event event{lane, node, clock.now(), index};
    start_timer(node, event.now);
    if (sinks != nullptr) {
      node.sinks = sinks;
      for (std::size_t i = 0; i < sinks->size; ++i) {
        Sink& sink = *sinks->sinks[i];
        if (wants(sink, index) && sink.begin(event)) slow_exit |= exit_first_sink << i;
      }
    }
    set_relaxed(node.slow_exit, slow_exit);
  }

  [[gnu::always_inline]] void close_top(ThreadLane& lane) const noexcept {
    PathNode& node = lane.top();
    const std::uint32_t slow_exit = relaxed(node.slow_exit);
    set_relaxed(node.slow_exit, 0U);
    pop(lane, node);
    if (slow_exit == exit_first_sink && !control.is_closed()) {
      // Without exit_by_recorder, the clock is the counter and this is no overflow node.
      const Event event{lane, node, read_counter(), nullptr};
      stop_timer(node, event.now);
      node.sinks->sinks[0]->end(event);
    } else if (slow_exit != exit_untimed) {
      close_timed(lane, node, slow_exit);
    }
  }

  // The timer stops at `ended` if that is past. Sinks get the present time, since what they have
  // been given so far must lie inside the region.
  [[gnu::noinline]] void close_timed(ThreadLane& lane, PathNode& node, std::uint32_t slow_exit,
                                     Ticks ended = ScopeEnd::not_ended) const noexcept {
    const Event event{lane, node, clock.now(), nullptr};
    // A sample must not include a clock read that the untimed calls did not make, so its cost is
    // subtracted. The cost is 0 unless overhead= is set. A fence before the read would do harm: it
    // would count cache misses that untimed calls overlap with the code that follows.
    const SamplingPolicy policy = control.sampling();
    const auto read_cost = static_cast<Ticks>(policy.read_cost);
    ended = std::min(ended, event.now);
    const Ticks took =
        stop_timer(node, std::max(ended - read_cost, std::min(ended, relaxed(node.start))));
    lane.overflow_depth = 0;
    if (control.is_closed()) return;
    if (slow_exit >= exit_first_sink) {
      for (std::size_t i = node.sinks->size; i-- > 0;) {
        if ((slow_exit & exit_first_sink << i) != 0) node.sinks->sinks[i]->end(event);
      }
    }
    if ((slow_exit & exit_by_recorder) != 0) plan_sampling(lane, node, took, policy);
  }

  static void plan_sampling(ThreadLane& lane, PathNode& node, Ticks took,
                            const SamplingPolicy& policy) noexcept {
    const std::uint64_t calls = relaxed(node.calls);
    // Most paths are called too rarely to be worth a sampler's memory.
    if (policy.share <= 0 || calls < 256 || node.name->kind == RegionKind::overflow) return;
    NodeExtra* extra = lane.extra_of(node);
    // A call with others still to skip was timed for a sink, and is no part of the sample.
    if (extra == nullptr || node.calls_to_skip != 0) return;
    node.calls_to_skip = extra->sampler.record(relaxed(node.start), took, calls, policy);
  }

  // Closes the innermost region, whose own end this thread has not reached.
  void close_early(ThreadLane& lane) const noexcept {
    PathNode& node = lane.top();
    const Ticks ended = node.ended_elsewhere();
    node.scope_end.note_early_close();
    const std::uint32_t slow_exit = relaxed(node.slow_exit);
    set_relaxed(node.slow_exit, 0U);
    pop(lane, node);
    if (slow_exit != exit_untimed) close_timed(lane, node, slow_exit, ended);
  }

  void close_through(ThreadLane& lane, const Node& last) const noexcept {
    while (lane.current != &last) close_early(lane);
    close_top(lane);
  }

  // Closes the scopes that have ended on other threads. One that has a running region inside it
  // waits for that region. Tasks that overlap one after another would then pile up without end, so
  // once several are waiting, the regions inside them are closed too.
  [[gnu::noinline]] void close_moved_scopes(ThreadLane& lane) const noexcept {
    constexpr int most_waiting = 4;
    const auto has_ended = [](const PathNode& node) {
      return node.ended_elsewhere() != ScopeEnd::not_ended;
    };
    while (has_ended(lane.top())) close_early(lane);
    int waiting = 0;
    const PathNode* outermost = nullptr;
    for (const PathNode* node = &lane.top(); node->depth > 0; node = &node->up()) {
      if (!has_ended(*node)) continue;
      ++waiting;
      outermost = node;
    }
    while (waiting > most_waiting && lane.current != outermost->parent) close_early(lane);
  }

  // Leaves word for the thread that began the scope, which closes it before its next region.
  void end_moved_scope(PathNode& node) noexcept {
    auto& home = *static_cast<ThreadLane*>(node.lane);
    if (&node == &home.placeholder()) return;
    const bool is_open = relaxed(node.net_ticks) < 0 || relaxed(node.slow_exit) == exit_untimed;
    node.scope_end.note_end(is_open ? clock.now() : ScopeEnd::not_ended);
    if (!home.has_moved_scopes.exchange(true)) control.bypass_hot_path();
    note_problem(problem::unclosed_region,
                 {"the scope \"", shown(*node.name),
                  "\" ended on another thread than it began on; closed it. What the first thread "
                  "ran meanwhile counts as inside it. Keep scopes away from where a coroutine or "
                  "task can be suspended."});
  }

  [[gnu::noinline]] void leave_out_of_order(ThreadState& thread, Node& node) noexcept {
    ThreadLane* lane = existing_lane(thread);
    if (control.is_closed()) return;
    if (node.lane != lane) return end_moved_scope(static_cast<PathNode&>(node));
    if (lane->has_moved_scopes.load(std::memory_order_relaxed)) close_moved_scopes(*lane);
    if (&node == &lane->placeholder()) {
      if (lane->overflow_depth > 0) --lane->overflow_depth;
      return;
    }
    const PathNode* open = &lane->top();
    while (open->depth > 0 && open != &node) open = &open->up();
    // If it is not open, it was closed early, and the mistake was reported then.
    if (open != &node) return static_cast<PathNode&>(node).scope_end.note_end(ScopeEnd::not_ended);
    if (&lane->top() != open) {
      note_problem(
          problem::unclosed_region,
          {"the scope \"", shown(*node.name), "\" ended while \"", shown(*lane->top().name),
           "\" was open; closed that too. Use RANKLAP_SCOPE to pair them."});
    }
    close_through(*lane, node);
  }

  [[gnu::noinline]] void end_out_of_order(ThreadState& thread, const Label& given) noexcept {
    ThreadLane* lane = existing_lane(thread);
    if (lane != nullptr && lane->has_moved_scopes.load(std::memory_order_relaxed))
      close_moved_scopes(*lane);
    const Label label = cut_to(given, name_limit());
    if (lane != nullptr && lane->top().name->kind == RegionKind::overflow) {
      // Names are not kept inside an overflow node, so any end closes the innermost region.
      if (lane->overflow_depth == 0) return close_top(*lane);
      --lane->overflow_depth;
      return;
    }
    const PathNode* open = lane == nullptr ? nullptr : &lane->top();
    while (open != nullptr && open->depth > 0 && !same_text(short_label(*open->name), label))
      open = &open->up();
    if (open != nullptr && open->depth > 0) {
      if (open != &lane->top()) {
        const std::string_view inner = shown(*lane->top().name);
        note_problem(problem::mismatched_end,
                     {"end_region(\"", shown(label), "\") while \"", inner, "\" is open; closed \"",
                      inner, "\" too. Use RANKLAP_SCOPE to pair them."});
      }
      close_through(*lane, *open);
    } else if (thread.skipped > 0) {
      --thread.skipped;
    } else if ((relaxed(control.gate()) & gate_on) != 0) {
      note_problem(problem::mismatched_end, {"end_region(\"", shown(label),
                                             "\") while no such region is open on this thread; "
                                             "ignored it. Use RANKLAP_SCOPE to pair them."});
    }
  }

  const Identity& self_;
  pthread_key_t key_{};
  bool has_key_ = false;
  std::atomic<ThreadLane*> lanes_{nullptr};
  Mutex lanes_mutex_;
  ThreadLane* free_lanes_ = nullptr;
  int other_lanes_ = 0;
};

}  // namespace ranklap::detail
