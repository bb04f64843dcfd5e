// Words the finding about the parts of a coupled job.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "findings/finding_writer.hpp"

namespace ranklap::command {

class CouplingFindings : FindingWriter {
 public:
  using FindingWriter::FindingWriter;

  // Every part's report has it, since the advice is for them all.
  void add_coupling() {
    if (!causes_.coupling) return;
    std::vector<const CoupledPart*> waiting;
    for (const CoupledPart& part : job().parts) {
      if (idle(part) > 0) waiting.push_back(&part);
    }
    if (waiting.empty()) return;
    std::stable_sort(waiting.begin(), waiting.end(), [&](const auto* a, const auto* b) {
      return std::pair{is_here(*a), idle(*a)} > std::pair{is_here(*b), idle(*b)};
    });
    std::string text;
    for (std::size_t i = 0; i < std::min(waiting.size(), most_parts); ++i)
      text += wait_text(*waiting[i]) + end_text(*waiting[i]);
    if (waiting.size() > most_parts)
      append(text, {waiting.size() - most_parts, " more wait too. "});
    add({"Coupling", text + advice()}, is_here(*waiting[0]) ? idle(*waiting[0]) : job().gain_ns);
  }

 private:
  static constexpr std::size_t most_parts = 4;

  static double idle(const CoupledPart& part) { return part.wait_ns + part.early_ns; }
  const Coupling& job() const { return *causes_.coupling; }
  bool is_here(const CoupledPart& part) const {
    return detail::has_rank(profile_.ranks, part.ranks[0]);
  }

  std::string name_of(const CoupledPart& part) const {
    const auto is_namesake = [&](const CoupledPart& other) { return other.name == part.name; };
    const bool is_shared = std::count_if(job().parts.begin(), job().parts.end(), is_namesake) > 1;
    return printable(detail::shortened(part.name, 40)) +
           (is_shared ? concat({" (", detail::ranks_text(part.ranks), ")"}) : "");
  }

  std::string end_text(const CoupledPart& part) const {
    if (part.early_ns == 0) return "";
    return concat({name_of(part), " ends ", long_duration_text(part.early_ns),
                   " before the job does, and leaves its ranks idle. "});
  }

  std::string wait_text(const CoupledPart& part) const {
    if (part.wait_ns == 0) return "";
    const std::string time = with_share(profile_, part.wait_ns);
    if (part.awaited == nullptr)
      return concat(
          {name_of(part), " spends ", time, " in calls that reach beyond its own ranks. "});
    const std::string once = long_duration_text(std::min(part.longest_call_ns, part.wait_ns));
    return concat({name_of(part), " waits for ", name_of(*part.awaited), " for ",
                   part.polls ? "at least " : "", time,
                   part.waits_once ? concat({", of which ", once, " in one call. "}) : ". "});
  }

  std::string advice() const {
    if (!job().absent.empty()) {
      return concat({"This report has no MPI times of ", job().absent.ranks_text(),
                     ", which may be what the others wait for. With those, it could advise a "
                     "division of the ranks."});
    }
    std::vector<std::string> names;
    std::vector<std::string> present;
    std::vector<std::string> best;
    std::vector<std::string> in_turn;
    std::string caution;
    for (std::size_t i = 0; i < job().parts.size(); ++i) {
      const CoupledPart& part = job().parts[i];
      if (part.polls && job().gain_ns == 0)
        return name_of(part) + " polls, so its work is unknown, and so is the best division.";
      if (part.waits_once && part.wait_ns > 0 && job().gain_ns == 0)
        return "One long wait may be for a start-up or a hang, which more ranks would not shorten, "
               "so the best division is unknown.";
      if (job().loads[i].is_in_turn && is_significant(profile_, part.busy_ns))
        in_turn.push_back(name_of(part));
      if (job().parts.size() > most_parts && job().best[i] == part.size()) continue;
      names.push_back(name_of(part));
      present.push_back(std::to_string(part.size()));
      best.push_back(std::to_string(job().best[i]));
      if (job().best[i] < part.size() && caution.empty()) caution = caution_about(part);
    }
    std::string assumption =
        concat({" That assumes that each one's work divides evenly among its ranks, and that ",
                in_turn.empty() ? "they run side by side."
                                : concat({"the rest wait while ", joined(in_turn, " or "),
                                          " runs. Slow exchanges would look the same."})});
    if (is_significant(profile_, job().start_up_ns))
      append(assumption,
             {" Start-up is taken to stay at ", long_duration_text(job().start_up_ns), "."});
    if (job().gain_ns == 0)
      return "No other division of the same ranks would be much faster." + assumption;
    const std::string division =
        names.size() > 2 * most_parts
            ? "ranks in proportion to each one's work"
            : concat({joined(best, " + "), " ranks for ", joined(names, " + "), " in place of ",
                      joined(present, " + ")});
    return concat({"With ", division, ", the run would take about ",
                   long_duration_text(std::max(job().run_ns - job().gain_ns, 0.0)), ", not ",
                   long_duration_text(job().run_ns), ".", assumption, caution});
  }

  // Returns what may speak against taking ranks from a part.
  std::string caution_about(const CoupledPart& part) const {
    const std::string name = name_of(part);
    if (part.wait_ns > 4 * part.busy_ns)
      return concat(
          {" If ", name,
           " is an I/O server or a coupler, it may wait by design, and need its ranks' memory."});
    if (part.polls) return concat({" ", name, " polls, so its work may be less than it seems."});
    if (part.holder == nullptr || part.has_own_communicator || part.wait_ns == 0) return "";
    return concat({" ", name,
                   " uses no communicator of its own, so any messages among its ranks "
                   "count as waiting."});
  }
};

}  // namespace ranklap::command
