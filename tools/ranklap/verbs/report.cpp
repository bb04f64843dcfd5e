// `ranklap report` shows saved profiles as a table, CSV, Hatchet's format or a page.
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/config/values.hpp>
#include <ranklap/features/hatchet/json.hpp>
#include <ranklap/features/loops/loop_table.hpp>
#include <ranklap/output/region_table.hpp>

#include "findings/findings.hpp"
#include "input/inputs.hpp"
#include "input/view.hpp"
#include "output/csv.hpp"
#include "output/efficiency_table.hpp"
#include "output/result_file.hpp"
#include "output/samples_report.hpp"
#include "page/page.hpp"
#include "text.hpp"
#include "verbs/verb.hpp"

namespace ranklap::command {
namespace {

detail::Patterns patterns_from(const char* option, const std::vector<std::string>& lists) {
  detail::Patterns patterns;
  for (const std::string& list : lists) {
    const auto parsed = detail::parse_patterns(list);
    if (!parsed.error.empty())
      throw Failure{concat({option, " ", in_quotes(list), ": ", parsed.error})};
    patterns.insert(patterns.end(), parsed.items.begin(), parsed.items.end());
  }
  return patterns;
}

class Report final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.words("PATH", paths_, "Profiles, or folders of them", Need::required);
    arguments.output(output_, {"table", "csv", "hatchet", "html", "folded"});
    arguments.option("--name", "NAME", name_, "Show only this component");
    arguments.option("--launch", "TAG", launch_,
                     "Show this launch of a job's folder, not the latest");
    arguments.repeated("--include", "PATTERNS", include_, "Show only these regions");
    arguments.repeated("--exclude", "PATTERNS", exclude_,
                       "Hide these regions; their time and metrics go to the parent");
    arguments.repeated("--branch", "PATTERNS", branches_,
                       "Show only these regions and those inside them");
    arguments.number("--depth", depth_, "Show only this many levels");
    arguments.flag("--flat", style_.flat, "Show one row for each name, sorted by self time");
    arguments.flag("--self", style_.exclusive, "Show self times in place of inclusive times");
    arguments.flag("--by-time", by_time_, "Sort each region's children with the slowest first");
    arguments.flag("--calls", style_.call_counts,
                   "Add the min, mean and max number of calls on a rank");
    arguments.flag("--stats", style_.call_stats, "Add the shortest, mean and longest call");
    arguments.flag("--efficiency", all_efficiencies_,
                   "List the efficiency of every region that holds MPI calls, not only ten");
    arguments.flag("--loops", loops_, "Add the tables of loop-report");
    arguments.flag("--functions", functions_,
                   "Show the functions and lines in each region, from profile.samples");
    arguments.flag("--call-tree", call_tree_,
                   "Show the samples' regions and callers as one tree, with inclusive shares");
    arguments.flag("--libraries", libraries_, "Show the samples of each executable and library");
    arguments.repeated("--binaries", "FOLDER", binary_folders_,
                       "Look here too for the executables and libraries that the job ran");
    arguments.flag("--metadata", style_.metadata, "List the metadata");
    arguments.number("--width", style_.path_width, "Set the width of the Path column");
    arguments.option("--fold-below", "PERCENT", fold_below_,
                     "Fold the regions under this share of the run, such as 1%, into one row");
    arguments.flag("--sum", sum_, "Add up the segments of a restarted run");
    arguments.footer(
        "PATTERNS are names, startswith(...) or regex(...), separated by commas.\n"
        "Example: ranklap report ranklap-4711 --exclude 'startswith(MPI_)' -o profile.html");
  }

