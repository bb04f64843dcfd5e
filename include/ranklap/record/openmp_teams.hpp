// Implements openmp.nest: it finds the region that was open where a worker's team began. libgomp
// tells nobody when a team begins, so this uses only what every OpenMP runtime answers: a thread's
// nesting level, and the thread numbers of its ancestors. Each thread publishes the innermost
// region that it has open at each level, and a worker looks that up in the thread above it.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <new>
#include <string_view>
#include <utility>

#include <ranklap/record/path_finder.hpp>
#include <ranklap/system/dynamic_linking.hpp>

namespace ranklap::detail {

// A position is a hash of a thread's numbers in the teams around it, leaving out those in which it
// is number 0. So a thread keeps its position in the teams that it starts.
using TeamPosition = std::uint64_t;
inline constexpr TeamPosition initial_position = 0;  // Such a thread is nobody's worker.

// A TeamRecord is what one lane publishes. Others read it for every outermost region, so each level
// has its own cache line, which changes only while no team is running above that level.
class TeamRecord {
 public:
  static constexpr int levels = 8;  // Deeper levels count as the last of these.

  explicit TeamRecord(ThreadLane& its_lane) noexcept : lane(its_lane) {}

  // Returns whether the thread is outside all teams, as it was at its last region.
  [[gnu::always_inline]] bool is_serial_at(int level) const noexcept {
    return level == 0 && deepest_.load(std::memory_order_relaxed) == 0 &&
           position.load(std::memory_order_relaxed) == initial_position;
  }

  // The lane's thread calls one of these before it opens `node`. The release publishes the node.
  [[gnu::always_inline]] void note_serial_entry(const PathNode& node) noexcept {
    latest_[0].node.store(&node, std::memory_order_release);
  }

  void note_entry(const PathNode& node, int level) noexcept {
    level = std::min(level, levels - 1);
    // A closed node that a lower level still names may be about to open again, at this level. The
    // exchanges order the correction before that opening.
    for (int lower = 0; lower < level; ++lower) {
      const PathNode* open = open_at(lower);
      if (latest(lower).load(std::memory_order_relaxed) != open) latest(lower).exchange(open);
    }
    if (deepest_.load(std::memory_order_relaxed) != level) deepest_.exchange(level);
    latest(level).store(&node, std::memory_order_release);
  }

  // Returns the innermost open region that was entered at that level or a lower one, or null. The
  // result is exact while a team that the lane's thread began at that level is running.
  const PathNode* open_at(int level) const noexcept {
    const auto last_entered = [&] {
      return latest_[static_cast<std::size_t>(std::min(level, deepest_.load()))].node.load();
    };
    for (;;) {
      const PathNode* const entered = last_entered();
      const PathNode* open = entered;
      while (open != nullptr && !has_open_call(*open))
        open = open->depth > 1 ? &open->up() : nullptr;
      if (last_entered() == entered) return open;
    }
  }

  ThreadLane& lane;
  TeamRecord* next = nullptr;  // each set once, before the record joins its list
  TeamRecord* next_initial = nullptr;
  std::atomic<TeamPosition> position{initial_position};
  std::atomic<bool> starts_teams{false};  // an initial thread that has been seen in a team

  // The rest belongs to the lane's thread.
  alignas(64) bool is_listed_as_initial = false;
  const PathNode* origin = nullptr;  // open where the thread's last team began
  PathNode* own_origin = nullptr;    // the same path in the thread's own lane
  PathNode* last_outermost = nullptr;

 private:
  struct alignas(64) Latest {
    std::atomic<const PathNode*> node{nullptr};
  };

  std::atomic<const PathNode*>& latest(int level) noexcept {
    return latest_[static_cast<std::size_t>(level)].node;
  }

  // The acquires keep open_at() from checking its result before it has these.
  static bool has_open_call(const Node& node) noexcept {
    return acquire(node.net_ticks) < 0 || acquire(node.slow_exit) == exit_untimed;
  }

