// `ranklap merge` joins many profiles, or many timelines, into one file.
#include <string>
#include <vector>

#include <ranklap/output/profile_json.hpp>
#include <ranklap/profile/merge.hpp>

#include "input/inputs.hpp"
#include "input/read_timelines.hpp"
#include "output/result_file.hpp"
#include "output/timelines.hpp"
#include "text.hpp"
#include "verbs/verb.hpp"

namespace ranklap::command {
namespace {

class Merge final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.words("PATH", paths_, "Profiles or timelines, or folders of them", Need::required);
    arguments.output(output_, "The file to write, or - for stdout", Need::required);
    arguments.flag("--sum", sum_, "Add up the segments of a restarted run");
    arguments.flag("--per-rank", per_rank_, "Keep each rank's own times and metrics too");
    arguments.option("--name", "NAME", name_, "Merge only this component");
    arguments.option("--launch", "TAG", launch_,
                     "Merge this launch of a job's folder, not the latest");
    arguments.flag("--timelines", timelines_, "Join the timelines, where there are profiles too");
    arguments.footer(
        "Each component gets a file of its own, with its name in place of %name%, or else before\n"
        "the extension.");
  }

  int run() override {
    output_.check();
    Inputs inputs{paths_, output_.path};
    if (timelines_ || (!inputs.has_profiles() && !inputs.timelines().empty())) {
      join_timelines(inputs);
    } else {
      merge_profiles(inputs);
    }
    return exit_success;
  }

 private:
  static void confirm(const OutputOptions& output, const std::string& content) {
    if (!output.is_stdout())
      print_message(concat({"wrote ", printable(output.path), ": ", content, "."}));
  }

  void join_timelines(Inputs& inputs) const {
    if (sum_ || per_rank_) {
      throw Failure{"--sum and --per-rank apply to profiles, and these are timelines."};
    }
    const Timelines timelines = read_timelines(inputs, name_, launch_);
    print_notes(inputs.notes());
    print_notes(timelines.notes);
    if (timelines.sets.size() > 1 && output_.is_stdout()) {
      throw Failure{
          "some ranks have several traces, and a timeline holds one of each. Name the files of "
          "one, "
          "or give -o FILE for a file each."};
    }
    for (std::size_t i = 0; i < timelines.sets.size(); ++i) {
      const OutputOptions output =
          i == 0 ? output_ : output_.for_component(std::to_string(i + 1), true);
      ResultFile file{output};
      TimelineJoiner joiner{timelines.sets[i]};
      joiner.write(file, inputs.notes());
      file.finish();
      confirm(output, "the timeline of " + detail::ranks_text(joiner.ranks()));
    }
  }

  void merge_profiles(Inputs& inputs) const {
    inputs.choose_launch(launch_);
    std::vector<Component> components =
        inputs.load(name_, sum_, {per_rank_ ? RankRows::required : RankRows::as_saved});
    const Notes notes = inputs.notes();
    print_notes(notes);
    // This note is not kept in the file, since a later merge may add those ranks.
    print_notes(inputs.absent_ranks(name_, components));
    if (!inputs.timelines().empty()) {
      print_message(concat({"Skipped ", counted(inputs.timelines().size(), "timeline"),
                            "; --timelines joins those."}));
    }
    for (Component& component : components) {
      Profile& profile = component.profile;
      print_notes(component.notes);
      add_notes(component.notes, notes);
      // Whoever reads the file later must learn what it lacks.
      for (Problem& note : component.notes) {
        note.rank = profile.ranks.front();
        if (note.kind != "skipped") detail::add_problem(profile.problems, note);
      }
      const OutputOptions output = output_.for_component(profile.name, components.size() > 1);
      write_result(output, detail::profile_json(profile));
      confirm(output, contents_of(profile));
    }
  }

  std::string contents_of(const Profile& profile) const {
    std::string text = concat({printable(profile.name), ", ", detail::ranks_text(profile.ranks)});
    if (sum_) text += ", restart segments added up: " + profile.metadata.at("legs");
    if (!profile.missing_ranks.empty())
      text += "; missing " + detail::ranks_text(profile.missing_ranks);
    return text;
  }

  std::vector<std::string> paths_;
  OutputOptions output_;
  std::string name_;
  std::string launch_;
  bool sum_ = false;
  bool per_rank_ = false;
  bool timelines_ = false;
};

const Registration<Merge> merge_verb{
    "merge", "Merge the profiles, or the timelines, of many ranks into one file"};

}  // namespace
}  // namespace ranklap::command
