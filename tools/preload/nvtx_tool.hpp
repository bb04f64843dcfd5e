// profile.nvtx: what ranklap does with the program's own NVTX calls. A range in a domain is named
// "domain:name", as Nsight Systems names it.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include <ranklap/ranklap.hpp>
#include <ranklap/sources/pushed_regions.hpp>

#include "free_ranges.hpp"

namespace ranklap::detail::nvtx_tool {

// What NVTX's handles point to. The default domain is null.
using Domain = const std::string*;
using Registered = const std::string*;

inline std::atomic<Process*> wanted_by{nullptr};  // null while no channel asks

inline FreeRanges& free_ranges() {
  static FreeRanges& ranges = *new FreeRanges;
  return ranges;
}

inline std::size_t most_names(const Process* process) {
  return process == nullptr ? SIZE_MAX : process->recorder.limits.paths.load();
}

// The one copy of `text`, which stays for good.
inline const std::string* kept(std::string_view text, std::size_t limit) {
  static std::mutex mutex;
  static auto& texts = *new std::set<std::string, std::less<>>;
  const std::lock_guard<std::mutex> lock{mutex};
  if (const auto known = texts.find(text); known != texts.end()) return &*known;
  return &*texts.emplace(texts.size() < limit ? text : "(past max_paths)").first;
}

// A wchar_t holds one code point. One that is no character comes out as invalid UTF-8, and so as
// escaped text.
inline std::string utf8_of(const wchar_t* wide) {
  if (wide == nullptr) return "(null)";
  std::string text;
  for (; *wide != 0; ++wide) {
    const std::uint32_t point = std::char_traits<wchar_t>::to_int_type(*wide);
    const unsigned more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    const unsigned lead = more == 0 ? 0 : 0xff80U >> more;
    text += static_cast<char>(lead | point >> (6 * more));
    for (unsigned left = more; left-- > 0;)
      text += static_cast<char>(0x80U | (point >> (6 * left) & 0x3fU));
  }
  return text;
}

inline std::string_view utf8_of(const char* text) { return text_of(label_of(text)); }

template <class Use>
void with_full_name(Domain domain, std::string_view name, const Use& use) {
  domain == nullptr ? use(name) : use(concat({*domain, ":", name}));
}

// Returns the new range's depth in its domain, from 0.
inline int push(Domain domain, std::string_view name) {
  auto& pushed = PushedRegions<FreeRanges>::of_this_thread();
  const int depth = pushed.depth(domain);
  with_full_name(domain, name, [&](std::string_view full) {
    const Label label{full.data(), full.size(), RegionKind::nvtx};
    pushed.push(wanted_by.load() != nullptr ? &label : nullptr, domain);
  });
  return depth;
}

// Returns the depth of the range that ended, or -1 if none was open.
inline int pop(Domain domain) {
  using Pushed = PushedRegions<FreeRanges>;
  Pushed& pushed = Pushed::of_this_thread();
  const Pushed::Popped popped = pushed.pop(domain);
  Process* process = wanted_by;
  if (popped == Pushed::Popped::nothing) {
    if (process != nullptr)
      process->note_problem(problem::mismatched_end, "an NVTX pop with no range open; ignored it.");
    return -1;
  }
  if (popped == Pushed::Popped::around_others && process != nullptr) {
    process->note_problem(problem::nvtx_overlap,
                          "a range was popped while a later one of another domain was open; ended "
                          "that one too, so its time is short. The counts are right.");
  }
  return pushed.depth(domain);
}

inline std::uint64_t start(Domain domain, std::string_view name) {
  Process* process = wanted_by;
  std::uint64_t id = 0;
  if (process == nullptr || process->self.is_forked_child()) return id;
  // A process with no lane counts as having recorded nothing, and writes nothing.
  process->recorder.recording_lane(ranklap_thread_v1);
  with_full_name(domain, name, [&](std::string_view full) {
    id = free_ranges().start(full.substr(0, process->recorder.limits.name), most_names(process));
  });
  return id;
}

inline void end(std::uint64_t id) {
  if (id != 0) free_ranges().end(id);
}

inline void on_demand(Process& process, const Demand& demand) {
  wanted_by = demand.nvtx ? &process : nullptr;
  const std::string_view tool = variable("NVTX_INJECTION64_PATH");
  static bool told = false;  // the runtime's lock is held
  if (!demand.nvtx || tool.find("ranklap-preload") != std::string_view::npos) return;
  if (std::exchange(told, true)) return;
  const std::string message =
      tool.empty() ? "profile.nvtx must be in the string given to `ranklap run`, since NVTX takes "
                     "its tool from the environment."
                   : concat({"NVTX takes one tool at a time, and it has another (", tool,
                             "); left that in place, so profile.nvtx shows nothing. Run without "
                             "the other tool to see the ranges."});
  process.note_problem(problem::nvtx_other_tool, message);
  if (process.self.rank() == 0) warn(message);
}

inline void add_to(Profile& profile, const Settings& settings) {
  if (settings.profile_nvtx) free_ranges().add_to(profile, settings);
}

}  // namespace ranklap::detail::nvtx_tool