  int run() override {
    if (output_.format.empty() && output_.ends_in(".folded")) output_.format = "folded";
    output_.imply_format();
    check_format();
    style_.fold_below = share_to_fold();
    const ReadOptions options = read_options();
    output_.check();
    Inputs inputs{paths_, output_.path};
    inputs.choose_launch(launch_);
    std::vector<Component> components = inputs.load(name_, sum_, options);
    for (Component& component : components) {
      if (style_.flat) order_by_self_time(component.profile);
      const std::string note =
          output_.format == "table" ? "" : detail::thread_note(component.profile);
      if (!note.empty()) component.notes.push_back({"threads", 1, note});
    }
    Notes notes = inputs.notes();
    add_notes(notes, inputs.absent_ranks(name_, components));
    if (output_.format != "table" || !output_.is_terminal()) print_notes(notes);

    if (!samples_option().empty() && output_.format != "html") {
      write_samples(components, *options.binaries, notes);
    } else if (output_.format == "table") {
      write_tables(components, notes);
    } else if (output_.format == "html") {
      write_result(output_, profile_page(std::move(components), notes, *options.binaries));
    } else if (output_.format == "csv") {
      write_csv(components);
    } else {
      write_hatchet(components, notes);
    }
    return exit_success;
  }

 private:
  // Returns an option that asks for the samples in place of the regions' times, if there is one.
  std::string_view samples_option() const {
    if (output_.format == "folded") return "--format folded";
    return call_tree_   ? "--call-tree"
           : libraries_ ? "--libraries"
           : functions_ ? "--functions"
                        : "";
  }

  void check_format() const {
    const std::string& format = output_.format;
    if (libraries_ && format != "table") throw Failure{"--libraries is for tables."};
    if (call_tree_ && (format == "csv" || format == "hatchet"))
      throw Failure{"--call-tree is for tables. For other tools, use --format folded."};
    if (functions_ && format == "hatchet")
      throw Failure{"--functions is for tables and CSV; the hatchet format has no samples."};
    if (style_.flat && call_tree_) throw Failure{"--flat and --call-tree exclude each other."};
    if (style_.flat && format != "table" && format != "csv")
      throw Failure{
          concat({"--flat is for tables and CSV; the ", format, " format holds the tree."})};
  }

  ReadOptions read_options() const {
    ReadOptions options;
    options.binaries = std::make_shared<Binaries>(binary_folders_);
    if (output_.format == "html") options.rows = RankRows::if_possible;
    if (output_.format == "hatchet") options.rows = RankRows::required;
    detail::Filter filter;
    filter.include_regions = patterns_from("--include", include_);
    filter.exclude_regions = patterns_from("--exclude", exclude_);
    filter.include_branches = patterns_from("--branch", branches_);
    const bool hides = depth_ > 0 || !include_.empty() || !exclude_.empty() || !branches_.empty();
    const std::size_t levels = depth_ > 0 ? depth_ : SIZE_MAX;
    options.for_findings =
        (output_.format == "table" && samples_option().empty()) || output_.format == "html";
    if (!hides && !style_.flat) return options;
    options.view = [filter, hides, levels, flat = style_.flat](Profile& profile) {
      const bool exact = !hides || hide_regions(profile, filter, levels);
      return (!flat || flatten(profile)) && exact;
    };
    return options;
  }

  double share_to_fold() const {
    if (fold_below_.empty()) return 0;
    const std::optional<double> share = detail::parse_share(fold_below_);
    if (!share)
      throw Failure{
          concat({"--fold-below takes a share such as 1%, not ", in_quotes(fold_below_), "."})};
    if (*share > 0 && output_.format != "table")
      throw Failure{concat(
          {"--fold-below is for tables; the ", output_.format, " format holds every region."})};
    return *share;
  }

  detail::SiblingOrder order() const {
    return by_time_ && !style_.flat ? detail::SiblingOrder::by_time
                                    : detail::SiblingOrder::as_visited;
  }

  void write_tables(const std::vector<Component>& components, const Notes& notes) {
    style_.order = order();
    style_.width_option = "--width ";
    style_.efficiency = false;  // written below, after those of the regions
    style_.exclusive = style_.exclusive || style_.flat;
    const std::vector<Explanation> explained = findings_in(components);
    std::string text;
    for (std::size_t i = 0; i < components.size(); ++i) {
      const Profile& profile = components[i].profile;
      if (!text.empty()) text += '\n';
      text += detail::profile_table(profile, style_);
      Notes own = components[i].notes;
      const std::string phases = main_phases_text(components[i], own);
      append_notes(text, own);
      text += efficiency_table(profile, order(), all_efficiencies_ ? SIZE_MAX : 10);
      detail::append_efficiency(text, explained[i].efficiency);
      if (loops_) text += detail::loop_tables(profile);
      text += phases;
      append_findings(text, explained[i].findings);
    }
    if (!notes.empty()) append_notes(text += '\n', notes);
    write_result(output_, text);
  }

