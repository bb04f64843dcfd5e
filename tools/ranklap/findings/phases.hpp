// Finds the main phases of a program in its call tree. They are the functions at which its time
// divides, and not the chain of calls that leads there.
#pragma once

#include <cstddef>
#include <vector>

#include "input/call_tree.hpp"
#include "text.hpp"

namespace ranklap::command {

struct Phase {
  std::size_t node;
  std::size_t level;  // above 0 for a part of the last phase of a lower level
};

// Returns the large children of the first node at or below `start` that has several. If none has,
// it returns the program's innermost function on the way.
inline std::vector<std::size_t> main_parts_of(const CallTree& tree, std::size_t start) {
  constexpr double least_share = 0.05;
  for (std::size_t node = start;;) {
    std::vector<std::size_t> parts;
    for (const std::size_t child : tree.nodes[node].children) {
      if (tree.share_of(tree.nodes[child].inclusive_ns) >= least_share) parts.push_back(child);
    }
    if (parts.size() > 1) return parts;
    // A function that does most of its work itself is a phase, whatever it calls.
    if (parts.empty() || (node > 0 && tree.nodes[parts[0]].is_system) ||
        2 * tree.nodes[parts[0]].inclusive_ns < tree.nodes[node].inclusive_ns)
      return node != start ? std::vector<std::size_t>{node} : std::vector<std::size_t>{};
    node = parts[0];
  }
}

// A function that has only an offset for a name is better known by the one that does its work.
inline std::size_t telling_node(const CallTree& tree, std::size_t start) {
  std::size_t at = start;
  while (starts_with(tree.nodes[at].name, tree.nodes[at].library + "+0x")) {
    const std::vector<std::size_t>& children = tree.nodes[at].children;
    if (children.empty() ||
        10 * tree.nodes[children[0]].inclusive_ns < 9 * tree.nodes[start].inclusive_ns)
      return start;
    at = children[0];
  }
  return at;
}

// A thread's first function, and a phase with much of the time, is followed by its own parts.
inline std::vector<Phase> main_phases(const CallTree& tree, Phase whole = {0, 0}) {
  constexpr double share_to_divide = 0.3;
  constexpr std::size_t most_levels = 3;
  std::vector<Phase> phases;
  for (std::size_t part : main_parts_of(tree, whole.node)) {
    part = telling_node(tree, part);
    phases.push_back({part, whole.level});
    const CallNode& node = tree.nodes[part];
    const bool is_divided = node.parent == 0 || tree.share_of(node.inclusive_ns) >= share_to_divide;
    if (!is_divided || whole.level + 1 == most_levels || node.kind == CallNode::Kind::cut) continue;
    const std::vector<Phase> inner = main_phases(tree, {part, whole.level + 1});
    phases.insert(phases.end(), inner.begin(), inner.end());
  }
  return phases;
}

}  // namespace ranklap::command
