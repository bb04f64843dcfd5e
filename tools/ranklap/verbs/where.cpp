// `ranklap where` shows which regions each rank has open, from the files that the watchdog saves.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "analysis/stack_groups.hpp"
#include "input/inputs.hpp"
#include "output/result_file.hpp"
#include "output/stacks_text.hpp"
#include "text.hpp"
#include "verbs/verb.hpp"

namespace ranklap::command {
namespace {

// LaunchText describes where the ranks of one launch are.
class LaunchText {
 public:
  explicit LaunchText(bool all) : all_(all) {}

  // Returns an empty text if the launch has no usable file of a single rank.
  std::string describe(Inputs& inputs, const LaunchFiles& launch, const std::string& only_name) && {
    std::map<std::string, InputFiles> components;
    for (const InputFile* source : launch.files) {
      const std::string& name = source->identity->name;
      if (source->is_one_rank() && (only_name.empty() || name == only_name))
        components[name].push_back(source);
    }
    for (const auto& [name, sources] : components) add_component(inputs, name, sources);
    if (!text_.empty()) add_absent_ranks(inputs, launch);
    return std::move(text_);
  }

 private:
  void add_component(Inputs& inputs, const std::string& name, const InputFiles& sources) {
    StackGroups by_stack;
    std::vector<int> present;
    std::vector<int> communicator;
    inputs.for_each(sources, ReadScope::all_but_regions, [&](const Profile& profile) {
      by_stack.add(profile);
      present.push_back(profile.ranks.front());
      world_size_ = std::max(world_size_, profile.world_size);
      if (communicator.empty()) communicator = communicator_ranks(profile);
    });
    if (present.empty()) return;
    const std::vector<StackGroup> groups = by_stack.smallest_first();
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    text_ += concat({text_.empty() ? "" : "\n", printable(name), ": ",
                     counted(present.size(), "rank"), " in ", counted(groups.size(), "place"),
                     groups.size() > 1 ? ", smallest group first\n" : "\n"});
    for (const StackGroup& group : groups) {
      append_stack_group(text_ += '\n', group, std::chrono::nanoseconds{now}.count(),
                         all_ ? SIZE_MAX : 4);
    }
    any_unbound_ = any_unbound_ || communicator.empty();
    detail::merge_ranks(bound_, communicator);
  }

  // A rank that has not yet bound its communicator goes by the program's name, and so is looked
  // for among all components.
  void add_absent_ranks(const Inputs& inputs, const LaunchFiles& launch) {
    std::vector<int> absent;
    std::vector<int> outside;
    for (const int rank : inputs.ranks_without_file(launch.files, world_size_)) {
      (any_unbound_ || detail::has_rank(bound_, rank) ? absent : outside).push_back(rank);
    }
    if (!absent.empty()) {
      detail::append_wrapped(
          text_ += '\n',
          concat({counted(absent.size(), "rank"), " left no file: ", detail::ranges_text(absent)}));
      text_ +=
          "  Such a rank is still making progress, has ended or died, or does not run the "
          "watchdog.\n  Hosts that do not share this folder each keep their own.\n";
    }
    if (!outside.empty()) {
      detail::append_wrapped(text_ += '\n',
                             concat({"Outside the bound communicators, and with no file: ",
                                     detail::ranks_text(outside)}));
    }
  }

  const bool all_;
  std::string text_;
  int world_size_ = 0;
  std::vector<int> bound_;
  bool any_unbound_ = false;
};

class Where final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.words("PATH", paths_, "The job's folder, ranklap-JOB, or files from it",
                    Need::required);
    arguments.option("--name", "NAME", name_, "Show only this component", Need::optional);
    arguments.option("--launch", "TAG", launch_, "Show only this launch of a job's folder",
                     Need::optional);
    arguments.flag("--all", all_, "List every host and every pending call");
    arguments.footer(
        "The files come from a job that runs with RANKLAP_CONFIG=watchdog. It may still be "
        "running.");
  }

  int run() override {
    Inputs inputs{paths_, {}};
    inputs.choose_launch(launch_);
    std::size_t merged = 0;
    for (const auto& entry : inputs.components(name_)) {
      for (const InputFile* source : entry.second) merged += source->is_one_rank() ? 0 : 1;
    }
    std::string text = describe_launches(inputs);
    if (text.empty()) {
      inputs.fail_none_found("profile of a single rank, as the watchdog saves in ranklap-JOB,");
    }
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
    const OutputOptions output;
    if (!output.is_terminal()) print_notes(notes);
    if (!notes.empty()) append_notes(text += '\n', notes);
    write_result(output, text);
    return exit_success;
  }

 private:
  std::string describe_launches(Inputs& inputs) const {
    std::vector<std::pair<std::string, std::string>> shown;  // each launch's id and text
    for (const LaunchFiles& launch : inputs.launches()) {
      std::string text = LaunchText{all_}.describe(inputs, launch, name_);
      if (!text.empty()) shown.emplace_back(launch.run_id, std::move(text));
    }
    if (shown.size() == 1) return shown.front().second;
    std::string text;
    for (std::size_t i = 0; i < shown.size(); ++i) {
      append(text, {i == 0 ? "" : "\n", "Launch ", i + 1, " of ", shown.size(), ": ",
                    printable(shown[i].first), " (--launch ", detail::launch_tag(shown[i].first),
                    ")\n\n", shown[i].second});
    }
    return text;
  }

  std::vector<std::string> paths_;
  std::string name_;
  std::string launch_;
  bool all_ = false;
};

const Registration<Where> registration{
    "where", "Group the ranks of a hung job by the regions they have open"};

}  // namespace
}  // namespace ranklap::command
