// Puts a tree of stacks into words, for both the text and the page of `ranklap where`. Users' text
// has been through printable() in all that these functions return.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/output/sibling_names.hpp>
#include <ranklap/profile/combine.hpp>

#include "output/launch_words.hpp"
#include "text.hpp"

namespace ranklap::command {

inline std::string span_text(const std::string& from, const std::string& to) {
  return from == to ? to : concat({from, " to ", to});
}

inline std::string span_text(Nanoseconds least, Nanoseconds most) {
  return span_text(long_duration_text(least), long_duration_text(most));
}

inline std::string component_heading(const ComponentStacks& component) {
  std::size_t places = 0;
  for_each_leaf(component.main_threads, [&](const StackBranch& /*leaf*/) { ++places; });
  return concat({printable(component.name), ": ", counted(component.ranks, "rank"), " in ",
                 counted(places, "place"),
                 places == 1                                 ? ""
                 : component.main_threads.front().has_holder ? ", those of the verdict first"
                                                             : ", smallest group first"});
}

inline std::string mpi_threads_text(const ComponentStacks& component) {
  return concat({"MPI has ", counted(component.mpi_threads, "thread"),
                 " of its own. --mpi-frames shows them, and the frames inside MPI calls."});
}

// Regions stand in brackets, to tell them from functions.
inline std::string frame_label(const GroupFrame& one) {
  const std::string name = detail::shown_name(one.frame.name);
  return one.frame.kind == ThreadFrame::Kind::region ? concat({"[", name, "]"}) : name;
}

inline std::string frame_remark(const GroupFrame& one) {
  const Spread& open = one.open_ns.value;
  if (one.open_ns.rank_count > 0) return "open for " + span_text(open.min, open.max);
  std::string text = printable(source_text(one.frame));
  // A frame with no symbol is named after its binary already.
  if (starts_with(one.frame.name, text + "+0x")) text.clear();
  if (one.frame.is_inlined) text += ", inlined";
  if (one.repeats > 1) append(text, {text.empty() ? "" : ", ", one.repeats, " times"});
  return text;
}

// A page is read long after it was made, so it gives dates.
enum class Times { ago, dates };

// Without --all, long lists are cut short. Lists of ranks are always whole.
class StackWords {
 public:
  StackWords(const Verdict& verdict, bool lists_all, Times times)
      : verdict_(verdict), lists_all_(lists_all), times_(times) {}

  StackWords uncut() const { return {verdict_, true, times_}; }

  // Returns a text such as "3 ranks: 0-1,3 on n1, n2".
  std::string heading(const StackBranch& branch, bool counts_threads) const {
    const StackMember& first = branch.members.front();
    std::string text =
        concat({counts_threads ? counted(branch.members.size(), "thread") + " of " : "",
                counted(branch.ranks.size(), "rank"), ": ", detail::ranges_text(branch.ranks),
                hosts(branch)});
    if (branch.ranks.size() > 1 || !first.save->process) return text;
    append(text, {", pid ", first.save->process->pid});
    if (counts_threads && branch.members.size() == 1 && first.activity != nullptr)
      append(text, {", thread ", first.activity->id, " ", in_quotes(first.activity->name)});
    return text;
  }

  // Returns how many of the branches are shown. The last is the largest, and is shown as well.
  std::size_t shown_before_last(const std::vector<StackBranch>& branches) const {
    const auto holders = static_cast<std::size_t>(std::count_if(
        branches.begin(), branches.end(), [](const StackBranch& one) { return one.has_holder; }));
    const std::size_t most = limit(std::clamp<std::size_t>(holders, 8, 32));
    return branches.size() - 1 <= most + (lists_all_ ? 0 : 1) ? branches.size() - 1 : most;
  }

  static std::string skipped_text(const std::vector<StackBranch>& branches, std::size_t first) {
    std::set<int> ranks;
    for (std::size_t i = first; i + 1 < branches.size(); ++i)
      ranks.insert(branches[i].ranks.begin(), branches[i].ranks.end());
    return concat({"... and ", branches.size() - 1 - first, " more branches, with ",
                   detail::ranks_text({ranks.begin(), ranks.end()}), "; see --all"});
  }

