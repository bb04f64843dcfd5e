// Lists the channels, options and variables that Caliper has and ranklap lacks. The list lets a
// message tell them apart from typing mistakes.
#pragma once

#include <unistd.h>

#include <set>
#include <string>
#include <string_view>

#include <ranklap/base/text.hpp>
#include <ranklap/system/files.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail {

struct UnsupportedWords {
  std::string_view words;  // separated by |
  std::string_view advice;
};

// NOLINTNEXTLINE(modernize-avoid-c-arrays): the compiler counts the rows
inline constexpr UnsupportedWords unsupported_words[] = {
    {"spot|output.format=cali|output.format=cali-json",
     " runtime-profile writes JSON, and hatchet-region-profile writes Hatchet's format."},
    {"cuda-activity-profile|cuda-activity-report|cuda.activities|cuda.gputime|cuda.memcpy|memcpy|"
     "profile.cuda|show_kernels|trace.cuda",
     " Nsight Systems shows the GPU's work beside ranklap's regions."},
    {"comm.stats", " Try mpi.message.size and mpi.message.count."},
    {"loop.stats|timeseries.iteration_interval|timeseries.metrics|timeseries.target_loops|"
     "timeseries.time_interval",
     " Try loop-report."},
    {"time.variance", " Try region.stats."},
    {"level=1|level=2|level=3|level=5|level=6|level=7", " The levels are all and phase."},
    {"callpath-sample-report|hatchet-sample-profile|callpath|sample.callpath",
     " sample-report takes samples without their callers."},
    {"alloc.stats|mem.pages", " Try profile.memory."},
    {"openmp-report|openmp.efficiency|openmp.threads|openmp.times", " Try openmp.nest."},
    {"rocm-activity-profile|rocm-activity-report|roctx", ""},
    {"adiak.import_categories", " All categories are imported."},
    {"async_events|cross_query|event.timestamps|local_query|mem.bandwidth|mem.read.bandwidth|"
     "mem.write.bandwidth|node.order|papi.counters|papi.topdown.all|papi.topdown.toplevel|"
     "perf.topdown.all|perf.topdown.toplevel|profile.hip|rocm.activities|rocm.activity.stats|"
     "rocm.alloc.stats|rocm.counters|rocm.gputime|sample.threads|show_regions|show_thread_type|"
     "show_threads|topdown.all|topdown.toplevel|topdown-counters.all|topdown-counters.toplevel|"
     "trace.io|trace.openmp|umpire.allocators|umpire.filter|umpire.totals",
     ""},
};

// Remembers the names of the channels and options that a program has defined for Caliper in JSON.
// ranklap cannot run them, but a string that uses one has no mistake.
class AddedSpecs {
 public:
  static AddedSpecs& get() {
    static AddedSpecs& specs = *new AddedSpecs;
    return specs;
  }

  // Takes the value of each member "name". Caliper accepts text that is not strictly JSON, so the
  // rest is not read.
  void add(std::string_view json) {
    constexpr std::string_view key = "\"name\"";
    constexpr std::size_t most_names = 1024;
    constexpr std::size_t longest_name = 256;
    const Lock lock{mutex_};
    for (std::size_t at = json.find(key); at != json.npos; at = json.find(key, at + 1)) {
      const std::size_t quote = json.find_first_not_of(": \t\r\n", at + key.size());
      if (quote == json.npos || json[quote] != '"' || names_.size() >= most_names) continue;
      const std::string_view rest = json.substr(quote + 1, longest_name);
      names_.insert(lower_case(rest.substr(0, rest.find('"'))));
    }
  }

  bool has(std::string_view name) {
    const Lock lock{mutex_};
    return names_.count(name) != 0;
  }

 private:
  Mutex mutex_;
  std::set<std::string, std::less<>> names_;
};

// Returns whether `what`, of the form channel(option), chooses the measures of a channel that lacks
// that option in ranklap. Caliper allows that.
inline bool chooses_profile_measure(std::string_view what) {
  const std::size_t open = what.find('(');
  return open != std::string_view::npos && what.back() == ')' &&
         is_one_of(what.substr(0, open),
                   "runtime-profile|hatchet-region-profile|loop-report|event-trace") &&
         is_one_of(what.substr(open + 1, what.size() - open - 2),
                   "region.count|region.stats|time.exclusive|time.inclusive|calc.inclusive|"
                   "order_by_time|order_as_visited|mem.highwatermark|io.bytes|io.bytes.read|"
                   "io.bytes.written|io.read.bandwidth|io.write.bandwidth|"
                   "mpi.message.count|mpi.message.size");
}

// Returns why a word of Caliper's is left out, or an empty text if it is not one.
inline std::string explain_caliper_word(std::string_view what) {
  const auto reason = [&](std::string_view advice) {
    return concat({"Caliper's ", what, " is unsupported; left it out.", advice});
  };
  for (const UnsupportedWords& row : unsupported_words) {
    if (is_one_of(what, row.words)) return reason(row.advice);
  }
  if (AddedSpecs::get().has(what)) return reason(" The program defined it in JSON.");
  return chooses_profile_measure(what) ? reason(" That channel's measures are fixed.") : "";
}

// Returns a warning about the settings that Caliper would have read besides CALI_CONFIG, or an
// empty text if there are none.
inline std::string explain_unread_settings(std::string_view start_folder) {
  std::string names;
  const auto add = [&](std::string_view name) { append(names, {names.empty() ? "" : ", ", name}); };
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view setting = *entry;
    const std::string_view name = setting.substr(0, setting.find('='));
    // CALI_LOG_* is mostly set to ask for silence.
    const bool matters = name != "CALI_CONFIG" && !starts_with(name, "CALI_LOG_");
    if (starts_with(name, "CALI_") && matters && setting.size() > name.size() + 1) add(name);
  }
  if (::access(path_in(start_folder, "caliper.config").c_str(), F_OK) == 0) add("caliper.config");
  if (names.empty()) return {};
  return concat(
      {"ignored ", names,
       ": of Caliper's settings only CALI_CONFIG is read. Try CALI_CONFIG=runtime-report, "
       "or CALI_CONFIG=help."});
}

}  // namespace ranklap::detail
