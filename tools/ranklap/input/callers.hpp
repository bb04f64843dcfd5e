// Joins a profile's regions and its sampled stacks into a CallTree. Nothing records where on the
// stack a region began, but the samples show it: if all the samples of one call lie in a region,
// then the call does.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "input/call_tree.hpp"
#include "input/functions.hpp"
#include "input/sampled_frames.hpp"
#include "notes.hpp"

namespace ranklap::command {

class CallerJoiner {
 public:
  CallerJoiner(const Profile& profile, FunctionFinder& finder)
      : profile_(profile), finder_(finder), is_loose_(profile.regions.size()) {}

  CallTree join() && {
    for (const Region& region : profile_.regions) {
      if (region.kind == RegionKind::mpi)
        mpi_regions_[{region.parent, region.name}] =
            static_cast<int>(&region - profile_.regions.data());
    }
    read(no_parent, profile_.code.outside_samples, profile_.code.outside_stacks);
    for (std::size_t i = 0; i < profile_.regions.size(); ++i)
      read(static_cast<int>(i), profile_.regions[i].samples, profile_.regions[i].stacks);
    for (const Sample& sample : samples_) {
      if (!sample.calls.front()->first.is_whole) continue;
      const int around = around_stacks_.at(sample.stack);
      for (int region = sample.region; region != around; region = parent_of(region))
        is_loose_[static_cast<std::size_t>(region)] = true;
    }
    for (const Sample& sample : samples_) add(sample);
    return std::move(builder_).finish();
  }

 private:
  using Kind = CallNode::Kind;

  // A call is known by the one that made it, the place there, and the function.
  struct CallKey {
    std::size_t outer;  // its number
    std::uintptr_t site;
    std::string name;
    bool is_whole;  // false at and below the cut of a stack

    bool operator<(const CallKey& other) const {
      return std::tie(outer, site, name) < std::tie(other.outer, other.site, other.name);
    }
  };
  struct Call {
    std::size_t number;
    CallNode node;
    int region;  // the innermost one that all its samples lie in
  };
  using Calls = std::map<CallKey, Call>;

  struct Sample {
    StackSamples stack;
    int region;      // the innermost that is no MPI call
    int mpi_region;  // the one that it was counted in, if that is an MPI call
    std::vector<Calls::const_iterator> calls{};
  };

  const Region& region_at(int index) const {
    return profile_.regions[static_cast<std::size_t>(index)];
  }

  // An MPI call is in the tree as a frame, so here it does not count as a region.
  int outside_mpi(int region) const {
    while (region != no_parent && region_at(region).kind == RegionKind::mpi)
      region = region_at(region).parent;
    return region;
  }

  int parent_of(int region) const { return outside_mpi(region_at(region).parent); }

  // A region's index is above its parent's.
  int common_region(int a, int b) const {
    while (a != b) {
      int& inner = a > b ? a : b;
      inner = parent_of(inner);
    }
    return a;
  }

  // Files of earlier releases have no stacks, and may have been merged with some that do.
  void read(int region, const Samples& samples, const std::vector<StackSamples>& stacks) {
    std::uint64_t rest_ns = 0;
    for (const AddressSamples& each : samples) {
      if (stacks.empty()) read(region, {detail::callers_cut, each.address, 0, each.cpu_ns});
      rest_ns += each.cpu_ns;
    }
    for (const StackSamples& stack : stacks) {
      read(region, stack);
      rest_ns -= std::min(rest_ns, stack.cpu_ns);
    }
    if (!stacks.empty()) read(region, {detail::callers_cut, detail::address_left_out, 0, rest_ns});
  }

  void read(int region, const StackSamples& stack) {
    if (stack.cpu_ns == 0) return;
    const int outer_region = outside_mpi(region);
    Sample& sample = samples_.emplace_back(
        Sample{stack, outer_region, outer_region != region ? region : no_parent});
    std::vector<SampledFrame> frames{{{Kind::cut, "(cut)"}}};
    if (!(stack.address == detail::address_left_out))
      frames = sampled_frames(stack, profile_.code, finder_);
    if (sample.mpi_region != no_parent && frames.back().node.kind != Kind::mpi) {
      while (frames.size() > 1 && frames.back().node.is_system) frames.pop_back();
      frames.push_back({{Kind::mpi, region_at(region).short_name()}});
    } else if (sample.mpi_region == no_parent && frames.back().node.kind == Kind::mpi) {
      // A wrapper works a little before and after the time that it records.
      const auto found = mpi_regions_.find({region, frames.back().node.name});
      if (found != mpi_regions_.end()) sample.mpi_region = found->second;
    }
    const bool is_whole = frames.front().node.name != "(cut)";
    for (SampledFrame& frame : frames) {
      const std::size_t outer = sample.calls.empty() ? 0 : sample.calls.back()->second.number;
      CallKey key{outer, outer == 0 ? 0 : frame.call_site, frame.node.name, is_whole};
      Call call{calls_.size() + 1, std::move(frame.node), sample.region};
      const auto found = calls_.try_emplace(std::move(key), std::move(call)).first;
      found->second.region = common_region(found->second.region, sample.region);
      sample.calls.emplace_back(found);
    }
    int& around = around_stacks_.try_emplace(stack, sample.region).first->second;
    around = common_region(around, sample.region);
  }

