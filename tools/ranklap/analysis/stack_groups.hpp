// Groups ranks by the regions they have open, so that an outlier in a hung job stands out.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/profile/merge.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::command {

struct GroupFrame {
  std::string name;
  std::string full_name;
  Measure open_ns;
  std::map<std::string, std::vector<int>> details;  // each detail, with the ranks that have it
};

// A GroupStack stands for the threads that have the same open regions.
struct GroupStack {
  bool is_main_thread = false;
  std::size_t threads = 0;  // on all the group's ranks together
  std::vector<GroupFrame> frames;
};

struct StackGroup {
  std::vector<int> ranks;
  std::map<std::string, std::vector<int>> hosts;
  std::map<std::string, std::vector<int>> reasons;
  Measure taken_unix_ns;
  Measure idle_ns;
  std::vector<GroupStack> stacks;  // the main thread comes first; empty if nothing is open
};

class StackGroups {
 public:
  // Takes a one-rank profile. Thread numbers other than 0 depend on timing, and details such as a
  // peer differ from rank to rank, so neither tells groups apart.
  void add(const Profile& profile) {
    std::map<StackKey, std::vector<const Stack*>> threads;
    for (const Stack& stack : profile.stacks) {
      if (!stack.frames.empty()) threads[key_of(stack)].push_back(&stack);
    }
    std::vector<StackKey> keys;
    keys.reserve(threads.size());
    for (const auto& entry : threads) keys.push_back(entry.first);

    const int rank = profile.ranks.front();
    StackGroup& group = groups_[keys];
    add_rank(group.ranks, rank);
    add_rank(group.reasons[profile.reason], rank);
    for (const auto& host : profile.hosts) add_rank(group.hosts[host.first], rank);
    if (profile.taken_unix_ns != 0) {
      detail::combine(group.taken_unix_ns, detail::measure_of("ns", profile.taken_unix_ns, rank));
    }
    if (const auto idle = profile.measures.find("watchdog.idle"); idle != profile.measures.end()) {
      detail::combine(group.idle_ns, detail::measure_of("ns", idle->second.value.max, rank));
    }
    group.stacks.resize(threads.size());
    auto place = group.stacks.begin();
    for (const auto& entry : threads) {
      for (const Stack* stack : entry.second) add_thread(*place, *stack, rank);
      ++place;
    }
  }

  std::vector<StackGroup> smallest_first() const {
    std::vector<StackGroup> groups;
    groups.reserve(groups_.size());
    for (const auto& entry : groups_) groups.push_back(entry.second);
    show_full_names_where_needed(groups);
    std::sort(groups.begin(), groups.end(), [](const StackGroup& a, const StackGroup& b) {
      return std::pair{a.ranks.size(), a.ranks.front()} <
             std::pair{b.ranks.size(), b.ranks.front()};
    });
    return groups;
  }

 private:
  // The key says whether the thread is other than the main one, and lists its open regions.
  using StackKey = std::pair<bool, std::vector<std::string>>;

  static StackKey key_of(const Stack& stack) {
    StackKey shape{stack.thread != 0, {}};
    for (const Frame& frame : stack.frames) shape.second.push_back(full_name_of(frame));
    return shape;
  }

  static const std::string& full_name_of(const Frame& frame) {
    return frame.full_name.empty() ? frame.name : frame.full_name;
  }

  // A frame shows its full name if another function of the same short name is open anywhere.
  static void show_full_names_where_needed(std::vector<StackGroup>& groups) {
    const auto for_each_frame = [&](const auto& visit) {
      for (StackGroup& group : groups) {
        for (GroupStack& stack : group.stacks) {
          for (GroupFrame& frame : stack.frames) visit(frame);
        }
      }
    };
    std::map<std::string, std::set<std::string>> meanings;
    for_each_frame([&](const GroupFrame& frame) { meanings[frame.name].insert(frame.full_name); });
    for_each_frame([&](GroupFrame& frame) {
      if (meanings[frame.name].size() > 1) frame.name = frame.full_name;
    });
  }

  static void add_rank(std::vector<int>& ranks, int rank) {
    if (!detail::has_rank(ranks, rank)) detail::merge_ranks(ranks, {rank});
  }

  static void add_thread(GroupStack& into, const Stack& stack, int rank) {
    into.is_main_thread = stack.thread == 0;
    ++into.threads;
    into.frames.resize(stack.frames.size());
    for (std::size_t i = 0; i < stack.frames.size(); ++i) {
      const Frame& frame = stack.frames[i];
      into.frames[i].name = frame.name;
      into.frames[i].full_name = full_name_of(frame);
      detail::combine(into.frames[i].open_ns, detail::measure_of("ns", frame.open_ns, rank));
      if (!frame.detail.empty()) add_rank(into.frames[i].details[frame.detail], rank);
    }
  }

  std::map<std::vector<StackKey>, StackGroup> groups_;
};

}  // namespace ranklap::command
