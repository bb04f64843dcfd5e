// `ranklap diff` shows what changed between two runs or sets of runs, and can fail a CI job.
#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/config/values.hpp>
#include <ranklap/output/path_text.hpp>

#include "compare/cause_changes.hpp"
#include "compare/diff.hpp"
#include "compare/function_changes.hpp"
#include "input/inputs.hpp"
#include "input/view.hpp"
#include "output/csv.hpp"
#include "output/diff_text.hpp"
#include "output/result_file.hpp"
#include "page/page.hpp"
#include "text.hpp"
#include "verbs/verb.hpp"

namespace ranklap::command {
namespace {

using Side = DiffBuilder::Side;

class Compare final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.words("PATH", a_, "The two runs A and B or, with --vs, all the runs of A",
                    Need::required);
    arguments.words("--vs", b_, "All the runs of B", Need::optional);
    arguments.output(output_, {"table", "csv", "html"});
    arguments.option("--name", "NAME", name_, "Compare only this component");
    arguments.choice("--time", {"mean", "max"}, statistic_,
                     "Compare regions by the mean over the ranks (default), or the slowest");
    arguments.repeated("--binaries", "FOLDER", binary_folders_,
                       "Look here too for the executables and libraries that the jobs ran");
    arguments.number("--top", top_, "Show this many regions (default 30), or all with 0");
    arguments.option("--fail-above", "PERCENT", fail_above_,
                     "Exit with 1 if a time grew by more than this, such as 5%");
    arguments.option(
        "--ignore-below", "TIME", ignore_below_,
        "Let --fail-above ignore times below this: 50ms, say, or 1% of the run (default)");
    arguments.footer(
        "A and B are each a profile or a folder, which may hold several runs.\n"
        "Examples: ranklap diff before.json after.json --fail-above 5%\n"
        "          ranklap diff old1 old2 old3 --vs new1 new2 new3");
  }

  int run() override {
    check_arguments();
    output_.check();
    const std::vector<Comparison> comparisons = compare();
    const GateVerdict gate = max_growth_ ? apply_gate(comparisons) : GateVerdict{};
    const bool is_table = output_.format == "table";
    if (!is_table || !output_.is_terminal()) print_notes(notes_);
    if (output_.format == "html") {
      write_result(output_, diff_page(comparisons, notes_, gate));
    } else {
      write_result(output_, is_table ? tables(comparisons, gate.text) : diffs_csv(comparisons));
    }
    if (!is_table || !output_.is_stdout()) detail::write_all(STDERR_FILENO, gate.text);
    return gate.failing.empty() ? exit_success : exit_failed_gate;
  }

 private:
  struct Runs {
    std::string title;
    bool unfinished = false;
    std::vector<CauseAmounts> causes;  // one for each usable run
  };

  struct Builders {
    DiffBuilder tree;
    DiffBuilder flat;  // for the page's flat list
    bool flat_is_exact = true;
    FunctionComparison functions{};
  };

  void check_arguments() {
    if (b_.empty() && a_.size() != 2) {
      throw Failure{
          "give two paths, A and B, or several runs a side as in `ranklap diff a1 a2 --vs b1 b2`."};
    }
    if (b_.empty()) {
      b_ = {a_.back()};
      a_.pop_back();
    }
    output_.imply_format();
    if (fail_above_ != no_gate) {
      max_growth_ = detail::parse_quantity(fail_above_, {{"%", 0.01}});
      if (!max_growth_)
        throw Failure{concat(
            {"--fail-above takes a percentage such as 5%, not ", in_quotes(fail_above_), "."})};
    }
    min_share_ = detail::parse_share(ignore_below_);
    if (!min_share_ && !detail::parse_duration(ignore_below_)) {
      throw Failure{concat({"--ignore-below takes a share such as 1% or a time such as 50ms, not ",
                            in_quotes(ignore_below_), "."})};
    }
  }

