// Groups the threads of a hung job by their frames, and arranges the groups as a tree, so that an
// outlier stands out.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <ranklap/profile/combine.hpp>
#include <ranklap/profile/merge.hpp>
#include <ranklap/profile/profile.hpp>

#include "symbols/frames.hpp"
#include "text.hpp"

namespace ranklap::command {

using RanksByText = std::map<std::string, std::vector<int>>;

// Ranks mostly come in rising order, and then this takes constant time.
inline void add_rank(std::vector<int>& ranks, int rank) {
  const auto at = std::lower_bound(ranks.begin(), ranks.end(), rank);
  if (at == ranks.end() || *at != rank) ranks.insert(at, rank);
}

// A StackMember is one thread of one rank.
struct StackMember {
  const Profile* save;
  const ThreadActivity* activity;  // null if the save has regions only

  int rank() const { return save->ranks.front(); }
  std::string_view host() const {
    return save->hosts.empty() ? std::string_view{} : save->hosts.begin()->first;
  }
};

struct GroupFrame {
  ThreadFrame frame;
  std::size_t repeats = 1;  // in a row, by recursion
  Measure open_ns{};
  RanksByText details{};

  // Details such as a peer differ from rank to rank, and so do not tell frames apart.
  std::string key() const { return concat({key_of(frame), repeats, "\n"}); }

  static std::string key_of(const ThreadFrame& frame) {
    const std::string& name = frame.full_name.empty() ? frame.name : frame.full_name;
    return concat({static_cast<int>(frame.kind), " ", name.size(), " ", name, " ", frame.line, " ",
                   frame.file.empty() ? source_text(frame) : frame.file, "\n"});
  }
};

// A StackGroup stands for the threads that have the same frames.
struct StackGroup {
  bool is_main_thread = false;
  std::vector<GroupFrame> frames;
  std::vector<StackMember> members;
};

// A StackBranch holds the frames that some groups share, and then splits into further branches.
struct StackBranch {
  std::vector<StackMember> members;  // sorted by rank
  std::vector<int> ranks;
  bool has_holder = false;
  std::vector<GroupFrame> frames;
  std::vector<StackBranch> branches;
  const StackGroup* group = nullptr;  // set if the branch does not split
};

// The threads of one program of a job.
class StackGroups {
 public:
  // The profile and its threads must stay where they are.
  void add(const Profile& save, ThreadFrames thread) {
    std::vector<GroupFrame> frames;
    std::string key = thread.is_main_thread ? "main\n" : "other\n";
    std::string last_key;
    for (ThreadFrame& frame : thread.frames) {
      std::string frame_key = GroupFrame::key_of(frame);
      key += frame_key;
      if (frame_key == last_key && frame.kind == ThreadFrame::Kind::function) {
        ++frames.back().repeats;
      } else {
        frames.push_back({std::move(frame)});
      }
      last_key = std::move(frame_key);
    }
    StackGroup& group = groups_[key];
    if (group.members.empty()) group = {thread.is_main_thread, frames, {}};
    const int rank = group.members.emplace_back(StackMember{&save, thread.activity}).rank();
    for (std::size_t i = 0; i < frames.size(); ++i) {
      const ThreadFrame& frame = frames[i].frame;
      if (frame.open_ns >= 0)
        detail::combine(group.frames[i].open_ns, detail::measure_of("ns", frame.open_ns, rank));
      if (!frame.detail.empty()) add_rank(group.frames[i].details[frame.detail], rank);
    }
  }

  // Returns the tree of the main threads, or that of the others. Branches with one of `holders`
  // come first, and then the smaller ones.
  std::vector<StackBranch> tree(bool of_main_threads, const std::vector<int>& holders) {
    show_full_names_where_needed();
    std::vector<const StackGroup*> chosen;
    for (const auto& entry : groups_) {
      if (entry.second.is_main_thread == of_main_threads) chosen.push_back(&entry.second);
    }
    return branches_of(chosen, 0, holders);
  }