  alignas(64) std::atomic<int> deepest_{0};  // the level of the last entry
  std::array<Latest, levels> latest_{};
};

class OpenMpTeams {
 public:
  OpenMpTeams(const PathFinder& paths, const ProblemLog& log) : paths_(paths), log_(log) {}

  // This is all that is asked of OpenMP without the option. It starts no OpenMP runtime.
  bool is_worker() const noexcept { return thread_num_ != nullptr && thread_num_() > 0; }

  bool has_runtime() const noexcept { return level_ != nullptr && ancestor_ != nullptr; }

  // The functions from here on need has_runtime().
  [[gnu::always_inline]] int level() const noexcept { return level_(); }

  // Returns the lane's own node for the region where the thread's team began, or null if there is
  // none. The thread must have no region open.
  PathNode* origin_of_team(ThreadLane& lane, int level) noexcept {
    TeamRecord* own = record_of(lane);
    const PathNode* origin = own == nullptr ? nullptr : find_origin(*own, level);
    if (origin == nullptr) return nullptr;
    if (origin != own->origin) {
      lane.has_joined_team.store(true, std::memory_order_relaxed);
      PathNode* const same_path = paths_.same_path_in(lane, *origin);
      own->origin = origin;
      own->own_origin = same_path;
    }
    return own->own_origin;
  }

  // Makes the region where the thread's team began the parent of its next region. Returns false if
  // there is none.
  bool join_team(ThreadLane& lane, int level) noexcept {
    PathNode* origin = origin_of_team(lane, level);
    if (origin == nullptr) return false;
    lane.move_to(*origin);
    PathNode* before = lane.team->last_outermost;
    if (before != nullptr && before->parent == origin) lane.guess = &before->guess_after;
    return true;
  }

  // Call this before the lane's thread opens `node`.
  void note_entry(ThreadLane& lane, const PathNode& node, int level) noexcept {
    // A thread lacks a record here if it has had a region open since before the option came on.
    if (lane.team == nullptr && record_of(lane) != nullptr) find_origin(*lane.team, level);
    if (lane.team == nullptr) return;
    TeamRecord& own = *lane.team;
    own.note_entry(node, level);
    if (level == 0 || own.position.load() != initial_position || own.starts_teams.load()) return;
    own.starts_teams.store(true);
    // Workers may have come first, and taken another thread with an open region for this one.
    const TeamRecord* chosen = chosen_.load();
    if (chosen == nullptr || chosen->starts_teams.load() || !is_alive(*chosen)) return;
    log_.note(problem::openmp_team,
              {"an OpenMP team began on a thread that had no region open, while another thread had "
               "one; some of the workers' regions may lie under that one. Open a region around the "
               "team."});
  }

  static void end_thread(const ThreadLane& lane) noexcept {
    if (lane.team != nullptr) lane.team->starts_teams.store(false);
  }

 private:
  static constexpr std::string_view ambiguous =
      "could have been begun by any of several threads that record regions";

  // These are the threads at one position that may have begun a team.
  struct Candidates {
    int count = 0;
    const TeamRecord* record = nullptr;
    const PathNode* open = nullptr;
  };

  // Returns the lane's record, or null if there is no memory for it.
  TeamRecord* record_of(ThreadLane& lane) noexcept {
    if (lane.team != nullptr) return lane.team;
    void* memory = memory_budget.allocate(sizeof(TeamRecord), Priority::high);
    if (memory == nullptr) {
      log_.note_out_of_memory();
      return nullptr;
    }
    lane.team = new (memory) TeamRecord{lane};
    add_to_list(all_, *lane.team, &TeamRecord::next);
    return lane.team;
  }

