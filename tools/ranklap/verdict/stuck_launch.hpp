// Works out all that `ranklap where` says about one launch, from its saves and heartbeats.
#pragma once

#include <algorithm>
#include <list>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/base/problems.hpp>

#include "input/core_lists.hpp"
#include "text.hpp"
#include "verdict/launch_verdict.hpp"
#include "verdict/stack_groups.hpp"

namespace ranklap::command {

struct WhereOptions {
  std::string name;  // the one component whose stacks are shown, or empty for all
  bool lists_all = false;
  bool shows_mpi_frames = false;
};

struct ComponentStacks {
  std::string name;
  std::size_t ranks = 0;
  RankRanges communicator;      // empty if the component is unbound
  std::size_t mpi_threads = 0;  // those that MPI started, which are left out
  StackGroups groups;
  std::vector<StackBranch> main_threads;
  std::vector<StackBranch> other_threads;
};

// Its parts point to each other, so it is neither copied nor moved.
class StuckLaunch {
 public:
  // It takes at most `most_saves`.
  StuckLaunch(std::string id, std::size_t most_saves, WhereOptions options)
      : run_id(std::move(id)), options_(std::move(options)) {
    saves_.reserve(most_saves);
  }
  StuckLaunch(const StuckLaunch&) = delete;
  StuckLaunch& operator=(const StuckLaunch&) = delete;

  // Takes one rank's save and its threads' frames. A component's saves come one after another. The
  // verdict needs every component, also one that is not shown.
  void add(Profile&& profile, std::vector<ThreadFrames> threads) {
    Profile& save = saves_.emplace_back(std::move(profile));
    if (options_.name.empty() || save.name == options_.name) {
      if (components.empty() || components.back().name != save.name)
        components.emplace_back().name = save.name;
      ComponentStacks& component = components.back();
      ++component.ranks;
      const auto bound = save.metadata.find("comm.ranks");
      if (component.communicator.empty() && bound != save.metadata.end())
        component.communicator = RankRanges{ranges_in(bound->second)};
      for (ThreadFrames& thread : threads) add_thread(component, save, std::move(thread));
      note_problems(save);
    }
    keep_only_essentials(save);
  }

  // The heartbeats must stay where they are.
  void add(const std::vector<LastHeartbeat>& beats) {
    for (const LastHeartbeat& beat : beats) heartbeats_.push_back(&beat);
  }

  bool is_empty() const {
    return components.empty() && (heartbeats_.empty() || !options_.name.empty());
  }

  void finish(const std::vector<std::string>& damaged_files, std::int64_t now_unix_ns) {
    evidence = LaunchEvidence{saves_, std::move(heartbeats_)};
    without_file =
        RankRanges::below(evidence.world_size())
            .without(RankRanges::of(evidence.ranks_that([](const auto&) { return true; })));
    if (!components.empty()) outside = without_file;
    // A rank that has not yet bound its communicator goes by the program's name, and so is looked
    // for among all components.
    for (const ComponentStacks& one : components)
      outside = one.communicator.empty() ? RankRanges{} : outside.without(one.communicator);
    const LaunchVerdict launch{evidence, saves_, now_unix_ns};
    verdict = launch.verdict(damaged_files);
    suspect_hosts = launch.suspect_hosts(verdict);
    for (ComponentStacks& component : components) {
      component.main_threads = component.groups.tree(true, verdict.ranks);
      component.other_threads = component.groups.tree(false, verdict.ranks);
    }
    components.sort([](const ComponentStacks& a, const ComponentStacks& b) {
      return a.main_threads.front().has_holder && !b.main_threads.front().has_holder;
    });
  }

  std::vector<int> with_old_save() const {
    return evidence.ranks_that([](const RankEvidence& it) { return it.save != it.last_save; });
  }

  std::vector<int> with_heartbeat_only() const {
    return evidence.ranks_that(
        [](const RankEvidence& it) { return it.beat != nullptr && it.save == nullptr; });
  }

  const std::string run_id;
  LaunchEvidence evidence;
  Verdict verdict;
  std::vector<std::string> suspect_hosts;
  std::list<ComponentStacks> components;  // empty if no file of a single rank is usable
  RankRanges without_file;
  RankRanges outside;  // those of them that are in none of the bound communicators
  std::set<std::string> notes;

 private:
  void add_thread(ComponentStacks& component, const Profile& save, ThreadFrames thread) {
    const ThreadActivity* const activity = thread.activity;
    if (activity != nullptr && activity->owner == ThreadOwner::mpi && !thread.is_main_thread &&
        !has_crashed(*activity) && !activity->is_regular_file && !options_.shows_mpi_frames) {
      ++component.mpi_threads;
      return;
    }
    for (const ThreadFrame& frame : thread.frames) {
      if (frame.binary != nullptr) note_binary(*frame.binary);
    }
    component.groups.add(save, std::move(thread));
  }

  void note_binary(const BinaryInfo& binary) {
    if (binary.why_unusable.empty()) return;
    notes.insert(concat({binary.why_unusable,
                         ", so its frames have only offsets. If you have the file that ran, give "
                         "its folder with --binaries."}));
  }

  void note_problems(const Profile& save) {
    for (const Problem& problem : save.problems) {
      if (problem.kind == detail::problem::stack_signal)
        notes.insert(concat({"Problem (", problem.kind, "): ", printable(problem.message)}));
    }
  }

  // Ten thousand whole saves would not fit in memory.
  static void keep_only_essentials(Profile& save) {
    save.metadata.clear();
    if (!save.loops.empty()) {
      const auto longest = std::max_element(
          save.loops.begin(), save.loops.end(),
          [](const Loop& a, const Loop& b) { return a.time_ns.max < b.time_ns.max; });
      save.loops = {Loop{longest->name, 1, longest->iterations, {}, {}, {}}};
    }
    if (!save.process) return;
    save.process->modules = decltype(save.process->modules){};
    for (ThreadActivity& thread : save.process->threads) thread.stack.reset();
  }

  const WhereOptions options_;
  std::vector<Profile> saves_;
  Heartbeats heartbeats_;
};

}  // namespace ranklap::command
