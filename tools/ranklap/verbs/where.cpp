// `ranklap where` says how a job is doing and where each rank is, from the watchdog's files.
#include <map>
#include <set>
#include <string>
#include <vector>

#include "findings/nan_finding.hpp"
#include "input/functions.hpp"
#include "input/inputs.hpp"
#include "input/read_heartbeats.hpp"
#include "output/result_file.hpp"
#include "output/stacks_json.hpp"
#include "output/stacks_text.hpp"
#include "page/stacks_page.hpp"
#include "symbols/thread_frames.hpp"
#include "text.hpp"
#include "verbs/verb.hpp"
#include "verdict/stuck_launch.hpp"

namespace ranklap::command {
namespace {

class Where final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.words("PATH", paths_, "The folders of jobs, ranklap-JOB, or files from them",
                    Need::required);
    arguments.output(output_, {"text", "json", "html"});
    arguments.option("--name", "NAME", options_.name, "Show only this component's stacks");
    arguments.option("--launch", "TAG", launch_, "Show only this launch of a job's folder");
    arguments.flag("--all", options_.lists_all, "List every branch, frame, host and pending call");
    arguments.flag("--mpi-frames", options_.shows_mpi_frames,
                   "Show the frames inside MPI calls, and MPI's own threads");
    arguments.repeated("--binaries", "FOLDER", binary_folders_,
                       "Look here too for the executables and libraries that the job ran");
    arguments.footer(
        "The files come from a job that runs with RANKLAP_CONFIG=watchdog. It may still be "
        "running.");
  }

  int run() override {
    if (output_.format.empty() && output_.ends_in(".json")) output_.format = "json";
    output_.imply_format();
    if (output_.format == "csv") throw Failure{"where writes text, JSON or HTML, but not CSV."};
    Binaries binaries{binary_folders_};
    output_.check();
    Inputs inputs{paths_, output_.path};
    const HeartbeatFiles heartbeats{inputs.heartbeat_paths(), inputs.profiles()};
    InputFiles files = inputs.profiles();
    heartbeats.add_to(files);
    if (files.empty() && !heartbeats.notes.empty()) {
      print_notes(heartbeats.notes);
      throw Failure{"no usable save or heartbeat is left."};
    }
    if (files.empty() || !options_.name.empty() || inputs.has_profiles())
      inputs.components(options_.name);  // It fails if there is nothing of that name.
    if (!launch_.empty()) files = files_of_launch(files, launch_);
    Launches launches;
    for (const LaunchFiles& launch : split_into_launches(files)) {
      StuckLaunch& stuck = launches.emplace_front(launch.run_id, launch.files.size(), options_);
      const NanRecord nans = read_launch(inputs, launch, binaries, stuck);
      if (stuck.is_empty()) {
        launches.pop_front();
      } else {
        stuck.finish(inputs.unusable_paths(), detail::unix_ns());
        if (!nans.events.empty()) append(stuck.verdict.text, {" NaN: ", NanFinding{nans}.text()});
      }
    }
    if (launches.empty()) {
      inputs.fail_none_found("profile of a single rank, as the watchdog saves in ranklap-JOB,");
    }
    launches.sort(
        [](const auto& a, const auto& b) { return a.evidence.unix_ns() > b.evidence.unix_ns(); });
    Notes notes = notes_on(inputs, launches, files);
    add_notes(notes, heartbeats.notes);
    if (!output_.is_terminal()) print_notes(notes);
    write_result(output_, output_.format == "json" ? stacks_json(launches, notes)
                          : output_.format == "html"
                              ? StacksPage{}.page_of(launches, notes, options_.lists_all)
                              : text_of(launches, notes));
    return exit_success;
  }

 private:
  NanRecord read_launch(Inputs& inputs, const LaunchFiles& launch, Binaries& binaries,
                        StuckLaunch& stuck) const {
    std::map<std::string, InputFiles> by_name;
    for (const InputFile* source : launch.files) {
      if (source->is_one_rank()) by_name[source->identity->name].push_back(source);
      stuck.add(source->identity->heartbeats);
    }
    NanRecord nans;
    Notes of_binaries;  // The stacks have the same.
    for (const auto& entry : by_name) {
      inputs.for_each(entry.second, ReadScope::all_but_regions, [&](Profile& save) {
        prepare_nan_record(save, binaries, of_binaries);
        detail::combine(nans, std::exchange(save.nan, {}));
        auto threads = frames_of_threads(save, binaries, options_.shows_mpi_frames);
        stuck.add(std::move(save), std::move(threads));
      });
    }
    return nans;
  }

  static Notes notes_on(const Inputs& inputs, const Launches& launches, const InputFiles& files) {
    std::size_t merged = 0;
    for (const InputFile* file : files)
      merged += file->is_one_rank() || !file->identity->heartbeats.empty() ? 0 : 1;
    Notes notes = inputs.notes();
    // Here it is normal that a rank's last file replaces its earlier ones, so that needs no note.
    notes.erase(std::remove_if(notes.begin(), notes.end(),
                               [](const Problem& note) { return note.kind == "skipped"; }),
                notes.end());
    if (merged > 0) {
      notes.push_back(
          {"skipped", 1,
           concat({"Skipped ", counted(merged, "merged profile"), ", which has no stacks."})});
    }
    std::set<std::string> on_stacks;
    for (const StuckLaunch& launch : launches)
      on_stacks.insert(launch.notes.begin(), launch.notes.end());
    for (const std::string& text : on_stacks) notes.push_back({"stacks", 1, text});
    return notes;
  }

  std::string text_of(const Launches& launches, const Notes& notes) const {
    std::string text = launches.size() > 1 ? joined(overview_of(launches), "\n") + '\n' : "";
    std::size_t number = launches.size();
    for (const StuckLaunch& launch : launches) {
      if (launches.size() > 1) {
        append(text, {"\nLaunch ", number--, " of ", launches.size(), ": ", launch_and_time(launch),
                      "\n\n"});
      }
      StacksText{text, launch, options_.lists_all}.write();
    }
    if (!notes.empty()) append_notes(text += '\n', notes);
    return text;
  }

  std::vector<std::string> paths_;
  OutputOptions output_;
  WhereOptions options_;
  std::string launch_;
  std::vector<std::string> binary_folders_;
};

const Registration<Where> where_verb{"where", "Say how a job is doing, or why it hangs or died"};

}  // namespace
}  // namespace ranklap::command
