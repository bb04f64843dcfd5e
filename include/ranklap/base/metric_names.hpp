// These are the names of ranklap's own metrics, which a program's counts may not take.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include <ranklap/base/text.hpp>

namespace ranklap::detail {

// A region that several threads ran has these two. The second is 1 - mean / max of their times.
inline constexpr const char* thread_count_metric = "threads.count";
inline constexpr const char* thread_imbalance_metric = "threads.imbalance";

inline bool is_thread_metric(std::string_view name) noexcept {
  return name == thread_count_metric || name == thread_imbalance_metric;
}

// These two divide each rank's time between MPI_Init and MPI_Finalize.
inline constexpr const char* time_in_mpi_metric = "mpi.time.inside";
inline constexpr const char* time_outside_mpi_metric = "mpi.time.outside";

inline constexpr const char* queued_time_metric = "cpu.rank.queued";

// These are the keys of Profile::rank_usage.
namespace rank_usage {
inline constexpr const char* queued = "queued";
inline constexpr const char* asleep = "asleep";
inline constexpr const char* system = "system";
inline constexpr const char* read = "read";
inline constexpr const char* written = "written";
inline constexpr const char* stored = "stored";
inline constexpr const char* communicator = "mpi.ranks.";  // as in mpi.ranks.0-63
}  // namespace rank_usage

// The list is fixed, so that ranks with different options or sources refuse the same names.
inline bool is_built_in_metric(std::string_view name) noexcept {
  constexpr std::array<std::string_view, 15> names = {
      "cpu.time",          "cpu.preemptions",       "mem.growth",         "mem.highwatermark",
      "io.bytes.read",     "io.bytes.written",      "io.rank.read",       "io.rank.written",
      "mpi.share",         "mpi.bytes.sent",        "mpi.bytes.received", "mpi.bytes.collective",
      "mpi.messages.sent", "mpi.messages.received", "mpi.collectives"};
  return std::find(names.begin(), names.end(), name) != names.end() || is_thread_metric(name) ||
         name == time_in_mpi_metric || name == time_outside_mpi_metric ||
         name == queued_time_metric || starts_with(name, "kokkos.highwatermark.");
}

}  // namespace ranklap::detail
