// Implements profile.nvtx, which records the program's own NVTX ranges as regions. A range in a
// domain is named "domain:name", as Nsight Systems names it.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include <ranklap/annotate.hpp>
#include <ranklap/record/full_names.hpp>
#include <ranklap/runtime/client/process.hpp>
#include <ranklap/sources/nvtx_start_end_ranges.hpp>
#include <ranklap/sources/pushed_regions.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail::nvtx_tool {

// NVTX's handles are pointers to interned strings. The default domain is null.
using Domain = const std::string*;
using Registered = const std::string*;

inline std::atomic<bool> wanted{false};

inline StartEndRanges& start_end_ranges() {
  static StartEndRanges& ranges = *new StartEndRanges;
  return ranges;
}

inline std::size_t max_names() {
  const std::optional<ProcessInfo> process = wanted ? client::process_info() : std::nullopt;
  return process ? process->max_paths : SIZE_MAX;
}

// Returns the one copy of `text`, which is never freed. Past `limit` or max_memory, new texts share
// a marker.
inline const std::string* intern(std::string_view text, std::size_t limit) {
  static Mutex mutex;
  static auto& texts = *new std::set<std::string, std::less<>>;
  static TableMemory memory;
  const Lock lock{mutex};
  if (const auto known = texts.find(text); known != texts.end()) return &*known;
  if (texts.size() >= limit) {
    text = "(past max_paths)";
  } else if (!memory.add(96 + text.size(), Dropped::nvtx_name)) {
    text = "(past max_memory)";
  }
  return &*texts.emplace(text).first;
}

// Converts a wide string, which has one code point in each wchar_t. A value that is not a character
// comes out as invalid UTF-8, which reports show escaped.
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

inline std::string_view utf8_of(const char* text) { return label_of(text).text; }

template <class Use>
void with_full_name(Domain domain, std::string_view name, const Use& use) {
  domain == nullptr ? use(name) : use(concat({*domain, ":", name}));
}

// Returns the new range's depth in its domain, from 0.
inline int push(Domain domain, std::string_view name) {
  auto& pushed = PushedRegions<StartEndRanges>::of_this_thread();
  const int depth = pushed.depth(domain);
  with_full_name(domain, name, [&](std::string_view full) {
    const Label label{full.data(), full.size(), RegionKind::nvtx};
    pushed.push(wanted ? &label : nullptr, domain);
  });
  return depth;
}

// Returns the depth of the range that ended, or -1 if none was open.
inline int pop(Domain domain) {
  using Pushed = PushedRegions<StartEndRanges>;
  Pushed& pushed = Pushed::of_this_thread();
  const Pushed::Popped popped = pushed.pop(domain);
  if (popped == Pushed::Popped::nothing) {
    if (wanted)
      client::note_problem(problem::mismatched_end, "an NVTX pop with no range open; ignored it.");
    return -1;
  }
  if (popped == Pushed::Popped::closed_others && wanted) {
    client::note_problem(problem::nvtx_overlap,
                         "a range was popped while a later one of another domain was open; ended "
                         "that one too, so its time is short. The counts are right.");
  }
  return pushed.depth(domain);
}

inline std::uint64_t start(Domain domain, std::string_view name) {
  const std::optional<ProcessInfo> process = wanted ? client::process_info() : std::nullopt;
  std::uint64_t id = 0;
  if (!process || process->is_forked_child) return id;
  client::call(&RuntimeTable::mark_as_recorded, &ranklap_thread_state_v1);
  with_full_name(domain, name, [&](std::string_view full) {
    if (full.size() > process->max_name) {
      client::note_problem(
          problem::max_name,
          "the name of an NVTX range is too long; cut it. Raise max_name to keep more.");
    }
    const CutName cut{{full.data(), full.size(), RegionKind::nvtx}, process->max_name};
    id = start_end_ranges().start({cut.label().text, cut.label().size}, process->max_paths);
  });
  return id;
}

inline void end(std::uint64_t id) {
  if (id != 0) guarded([&] { start_end_ranges().end(id); });
}

inline void apply_options(const ChannelOptions* options) noexcept {
  wanted = options->has("profile.nvtx");
  const std::string_view tool = env_variable("NVTX_INJECTION64_PATH");
  static bool has_warned = false;  // guarded by the runtime's lock
  if (!wanted || tool.find("ranklap-preload") != std::string_view::npos) return;
  if (std::exchange(has_warned, true)) return;
  guarded([&] {
    client::announce_problem(
        problem::nvtx_other_tool,
        tool.empty() ? "profile.nvtx must be in the string given to `ranklap run`, since NVTX "
                       "takes its tool from the environment."
                     : concat({"NVTX takes one tool at a time, and it has another (", tool,
                               "); left that in place, so profile.nvtx shows nothing. Run without "
                               "the other tool to see the ranges."}));
  });
}

inline void add_to_report(Report* report, const ChannelOptions* options) noexcept {
  if (options->has("profile.nvtx")) guarded([&] { start_end_ranges().add_to(report); });
}

}  // namespace ranklap::detail::nvtx_tool
