// Says how many of the bytes that the ranks read and wrote no region has, with profile.io.
#pragma once

#include <algorithm>
#include <map>
#include <string>

#include <ranklap/base/metric_names.hpp>
#include <ranklap/base/text.hpp>
#include <ranklap/base/units.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

inline double sum_in(const std::map<std::string, Measure>& measures, const char* name) {
  const auto found = measures.find(name);
  return found == measures.end() ? 0 : found->second.value.sum;
}

// Returns the most bytes that all ranks may have sent through MPI's sockets. What one rank writes
// to those another reads, and none of it is stored.
inline double socket_bytes(const Profile& profile) {
  const auto& usage = profile.rank_usage;
  const double unstored = sum_in(usage, rank_usage::written) - sum_in(usage, rank_usage::stored);
  return profile.world_size > 1 ? std::clamp(unstored, 0.0, sum_in(usage, rank_usage::read)) : 0;
}

// Returns an empty text if there is nothing to say.
inline std::string note_on_bytes_in_no_region(const Profile& profile) {
  const double all_read = sum_in(profile.measures, "io.rank.read");
  const double all_written = sum_in(profile.measures, "io.rank.written");
  double read = all_read;
  double written = all_written;
  for (const Region& region : profile.regions) {
    read -= sum_in(region.counters, "io.bytes.read");
    written -= sum_in(region.counters, "io.bytes.written");
  }
  const double sockets = std::max(std::min({read, written, socket_bytes(profile)}), 0.0);
  constexpr double mebibyte = 1024 * 1024;
  std::string text;
  // Any program reads some MiB as it and MPI start.
  const double few_read = 4 * mebibyte * static_cast<double>(profile.ranks.size());
  if (read - sockets >= std::max(few_read, 0.05 * all_read))
    text = concat({bytes_text(read - sockets), " read"});
  if (written - sockets >= std::max(mebibyte, 0.05 * all_written))
    append(text, {text.empty() ? "" : " and ", bytes_text(written - sockets), " written"});
  if (text.empty() || profile.regions.empty()) return {};
  return concat({text,
                 " are in no region here. That is so for bytes outside the measured regions, and "
                 "for those of a thread without regions, such as the one that serves "
                 "MPI_File_iwrite."});
}

}  // namespace ranklap::detail