  // Publishes the thread's position, and returns the region under which its outermost regions
  // belong, or null for the root.
  const PathNode* find_origin(TeamRecord& own, int level) noexcept {
    std::array<TeamPosition, TeamRecord::levels> positions{};
    std::size_t deepest = 0;
    for (int each = 1; each <= level; ++each) {
      const auto number = static_cast<TeamPosition>(ancestor_(each));
      if (each >= TeamRecord::levels && number != 0) {
        set_position(own, ~initial_position);
        return give_up("is nested too deeply");
      }
      if (each >= TeamRecord::levels) continue;
      const TeamPosition above = positions[deepest++];
      positions[deepest] = number == 0 ? above : above * 0x9e3779b97f4a7c15U + number * 8 + deepest;
    }
    set_position(own, positions[deepest]);
    // Each team of a league has an initial thread, whose level does not show the construct.
    if (positions[deepest] == initial_position && own.lane.number != 0 && team_num_ != nullptr &&
        team_num_() > 0) {
      return give_up("was begun by a teams construct");
    }
    // If the thread above has no region open, the search goes on in the thread above that one.
    for (; deepest > 0; --deepest) {
      if (positions[deepest] == positions[deepest - 1]) continue;
      const Candidates found = candidates(positions[deepest - 1], static_cast<int>(deepest) - 1);
      if (found.open == nullptr) continue;
      if (found.count > 1) return give_up(ambiguous);
      if (positions[deepest - 1] == initial_position && chosen_.load() != found.record)
        chosen_.store(found.record);
      return found.open;
    }
    return nullptr;
  }

  void set_position(TeamRecord& own, TeamPosition position) noexcept {
    if (own.position.load() != position) own.position.store(position);
    if (position == initial_position && !std::exchange(own.is_listed_as_initial, true))
      add_to_list(initial_, own, &TeamRecord::next_initial);
  }

  static bool is_alive(const TeamRecord& record) noexcept {
    return relaxed(record.lane.owner) != nullptr;
  }

  static void add_to_list(std::atomic<TeamRecord*>& list, TeamRecord& record,
                          TeamRecord* TeamRecord::*link) noexcept {
    record.*link = list.load();
    while (!list.compare_exchange_weak(record.*link, &record)) {
    }
  }

  // The initial threads have their own list, so that a worker need not look at the other workers.
  Candidates candidates(TeamPosition position, int level) const noexcept {
    const bool is_initial = position == initial_position;
    const auto link = is_initial ? &TeamRecord::next_initial : &TeamRecord::next;
    Candidates found;
    for (const TeamRecord* each = (is_initial ? initial_ : all_).load(); each != nullptr;
         each = each->*link) {
      if (each->position.load() != position) continue;
      const PathNode* open = each->open_at(level);
      // An idle thread may have joined another team meanwhile.
      if (each->position.load() != position) continue;
      if (open != nullptr || each->starts_teams.load()) ++found.count;
      if (open != nullptr) found = {found.count, each, open};
    }
    return found;
  }

  const PathNode* give_up(std::string_view why) const noexcept {
    log_.note(problem::openmp_team,
              {"an OpenMP team ", why, ", so openmp.nest left its workers' regions at the root."});
    return nullptr;
  }

  template <class Function>
  static Function* function_named(const char* name) noexcept {
    void* address = global_symbol(name);
    if (address != nullptr) pin_module_of(address);
    return reinterpret_cast<Function*>(address);
  }

  // These are looked up at start-up. On a worker, that could wait for the dynamic linker for ever,
  // if the team had been begun by a library's constructor.
  int (*const thread_num_)() = function_named<int()>("omp_get_thread_num");
  int (*const team_num_)() = function_named<int()>("omp_get_team_num");
  int (*const level_)() = function_named<int()>("omp_get_level");
  int (*const ancestor_)(int) = function_named<int(int)>("omp_get_ancestor_thread_num");
  const PathFinder& paths_;
  const ProblemLog& log_;
  std::atomic<TeamRecord*> all_{nullptr};
  std::atomic<TeamRecord*> initial_{nullptr};
  std::atomic<const TeamRecord*> chosen_{nullptr};  // last taken by workers for their team's
};

}  // namespace ranklap::detail