  // Returns the sentences that follow a branch's frames.
  Lines remarks(const StackBranch& branch) const {
    Lines lines;
    for (const GroupFrame& one : branch.frames) {
      add_rarest_first(lines, one.details, [&](const std::string& text, const std::string& ranks) {
        return concat({printable(one.frame.name), " on ", ranks, ": ", printable(text)});
      });
    }
    if (branch.group == nullptr) return lines;
    if (branch.group->frames.empty()) lines.emplace_back("(no region is open)");
    add_activities(lines, branch);
    if (!branch.group->is_main_thread) return lines;
    add_rates(lines, branch);
    lines.push_back(when_saved(branch));
    add_holders(lines, branch);
    return lines;
  }

 private:
  std::size_t limit(std::size_t usual) const { return lists_all_ ? SIZE_MAX : usual; }

  // Returns " on n07, n12", or " on 16 hosts (n01, n02, ...)", in the order of their lowest ranks.
  std::string hosts(const StackBranch& branch) const {
    std::set<std::string_view> seen;
    std::string text;
    for (const StackMember& member : branch.members) {
      if (!member.host().empty() && seen.insert(member.host()).second && seen.size() <= limit(4))
        append(text, {text.empty() ? "" : ", ", printable(member.host())});
    }
    if (seen.size() > limit(4)) text = concat({counted(seen.size(), "host"), " (", text, ", ...)"});
    return text.empty() ? "" : " on " + text;
  }

  // Adds the first `usual` texts of a map, and a line that counts the others.
  template <class Sorted>
  void add_some(Lines& lines, const Sorted& all, std::size_t usual,
                std::string_view noun = {}) const {
    std::size_t count = 0;
    for (const auto& [order, text] : all) {
      if (count++ < limit(usual)) lines.push_back(text);
    }
    if (count <= limit(usual)) return;
    const std::size_t rest = count - usual;
    lines.push_back(concat(
        {"... and ", noun.empty() ? concat({rest, " more"}) : counted(rest, noun), "; see --all"}));
  }

  // The rarest texts come first, since they are the likeliest cause.
  template <class Format>
  void add_rarest_first(Lines& lines, const RanksByText& texts, const Format& format) const {
    std::multimap<std::pair<std::size_t, int>, std::string> sorted;
    for (const auto& [text, ranks] : texts)
      sorted.insert({{ranks.size(), ranks.front()}, format(text, detail::ranks_text(ranks))});
    add_some(lines, sorted, 4);
  }

  static std::string activity_text(const ThreadActivity& thread) {
    const bool is_blocked = thread.status == ThreadStatus::blocked;
    std::string text = is_blocked ? "Blocked"
                       : thread.status == ThreadStatus::running
                           ? "Running"
                           : "Not known to be running or blocked";
    // A running thread passes through many short calls.
    if (!thread.system_call.empty() && (is_blocked || thread.is_regular_file)) {
      append(text, {" in ", thread.system_call, thread.file.empty() ? "" : " on ", thread.file});
    } else if (is_blocked) {
      text += " outside any system call";
    }
    if (is_blocked && thread.system_call.empty() && !thread.kernel_function.empty())
      append(text, {", in the kernel's ", thread.kernel_function});
    if (has_crashed(thread)) text = concat({"Received ", thread.signal, " here"});
    if (!thread.why_no_stack.empty())
      append(text, {". It has no native stack: ", thread.why_no_stack});
    return printable(text);
  }

  void add_activities(Lines& lines, const StackBranch& branch) const {
    RanksByText texts;
    for (const StackMember& member : branch.members) {
      if (member.activity != nullptr)
        add_rank(texts[activity_text(*member.activity)], member.rank());
    }
    add_rarest_first(lines, texts, [&](const std::string& text, const std::string& ranks) {
      return concat({text, texts.size() == 1 ? "." : " (" + ranks + ")."});
    });
  }

