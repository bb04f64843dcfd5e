// Writes the functions that the flame graph has below each region: `calls` of data.d.ts.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/profile/outside.hpp>

#include "input/call_tree.hpp"
#include "output/call_tree_text.hpp"
#include "page/common_data.hpp"
#include "page/unsampled_time.hpp"

namespace ranklap::command {

// These limits keep the functions under about 2 MB, however many stacks the profile has.
inline constexpr std::size_t max_page_calls = 4000;
inline constexpr std::size_t max_call_name = 200;

// Turns the paths that led to an MPI call round, so that its nearest callers come first.
inline CallTree callers_first(const CallTree& tree) {
  CallTreeBuilder builder;
  for (std::size_t i = 1; i < tree.nodes.size(); ++i) {
    if (tree.nodes[i].self_ns == 0) continue;
    std::size_t made = 0;
    for (std::size_t at = i; at > 0; at = tree.nodes[at].parent) {
      if (tree.nodes[at].kind != CallNode::Kind::mpi) made = builder.child(made, tree.nodes[at]);
    }
    builder.add_self_time(made, tree.nodes[i].self_ns);
  }
  return std::move(builder).finish();
}

class CallsWriter {
 public:
  CallsWriter(const Profile& profile, const CallTree& whole) : whole_(whole), unsampled_(profile) {
    const double outside_ns = detail::outside_sum(profile);
    const bool has_outside = has_outside_row(profile, outside_ns);
    first_call_ = static_cast<int>(profile.regions.size()) + (has_outside ? 1 : 0);
    std::map<int, CallTree> trees = trees_of_regions(whole);
    if (has_outside || profile.regions.empty())
      add_holder(first_call_ - 1, outside_ns, std::move(trees[no_parent]));
    for (std::size_t i = 0; i < profile.regions.size(); ++i) {
      const auto index = static_cast<int>(i);
      const auto found = trees.find(index);
      add_holder(index, profile.regions[i].self_ns.sum,
                 found == trees.end() ? CallTree{} : std::move(found->second));
    }
  }

  void write(JsonWriter& json) && {
    least_ns_ = least_time_shown();
    for (const Holder& holder : holders_) {
      add_children(holder, 0, holder.index);
      if (holder.unsampled_ns > least_ns_) {
        const double ns = holder.unsampled_ns;
        add(holder.index, unsampled_.name(),
            {"off", {}, ns, ns, margin_of(holder, holder.tree.nodes[0].inclusive_ns)});
      }
    }
    write_paths(json.line().key("calls").open('{'), paths_);
    json.line().key("kind").open('[');
    for (const Call& call : calls_) json.value(call.kind);
    json.close(']').line().key("library").open('[');
    for (const Call& call : calls_) json.value(call.library);
    write_list(json.close(']'), "time", calls_, [](const Call& c) { return fixed(c.time_ns, 0); });
    write_list(json, "self", calls_, [](const Call& c) { return fixed(c.self_ns, 0); });
    write_list(json, "margin", calls_, [](const Call& c) { return fixed(c.margin_ns, 0); });
    json.close('}');
  }

 private:
  // A region, the row for the time outside them, or in a profile with no regions the whole run.
  struct Holder {
    int index;
    CallTree tree;
    bool has_callers;  // of an MPI call, in place of functions that it called
    double scale;      // from the CPU time of all threads to the time of the region
    double unsampled_ns;
  };

  struct Call {
    const char* kind;
    std::string library;
    double time_ns;
    double self_ns;
    double margin_ns;
  };

  void add_holder(int index, double self_ns, CallTree tree) {
    const std::uint64_t cpu_ns = tree.nodes[0].inclusive_ns;
    const double unsampled = unsampled_.in(self_ns, cpu_ns);
    if (cpu_ns == 0 && unsampled == 0) return;
    const auto is_its_call = [&](const CallNode& node) {
      return node.kind == CallNode::Kind::mpi && node.region == index && index != no_parent;
    };
    const bool has_callers = std::any_of(tree.nodes.begin(), tree.nodes.end(), is_its_call);
    const double scale = unsampled > 0 ? 1 : self_ns / static_cast<double>(cpu_ns);
    holders_.push_back({index, has_callers ? callers_first(tree) : std::move(tree), has_callers,
                        scale, unsampled});
  }

  // A function has no more time than its caller, so those above any limit are a tree.
  double least_time_shown() const {
    std::vector<double> times;
    for (const Holder& holder : holders_) {
      times.push_back(holder.unsampled_ns);
      for (const CallNode& node : holder.tree.nodes)
        times.push_back(holder.scale * static_cast<double>(node.inclusive_ns));
    }
    if (times.size() <= max_page_calls) return 0;
    const auto last = times.begin() + max_page_calls;
    std::nth_element(times.begin(), last, times.end(), std::greater<>{});
    return *last;
  }

  double margin_of(const Holder& holder, std::uint64_t cpu_ns) const {
    return holder.scale * whole_.uncertainty_of(whole_.share_of(cpu_ns)) *
           static_cast<double>(whole_.nodes[0].inclusive_ns);
  }

  int add(int parent, const std::string& name, Call call) {
    Region& path = paths_.emplace_back();
    path.name = detail::shortened(printable(name), max_call_name);
    path.parent = parent;
    calls_.push_back(std::move(call));
    return first_call_ + static_cast<int>(calls_.size()) - 1;
  }

  void add_children(const Holder& holder, std::size_t node, int parent) {
    const auto scaled = [&](std::uint64_t ns) { return holder.scale * static_cast<double>(ns); };
    std::map<std::string, int> brief_names;
    for (const std::size_t index : holder.tree.nodes[node].children)
      ++brief_names[brief_name(holder.tree.nodes[index])];
    std::size_t small = 0;
    std::uint64_t small_ns = 0;
    for (const std::size_t index : holder.tree.nodes[node].children) {
      const CallNode& child = holder.tree.nodes[index];
      if (scaled(child.inclusive_ns) <= least_ns_) {
        ++small;
        small_ns += child.inclusive_ns;
        continue;
      }
      const bool is_cut = child.kind == CallNode::Kind::cut;
      const char* const kind = is_cut ? "cut" : holder.has_callers ? "caller" : "function";
      // Siblings may differ only in the arguments of their templates.
      const std::string brief = brief_name(child);
      const std::string& name = brief_names[brief] == 1 ? brief : child.name;
      const int added = add(parent, holder.has_callers && !is_cut ? "from " + name : name,
                            {kind, printable(child.library), scaled(child.inclusive_ns),
                             scaled(child.self_ns), margin_of(holder, child.inclusive_ns)});
      add_children(holder, index, added);
    }
    // A region that is itself too small needs no word on what it leaves out.
    if (small == 0 || scaled(holder.tree.nodes[node].inclusive_ns) <= least_ns_) return;
    add(parent, concat({"(", counted(small, "small function"), ")"}),
        {"rest", {}, scaled(small_ns), scaled(small_ns), margin_of(holder, small_ns)});
  }

  const CallTree& whole_;
  UnsampledTime unsampled_;
  int first_call_ = 0;
  double least_ns_ = 0;
  std::vector<Holder> holders_;
  std::vector<Region> paths_;  // the names and parents of `calls_`
  std::vector<Call> calls_;
};

}  // namespace ranklap::command
