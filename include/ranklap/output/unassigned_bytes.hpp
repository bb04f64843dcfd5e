// Says how many of the bytes that the ranks read and wrote no region has, with profile.io.
#pragma once

#include <string>

#include <ranklap/base/text.hpp>
#include <ranklap/base/units.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

// Returns 0 where they are few, since any program reads some MiB as it and MPI start.
inline double bytes_in_no_region(const Profile& profile, bool written) {
  const auto total = profile.measures.find(written ? "io.rank.written" : "io.rank.read");
  if (total == profile.measures.end()) return 0;
  const std::string name = written ? "io.bytes.written" : "io.bytes.read";
  double bytes = total->second.value.sum;
  for (const Region& region : profile.regions) {
    const auto counter = region.counters.find(name);
    if (counter != region.counters.end()) bytes -= counter->second.value.sum;
  }
  const double few = (written ? 1.0 : 4.0 * total->second.rank_count) * 1024 * 1024;
  return bytes >= few && bytes >= 0.05 * total->second.value.sum ? bytes : 0;
}

// Returns an empty text if there is nothing to say.
inline std::string note_on_bytes_in_no_region(const Profile& profile) {
  std::string text;
  for (const bool written : {false, true}) {
    if (const double bytes = bytes_in_no_region(profile, written); bytes > 0)
      append(text,
             {text.empty() ? "" : " and ", bytes_text(bytes), written ? " written" : " read"});
  }
  if (text.empty() || profile.regions.empty()) return {};
  return concat({text,
                 " are in no region here. That is so for bytes outside the measured regions, and "
                 "for those of a thread without regions, such as the one that serves "
                 "MPI_File_iwrite."});
}

}  // namespace ranklap::detail
