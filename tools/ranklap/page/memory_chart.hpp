// Draws the resident memory of a few ranks over time, as SVG: those of the verdict, the largest,
// and a typical one.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "verdict/evidence_words.hpp"

namespace ranklap::command {

inline Heartbeats charted_ranks(const LaunchEvidence& launch, const std::vector<int>& in_verdict) {
  Heartbeats all;
  for (const RankEvidence& evidence : launch) {
    if (evidence.beat != nullptr && evidence.beat->history_size > 1) all.push_back(evidence.beat);
  }
  if (all.empty()) return all;
  std::stable_sort(all.begin(), all.end(), [](const auto* a, const auto* b) {
    return a->memory.resident_bytes > b->memory.resident_bytes;
  });
  const auto named = std::find_if(all.begin(), all.end(), [&](const auto* beat) {
    return std::binary_search(in_verdict.begin(), in_verdict.end(), beat->rank);
  });
  Heartbeats chosen;
  for (const auto* beat : {named != all.end() ? *named : all[0], all[0], all[all.size() / 2]}) {
    if (std::count(chosen.begin(), chosen.end(), beat) == 0) chosen.push_back(beat);
  }
  return chosen;
}

// Returns an empty text if no rank has a history. The result holds none of the user's text.
inline std::string memory_chart(const LaunchEvidence& launch, const std::vector<int>& in_verdict) {
  const Heartbeats beats = charted_ranks(launch, in_verdict);
  if (beats.empty()) return "";
  double seconds = 1e-3;
  double bytes = 1;
  for (const auto* beat : beats) {
    for (std::size_t i = 0; i < beat->history_size; ++i) {
      seconds = std::max(seconds, double{beat->history[i].seconds});
      bytes = std::max(bytes, double{beat->history[i].resident_bytes});
    }
  }
  // The limit is shared, so the line is where the first rank would meet it.
  const detail::MemoryUse& memory = beats.front()->memory;
  const auto room = static_cast<double>(memory.limit_bytes - memory.used_bytes);
  const double ceiling = static_cast<double>(memory.resident_bytes) + std::max(room, 0.0);
  const bool shows_limit = memory.limit_bytes > 0 && ceiling < 3 * bytes;
  if (shows_limit) bytes = std::max(bytes, ceiling);
  const auto point = [&](double time, double size) {
    return concat({fixed(100 * time / seconds, 1), ",", fixed(100 - 100 * size / bytes, 1), " "});
  };
  std::string lines;
  std::string key;
  const auto add = [&](const std::string& style, const std::string& points,
                       const std::string& label) {
    append(lines, {"<polyline class=\"", style, "\" points=\"", points, "\"/>"});
    append(key, {" <span class=\"", style, "\">", label, "</span>"});
  };
  for (std::size_t line = 0; line < beats.size(); ++line) {
    const LastHeartbeat& beat = *beats[line];
    std::string points;
    for (std::size_t i = 0; i < beat.history_size; ++i)
      points += point(double{beat.history[i].seconds}, double{beat.history[i].resident_bytes});
    add(concat({"line-", line + 1}), points,
        concat({"rank ", beat.rank, ": ", size_text(beat.memory.resident_bytes)}));
  }
  if (shows_limit) {
    add("limit", point(0, ceiling) + point(seconds, ceiling),
        concat({"where rank ", beats.front()->rank, " fills ", limit_text(memory)}));
  }
  return concat({"<figure><figcaption><b>Memory</b>", key, "</figcaption><small>", size_text(bytes),
                 "</small><svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\" role=\"img\" "
                 "aria-label=\"Resident memory over time\">",
                 lines, "</svg><small>0</small><small>after ", long_duration_text(seconds * 1e9),
                 "</small></figure>\n"});
}

}  // namespace ranklap::command
