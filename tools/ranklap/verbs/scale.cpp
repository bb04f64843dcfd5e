// `ranklap scale` shows how a run and its regions scale with the number of ranks and threads.
#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "compare/scaling.hpp"
#include "input/inputs.hpp"
#include "output/csv.hpp"
#include "output/result_file.hpp"
#include "output/scaling_text.hpp"
#include "page/page.hpp"
#include "text.hpp"
#include "verbs/verb.hpp"

namespace ranklap::command {
namespace {

// A study often has a folder for each run. A folder with no profile of its own stands for those.
std::vector<std::string> with_run_folders(const std::vector<std::string>& paths) {
  std::vector<std::string> all;
  for (const std::string& path : paths) {
    std::vector<std::string> folders;
    bool has_profiles = false;
    std::error_code ignored;  // Reading the path will name the cause.
    for (const auto& entry : std::filesystem::directory_iterator{path, ignored}) {
      if (entry.path().filename().string().front() == '.') continue;
      if (entry.is_directory(ignored)) folders.push_back(entry.path().string());
      has_profiles = has_profiles || entry.path().extension() == ".json";
    }
    if (has_profiles || folders.empty()) folders = {path};
    std::sort(folders.begin(), folders.end());
    all.insert(all.end(), folders.begin(), folders.end());
  }
  return all;
}

// Names a run by its one file, or else by its folder and its launch.
std::string source_of(const LaunchFiles& launch) {
  return printable(launch.files.size() == 1
                       ? launch.files.front()->path()
                       : concat({"launch ", launch.tag(), " in ", launch.folder()}));
}

// Only the size of the job tells which ranks an unbound run lacks. Those of a coupled job's other
// components do not count.
RankRanges absent_ranks(const Inputs& inputs, const LaunchFiles& launch, const Profile& run) {
  if (run.metadata.count("comm.ranks") != 0 || !launch.files.front()->is_one_rank())
    return RankRanges::of(run.missing_ranks);
  for (const LaunchFiles& whole : inputs.launches()) {
    if (std::find(whole.files.begin(), whole.files.end(), launch.files.front()) !=
        whole.files.end())
      return inputs.ranks_without_file(whole.files, run.world_size);
  }
  return {};
}

// Returns why a run's size or time is not that of a whole run, or an empty text.
std::string fault_of(const Inputs& inputs, const LaunchFiles& launch, const Profile& run) {
  if (const RankRanges absent = absent_ranks(inputs, launch, run); !absent.empty())
    return "lacks " + absent.ranks_text();
  if (run.reason.empty() || run.reason == "left out of the flush") return "";
  return concat({"was saved before the run ended (", printable(run.reason), ")"});
}

class Scale final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.words("PATH", paths_,
                    "The runs: profiles, or folders of runs, or a folder of such folders",
                    Need::required);
    arguments.flag("--weak", is_weak_,
                   "The work grows with the cores, so the ideal time is constant");
    arguments.output(output_, {"table", "csv", "html"});
    arguments.option("--name", "NAME", name_, "Show only this component");
    arguments.option("--threads", "KEY", thread_key_,
                     "Take a rank's number of threads from this key of the metadata");
    arguments.number("--top", top_, "Show this many regions (default 20), or all with 0");
    arguments.footer(
        "Runs with the same numbers of ranks and threads are repeats. The smallest run is the "
        "base.\n"
        "Example: ranklap scale runs/*.json -o scaling.html");
  }

  int run() override {
    output_.imply_format();
    output_.check();
    const std::vector<ScalingStudy> studies = read_studies();
    if (output_.format != "table" || !output_.is_terminal()) print_notes(notes_);
    if (output_.format == "table") {
      write_tables(studies);
    } else if (output_.format == "html") {
      write_result(output_, scaling_page(studies, notes_));
    } else {
      write_csv(studies);
    }
    return exit_success;
  }

 private:
  std::vector<ScalingStudy> read_studies() {
    Inputs inputs{with_run_folders(paths_), output_.path};
    const std::map<std::string, InputFiles> components = inputs.components(name_);
    std::vector<ScalingStudy> studies;
    Notes obstacles;
    for (const auto& [name, sources] : components) {
      ScalingBuilder builder{is_weak_, thread_key_};
      for (const LaunchFiles& launch : split_into_launches(sources))
        add_run(builder, inputs, launch);
      if (const std::string why = builder.obstacle(); !why.empty()) {
        obstacles.push_back(
            {"left-out", 1, concat({in_quotes(name), " cannot be compared: ", why})});
      } else {
        studies.push_back(std::move(builder).finish(name));
      }
    }
    add_notes(notes_, inputs.notes());
    if (studies.empty()) fail(obstacles);
    add_notes(notes_, obstacles);
    return studies;
  }

  void add_run(ScalingBuilder& builder, Inputs& inputs, const LaunchFiles& launch) {
    const Profile run = inputs.merge(launch.files, {}).profile;
    if (run.ranks.empty()) return;
    const std::string source = source_of(launch);
    if (const std::string fault = fault_of(inputs, launch, run); !fault.empty()) {
      notes_.push_back({"left-out", 1, concat({"Left out: ", source, " ", fault, "."})});
      return;
    }
    builder.add(run, source);
    add_new_notes(notes_, problem_notes_of(run));
  }

  [[noreturn]] void fail(const Notes& obstacles) const {
    print_notes(notes_);
    if (obstacles.size() == 1) throw Failure{obstacles.front().message};
    print_notes(obstacles);
    throw Failure{
        "runs are compared only if they have the same name, and no name has runs that can be."};
  }

  void write_tables(const std::vector<ScalingStudy>& studies) const {
    std::string text;
    for (const ScalingStudy& study : studies) {
      if (!text.empty()) text += '\n';
      text += scaling_tables(study, top_ == 0 ? SIZE_MAX : top_);
      for (const std::string& warning : study.warnings)
        detail::append_wrapped(text, "Note: " + warning);
    }
    if (!notes_.empty()) append_notes(text += '\n', notes_);
    write_result(output_, text);
  }

  // The CSV has no place for a component's name or for warnings.
  void write_csv(const std::vector<ScalingStudy>& studies) const {
    for (const ScalingStudy& study : studies) {
      const OutputOptions output = output_.for_component(study.name, studies.size() > 1);
      for (const std::string& warning : study.warnings) print_message(warning);
      write_result(output, scaling_csv(study));
      if (output.path != output_.path)
        print_message(concat({"wrote ", printable(output.path), "."}));
    }
  }

  std::vector<std::string> paths_;
  bool is_weak_ = false;
  OutputOptions output_;
  std::string name_;
  std::string thread_key_;
  std::size_t top_ = 20;
  Notes notes_;
};

const Registration<Scale> scale_verb{"scale",
                                     "Show how runs scale with the number of ranks and threads"};

}  // namespace
}  // namespace ranklap::command
