// Finds the functions whose CPU time differs between two sets of runs, from their samples.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compare/diff.hpp"
#include "input/call_tree.hpp"

namespace ranklap::command {

// Functions match by name, since the binaries of two builds may not. Time in MPI calls is left
// out: it is mostly waiting, and the regions have it.
class FunctionComparison {
 public:
  // `lacks_names` says that a binary of the run could not be read.
  void add(DiffBuilder::Side side, const Profile& run, const CallTree& tree, bool lacks_names) {
    Side& own = sides_[side == DiffBuilder::Side::a ? 0 : 1];
    const auto ranks = static_cast<double>(run.ranks.size());
    const double all = static_cast<double>(tree.nodes[0].inclusive_ns) / ranks;
    has_samples_ = has_samples_ && all > 0;
    if (!has_samples_) return;
    ++own.runs;
    own.lacks_names = own.lacks_names || lacks_names;
    own.sample_ns = std::max(own.sample_ns, all / std::max(tree.effective_samples, 1.0));
    longest_ns_ = std::max(longest_ns_, all);
    std::map<std::string, Times> times;
    double cut = 0;
    for (std::size_t i = 1; i < tree.nodes.size(); ++i) {
      const double time = static_cast<double>(tree.nodes[i].self_ns) / ranks;
      if (time > 0 && !add_stack(times, run, tree, i, time)) cut += time;
    }
    has_callers_ = has_callers_ && tree.has_callers && cut < all / 10;
    most_cut_ns_ = std::max(most_cut_ns_, cut);
    for (const auto& [name, time] : times) {
      RegionChange& change = changes_[name];
      const bool is_a = side == DiffBuilder::Side::a;
      (is_a ? change.inclusive.a : change.inclusive.b).add(time.inclusive);
      (is_a ? change.self.a : change.self.b).add(time.self);
    }
  }

  // Returns nothing unless every run has samples. The largest change comes first.
  std::optional<FunctionChanges> finish() && {
    if (!has_samples_) return std::nullopt;
    for (auto& [name, change] : changes_) {
      if (!has_callers_) change.inclusive = change.self;
      for (Change* each : {&change.inclusive, &change.self}) {
        each->a.count_absences(sides_[0].runs);
        each->b.count_absences(sides_[1].runs);
      }
    }
    FunctionChanges found{{}, has_callers_, sides_[0].lacks_names || sides_[1].lacks_names};
    for (const auto& [name, change] : changes_) {
      if (!is_comparable(name, change.inclusive)) continue;
      if (is_real(change.self, 0) ||
          (has_callers_ && is_real(change.inclusive, most_cut_ns_) && !is_inherited(name)))
        found.list.emplace_back(name, change);
    }
    std::stable_sort(found.list.begin(), found.list.end(), [](const auto& a, const auto& b) {
      return std::fabs(a.second.inclusive.amount()) > std::fabs(b.second.inclusive.amount());
    });
    return found;
  }

 private:
  struct Side {
    std::size_t runs = 0;
    double sample_ns = 0;  // what one sample adds to a rank's mean
    bool lacks_names = false;
  };

  struct Times {
    double inclusive = 0;
    double self = 0;
  };

  // Gives the time of one node to its function and that one's callers. Returns false if some of
  // those are unknown.
  bool add_stack(std::map<std::string, Times>& times, const Profile& run, const CallTree& tree,
                 std::size_t leaf, double time) {
    // The program's author knows fprintf, and not the functions inside it.
    while (tree.nodes[leaf].is_system && tree.nodes[tree.nodes[leaf].parent].is_system)
      leaf = tree.nodes[leaf].parent;
    std::vector<const std::string*> stack;
    bool is_whole = true;
    for (std::size_t at = leaf; at > 0; at = tree.nodes[at].parent) {
      const CallNode& node = tree.nodes[at];
      if (node.kind == CallNode::Kind::mpi ||
          (node.region != no_parent &&
           run.regions[static_cast<std::size_t>(node.region)].kind == RegionKind::mpi))
        return true;
      if (node.kind == CallNode::Kind::function) stack.push_back(&node.name);
      is_whole = is_whole && node.kind != CallNode::Kind::cut;
    }
    if (tree.nodes[leaf].kind == CallNode::Kind::function) times[*stack.front()].self += time;
    std::set<std::string_view> seen;  // A recursive function counts once.
    for (std::size_t i = 0; i < stack.size(); ++i) {
      if (!seen.insert(*stack[i]).second) continue;
      times[*stack[i]].inclusive += time;
      if (i > 0) callees_[*stack[i]].insert(*stack[i - 1]);
    }
    return is_whole;
  }

  // An offset means nothing in another build, and a function may be absent only for want of a name.
  bool is_comparable(const std::string& name, const Change& change) const {
    if (!change.is_new() && !change.is_gone()) return true;
    return !sides_[change.is_new() ? 0 : 1].lacks_names && !starts_with(name, "(") &&
           name.find("+0x") == std::string::npos;
  }

  // A count of samples has a standard error of its square root, and this asks for three of those.
  bool is_real(const Change& change, double unknown_ns) const {
    const double variance =
        change.a.mean * sides_[0].sample_ns / static_cast<double>(sides_[0].runs) +
        change.b.mean * sides_[1].sample_ns / static_cast<double>(sides_[1].runs);
    const double size = std::fabs(change.amount());
    return !change.is_noise() && size >= longest_ns_ / 100 &&
           size > 3 * std::sqrt(variance) + unknown_ns;
  }

  // Returns whether one callee accounts for most of a function's change.
  bool is_inherited(const std::string& name) const {
    const auto callees = callees_.find(name);
    if (callees == callees_.end()) return false;
    const double own = changes_.at(name).inclusive.amount();
    return std::any_of(callees->second.begin(), callees->second.end(), [&](const auto& callee) {
      const Change& change = changes_.at(callee).inclusive;
      return change.amount() / own >= 0.8 && is_comparable(callee, change) &&
             is_real(change, most_cut_ns_);
    });
  }

  std::array<Side, 2> sides_{};
  std::map<std::string, RegionChange> changes_;
  std::map<std::string, std::set<std::string>> callees_;
  bool has_samples_ = true;
  bool has_callers_ = true;
  double longest_ns_ = 0;
  double most_cut_ns_ = 0;
};

}  // namespace ranklap::command