 private:
  using Groups = std::vector<const StackGroup*>;

  // A region shows its full name if another function of the same short name is open anywhere.
  void show_full_names_where_needed() {
    const auto for_each_region = [&](const auto& visit) {
      for (auto& entry : groups_) {
        for (GroupFrame& one : entry.second.frames) {
          if (one.frame.kind == ThreadFrame::Kind::region) visit(one.frame);
        }
      }
    };
    std::map<std::string, std::set<std::string>> meanings;
    for_each_region(
        [&](const ThreadFrame& frame) { meanings[frame.name].insert(frame.full_name); });
    for_each_region([&](ThreadFrame& frame) {
      if (meanings[frame.name].size() > 1 && !frame.full_name.empty()) frame.name = frame.full_name;
    });
  }

  static std::string key_at(const StackGroup& group, std::size_t depth) {
    return depth < group.frames.size() ? group.frames[depth].key() : "";
  }

  // The groups have the same frames before `depth`.
  static std::vector<StackBranch> branches_of(const Groups& groups, std::size_t depth,
                                              const std::vector<int>& holders, int level = 0) {
    constexpr int deepest_level = 24;  // Below it, each group is a branch of its own.
    std::map<std::string, Groups> by_frame;
    for (const StackGroup* group : groups)
      by_frame[level < deepest_level ? key_at(*group, depth) : concat({by_frame.size()})].push_back(
          group);
    std::vector<StackBranch> branches;
    branches.reserve(by_frame.size());
    for (const auto& entry : by_frame)
      branches.push_back(branch_of(entry.second, depth, holders, level));
    const auto order = [](const StackBranch& branch) {
      return std::tuple{!branch.has_holder, branch.ranks.size(), branch.ranks.front()};
    };
    std::stable_sort(branches.begin(), branches.end(),
                     [&](const auto& a, const auto& b) { return order(a) < order(b); });
    return branches;
  }

  static StackBranch branch_of(const Groups& groups, std::size_t depth,
                               const std::vector<int>& holders, int level) {
    StackBranch branch;
    for (const StackGroup* group : groups)
      branch.members.insert(branch.members.end(), group->members.begin(), group->members.end());
    std::stable_sort(branch.members.begin(), branch.members.end(),
                     [](const auto& a, const auto& b) { return a.rank() < b.rank(); });
    for (const StackMember& member : branch.members) {
      add_rank(branch.ranks, member.rank());
      branch.has_holder = branch.has_holder || detail::has_rank(holders, member.rank());
    }
    for (; depth < groups.front()->frames.size(); ++depth) {
      const std::string key = key_at(*groups.front(), depth);
      const auto differs = [&](const StackGroup* group) { return key_at(*group, depth) != key; };
      if (std::any_of(groups.begin() + 1, groups.end(), differs)) break;
      branch.frames.push_back(shared_frame(groups, depth));
    }
    if (groups.size() == 1) {
      branch.group = groups.front();
    } else {
      branch.branches = branches_of(groups, depth, holders, level + 1);
    }
    return branch;
  }

  static GroupFrame shared_frame(const Groups& groups, std::size_t depth) {
    GroupFrame shared = groups.front()->frames[depth];
    for (auto group = groups.begin() + 1; group != groups.end(); ++group) {
      const GroupFrame& frame = (*group)->frames[depth];
      if (frame.open_ns.rank_count > 0) detail::combine(shared.open_ns, frame.open_ns);
      for (const auto& [text, ranks] : frame.details) {
        for (const int rank : ranks) add_rank(shared.details[text], rank);
      }
    }
    return shared;
  }

  std::map<std::string, StackGroup> groups_;
};

// Calls `visit` for each branch that does not split, in the tree's order.
template <class Visit>
void for_each_leaf(const std::vector<StackBranch>& branches, const Visit& visit) {
  for (const StackBranch& branch : branches) {
    if (branch.group != nullptr) visit(branch);
    for_each_leaf(branch.branches, visit);
  }
}

}  // namespace ranklap::command