  // The rates are those of whole processes, and each file's is the sum over the ranks.
  void add_rates(Lines& lines, const StackBranch& branch) const {
    std::vector<double> cores;
    Measure intervals;
    double bytes = 0;
    std::map<std::pair<std::string, bool>, double> files;
    for (const StackMember& member : branch.members) {
      const std::optional<ProcessState>& process = member.save->process;
      if (!process || process->interval_ns <= 0) continue;
      const double seconds = static_cast<double>(process->interval_ns) / 1e9;
      const auto rate = [&](std::int64_t amount) { return static_cast<double>(amount) / seconds; };
      detail::combine(intervals, detail::measure_of("ns", process->interval_ns, member.rank()));
      cores.push_back(rate(process->cpu_ns) / 1e9);
      bytes += rate(std::max(process->bytes_read, process->storage_bytes_read)) +
               rate(std::max(process->bytes_written, process->storage_bytes_written));
      for (const FileActivity& file : process->files)
        files[{file.path, file.is_written}] += rate(file.bytes);
    }
    if (cores.empty()) return;
    const auto [least, most] = std::minmax_element(cores.begin(), cores.end());
    lines.push_back(
        concat({"Used ", span_text(fixed(100 * *least, 0) + "%", fixed(100 * *most, 0) + "%"),
                " of a core and moved ", bytes > 0 ? detail::bytes_text(bytes) + "/s" : "no bytes",
                bytes > 0 && cores.size() > 1 ? " in all" : "", " over the last ",
                span_text(intervals.value.min, intervals.value.max), "."}));
    std::multimap<double, std::string, std::greater<>> fastest_first;
    for (const auto& [file, rate] : files) {
      fastest_first.emplace(rate,
                            concat({file.second ? "Writes " : "Reads ", printable(file.first),
                                    rate > 0 ? " at " + detail::bytes_text(rate) + "/s." : "."}));
    }
    add_some(lines, fastest_first, 4, "more file");
  }

  static std::string reason_text(const std::string& reason) {
    if (reason == "stall") return "at a stall";
    if (reason == "checkpoint") return "at a checkpoint";
    return reason.empty() ? "at a flush or at exit" : "on " + printable(reason);
  }

  // The watchdog looks at MPI calls more often than at regions. So for a rank that has no regions,
  // this is the better figure. It is 0 for other ranks.
  static Nanoseconds time_without_mpi_progress(const Profile& save) {
    if (!save.mpi || save.mpi->calls.empty() || !save.process) return 0;
    const std::vector<ThreadActivity>& threads = save.process->threads;
    const bool has_regions = std::any_of(threads.begin(), threads.end(),
                                         [](const auto& it) { return it.lane.has_value(); });
    return has_regions ? 0 : save.mpi->idle_ns;
  }

  std::string when_saved(const StackBranch& branch) const {
    RanksByText reasons;
    Measure ages;
    Measure idle_times;
    std::int64_t last_unix_ns = 0;
    for (const StackMember& member : branch.members) {
      const Profile& save = *member.save;
      const auto add = [&](Measure& measure, Nanoseconds time) {
        detail::combine(measure,
                        detail::measure_of("ns", std::max<Nanoseconds>(time, 0), member.rank()));
      };
      add_rank(reasons[save.reason], member.rank());
      last_unix_ns = std::max(last_unix_ns, save.taken_unix_ns);
      if (save.taken_unix_ns > 0) add(ages, now_unix_ns_ - save.taken_unix_ns);
      if (const auto idle = save.measures.find("watchdog.idle"); idle != save.measures.end())
        add(idle_times, std::max(idle->second.value.max, time_without_mpi_progress(save)));
    }
    std::string text = "Saved";
    const char* separator = " ";
    for (const auto& [reason, ranks] : reasons) {
      append(text, {std::exchange(separator, ", "), reason_text(reason)});
      if (reasons.size() > 1) append(text, {" (", detail::ranks_text(ranks), ")"});
    }
    if (ages.rank_count > 0 && times_ == Times::ago)
      append(text, {", ", span_text(ages.value.min, ages.value.max), " ago"});
    if (last_unix_ns > 0 && times_ == Times::dates) append(text, {", ", date_text(last_unix_ns)});
    if (const Spread& idle = idle_times.value; idle.max > 0)
      append(text, {", after ", span_text(idle.min, idle.max), " without progress"});
    return text + '.';
  }

  // The heading of a single rank has its host and process id already.
  void add_holders(Lines& lines, const StackBranch& branch) const {
    if (!branch.has_holder || branch.ranks.size() == 1) return;
    std::multimap<std::size_t, std::string> holders;
    for (const StackMember& member : branch.members) {
      if (!detail::has_rank(verdict_.ranks, member.rank())) continue;
      const std::optional<ProcessState>& process = member.save->process;
      holders.emplace(
          holders.size(),
          concat({"In the verdict: rank ", member.rank(), member.host().empty() ? "" : " on ",
                  printable(member.host()), process ? concat({", pid ", process->pid}) : ""}));
    }
    add_some(lines, holders, 32);
  }

  const Verdict& verdict_;
  const bool lists_all_;
  const Times times_;
  const std::int64_t now_unix_ns_ =
      std::chrono::nanoseconds{std::chrono::system_clock::now().time_since_epoch()}.count();
};

}  // namespace ranklap::command
