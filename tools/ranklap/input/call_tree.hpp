// A CallTree has the samples of profile.samples as one tree of regions and functions. It is a plain
// value. Its times are CPU time, summed over threads and ranks. Its texts are as the profile and
// the binaries have them, so each output must escape them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <ranklap/profile/profile.hpp>

namespace ranklap::command {

struct CallNode {
  // An `mpi` node is a call of MPI, with all that ran inside it. A `cut` stands for frames that are
  // not known.
  enum class Kind { function, region, mpi, cut };

  Kind kind = Kind::function;
  std::string name;
  std::string library{};   // such as "libm.so.6"; empty for a region
  int region = no_parent;  // the index in Profile::regions of a region, or of a recorded MPI call
  std::uint64_t self_ns = 0;
  std::uint64_t inclusive_ns = 0;
  std::size_t parent = 0;
  std::vector<std::size_t> children{};  // with the most time first
  bool is_system = false;               // in the C library, a compiler's runtime, MPI or ranklap
};

// A region lies below the functions that were running when it began, so it may have several nodes.
struct CallTree {
  std::vector<CallNode> nodes{CallNode{}};  // parents first; the first stands for the whole run
  // So many samples of equal weight would give shares that are as certain as these.
  double effective_samples = 0;
  bool has_callers = false;

  double share_of(std::uint64_t ns) const {
    return static_cast<double>(ns) / std::max(static_cast<double>(nodes[0].inclusive_ns), 1.0);
  }

  // Returns the half width of a share's 95% confidence interval, by Agresti and Coull.
  double uncertainty_of(double share) const {
    const double count = effective_samples + 4;
    const double centre = (share * effective_samples + 2) / count;
    return 2 * std::sqrt(centre * (1 - centre) / count);
  }
};

class CallTreeBuilder {
 public:
  // Returns the child of `parent` that is like `node`, and adds it with no time if there is none.
  std::size_t child(std::size_t parent, const CallNode& node) {
    const auto [found, is_new] = index_.try_emplace(
        {parent, node.kind, node.region, node.name, node.library}, tree_.nodes.size());
    if (is_new) {
      tree_.nodes.push_back(
          {node.kind, node.name, node.library, node.region, 0, 0, parent, {}, node.is_system});
      tree_.nodes[parent].children.push_back(found->second);
    }
    return found->second;
  }

  void add_self_time(std::size_t node, std::uint64_t ns) { tree_.nodes[node].self_ns += ns; }

  CallTree finish() && {
    std::vector<CallNode>& nodes = tree_.nodes;
    for (std::size_t i = nodes.size(); i-- > 0;) {
      nodes[i].inclusive_ns += nodes[i].self_ns;
      if (i > 0) nodes[nodes[i].parent].inclusive_ns += nodes[i].inclusive_ns;
      std::sort(nodes[i].children.begin(), nodes[i].children.end(), [&](auto a, auto b) {
        return std::tie(nodes[b].inclusive_ns, nodes[a].name, a) <
               std::tie(nodes[a].inclusive_ns, nodes[b].name, b);
      });
    }
    return std::move(tree_);
  }

 private:
  CallTree tree_;
  std::map<std::tuple<std::size_t, CallNode::Kind, int, std::string, std::string>, std::size_t>
      index_;
};

// Returns a tree of functions for each region that has samples of its own, and under no_parent one
// for the time outside regions. The tree of an MPI call has the functions that led to the call.
inline std::map<int, CallTree> trees_of_regions(const CallTree& tree) {
  std::map<int, CallTreeBuilder> builders;
  for (std::size_t i = 1; i < tree.nodes.size(); ++i) {
    const CallNode& node = tree.nodes[i];
    if (node.self_ns == 0) continue;
    std::vector<std::size_t> path;
    std::size_t at = i;
    for (; at > 0 && tree.nodes[at].kind != CallNode::Kind::region; at = tree.nodes[at].parent)
      path.push_back(at);
    CallTreeBuilder& builder =
        builders[node.region != no_parent ? node.region : tree.nodes[at].region];
    for (at = 0; !path.empty(); path.pop_back()) at = builder.child(at, tree.nodes[path.back()]);
    builder.add_self_time(at, node.self_ns);
  }
  std::map<int, CallTree> trees;
  for (auto& [region, builder] : builders) trees[region] = std::move(builder).finish();
  return trees;
}

}  // namespace ranklap::command
