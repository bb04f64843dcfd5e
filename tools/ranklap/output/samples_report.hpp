// Writes what `ranklap report` shows of one component's samples.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "input/callers.hpp"
#include "input/component.hpp"
#include "output/call_tree_text.hpp"
#include "output/csv.hpp"
#include "output/functions_text.hpp"

namespace ranklap::command {

// Returns an empty text for a program with regions, which has named its phases itself. Otherwise it
// adds what the table lacks to `notes`.
inline std::string main_phases_text(const Component& component, Notes& notes) {
  const std::vector<Region>& regions = component.whole().regions;
  const auto is_annotation = [](const Region& region) { return region.kind != RegionKind::mpi; };
  if (!component.samples.has_callers || std::any_of(regions.begin(), regions.end(), is_annotation))
    return {};
  add_new_notes(notes, component.sample_notes);
  add_notes(notes, notes_on_cuts(component.samples));
  std::string text;
  append_phases(text, component.samples);
  return text;
}

class SamplesReport {
 public:
  // `width` is that of a table's first column, or 0.
  SamplesReport(const Profile& profile, Binaries& binaries, std::size_t width)
      : profile_(profile), finder_(binaries, profile.code), width_(width) {}

  void append_functions(std::string& out, bool is_flat) {
    const std::vector<PathFunctions> paths = functions_by_path(profile_, finder_, is_flat);
    FunctionsTable{profile_, paths, width_ > 0 ? width_ : FunctionsTable::usual_width}.append_to(
        out);
    append(out, {"Each share of all is within ",
                 fixed(100 * whole_run_of(profile_).uncertainty_of(0.5), 1),
                 " points of the true one, 19 times in 20.\n"});
  }

  void append_csv(std::string& out, bool is_flat, bool names_component) {
    append_functions_csv(out, profile_, functions_by_path(profile_, finder_, is_flat),
                         names_component);
  }

  void append_tree(std::string& out, double least_share) {
    append_call_tree(out, tree(), least_share, width_);
  }

  void append_stacks(std::string& out, bool names_component) {
    append_folded(out, tree(), detail::total_samples(profile_).count,
                  names_component ? profile_.name : "");
  }

  void append_libraries(std::string& out) {
    std::map<std::string, SampleTotal> totals;
    const auto add = [&](const Samples& samples) {
      for (const AddressSamples& each : samples)
        totals[finder_.binary_name_of(each.address)].add({each.count, each.cpu_ns});
    };
    add(profile_.code.outside_samples);
    for (const Region& region : profile_.regions) add(region.samples);
    std::vector<FunctionSamples> binaries;
    binaries.reserve(totals.size());
    for (const auto& [name, total] : totals) binaries.push_back({total, {}, name, {}});
    sort_by_time(binaries);
    const CallTree whole = whole_run_of(profile_);
    detail::Columns columns{"Binary", "Samples", "CPU time", "All %", "+-"};
    for (const FunctionSamples& binary : binaries) {
      const double share = whole.share_of(binary.cpu_ns);
      columns.add(printable(binary.binary)).add(detail::Numeral{binary.count});
      columns.add(fixed(static_cast<double>(binary.cpu_ns) / 1e9, 3)).add(fixed(100 * share, 1));
      columns.add(fixed(100 * whole.uncertainty_of(share), 1)).end_row();
    }
    columns.append_to(out, width_ > 0 ? width_ : FunctionsTable::usual_width);
    detail::append_wrapped(out, concat({"Each binary has only its own code. ", shares_text}));
  }

  // Adds the notes on what has been written.
  void add_notes_to(Notes& notes) const {
    finder_.add_notes_to(notes);
    add_notes(notes, notes_);
  }

 private:
  CallTree tree() {
    CallTree tree = call_tree_of(profile_, finder_);
    notes_ = notes_on_cuts(tree);
    return tree;
  }

  const Profile& profile_;
  FunctionFinder finder_;
  std::size_t width_;
  Notes notes_;
};

}  // namespace ranklap::command
