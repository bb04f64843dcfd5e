// Reads the saves of one launch, and works out all that `ranklap where` says about it.
#pragma once

#include <algorithm>
#include <list>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/base/problems.hpp>
#include <ranklap/profile/combine.hpp>

#include "input/inputs.hpp"
#include "text.hpp"
#include "verdict/stack_groups.hpp"
#include "verdict/verdict.hpp"

namespace ranklap::command {

struct WhereOptions {
  std::string name;  // If it is not empty, only this component's stacks are shown.
  bool lists_all = false;
  bool shows_mpi_frames = false;
};

struct ComponentStacks {
  std::string name;
  std::size_t ranks = 0;
  std::size_t mpi_threads = 0;  // This counts the threads that MPI started, which are left out.
  StackGroups groups;
  std::vector<StackBranch> main_threads;
  std::vector<StackBranch> other_threads;
};

// Its parts point to each other, so it is neither copied nor moved.
class StuckLaunch {
 public:
  StuckLaunch(Inputs& inputs, const LaunchFiles& launch, Binaries& binaries,
              const WhereOptions& options)
      : run_id(launch.run_id), options_(options) {
    std::map<std::string, InputFiles> by_name;
    for (const InputFile* source : launch.files) {
      if (source->is_one_rank()) by_name[source->identity->name].push_back(source);
    }
    saves_.saves.reserve(launch.files.size());
    for (const auto& [name, sources] : by_name) read_component(inputs, name, sources, binaries);
    if (components.empty()) return;
    find_absent_ranks(inputs, launch);
    saves_.damaged_files = inputs.unusable_paths();
    saves_.place_of = [this](int rank, long thread) { return place_of(rank, thread); };
    verdict = verdict_of(saves_);
    for (ComponentStacks& component : components) {
      component.main_threads = component.groups.tree(true, verdict.ranks);
      component.other_threads = component.groups.tree(false, verdict.ranks);
    }
    components.sort([](const ComponentStacks& a, const ComponentStacks& b) {
      return a.main_threads.front().has_holder && !b.main_threads.front().has_holder;
    });
  }
  StuckLaunch(const StuckLaunch&) = delete;
  StuckLaunch& operator=(const StuckLaunch&) = delete;

  const std::string run_id;
  Verdict verdict;
  std::list<ComponentStacks> components;  // It is empty if no file of a single rank is usable.
  std::vector<int> absent;                // These ranks left no file.
  std::vector<int> outside;  // So did these, but they are in none of the bound communicators.
  std::set<std::string> notes;

 private:
  // The verdict needs every component, also one that is not shown.
  void read_component(Inputs& inputs, const std::string& name, const InputFiles& sources,
                      Binaries& binaries) {
    ComponentStacks component{name, 0, 0, {}, {}, {}};
    const bool is_shown = options_.name.empty() || name == options_.name;
    std::vector<int> communicator;
    inputs.for_each(sources, ReadScope::all_but_regions, [&](Profile& profile) {
      if (communicator.empty()) communicator = communicator_ranks(profile);
      Profile& save = saves_.saves.emplace_back(std::move(profile));
      for (ThreadFrames& thread : frames_of_threads(save, binaries, options_.shows_mpi_frames)) {
        if (is_shown) add_thread(component, save, std::move(thread));
      }
      if (is_shown) note_problems(save);
      world_size_ = std::max(world_size_, save.world_size);
      ++component.ranks;
      keep_only_essentials(save);
    });
    if (!is_shown || component.ranks == 0) return;
    components.push_back(std::move(component));
    any_unbound_ = any_unbound_ || communicator.empty();
    detail::merge_ranks(bound_, communicator);
  }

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

  void note_binary(const Binary& binary) {
    const std::string fault = binary.why_unusable();
    if (fault.empty()) return;
    notes.insert(concat({fault,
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
    save.loops = decltype(save.loops){};
    if (!save.process) return;
    save.process->modules = decltype(save.process->modules){};
    for (ThreadActivity& thread : save.process->threads) thread.stack.reset();
  }

  std::string place_of(int rank, long thread_id) const {
    for (const Profile& save : saves_.saves) {
      if (save.ranks.front() != rank || !save.process) continue;
      for (const ThreadActivity& thread : save.process->threads) {
        if (thread.id == (thread_id != 0 ? thread_id : save.process->pid)) return thread.place;
      }
    }
    return {};
  }

  // A rank that has not yet bound its communicator goes by the program's name, and so is looked
  // for among all components.
  void find_absent_ranks(const Inputs& inputs, const LaunchFiles& launch) {
    for (const int rank : inputs.ranks_without_file(launch.files, world_size_))
      (any_unbound_ || detail::has_rank(bound_, rank) ? absent : outside).push_back(rank);
  }

  const WhereOptions options_;
  LaunchSaves saves_;
  int world_size_ = 0;
  std::vector<int> bound_;
  bool any_unbound_ = false;
};

}  // namespace ranklap::command
