// Answers the findings' questions about a run's samples.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "input/call_tree.hpp"
#include "text.hpp"

namespace ranklap::command {

inline bool formats_text(const CallNode& node) {
  const auto has = [&](const char* part) { return node.name.find(part) != std::string::npos; };
  return node.kind == CallNode::Kind::function &&
         ((starts_with(node.library, "libc.so") && has("printf")) ||
          (starts_with(node.library, "libstdc++") && (has("ostream") || has("num_put"))) ||
          (starts_with(node.name, "_gfortran_") && has("_write")) ||
          starts_with(node.name, "for_write_"));
}

// Returns the CPU time of all ranks in the libraries that format output for C, C++ and Fortran.
inline double formatting_time(const CallTree& tree) {
  std::vector<bool> is_inside(tree.nodes.size());
  double time = 0;
  for (std::size_t i = 1; i < tree.nodes.size(); ++i) {
    const CallNode& node = tree.nodes[i];
    is_inside[i] = is_inside[node.parent] || formats_text(node);
    if (is_inside[i]) time += static_cast<double>(node.self_ns);
  }
  return time;
}

// Returns the functions with their shares of a region's own samples, the largest first. no_parent
// stands for the time outside regions.
inline std::vector<std::pair<std::string, double>> functions_of(const CallTree& whole, int region) {
  const CallTree tree = std::move(trees_of_regions(whole)[region]);
  std::map<std::string, double> shares;
  for (const CallNode& node : tree.nodes) {
    if (node.self_ns == 0 || node.kind == CallNode::Kind::cut) continue;
    const bool has_name = !starts_with(node.name, node.library + "+0x");
    shares[has_name ? node.name : "unnamed code in " + node.library] += tree.share_of(node.self_ns);
  }
  std::vector<std::pair<std::string, double>> sorted{shares.begin(), shares.end()};
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  return sorted;
}

}  // namespace ranklap::command