  std::vector<Comparison> compare() {
    Inputs a{a_, output_.path};
    Inputs b{b_, output_.path};
    const std::map<std::string, InputFiles> in_a = a.components(name_);
    const std::map<std::string, InputFiles> in_b = b.components(name_);
    // A program that was renamed, as solver-old and solver-new, is still the one to compare.
    const bool one_each = in_a.size() == 1 && in_b.size() == 1;
    std::vector<Comparison> comparisons;
    for (const auto& [name, sources] : in_a) {
      const auto other = one_each ? in_b.begin() : in_b.find(name);
      if (other == in_b.end()) {
        failures_of_b_[name] = no_profile;
        notes_.push_back(
            {"unmatched", 1, concat({"Only A has the component ", in_quotes(name), "."})});
        continue;
      }
      const Statistic statistic = statistic_ == "max" ? Statistic::max : Statistic::mean;
      Builders builders{DiffBuilder{statistic}, DiffBuilder{statistic}};
      const Runs of_a = add_runs(builders, Side::a, a, sources);
      const Runs of_b = add_runs(builders, Side::b, b, other->second);
      if (of_a.causes.empty()) continue;
      if (of_b.causes.empty()) {
        failures_of_b_[name] = no_profile;
        continue;
      }
      const std::string title = name == other->first ? name : concat({name, " and ", other->first});
      // A run that died early would pass any gate on time.
      if (of_b.unfinished && !of_a.unfinished) failures_of_b_[title] = "a run of B did not finish.";
      comparisons.push_back({std::move(builders.tree).finish(title), of_a.title, of_b.title,
                             changed_causes(of_a.causes, of_b.causes),
                             std::move(builders.flat).finish(title), builders.flat_is_exact,
                             std::move(builders.functions).finish()});
    }

    for (const auto& entry : in_b) {
      if (one_each || in_a.count(entry.first) != 0) continue;
      notes_.push_back(
          {"unmatched", 1, concat({"Only B has the component ", in_quotes(entry.first), "."})});
    }
    add_side_notes(Side::a, a.notes());
    add_side_notes(Side::b, b.notes());
    if (comparisons.empty()) {
      print_notes(notes_);
      throw Failure{"A and B have no usable component of the same name."};
    }
    return comparisons;
  }

  Runs add_runs(Builders& builders, Side side, Inputs& inputs, const InputFiles& sources) {
    Runs runs;
    std::size_t ranks = 0;
    ReadOptions options;
    options.for_findings = true;
    options.binaries = std::make_shared<Binaries>(binary_folders_);
    if (output_.format == "html") options.rows = RankRows::if_possible;
    for (const LaunchFiles& launch : split_into_launches(sources)) {
      Component component = inputs.merge(launch.files, options);
      Profile& run = component.profile;
      if (run.ranks.empty()) continue;
      add_side_notes(side, component.sample_notes);
      builders.functions.add(side, run, component.samples, !component.sample_notes.empty());
      runs.causes.push_back(amounts_of_causes(run, component.host_times, component.samples));
      builders.tree.add(side, run);
      add_side_notes(side, problem_notes_of(run));
      note_uncertain_times(side, run);
      ranks = std::max(ranks, run.ranks.size());
      runs.unfinished = runs.unfinished || !run.reason.empty();
      if (output_.format != "html") continue;
      builders.flat_is_exact = flatten(run) && builders.flat_is_exact;
      order_by_self_time(run);
      builders.flat.add(side, run);
    }
    const std::vector<std::string>& paths = side == Side::a ? a_ : b_;
    runs.title = concat({printable(paths.front()), paths.size() > 1 ? " and others" : "", ", ",
                         counted(runs.causes.size(), "run"), " of ", counted(ranks, "rank")});
    return runs;
  }

