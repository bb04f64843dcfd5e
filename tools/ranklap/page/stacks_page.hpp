// Writes the verdict and the tree of stacks as one HTML page, which needs no script.
#pragma once

#include <page_text.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "notes.hpp"
#include "output/stack_words.hpp"
#include "page/memory_chart.hpp"

namespace ranklap::command {

class StacksPage {
 public:
  std::string page_of(const Launches& launches, const Notes& notes, bool lists_all) && {
    if (launches.size() > 1) {
      for (const std::string& line : overview_of(launches)) element("p", "overview", line);
    }
    for (const StuckLaunch& launch : launches)
      write_launch(launch, {launch.verdict, lists_all, Times::dates});
    for (const Problem& note : notes) element("p", "remark", "Note: " + note.message);
    constexpr std::string_view place = "<!-- stacks -->";
    std::string page{stacks_page_text};
    return page.replace(page.find(place), place.size(), out_);
  }

 private:
  static std::string escaped(std::string_view text) {
    std::string safe;
    for (const char c : text) {
      if (std::string_view{"&<>\"'"}.find(c) == std::string_view::npos) {
        safe += c;
      } else {
        append(safe, {"&#", int{c}, ";"});
      }
    }
    return safe;
  }

  void element(std::string_view tag, std::string_view style, std::string_view text) {
    append(out_, {"<", tag, " class=\"", style, "\">", escaped(text), "</", tag, ">\n"});
  }

  void write_launch(const StuckLaunch& launch, const StackWords& words) {
    const VerdictKind kind = launch.verdict.kind;
    element("p", "launch", "Job " + launch_and_time(launch));
    const bool is_well = kind == VerdictKind::progressing || kind == VerdictKind::finished;
    append(out_, {"<section class=\"verdict", is_well ? " well" : "", "\">\n"});
    element("h1", "", verdict_heading(launch.verdict));
    element("p", "", printable(launch.verdict.text));
    append(out_, {"</section>\n", memory_chart(launch.evidence, launch.verdict.ranks)});
    if (const std::string old = old_saves_text(launch); !old.empty()) element("p", "", old);
    for (const ComponentStacks& component : launch.components) {
      element("h2", "", component_heading(component));
      write_branches(component.main_threads, words, false);
      if (!component.other_threads.empty()) {
        element("h2", "", "Other threads of " + printable(component.name));
        write_branches(component.other_threads, words, true);
      }
      if (component.mpi_threads > 0) element("p", "remark", mpi_threads_text(component));
    }
    for (const std::string& line : unsaved_ranks_lines(launch, true)) element("p", "", line);
  }

  // The branches that the text leaves out are here too, but closed.
  void write_branches(const std::vector<StackBranch>& branches, const StackWords& words,
                      bool counts_threads) {
    const std::size_t shown = words.shown_before_last(branches);
    for (std::size_t i = 0; i < branches.size(); ++i) {
      const StackBranch& branch = branches[i];
      const bool is_holder = branch.has_holder && branch.group != nullptr && !counts_threads;
      append(out_, {"<details", i < shown || i + 1 == branches.size() ? " open" : "",
                    is_holder ? " class=\"holder\">" : ">"});
      element("summary", "", words.heading(branch, counts_threads));
      write_frames(branch.frames);
      write_remarks(words.remarks(branch), words.uncut().remarks(branch));
      if (branch.group == nullptr) write_branches(branch.branches, words, counts_threads);
      out_ += "</details>\n";
    }
  }

  // Where the text cuts a list short, the page has the rest folded.
  void write_remarks(const Lines& shown, const Lines& all) {
    auto next = all.begin();
    for (auto line = shown.begin(); line != shown.end(); ++line) {
      if (next != all.end() && *next == *line) {
        element("p", "remark", *next++);
        continue;
      }
      out_ += "<details>";
      element("summary", "remark", line->substr(0, line->rfind(';')));
      while (next != all.end() && (line + 1 == shown.end() || *next != line[1]))
        element("p", "remark", *next++);
      out_ += "</details>\n";
    }
  }

  void write_frames(const std::vector<GroupFrame>& frames) {
    out_ += "<table>\n";
    for (const GroupFrame& one : frames) {
      const ThreadFrame& frame = one.frame;
      const std::string& path =
          frame.file.empty() && frame.binary != nullptr ? frame.binary->path : frame.file;
      append(out_, {"<tr title=\"", escaped(printable(path)), "\">"});
      element("td", name_of(frame.kind), frame_label(one));
      element("td", "remark", frame_remark(one));
      out_ += "</tr>\n";
    }
    out_ += "</table>\n";
  }

  std::string out_;
};

}  // namespace ranklap::command
