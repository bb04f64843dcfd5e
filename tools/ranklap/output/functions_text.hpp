// Writes the table of `report --functions`.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include <ranklap/output/columns.hpp>
#include <ranklap/output/path_text.hpp>

#include "input/functions.hpp"
#include "text.hpp"

namespace ranklap::command {

class FunctionsTable {
 public:
  // With this width of the first column, the table fits the page.
  static constexpr std::size_t usual_width = 62;

  FunctionsTable(const Profile& profile, const std::vector<PathFunctions>& paths, std::size_t width)
      : width_(width) {
    for (const PathFunctions& path : paths) all_ns_ += static_cast<double>(path.cpu_ns);
    const std::size_t shown = count_shown(paths, all_ns_ / 200, 40);
    for (std::size_t i = 0; i < shown; ++i) add_path(profile, paths[i]);
    add_rest(paths, shown, "", "other region", nullptr);
  }

  void append_to(std::string& out) const {
    columns_.append_to(out, width_);
    out +=
        "Each region has only its own samples, and each function only its own and inlined code.\n";
  }

 private:
  // Returns how many of a sorted list are worth a row. A row for the rest must save some room.
  template <class Total>
  static std::size_t count_shown(const std::vector<Total>& totals, double least_ns,
                                 std::size_t most) {
    std::size_t count = 1;
    while (count < std::min(totals.size(), most) &&
           static_cast<double>(totals[count].cpu_ns) >= least_ns)
      ++count;
    return count + 1 >= totals.size() ? totals.size() : count;
  }

  void add_path(const Profile& profile, const PathFunctions& path) {
    const auto region = static_cast<std::size_t>(path.region);
    add_row(
        path.region == no_parent ? path.name : detail::path_text(profile.regions, region, width_),
        path, nullptr);
    const double least_ns = std::max(static_cast<double>(path.cpu_ns) / 200, all_ns_ / 1000);
    const std::size_t shown = count_shown(path.functions, least_ns, 15);
    for (std::size_t i = 0; i < shown; ++i) add_function(path.functions[i], path);
    add_rest(path.functions, shown, "  ", "other function", &path);
  }

  // A function with one line, or with no debug information, takes one row.
  void add_function(const FunctionSamples& function, const SampleTotal& path) {
    const std::string name = concat({"  ", printable(function.name)});
    const LineSamples& first = function.lines.front();
    if (function.lines.size() == 1) {
      const bool says_more = !starts_with(function.name, first.source);
      return add_row(says_more ? concat({name, " (", line_label(first), ")"}) : name, function,
                     &path);
    }
    add_row(name, function, &path);
    const double least_ns = std::max(static_cast<double>(function.cpu_ns) / 10, all_ns_ / 200);
    for (std::size_t i = 0; i < std::min<std::size_t>(function.lines.size(), 5); ++i) {
      const LineSamples& line = function.lines[i];
      if (i == 0 || static_cast<double>(line.cpu_ns) >= least_ns)
        add_row(concat({"    ", line_label(line)}), line, &path);
    }
  }

  static std::string line_label(const LineSamples& line) {
    return printable(line.inlined.empty() ? line.source
                                          : concat({line.source, ", in ", line.inlined}));
  }

  template <class Total>
  void add_rest(const std::vector<Total>& totals, std::size_t shown, const char* indent,
                const char* noun, const SampleTotal* path) {
    if (shown == totals.size()) return;
    SampleTotal rest;
    for (std::size_t i = shown; i < totals.size(); ++i) rest.add(totals[i]);
    add_row(concat({indent, "(", counted(totals.size() - shown, noun), ")"}), rest, path);
  }

  void add_row(std::string_view label, const SampleTotal& total, const SampleTotal* path) {
    const auto ns = static_cast<double>(total.cpu_ns);
    const auto share_of = [&](double whole) { return fixed(100 * ns / std::max(whole, 1.0), 1); };
    columns_.add(label).add(detail::Numeral{total.count}).add(fixed(ns / 1e9, 3));
    columns_.add(share_of(all_ns_));
    columns_.add(path != nullptr ? share_of(static_cast<double>(path->cpu_ns)) : "").end_row();
  }

  std::size_t width_;
  double all_ns_ = 0;
  detail::Columns columns_{"Path, function and line", "Samples", "CPU time", "All %", "Path %"};
};

}  // namespace ranklap::command
