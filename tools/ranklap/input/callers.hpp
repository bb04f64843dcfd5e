// Turns a profile's samples into a CallTree.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "input/call_tree.hpp"
#include "input/functions.hpp"

namespace ranklap::command {

// The tree has only its first node if the profile has no samples. The finder then knows which
// binaries were missing.
inline CallTree call_tree_of(const Profile& profile, FunctionFinder& finder) {
  CallTreeBuilder builder;
  const auto add = [&](std::size_t node, const Samples& samples) {
    for (const FunctionSamples& function : finder.functions_in(samples).functions) {
      const std::size_t cut = builder.child(node, {CallNode::Kind::cut, "(cut)"});
      builder.add_self_time(
          builder.child(cut, {CallNode::Kind::function, function.name, function.binary}),
          function.cpu_ns);
    }
  };
  add(0, profile.code.outside_samples);
  std::vector<std::size_t> nodes;
  for (const Region& region : profile.regions) {
    if (profile.code.cpu_ns == 0) break;
    const std::size_t parent =
        region.parent == no_parent ? 0 : nodes[static_cast<std::size_t>(region.parent)];
    const auto index = static_cast<int>(nodes.size());
    nodes.push_back(builder.child(parent, {CallNode::Kind::region, region.name, {}, index}));
    add(nodes.back(), region.samples);
  }
  CallTree tree = std::move(builder).finish();
  tree.effective_samples = static_cast<double>(detail::total_samples(profile).count);
  return tree;
}

}  // namespace ranklap::command
