// Says why a job is stuck. It follows who waits for whom, to the ranks that hold the others up.
// docs/hangs.md says what each verdict means.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/profile/profile.hpp>

namespace ranklap::command {

enum class VerdictKind {
  deadlock,
  collective_mismatch,
  slow_io,
  blocked,
  busy,
  absent,
  transport,
  unknown
};

inline std::string_view name_of(VerdictKind kind) {
  constexpr std::array<std::string_view, 8> names = {
      "deadlock", "collective-mismatch", "slow-io", "blocked", "busy",
      "absent",   "transport",           "unknown"};
  return names[static_cast<std::size_t>(kind)];
}

struct Verdict {
  VerdictKind kind = VerdictKind::unknown;
  std::vector<int> ranks;  // world ranks, sorted
  // One paragraph of whole sentences. It holds users' text as it is, so the caller escapes
  // it for its format.
  std::string text;
};

// What the files of one launch say, for all its programs together.
struct LaunchSaves {
  // The latest saves, one for each rank, in any order. To save memory, the caller may
  // first clear their regions, loops and metadata, and the threads' native stacks.
  std::vector<Profile> saves;
  // The paths of the files that could not be read. A name tells the file's rank.
  std::vector<std::string> damaged_files;
};

Verdict verdict_of(const LaunchSaves& launch);

}  // namespace ranklap::command