  void add(const Sample& sample) {
    std::vector<int> waiting;  // the regions that are not yet in the path, the outermost last
    for (int region = sample.region; region != no_parent; region = parent_of(region))
      waiting.push_back(region);
    std::size_t node = 0;
    std::string opened;
    const auto open_regions_to = [&](int last) {
      for (opened.clear(); !waiting.empty(); waiting.pop_back()) {
        const int region = waiting.back();
        if (region > last && !is_loose_[static_cast<std::size_t>(region)]) break;
        node = builder_.child(node, {Kind::region, region_at(region).name, {}, region});
        opened = region_at(region).short_name();
      }
    };
    for (const auto& entry : sample.calls) {
      const Call& call = entry->second;
      open_regions_to(entry->first.is_whole && call.node.kind != Kind::mpi ? call.region
                                                                           : sample.region);
      if (call.node.kind == Kind::mpi) {
        node = builder_.child(node, {Kind::mpi, call.node.name, {}, sample.mpi_region});
      } else if (opened.empty() || opened != unqualified(call.node.name)) {
        node = builder_.child(node, call.node);  // Otherwise the region stands for its function.
      }
    }
    open_regions_to(sample.region);
    builder_.add_self_time(node, sample.stack.cpu_ns);
  }

  const Profile& profile_;
  FunctionFinder& finder_;
  std::map<std::pair<int, std::string>, int> mpi_regions_;  // by parent and name
  std::vector<Sample> samples_;
  Calls calls_;
  // The innermost region that holds all the samples of a stack.
  std::map<StackSamples, int, detail::KeyLess> around_stacks_;
  // A region is loose if one stack occurs both in and outside it, as when its name is made at run
  // time. It then goes straight below its parent.
  std::vector<bool> is_loose_;
  CallTreeBuilder builder_;
};

// Returns a tree with only its first node, which is enough for shares and their uncertainty.
inline CallTree whole_run_of(const Profile& profile) {
  CallTree tree;
  tree.has_callers = !profile.code.outside_stacks.empty() ||
                     std::any_of(profile.regions.begin(), profile.regions.end(),
                                 [](const Region& region) { return !region.stacks.empty(); });
  const AddressSamples total = detail::total_samples(profile);
  tree.nodes[0].inclusive_ns = total.cpu_ns;
  const double ms = static_cast<double>(total.cpu_ns) / 1e6;
  tree.effective_samples = static_cast<double>(total.count);
  if (profile.code.squared_ms > 0)
    tree.effective_samples = std::min(tree.effective_samples, ms * ms / profile.code.squared_ms);
  return tree;
}

// Afterwards the finder knows which binaries were missing.
inline CallTree call_tree_of(const Profile& profile, FunctionFinder& finder) {
  CallTree tree = whole_run_of(profile);
  tree.nodes = CallerJoiner{profile, finder}.join().nodes;
  return tree;
}

// Returns a note if the callers of much of the time are not known, and otherwise none.
inline Notes notes_on_cuts(const CallTree& tree) {
  std::uint64_t cut_ns = 0;
  for (const CallNode& node : tree.nodes) {
    if (node.kind == CallNode::Kind::cut && node.library.empty()) cut_ns += node.inclusive_ns;
  }
  if (tree.share_of(cut_ns) < 0.01) return {};
  if (!tree.has_callers)
    return {{"cut", 1, "The samples have no callers. Releases before 0.3 recorded none."}};
  return {{"cut", 1,
           concat({"The callers of ", fixed(100 * tree.share_of(cut_ns), 1),
                   "% of the time are not known, so it is under \"(cut)\" and their shares are too "
                   "low. The usual cause is code without unwind tables, such as assembly."})}};
}

}  // namespace ranklap::command
