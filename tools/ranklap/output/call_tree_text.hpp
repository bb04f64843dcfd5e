// Writes a CallTree as tables and as folded stacks, and the samples of each binary.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/output/columns.hpp>
#include <ranklap/output/notes.hpp>

#include "findings/phases.hpp"
#include "input/call_tree.hpp"
#include "symbols/function_names.hpp"
#include "text.hpp"

namespace ranklap::command {

// The arguments of templates would leave no room for a long function's own name.
inline std::string brief_name(const CallNode& node) {
  if (node.kind != CallNode::Kind::function || node.name.size() <= 40) return node.name;
  std::vector<std::string_view> pieces = split_name(node.name, "::");
  for (std::string_view& piece : pieces) {
    if (!starts_with(piece, "operator")) piece = piece.substr(0, piece.find('<'));
  }
  return joined(pieces, "::");
}

// Each row has a share of all samples, with its uncertainty.
class ShareTable {
 public:
  // `width` is that of the first column, or 0 for what the page leaves.
  ShareTable(const CallTree& tree, std::string_view first, std::string_view last, std::size_t width)
      : tree_(tree), width_(width), columns_{first, "CPU time", "All %", "+-", "Self %", last} {}

  void add_row(std::size_t level, const CallNode& node, std::string_view last) {
    const double share = tree_.share_of(node.inclusive_ns);
    // A deep row would have no room for its name, so the indent starts anew and says so.
    constexpr std::size_t most_indent = 20;
    const std::size_t indent = level % most_indent;
    columns_.add(concat({std::string(indent, ' '),
                         level > indent ? concat({"[+", level - indent, "] "}) : "",
                         printable(brief_name(node))}));
    columns_.add(fixed(static_cast<double>(node.inclusive_ns) / 1e9, 2));
    columns_.add(fixed(100 * share, 1)).add(fixed(100 * tree_.uncertainty_of(share), 1));
    columns_.add(node.self_ns > 0 ? fixed(100 * tree_.share_of(node.self_ns), 1) : "");
    columns_.add(detail::shortened(printable(last.substr(0, last.find(".so"))), 14)).end_row();
  }

  // Adds the nodes of `part` that have at least that share of the table's tree.
  void add_tree(const CallTree& part, double least_share, std::size_t most_levels = SIZE_MAX) {
    std::vector<std::pair<std::size_t, std::size_t>> waiting{{0, 0}};
    while (!waiting.empty()) {
      const auto [index, depth] = waiting.back();
      waiting.pop_back();
      const CallNode& node = part.nodes[index];
      if (depth > most_levels || (depth > 0 && tree_.share_of(node.inclusive_ns) < least_share))
        continue;
      if (depth > 0)
        add_row(depth - 1, node, node.kind == CallNode::Kind::region ? "(region)" : node.library);
      for (auto child = node.children.rbegin(); child != node.children.rend(); ++child)
        waiting.emplace_back(*child, depth + 1);
    }
  }

  void append_to(std::string& out) const {
    columns_.append_to(out,
                       width_ > 0 ? width_ : detail::page_width - columns_.width_after_first());
  }

 private:
  const CallTree& tree_;
  std::size_t width_;
  detail::Columns columns_;
};

inline constexpr std::string_view shares_text =
    "Shares are of the CPU time of all threads and ranks. Each is within +- points of the true "
    "one, 19 times in 20.";

// Returns a tree whose first level has the MPI calls, and each further level their callers.
inline CallTree callers_of_mpi(const CallTree& tree) {
  CallTreeBuilder builder;
  for (const CallNode& call : tree.nodes) {
    if (call.kind != CallNode::Kind::mpi) continue;
    std::size_t node = builder.child(0, {call.kind, call.name});
    for (std::size_t at = call.parent; at > 0; at = tree.nodes[at].parent)
      node = builder.child(node, tree.nodes[at]);
    builder.add_self_time(node, call.inclusive_ns);
  }
  CallTree callers = std::move(builder).finish();
  for (CallNode& node : callers.nodes) node.self_ns = node.parent == 0 ? node.inclusive_ns : 0;
  return callers;
}

inline void append_call_tree(std::string& out, const CallTree& tree, double least_share,
                             std::size_t width) {
  constexpr std::size_t most_callers = 8;
  ShareTable table{tree, "Regions and functions", "Binary", width};
  table.add_tree(tree, least_share);
  table.append_to(out);
  const CallTree mpi = callers_of_mpi(tree);
  if (mpi.nodes.size() > 1 &&
      tree.share_of(mpi.nodes[mpi.nodes[0].children[0]].inclusive_ns) >= least_share) {
    ShareTable callers{tree, "MPI calls, and below each its callers", "Binary", width};
    callers.add_tree(mpi, least_share, 1 + most_callers);
    callers.append_to(out += '\n');
  }
  std::string text{shares_text};
  if (least_share > 0)
    append(text,
           {" Rows under ", fixed(100 * least_share, 1), "% are left out; see --fold-below."});
  detail::append_wrapped(out, text);
}

inline void append_phases(std::string& out, const CallTree& tree) {
  const std::vector<Phase> phases = main_phases(tree);
  if (phases.empty()) return;
  ShareTable table{tree, "Main phases", "Binary", 0};
  for (const Phase& phase : phases)
    table.add_row(2 * phase.level, tree.nodes[phase.node], tree.nodes[phase.node].library);
  table.append_to(out += '\n');
  detail::append_wrapped(out, concat({shares_text, " --call-tree shows all callers."}));
}

// Writes lines such as "main;solve;dgemm 42". A long run's samples stand for different times, so
// the numbers are in units of the mean one, and add up to `count`.
inline void append_folded(std::string& out, const CallTree& tree, std::uint64_t count,
                          const std::string& first_frame) {
  const auto frame_text = [](const std::string& name) {
    std::string text = printable(name);
    std::replace(text.begin(), text.end(), ';', ',');
    // Readers would take the end of "step 2" for a second count.
    const std::size_t last = text.find_last_not_of("0123456789.");
    if (last != std::string::npos && text[last] == ' ') text[last] = '_';
    return text;
  };
  std::uint64_t ns = 0;
  std::uint64_t written = 0;
  for (std::size_t i = 1; i < tree.nodes.size(); ++i) {
    ns += tree.nodes[i].self_ns;
    const auto due = static_cast<std::uint64_t>(
        std::llround(std::min(tree.share_of(ns), 1.0) * static_cast<double>(count)));
    if (due <= written) continue;
    std::string line;
    for (std::size_t at = i; at > 0; at = tree.nodes[at].parent)
      line = concat({frame_text(tree.nodes[at].name), at == i ? "" : ";", line});
    if (!first_frame.empty()) append(out, {frame_text(first_frame), ";"});
    append(out, {line, " ", due - std::exchange(written, due), "\n"});
  }
}

}  // namespace ranklap::command
