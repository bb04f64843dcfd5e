// Writes the verdict and the tree of stacks as the text of `ranklap where`.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/output/columns.hpp>
#include <ranklap/output/notes.hpp>

#include "output/stack_words.hpp"

namespace ranklap::command {

class StacksText {
 public:
  StacksText(std::string& out, const StuckLaunch& launch, bool lists_all)
      : out_(out),
        launch_(launch),
        words_(launch.verdict, lists_all, Times::ago),
        lists_all_(lists_all) {}

  void write() {
    write_wrapped("", "  ", verdict_heading(launch_.verdict));
    write_wrapped("  ", "  ", printable(launch_.verdict.text));
    if (const std::string old = old_saves_text(launch_); !old.empty()) write_wrapped("\n", "", old);
    for (const ComponentStacks& component : launch_.components) {
      append(out_, {"\n", component_heading(component), "\n"});
      write_branches(component.main_threads, "", false);
      if (!component.other_threads.empty()) {
        append(out_, {"\nOther threads of ", printable(component.name), ":\n"});
        write_branches(component.other_threads, "", true);
      }
      if (component.mpi_threads > 0) append(out_, {"\n", mpi_threads_text(component), "\n"});
    }
    const Lines absent = unsaved_ranks_lines(launch_, lists_all_);
    if (!absent.empty()) out_ += '\n';
    for (const std::string& line : absent) write_wrapped("", "  ", line);
  }

 private:
  // Breaks the text at spaces. Its first line begins with `first`, and the others with `later`.
  void write_wrapped(std::string_view first, std::string_view later, std::string_view text) {
    detail::append_wrapped(out_ += first, text, later, detail::room_after(later));
  }

  // The roots of a tree have no indent, and no lines lead to them.
  void write_branches(const std::vector<StackBranch>& branches, const std::string& indent,
                      bool counts_threads) {
    const bool are_roots = indent.empty();
    const std::size_t shown = words_.shown_before_last(branches);
    for (std::size_t i = 0; i < branches.size(); ++i) {
      const bool is_last = i + 1 == branches.size();
      if (i > shown && !is_last) continue;
      append(out_, {indent, are_roots ? "\n" : "|\n"});
      const std::string first = are_roots ? "" : indent + (is_last ? "`- " : "+- ");
      const std::string inner = are_roots ? "  " : indent + (is_last ? "     " : "|    ");
      if (i == shown && !is_last) {
        write_wrapped(first, inner, StackWords::skipped_text(branches, shown));
        continue;
      }
      write_wrapped(first, inner, words_.heading(branches[i], counts_threads));
      write_frames(branches[i].frames, inner);
      for (const std::string& line : words_.remarks(branches[i]))
        write_wrapped(inner, inner + "  ", line);
      if (branches[i].group == nullptr) write_branches(branches[i].branches, inner, counts_threads);
    }
  }

  void write_frames(const std::vector<GroupFrame>& frames, const std::string& indent) {
    constexpr std::size_t longest_name = 64;
    constexpr std::size_t at_each_end = 40;
    const bool is_cut = !lists_all_ && frames.size() > 2 * at_each_end + 1;
    const auto is_shown = [&](std::size_t i) {
      return !is_cut || i < at_each_end || i + at_each_end >= frames.size();
    };
    Lines labels;
    std::size_t widest = 0;
    for (const GroupFrame& one : frames) {
      const bool is_note = one.frame.kind == ThreadFrame::Kind::note;
      const std::string label = frame_label(one);
      labels.push_back(lists_all_ || is_note ? label : detail::shortened(label, longest_name));
      if (!is_note && is_shown(labels.size() - 1))
        widest = std::clamp(detail::width_of(labels.back()), widest, longest_name);
    }
    for (std::size_t i = 0; i < frames.size(); ++i) {
      if (is_cut && i == at_each_end)
        append(out_,
               {indent, "... ", frames.size() - 2 * at_each_end, " more frames; see --all\n"});
      if (!is_shown(i)) continue;
      const std::string remark = frame_remark(frames[i]);
      const std::size_t gap = widest + 2 - std::min(widest, detail::width_of(labels[i]));
      append(out_, {indent, labels[i], std::string(remark.empty() ? 0 : gap, ' '), remark, "\n"});
    }
  }

  std::string& out_;
  const StuckLaunch& launch_;
  const StackWords words_;
  const bool lists_all_;
};

}  // namespace ranklap::command
