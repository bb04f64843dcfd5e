// The recorder handles the slow paths of annotations: a first visit, a wrong guess, sinks,
// sampling, mistakes and limits. One recorder serves all channels, and it is never destroyed.
#pragma once

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <new>

#include <ranklap/base/problems.hpp>
#include <ranklap/record/clock.hpp>
#include <ranklap/record/counts.hpp>
#include <ranklap/record/cpu_samples.hpp>
#include <ranklap/record/full_names.hpp>
#include <ranklap/record/hot_path.hpp>
#include <ranklap/record/lane.hpp>
#include <ranklap/record/limits.hpp>
#include <ranklap/record/names.hpp>
#include <ranklap/record/openmp_teams.hpp>
#include <ranklap/record/path_finder.hpp>
#include <ranklap/record/recording_control.hpp>
#include <ranklap/record/sink.hpp>
#include <ranklap/record/usage_meter.hpp>
#include <ranklap/system/cores.hpp>
#include <ranklap/system/guarded.hpp>
#include <ranklap/system/identity.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail {

class Recorder final : public Recording {
 public:
  Recorder(bool may_use_counter, const Identity& self, ProblemList& problem_list)
      : Recording{&entry_points},
        clock(may_use_counter),
        control(clock.uses_counter()),
        problems(problem_list),
        log_{problem_list, self} {
    has_key_ = pthread_key_create(&key_, on_thread_exit) == 0;
  }

  // This handles the cases that stay usual while an option or a sink keeps regions off the hot
  // path. It saves few registers, since all else is in the function that it ends with.
  template <class SiteOrLabel>
  Node* enter(ThreadState& thread, SiteOrLabel& what, const std::int64_t* index) noexcept {
    const unsigned gate = relaxed(control.gate());
    auto* lane = static_cast<ThreadLane*>(thread.lane);
    if (!is_regular(gate) || lane == nullptr) return enter_in_any_case(thread, what, index);
    auto& node = *static_cast<PathNode*>(*lane->guess);
    if (!is_for(node, what) || ((gate & gate_usage) != 0 && !UsageMeter::skips(*lane, node)))
      return enter_in_any_case(thread, what, index);
    if ((gate & gate_teams) != 0) return enter_with_teams(thread, what, index);
    return open_regular(*lane, node, index);
  }

  // Measures these bits of `resource` for each region from now on.
  void set_resources(unsigned resources) {
    usage_.set_resources(resources);
    update_usage();
    control.set_option(gate_usage, resources != 0);
  }

  // Applies the option openmp.nest.
  void set_nesting(bool nests_teams) {
    const bool nests = nests_teams && teams_.has_runtime();
    lacks_openmp_ = nests_teams && !nests;
    ThreadLane* lane = existing_lane(ranklap_thread_state_v1);
    // The calling thread may have entered its open regions before the option came on.
    if (nests && !follows_teams() && lane != nullptr && lane->innermost_open() != nullptr &&
        teams_.level() == 0) {
      teams_.note_entry(*lane, lane->top(), 0);
    }
    control.set_option(gate_teams, nests);
  }

  // Brings the usage of the calling thread's open regions up to date, for a snapshot.
  void update_usage() noexcept {
    if (control.is_closed() || copied_process != 0) return;
    ThreadLane* lane = existing_lane(ranklap_thread_state_v1);
    if (lane != nullptr) usage_.update(*lane);
  }

