// What `ranklap where` may conclude about a launch. docs/hangs.md says what each kind means.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace ranklap::command {

enum class VerdictKind {
  progressing,
  finished,
  crashed,
  killed,
  out_of_memory,
  deadlock,
  possible_deadlock,
  collective_mismatch,
  slow_io,
  blocked,
  busy,
  absent,
  transport,
  unknown
};

inline std::string_view name_of(VerdictKind kind) {
  constexpr std::array<std::string_view, 14> names = {"progressing",
                                                      "finished",
                                                      "crashed",
                                                      "killed",
                                                      "out-of-memory",
                                                      "deadlock",
                                                      "possible-deadlock",
                                                      "collective-mismatch",
                                                      "slow-io",
                                                      "blocked",
                                                      "busy",
                                                      "absent",
                                                      "transport",
                                                      "unknown"};
  return names[static_cast<std::size_t>(kind)];
}

struct Verdict {
  VerdictKind kind = VerdictKind::unknown;
  std::vector<int> ranks;  // world ranks, sorted
  // One paragraph of whole sentences. It holds users' text as it is, so the caller escapes
  // it for its format.
  std::string text;
};

}  // namespace ranklap::command
