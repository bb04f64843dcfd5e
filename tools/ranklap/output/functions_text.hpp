// Writes what `report --functions` shows, as a table or as CSV.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include <ranklap/output/columns.hpp>
#include <ranklap/output/notes.hpp>
#include <ranklap/profile/outside.hpp>

#include "findings/paths.hpp"
#include "input/functions.hpp"
#include "output/csv_cells.hpp"
#include "text.hpp"

namespace ranklap::command {

struct PathFunctions : RegionFunctions {
  std::string path;        // This is for CSV.
  std::string shown_path;  // This is for a terminal.
};

// Returns the paths that have samples, with the most first. If `is_flat`, one path has them all.
inline std::vector<PathFunctions> functions_by_path(const Profile& profile, FunctionFinder& finder,
                                                    bool is_flat, std::size_t width) {
  std::vector<PathFunctions> paths;
  Samples rest = profile.code.outside_samples;
  for (std::size_t i = 0; i < profile.regions.size(); ++i) {
    const Samples& samples = profile.regions[i].samples;
    if (is_flat) {
      rest.insert(rest.end(), samples.begin(), samples.end());
    } else if (!samples.empty()) {
      paths.push_back({finder.functions_in(samples), full_path(profile.regions, i),
                       path_text(profile.regions, i, width)});
    }
  }
  const std::string name{is_flat ? "(whole run)" : detail::outside_name};
  if (!rest.empty()) paths.push_back({finder.functions_in(rest), name, name});
  std::stable_sort(paths.begin(), paths.end(),
                   [](const auto& a, const auto& b) { return a.cpu_ns > b.cpu_ns; });
  return paths;
}

inline constexpr std::string_view functions_csv_heading = "path,function,source,samples\r\n";

// `prefix` goes before each path.
inline void append_functions_csv(std::string& out, const std::vector<PathFunctions>& paths,
                                 const std::string& prefix) {
  for (const PathFunctions& path : paths) {
    for (const FunctionSamples& function : path.functions) {
      for (const LineSamples& line : function.lines) {
        append(out, {csv_text(prefix + path.path), ",", csv_text(function.name), ",",
                     csv_text(line.source), ",", line.count, "\r\n"});
      }
    }
  }
}

class FunctionsTable {
 public:
  // With this width of the first column, the table fits the page.
  static constexpr std::size_t usual_width = 62;

  explicit FunctionsTable(const std::vector<PathFunctions>& paths) {
    for (const PathFunctions& path : paths) all_ns_ += static_cast<double>(path.cpu_ns);
    const std::size_t shown = count_shown(paths, all_ns_ / 200, 40);
    for (std::size_t i = 0; i < shown; ++i) add_path(paths[i]);
    add_rest(paths, shown, "", "other region", nullptr);
  }

  void append_to(std::string& out, std::size_t width) const {
    columns_.append_to(out, width);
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

  void add_path(const PathFunctions& path) {
    add_row(path.shown_path, path, nullptr);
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
      const bool says_more = !detail::starts_with(function.name, first.source);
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
    for (std::size_t i = shown; i < totals.size(); ++i) {
      rest.count += totals[i].count;
      rest.cpu_ns += totals[i].cpu_ns;
    }
    add_row(concat({indent, "(", counted(totals.size() - shown, noun), ")"}), rest, path);
  }

  void add_row(const std::string& label, const SampleTotal& total, const SampleTotal* path) {
    const auto ns = static_cast<double>(total.cpu_ns);
    const auto share_of = [&](double whole) { return fixed(100 * ns / std::max(whole, 1.0), 1); };
    columns_.add(label).add(detail::Numeral{total.count}).add(fixed(ns / 1e9, 3));
    columns_.add(share_of(all_ns_));
    columns_.add(path != nullptr ? share_of(static_cast<double>(path->cpu_ns)) : "").end_row();
  }

  double all_ns_ = 0;
  detail::Columns columns_{"Path, function and line", "Samples", "CPU time", "All %", "Path %"};
};

}  // namespace ranklap::command
