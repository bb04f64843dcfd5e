// `ranklap where` shows which regions each rank has open, from the files that the watchdog saves.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iterator>
#include <string>
#include <vector>

#include "analysis/stack_groups.hpp"
#include "input/inputs.hpp"
#include "output/result_file.hpp"
#include "output/stacks_text.hpp"
#include "text.hpp"
#include "verbs/verb.hpp"

namespace ranklap::command {
namespace {

class Where final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.words("PATH", paths_, "The job's folder, ranklap-JOB, or files from it",
                    Need::required);
    arguments.option("--name", "NAME", name_, "Show only this component", Need::optional);
    arguments.flag("--all", all_, "List every host and every pending call");
    arguments.footer(
        "The files come from a job that runs with RANKLAP_CONFIG=watchdog. It may still be "
        "running.");
  }

  int run() override {
    Inputs inputs{paths_, {}};
    std::size_t merged = 0;
    for (const auto& entry : inputs.components(name_)) {
      InputFiles sources;
      std::copy_if(entry.second.begin(), entry.second.end(), std::back_inserter(sources),
                   [](const InputFile* source) { return source->is_one_rank(); });
      merged += entry.second.size() - sources.size();
      add_component(inputs, entry.first, sources);
    }
    if (text_.empty()) {
      inputs.fail_none_found("profile of a single rank, as the watchdog saves in ranklap-JOB,");
    }
    add_absent_ranks(inputs);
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
    if (!notes.empty()) append_notes(text_ += '\n', notes);
    write_result(output, text_);
    return exit_success;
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
  void add_absent_ranks(const Inputs& inputs) {
    std::vector<int> absent;
    std::vector<int> outside;
    for (const int rank : inputs.ranks_without_file(world_size_)) {
      (any_unbound_ || detail::has_rank(bound_, rank) ? absent : outside).push_back(rank);
    }
    if (!absent.empty()) {
      detail::append_wrapped(
          text_ += '\n',
          concat({counted(absent.size(), "rank"), " left no file: ", detail::ranges_text(absent)}));
      text_ +=
          "  Such a rank is still making progress, has ended or died, or does not run the "
          "watchdog.\n";
    }
    if (!outside.empty()) {
      detail::append_wrapped(text_ += '\n',
                             concat({"Outside the bound communicators, and with no file: ",
                                     detail::ranks_text(outside)}));
    }
  }

  std::vector<std::string> paths_;
  std::string name_;
  bool all_ = false;
  std::string text_;
  int world_size_ = 0;
  std::vector<int> bound_;
  bool any_unbound_ = false;
};

const Registration<Where> registration{
    "where", "Group the ranks of a hung job by the regions they have open"};

}  // namespace
}  // namespace ranklap::command
