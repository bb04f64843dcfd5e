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
  // libgfortran's named functions end in tail calls, so its frames are known by what they call.
  for (std::size_t i = tree.nodes.size(); i-- > 1;) {
    const std::size_t parent = tree.nodes[i].parent;
    if (formats_text(tree.nodes[i])) is_inside[i] = true;
    if (is_inside[i] && starts_with(tree.nodes[parent].library, "libgfortran"))
      is_inside[parent] = true;
  }
  double time = 0;
  for (std::size_t i = 1; i < tree.nodes.size(); ++i) {
    const CallNode& node = tree.nodes[i];
    if (is_inside[node.parent]) is_inside[i] = true;
    if (is_inside[i]) time += static_cast<double>(node.self_ns);
  }
  return time;
}

// Returns the functions with their shares of a tree's samples, the largest first.
inline std::vector<std::pair<std::string, double>> functions_of(const CallTree& tree) {
  std::map<std::string, double> shares;
  for (const CallNode& node : tree.nodes) {
    const bool is_cut = node.kind == CallNode::Kind::cut;
    if (node.self_ns == 0 || (is_cut && node.library.empty())) continue;
    const bool has_name = !is_cut && !starts_with(node.name, node.library + "+0x");
    shares[has_name ? node.name : "unnamed code in " + node.library] += tree.share_of(node.self_ns);
  }
  std::vector<std::pair<std::string, double>> sorted{shares.begin(), shares.end()};
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  return sorted;
}

}  // namespace ranklap::command
