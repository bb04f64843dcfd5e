// A WaitGraph says who waits for whom. Its first nodes are the ranks that have a file. Further
// nodes stand for calls and for groups of ranks, so that a collective of N ranks needs N edges and
// not N squared.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "verdict/rank_states.hpp"

namespace ranklap::command {

class WaitGraph {
 public:
  using NodeId = std::size_t;
  using Marks = std::vector<bool>;  // one flag for each node

  enum class Follow { certain_waits, possible_waits_too };

  struct Node {
    // A node can move when all these can, or any one. So one that needs none can always move.
    std::vector<NodeId> needs;
    bool needs_any = false;
    std::vector<NodeId> waits_for{};     // the nodes that certainly have not done their part
    std::vector<NodeId> may_wait_for{};  // those that may not have
  };

  explicit WaitGraph(const RankStates& states)
      : states_(states), ranks_(states.with_file().size()), nodes_(ranks_ + 1) {}

  // Returns a node that can always move.
  NodeId free_node() const { return ranks_; }
  Node& operator[](NodeId node) { return nodes_[node]; }

  NodeId add(Node node) {
    nodes_.push_back(std::move(node));
    return nodes_.size() - 1;
  }

  // Returns a node that stands for those of these ranks that have no file.
  NodeId add_without_file(SteppedRanges ranks) {
    const NodeId node = add({});
    without_file_[node] = std::move(ranks);
    return node;
  }

  NodeId node_of(int rank) {
    const std::optional<NodeId> index = states_.index_of(rank);
    return index ? *index : add_without_file({{rank, rank, 1}});
  }

  // Returns the ranks of the cycles that have no way out, even if the ranks in `free_ranks` move.
  // Ranks that only wait for such a cycle are left out.
  std::vector<int> ranks_in_cycles(const std::vector<int>& free_ranks) const {
    const Marks can_move = nodes_that_can_move(nodes_of(free_ranks));
    const std::vector<NodeId> component = components_among(can_move);
    Marks has_exit(nodes_.size());
    for (NodeId node = 0; node < nodes_.size(); ++node) {
      for (const NodeId next : nodes_[node].needs) {
        if (!can_move[node] && !can_move[next] && component[next] != component[node])
          has_exit[component[node]] = true;
      }
    }
    std::vector<int> ranks;
    for (NodeId rank = 0; rank < ranks_; ++rank) {
      if (!can_move[rank] && !has_exit[component[rank]]) ranks.push_back(states_.with_file()[rank]);
    }
    return ranks;
  }

  // Returns the ranks that those in `waiting` wait for, directly or through each other.
  std::vector<int> ranks_awaited_by(const std::vector<int>& waiting, Follow follow) const {
    Marks is_reached(nodes_.size());
    std::vector<NodeId> to_visit = nodes_of(waiting);
    const auto reach = [&](const std::vector<NodeId>& targets) {
      for (const NodeId next : targets) {
        // A rank that needs nothing has edges only if it polls between its work.
        if (!is_reached[next] && (next >= ranks_ || nodes_[next].needs.empty()))
          to_visit.push_back(next);
        is_reached[next] = true;
      }
    };
    while (!to_visit.empty()) {
      const Node& node = nodes_[to_visit.back()];
      to_visit.pop_back();
      reach(node.waits_for);
      if (follow == Follow::possible_waits_too) reach(node.may_wait_for);
    }
    for (const NodeId node : nodes_of(waiting)) is_reached[node] = false;
    SteppedRanges without_file;
    for (const auto& [node, ranges] : without_file_) {
      if (is_reached[node]) without_file.insert(without_file.end(), ranges.begin(), ranges.end());
    }
    std::vector<int> ranks = states_.without_file(without_file);
    for (NodeId rank = 0; rank < ranks_; ++rank) {
      if (is_reached[rank]) ranks.push_back(states_.with_file()[rank]);
    }
    std::sort(ranks.begin(), ranks.end());
    return ranks;
  }

 private:
  using Edges = std::vector<std::vector<NodeId>>;

  // All these ranks have a file.
  std::vector<NodeId> nodes_of(const std::vector<int>& ranks) const {
    std::vector<NodeId> nodes;
    nodes.reserve(ranks.size());
    for (const int rank : ranks) nodes.push_back(states_.index_of(rank).value_or(free_node()));
    return nodes;
  }

  Edges needed_by() const {
    Edges reversed(nodes_.size());
    for (NodeId node = 0; node < nodes_.size(); ++node) {
      for (const NodeId next : nodes_[node].needs) reversed[next].push_back(node);
    }
    return reversed;
  }

  Marks nodes_that_can_move(std::vector<NodeId> freed) const {
    const Edges reversed = needed_by();
    std::vector<std::size_t> lacking(nodes_.size());
    for (NodeId node = 0; node < nodes_.size(); ++node) {
      lacking[node] = nodes_[node].needs_any ? 1 : nodes_[node].needs.size();
      if (nodes_[node].needs.empty()) freed.push_back(node);
    }
    Marks can_move(nodes_.size());
    while (!freed.empty()) {
      const NodeId node = freed.back();
      freed.pop_back();
      if (can_move[node]) continue;
      can_move[node] = true;
      for (const NodeId waiter : reversed[node]) {
        if (lacking[waiter] > 0 && --lacking[waiter] == 0) freed.push_back(waiter);
      }
    }
    return can_move;
  }

  // Returns one node of each node's strongly connected component, by Kosaraju's method. It does not
  // recurse, since a cycle may be as long as the job has ranks.
  std::vector<NodeId> components_among(const Marks& left_out) const {
    Marks is_seen = left_out;
    std::vector<NodeId> finished;
    std::vector<std::pair<NodeId, std::size_t>> path;  // each with the index of its next edge
    for (NodeId root = 0; root < nodes_.size(); ++root) {
      if (!is_seen[root]) path.emplace_back(root, 0);
      while (!path.empty()) {
        const NodeId node = path.back().first;
        const std::size_t edge = path.back().second++;
        is_seen[node] = true;
        if (edge == nodes_[node].needs.size()) {
          finished.push_back(node);
          path.pop_back();
        } else if (const NodeId next = nodes_[node].needs[edge]; !is_seen[next]) {
          path.emplace_back(next, 0);
        }
      }
    }
    const Edges reversed = needed_by();
    std::vector<NodeId> component(nodes_.size());
    is_seen = left_out;
    std::reverse(finished.begin(), finished.end());
    for (const NodeId root : finished) {
      for (std::vector<NodeId> to_visit{root}; !to_visit.empty();) {
        const NodeId node = to_visit.back();
        to_visit.pop_back();
        if (is_seen[node]) continue;
        is_seen[node] = true;
        component[node] = root;
        to_visit.insert(to_visit.end(), reversed[node].begin(), reversed[node].end());
      }
    }
    return component;
  }

  const RankStates& states_;
  std::size_t ranks_;
  std::vector<Node> nodes_;
  std::map<NodeId, SteppedRanges> without_file_;
};

}  // namespace ranklap::command