  void note_uncertain_times(Side side, const Profile& run) {
    const auto is_estimated = [](const Region& region) { return region.estimated; };
    if (std::any_of(run.regions.begin(), run.regions.end(), is_estimated)) {
      add_side_notes(side,
                     {{"estimated", 1, "Some times are estimated from a sample of the calls."}});
    }
    if (!run.reason.empty()) {
      add_side_notes(side, {{"unfinished", 1,
                             concat({"The profile was saved before the run ended (",
                                     printable(run.reason), ")."})}});
    }
  }

  void add_side_notes(Side side, const Notes& notes) {
    add_new_notes(notes_, notes, side == Side::a ? "A: " : "B: ");
  }

  // The components that fail come first.
  GateVerdict apply_gate(const std::vector<Comparison>& comparisons) const {
    GateVerdict gate;
    std::string passed;
    for (const Comparison& comparison : comparisons) {
      if (failures_of_b_.count(comparison.diff.name) != 0) continue;
      std::string text;
      const bool fails = append_gate(text, comparison.diff);
      (fails ? gate.text : passed) += text;
      if (fails) gate.failing.insert(comparison.diff.name);
    }
    for (const auto& [name, reason] : failures_of_b_) {
      append(gate.text, {"FAIL ", printable(name), ": ", reason, "\n"});
      gate.failing.insert(name);
    }
    gate.text += passed;
    return gate;
  }

  // Returns whether the gate fails.
  bool append_gate(std::string& out, const Diff& diff) const {
    const double min_ns = min_share_ ? *min_share_ * diff.wall.a.mean
                                     : static_cast<double>(*detail::parse_duration(ignore_below_));
    const Gate gate{*max_growth_, min_ns};
    std::string regressions;
    const auto check = [&](const std::string& what, const Change& change) {
      if (gate.fails(change))
        regressions += concat({"  ", what, ": ", time_change_text(change), "\n"});
    };
    check("the whole run", diff.wall);
    for (const auto& [name, loop] : diff.loops)
      check("start-up, before " + in_quotes(name), loop.before);
    detail::PathTexts paths{diff.paths};
    for (const std::size_t i : regions_by_change(diff))
      check(paths.of(i, 60), diff.regions[i].inclusive);
    out += concat({regressions.empty() ? "PASS " : "FAIL ", printable(diff.name), ": ",
                   regressions.empty() ? "nothing" : "these", " grew by more than ",
                   detail::trimmed(fail_above_), ", leaving aside times under ",
                   long_duration_text(min_ns), regressions.empty() ? ".\n" : ":\n", regressions});
    return !regressions.empty();
  }

  std::string tables(const std::vector<Comparison>& comparisons, const std::string& verdict) const {
    std::string text;
    for (const Comparison& comparison : comparisons) {
      text += concat({text.empty() ? "" : "\n", "A: ", comparison.a, "\nB: ", comparison.b, "\n"});
      text += diff_table(comparison, top_ == 0 ? SIZE_MAX : top_);
    }
    if (!notes_.empty()) append_notes(text += '\n', notes_);
    return verdict.empty() ? text : concat({text, "\n", verdict});
  }

  // The default is not "", so that an unset variable in a CI script is an error and not a pass.
  static constexpr const char* no_gate = "off";
  static constexpr const char* no_profile =
      "B has no usable profile of it. --name compares just one component.";

  std::vector<std::string> a_;
  std::vector<std::string> b_;
  std::vector<std::string> binary_folders_;
  OutputOptions output_;
  std::string name_;
  std::string statistic_;
  std::size_t top_ = 30;
  std::string fail_above_ = no_gate;
  std::string ignore_below_ = "1%";
  std::optional<double> max_growth_;
  std::optional<double> min_share_;
  std::map<std::string, const char*> failures_of_b_;  // why a component fails the gate
  Notes notes_;
};

const Registration<Compare> diff_verb{
    "diff", "Compare two runs, or two sets of runs, and fail if one is slower"};

}  // namespace
}  // namespace ranklap::command