  // A function with no full name, or one past max_name, is named at its first entry as any site is.
  void name_function(FunctionSite& site) noexcept {
    if (control.is_closed() || site.label.size > paths_.name_limit()) return;
    const FunctionName full_name{site};
    const std::string_view text = full_name.text();
    if (text.empty()) return;
    const Name* name = names.intern({text.data(), text.size(), function_kind});
    if (name == nullptr) return log_.note_out_of_memory();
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
    if (lane != nullptr && lane->overflow_depth == 0 && same_text(*lane->current->name, label) &&
        may_end(label.kind, lane->current->name->kind) && !is_repeated(lane->top())) {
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

  void add_to_metrics(ThreadState& thread, const MetricAmount* amounts,
                      std::size_t count) noexcept {
    ThreadLane* lane = recording_lane(thread);
    if (lane == nullptr) return;
    PathNode* node = node_for_amounts(*lane);
    for (std::size_t i = 0; i < count; ++i) {
      const auto [metric, amount] = amounts[i];
      if (metric == nullptr) return log_.note_out_of_memory();
      if (amount == 0) continue;
      if (amount < 0) {
        log_.note_bad_amount(metric->name, "negative");
      } else if (node == nullptr) {
        note_outside_regions(metric->name);
      } else if (!lane->add_amount(*node, *metric, amount)) {
        log_.note_out_of_memory();
      }
    }
  }

  template <class SiteOrLabel>
  [[gnu::always_inline]] void add_count(ThreadState& thread, SiteOrLabel& name,
                                        double amount) noexcept {
    if (!is_regular(relaxed(control.gate())) || thread.lane == nullptr ||
        !is_usual_amount(amount) ||
        !add_to_known_count(static_cast<ThreadLane*>(thread.lane)->top(), name, amount)) {
      add_count_slowly(thread, name, amount);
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
  void note_dropped(Dropped what) const noexcept { log_.note_dropped(what); }

  const Clock clock;
  RecordingControl control;
  Limits limits;
  ProblemList& problems;
  Names names;
  CoreSet cores_of_ended_threads;
  CpuSampleTable cpu_samples;
  // If it is set, a thread calls it as soon as it has a lane.
  std::atomic<void (*)(const ThreadLane&) noexcept> on_new_lane{nullptr};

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
  static void call_name_function(Recording* self, FunctionSite* site) noexcept {
    of(self).name_function(*site);
  }
  template <class SiteOrLabel>
  static void call_add_count(Recording* self, ThreadState* thread, SiteOrLabel* name,
                             double amount) noexcept {
    of(self).add_count(*thread, *name, amount);
  }
  RANKLAP_DETAIL_HOT_ENTRY static constexpr RecordingFunctions entry_points{
      call_enter<Site>,     call_enter<const Label>,    call_leave, call_end, call_name_function,
      call_add_count<Site>, call_add_count<const Label>};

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
    const long os_thread = this_thread_id();
    const bool is_main = os_thread == ::getpid();
    const bool is_worker = teams_.is_worker();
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
      return log_.note_out_of_memory();
    }
    set_relaxed(lane->os_thread, os_thread);
    lane->exiting = false;
    set_relaxed(lane->owner, this_thread());
    thread.lane = lane;
    if (has_key_) pthread_setspecific(key_, lane);
    if (is_worker) lane->was_openmp_worker.store(true, std::memory_order_relaxed);
    lock.unlock();
    if (const auto notify = on_new_lane.load()) notify(*lane);
    if (is_main || !lacks_openmp_) return;
    log_.note(problem::openmp_team,
              {"openmp.nest found no OpenMP runtime at start-up, so it left the regions of other "
               "threads at the root. Link the runtime dynamically, or preload it."});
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
      self.log_.note(problem::unclosed_region,
                     {"a thread ended while \"", name_in_message(*lane.top().name),
                      "\" was open; closed it. A region must end on the thread that began it."});
    }
    while (lane.top().depth > 0) self.close_early(lane);
    self.cores_of_ended_threads.add_thread(0);
    UsageMeter::end_thread(lane);
    OpenMpTeams::end_thread(lane);
    ranklap_thread_state_v1 = {};
    set_relaxed<const void*>(lane.owner, nullptr);
    if (lane.number == 0) return;
    const Lock lock{self.lanes_mutex_};
    lane.next_free = self.free_lanes_;
    self.free_lanes_ = &lane;
  }

  // Returns whether recording is on, with the processor's counter and no scope that has moved.
  static bool is_regular(unsigned gate) noexcept {
    return (gate & (gate_on | gate_irregular)) == gate_on;
  }

  template <class SiteOrLabel>
  [[gnu::noinline]] void add_count_slowly(ThreadState& thread, SiteOrLabel& given,
                                          double amount) noexcept {
    ThreadLane* lane = recording_lane(thread);
    if (lane == nullptr) return;
    PathNode* node = node_for_amounts(*lane);
    if (node == nullptr) return note_outside_regions(name_in_message(label_of_count(given)));
    counts_.add(*lane, *node, given, amount);
  }

  // Returns the node that gets the thread's counts and metrics, or null if there is none.
  PathNode* node_for_amounts(ThreadLane& lane) noexcept {
    if (PathNode* open = lane.innermost_open()) return open;
    return follows_teams() ? teams_.origin_of_team(lane, teams_.level()) : nullptr;
  }

  bool follows_teams() const noexcept { return (relaxed(control.gate()) & gate_teams) != 0; }

  [[gnu::noinline]] void note_outside_regions(std::string_view name) const noexcept {
    const bool needs_option = !follows_teams() && teams_.is_worker();
    log_.note(problem::outside_regions,
              {"\"", name, "\" was counted while no region was open on the thread; left it out. ",
               needs_option ? "Add openmp.nest, so that a worker counts for its team's region."
                            : "Count it inside a region."});
  }

  // The guess is right, and the call is not to be measured.
  template <class SiteOrLabel>
  [[gnu::noinline]] Node* enter_with_teams(ThreadState& thread, SiteOrLabel& what,
                                           const std::int64_t* index) noexcept {
    const int level = teams_.level();
    auto& lane = *static_cast<ThreadLane*>(thread.lane);
    auto& node = *static_cast<PathNode*>(*lane.guess);
    if (lane.team != nullptr && lane.team->is_serial_at(level)) {
      lane.team->note_serial_entry(node);
    } else if (lane.team != nullptr && node.depth > 1) {
      teams_.note_entry(lane, node, level);
    } else {
      return enter_in_any_case(thread, what, index);
    }
    return open_regular(lane, node, index);
  }

  template <class SiteOrLabel>
  [[gnu::noinline]] Node* enter_in_any_case(ThreadState& thread, SiteOrLabel& what,
                                            const std::int64_t* index) noexcept {
    ThreadLane* lane = recording_lane(thread);
    if (lane == nullptr) return nullptr;
    const unsigned gate = relaxed(control.gate());
    const bool nests = (gate & gate_teams) != 0;
    const int level = nests ? teams_.level() : 0;
    const bool joins = nests && lane->top().depth == 0 && teams_.join_team(*lane, level);
    auto* node = static_cast<PathNode*>(*lane->guess);
    if (!is_for(*node, what)) node = paths_.look_up(*lane, what);
    if (node == nullptr) {
      if (joins) lane->move_to_root();
      return nullptr;
    }
    if (node == &lane->placeholder()) {
      ++lane->overflow_depth;
      set_relaxed(node->calls, relaxed(node->calls) + 1);  // The watchdog sees this as progress.
      return node;
    }
    if (node->parent != lane->current)
      return start_again(*lane, *node, control.sinks(), clock.now());
    std::uint32_t slow_exit = joins ? exit_to_root : 0;
    if (joins) lane->team->last_outermost = node;
    if ((gate & gate_usage) != 0 && usage_.begin(*lane, *node)) slow_exit |= exit_measured;
    if (nests) teams_.note_entry(*lane, *node, level);
    push(*lane, *node);
    const SinkSet* sinks = control.sinks();
    if (slow_exit != 0 || !is_sampling() || wants(sinks, index) || !skip_timer(*node))
      open_timed(*lane, *node, sinks, index, slow_exit);
    return node;
  }

  // The clock is the counter, and the node is no overflow node.
  [[gnu::always_inline]] Node* open_regular(ThreadLane& lane, PathNode& node,
                                            const std::int64_t* index) noexcept {
    push(lane, node);
    const SinkSet* sinks = control.sinks();
    if (sinks != nullptr) return open_for_sinks(lane, node, *sinks, index);
    if (is_sampling()) {
      if (skip_timer(node)) return &node;
      set_relaxed(node.slow_exit, exit_by_recorder);
    }
    const Ticks now = read_counter();
    if (now >= lane.next_usage_check) return open_timed(lane, node, nullptr, index, 0);
    UsageMeter::start_call(lane, node, now);
    return &node;
  }

  [[gnu::noinline]] Node* open_for_sinks(ThreadLane& lane, PathNode& node, const SinkSet& sinks,
                                         const std::int64_t* index) noexcept {
    if (sinks.size == 1 && !is_sampling() && wants(*sinks.sinks[0], index)) {
      // One sink is the usual case, and is worth doing without the loop and the call.
      const Event event{lane, node, read_counter(), index};
      if (event.now >= lane.next_usage_check) return open_timed(lane, node, &sinks, index, 0);
      UsageMeter::start_call(lane, node, event.now);
      node.sinks = &sinks;
      if (sinks.sinks[0]->begin(event)) set_relaxed(node.slow_exit, exit_first_sink);
    } else if (!is_sampling() || wants(&sinks, index) || !skip_timer(node)) {
      open_timed(lane, node, &sinks, index, 0);
    }
    return &node;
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

  [[gnu::noinline]] Node* open_timed(ThreadLane& lane, PathNode& node, const SinkSet* sinks,
                                     const std::int64_t* index, std::uint32_t slow_exit) noexcept {
    if (slow_exit != 0 || needs_slow_exit(node)) slow_exit |= exit_by_recorder;
    Ticks now = clock.now();
    if (now >= lane.next_usage_check && (slow_exit & exit_measured) == 0)
      now = usage_.check(lane, now);
    const Event event{lane, node, now, index};
    UsageMeter::start_call(lane, node, now);
    if (sinks != nullptr) {
      node.sinks = sinks;
      for (std::size_t i = 0; i < sinks->size; ++i) {
        Sink& sink = *sinks->sinks[i];
        if (wants(sink, index) && sink.begin(event)) slow_exit |= exit_first_sink << i;
      }
    }
    set_relaxed(node.slow_exit, slow_exit);
    return &node;
  }

  [[gnu::always_inline]] void close_top(ThreadLane& lane) noexcept {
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
                                     Ticks ended = ScopeEnd::not_ended) noexcept {
    const Event event{lane, node, clock.now(), nullptr};
    // A sample must not include a clock read that the untimed calls did not make, so its cost is
    // subtracted. The cost is 0 unless overhead= is set. A fence before the read would do harm: it
    // would count cache misses that untimed calls overlap with the code that follows.
    const SamplingPolicy policy = control.sampling();
    const Ticks read_cost = policy.whole_read_cost;
    ended = std::min(ended, event.now);
    const bool is_timed = (slow_exit & (exit_untimed | exit_stopped)) == 0;
    const Ticks stop = std::max(ended - read_cost, std::min(ended, relaxed(node.start)));
    const Ticks took = is_timed ? stop_timer(node, stop) : 0;
    if ((slow_exit & exit_stopped) != 0) add_time_after_stop(node, stop);
    lane.overflow_depth = 0;
    if ((slow_exit & exit_to_root) != 0) lane.move_to_root();
    if (control.is_closed()) return;
    if ((slow_exit & exit_sinks) != 0) {
      for (std::size_t i = node.sinks->size; i-- > 0;) {
        if ((slow_exit & exit_first_sink << i) != 0) node.sinks->sinks[i]->end(event);
      }
    }
    if ((slow_exit & exit_measured) != 0) usage_.end(lane);
    if (is_timed && (slow_exit & exit_by_recorder) != 0) plan_sampling(lane, node, took, policy);
    if (lane.top().has_stopped()) close_top(lane);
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
  void close_early(ThreadLane& lane) noexcept {
    PathNode& node = lane.top();
    const Ticks ended = node.ended_elsewhere();
    node.scope_end.note_early_close();
    if (is_repeated(node)) extra_in(&node)->repeats = 0;
    const std::uint32_t slow_exit = relaxed(node.slow_exit);
    set_relaxed(node.slow_exit, 0U);
    pop(lane, node);
    if (slow_exit != exit_untimed) close_timed(lane, node, slow_exit, ended);
  }

  void close_through(ThreadLane& lane, const Node& last) noexcept {
    while (lane.current != &last) close_early(lane);
    close_top(lane);
  }

  // Ends one call of an open region, and leaves those inside it running.
  void stop_alone(ThreadLane& lane, PathNode& node) noexcept {
    if (is_repeated(node)) {
      --extra_in(&node)->repeats;
    } else if (&node == &lane.top()) {
      close_top(lane);
    } else if (!control.is_closed()) {
      stop_around_others(lane, node, clock.now());
    }
  }

  // Closes the scopes that have ended on other threads. One that has a running region inside it
  // waits for that region. Tasks that overlap one after another would then pile up without end, so
  // once several are waiting, the regions inside them are closed too.
  [[gnu::noinline]] void close_moved_scopes(ThreadLane& lane) noexcept {
    constexpr int most_waiting = 4;
    const auto has_ended = [](const PathNode& node) {
      return node.ended_elsewhere() != ScopeEnd::not_ended;
    };
    while (has_ended(lane.top())) close_early(lane);
    int waiting = 0;
    const PathNode* outermost = nullptr;
    for (const PathNode* node = lane.innermost_open(); node != nullptr; node = node->outer_open()) {
      if (!has_ended(*node)) continue;
      ++waiting;
      outermost = node;
    }
    while (waiting > most_waiting && lane.top().depth >= outermost->depth) close_early(lane);
  }

  // Leaves word for the thread that began the scope, which closes it before its next region.
  void end_moved_scope(PathNode& node) noexcept {
    auto& home = *static_cast<ThreadLane*>(node.lane);
    if (&node == &home.placeholder()) return;
    const bool is_open = relaxed(node.net_ticks) < 0 || relaxed(node.slow_exit) == exit_untimed;
    node.scope_end.note_end(is_open ? clock.now() : ScopeEnd::not_ended);
    if (!home.has_moved_scopes.exchange(true)) control.set_option(gate_irregular, true);
    log_.note(problem::unclosed_region,
              {"the scope \"", name_in_message(*node.name),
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
    const PathNode* open = lane->innermost_open();
    while (open != nullptr && open != &node) open = open->outer_open();
    // If it is not open, it was closed early, and the mistake was reported then.
    if (open != &node) return static_cast<PathNode&>(node).scope_end.note_end(ScopeEnd::not_ended);
    if (is_timer(lane->top().name->kind)) return stop_alone(*lane, static_cast<PathNode&>(node));
    if (&lane->top() != open) {
      log_.note(problem::unclosed_region,
                {"the scope \"", name_in_message(*node.name), "\" ended while \"",
                 name_in_message(*lane->top().name),
                 "\" was open; closed that too. Use RANKLAP_SCOPE to pair them."});
    }
    close_through(*lane, node);
  }

  [[gnu::noinline]] void end_out_of_order(ThreadState& thread, const Label& given) noexcept {
    ThreadLane* lane = existing_lane(thread);
    if (lane != nullptr && lane->has_moved_scopes.load(std::memory_order_relaxed))
      close_moved_scopes(*lane);
    const Label label = cut_to(given, paths_.name_limit());
    const auto is_meant = [&](const PathNode& node) {
      return !node.has_stopped() && same_text(short_label(*node.name), label) &&
             may_end(label.kind, node.name->kind);
    };
    const bool is_past_limit = lane != nullptr && lane->top().name->kind == RegionKind::overflow;
    const bool has_name = lane != nullptr && (!is_past_limit || is_timer(label.kind));
    PathNode* open = has_name ? lane->innermost_open() : nullptr;
    while (open != nullptr && !is_meant(*open)) open = open->outer_open();
    if (is_past_limit && open == nullptr) {
      // Names are not kept inside an overflow node, so any end closes the innermost region.
      if (lane->overflow_depth == 0) return close_top(*lane);
      --lane->overflow_depth;
      return;
    }
    // A timer's own library reports a stop without a start.
    if (is_timer(label.kind) || (open != nullptr && is_timer(lane->top().name->kind))) {
      if (open != nullptr) stop_alone(*lane, *open);
    } else if (open != nullptr) {
      if (open != &lane->top()) {
        const std::string_view inner = name_in_message(*lane->top().name);
        log_.note(problem::mismatched_end,
                  {"end_region(\"", name_in_message(label), "\") while \"", inner,
                   "\" is open; closed \"", inner, "\" too. Use RANKLAP_SCOPE to pair them."});
      }
      close_through(*lane, *open);
    } else if (thread.skipped > 0) {
      --thread.skipped;
    } else if ((relaxed(control.gate()) & gate_on) != 0) {
      log_.note(problem::mismatched_end, {"end_region(\"", name_in_message(label),
                                          "\") while no such region is open on this thread; "
                                          "ignored it. Use RANKLAP_SCOPE to pair them."});
    }
  }

  const ProblemLog log_;
  Counts counts_{limits, log_};
  const PathFinder paths_{names, limits, clock, log_};
  OpenMpTeams teams_{paths_, log_};
  UsageMeter usage_{clock, log_};
  std::atomic<bool> lacks_openmp_{false};  // while openmp.nest is on
  pthread_key_t key_{};
  bool has_key_ = false;
  std::atomic<ThreadLane*> lanes_{nullptr};
  Mutex lanes_mutex_;
  ThreadLane* free_lanes_ = nullptr;
  int other_lanes_ = 0;
};

}  // namespace ranklap::detail