  void write_samples(const std::vector<Component>& components, Binaries& binaries,
                     const Notes& notes) const {
    const bool is_table = output_.format == "table";
    const auto was_sampled = [](const Component& component) {
      return component.profile.code.cpu_ns > 0;
    };
    if (std::none_of(components.begin(), components.end(), was_sampled)) {
      throw Failure{concat(
          {samples_option(), " needs samples. Record with runtime-profile,profile.samples."})};
    }
    std::string text{output_.format == "csv" ? functions_csv_heading : ""};
    for (const Component& component : components) {
      const Profile& profile = component.profile;
      SamplesReport report{profile, binaries, style_.path_width};
      if (output_.format == "csv") report.append_csv(text, style_.flat, components.size() > 1);
      if (output_.format == "folded") report.append_stacks(text, components.size() > 1);
      if (is_table) append_sample_tables(text, profile, report);
      Notes own = component.notes;
      report.add_notes_to(own);
      add_notes(own, notes_on_unsampled_time(profile));
      if (is_table) {
        detail::append_problems(text, profile);
        append_notes(text, own);
      } else {
        print_notes(own);
        print_notes(problem_notes_of(profile));
      }
    }
    if (is_table && !notes.empty()) append_notes(text += '\n', notes);
    write_result(output_, text);
  }

  void append_sample_tables(std::string& text, const Profile& profile,
                            SamplesReport& report) const {
    append(text, {text.empty() ? "" : "\n", detail::heading(profile)});
    if (detail::total_samples(profile).count == 0) {
      text += "No samples to show.\n";
      return;
    }
    if (call_tree_) report.append_tree(text, fold_below_.empty() ? 0.01 : style_.fold_below);
    if (functions_) report.append_functions(text += call_tree_ ? "\n" : "", style_.flat);
    if (libraries_) report.append_libraries(text += call_tree_ || functions_ ? "\n" : "");
  }

  // CSV has no place for notes and problems, so they go to stderr.
  void write_csv(const std::vector<Component>& components) const {
    std::vector<const Profile*> profiles;
    for (const Component& component : components) {
      profiles.push_back(&component.profile);
      print_notes(component.notes);
      print_notes(problem_notes_of(component.profile));
    }
    write_result(output_, profiles_csv(profiles, order()));
  }

  void write_hatchet(std::vector<Component>& components, const Notes& notes) const {
    for (Component& component : components) {
      add_notes(component.profile.problems, notes);
      print_notes(component.notes);
      add_notes(component.profile.problems, component.notes);
      const OutputOptions output =
          output_.for_component(component.profile.name, components.size() > 1);
      write_result(output, detail::profile_json_split(component.profile));
      if (output.path != output_.path)
        print_message(concat({"wrote ", printable(output.path), "."}));
    }
  }

  std::vector<std::string> paths_;
  OutputOptions output_;
  std::string name_;
  std::string launch_;
  std::vector<std::string> include_;
  std::vector<std::string> exclude_;
  std::vector<std::string> branches_;
  std::vector<std::string> binary_folders_;
  std::string fold_below_;
  std::size_t depth_ = 0;
  bool by_time_ = false;
  bool all_efficiencies_ = false;
  bool loops_ = false;
  bool functions_ = false;
  bool call_tree_ = false;
  bool libraries_ = false;
  bool sum_ = false;
  detail::TableStyle style_;
};

const Registration<Report> report_verb{"report",
                                       "Show profiles as a table, CSV, Hatchet's format or a page"};

}  // namespace
}  // namespace ranklap::command
