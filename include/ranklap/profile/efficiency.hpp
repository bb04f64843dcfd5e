// Computes the efficiencies of the POP model, for a whole run and for a region. They follow from
// each rank's time outside MPI, u, and from the elapsed time, T.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

#include <ranklap/base/metric_names.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

// The figures are fractions from 0 to 1.
struct Efficiency {
  double mean_outside_ns = 0;  // mean(u)
  double max_outside_ns = 0;   // max(u)
  double elapsed_ns = 0;       // T
  double coupled_ns = 0;  // the busiest rank's wait for other programs, which the command finds

  double communication_ns() const {
    return std::max(elapsed_ns - max_outside_ns - coupled_ns, 0.0);
  }

  double load_balance() const { return ratio(mean_outside_ns, max_outside_ns); }
  double communication() const {
    return ratio(max_outside_ns, max_outside_ns + communication_ns());
  }
  double coupling() const { return ratio(max_outside_ns + communication_ns(), elapsed_ns); }
  double parallel() const { return load_balance() * communication() * coupling(); }

  static double ratio(double part, double whole) { return whole > 0 ? part / whole : 1; }
};

// The times are put in order, since those of a view or an edited file may contradict each other.
inline Efficiency efficiency_of(const Spread& outside, int rank_count, double elapsed_ns) {
  const double most = std::min(static_cast<double>(outside.max), elapsed_ns);
  return {std::min(outside.sum / rank_count, most), most, elapsed_ns};
}

// Returns a metric of whole ranks if it lists the value of every rank, and otherwise null.
inline const Measure* measure_of_all_ranks(const Profile& profile, const char* name) {
  const auto found = profile.measures.find(name);
  const bool is_complete =
      found != profile.measures.end() && found->second.per_rank.size() == profile.ranks.size();
  return is_complete ? &found->second : nullptr;
}

// Returns whether every rank timed its MPI calls. One rank of a larger job does not count, since it
// alone says nothing about the balance.
inline bool has_efficiency(const Profile& profile) {
  return (profile.ranks.size() > 1 || profile.world_size == 1) && !profile.ranks.empty() &&
         measure_of_all_ranks(profile, time_in_mpi_metric) != nullptr &&
         measure_of_all_ranks(profile, time_outside_mpi_metric) != nullptr;
}

// Returns the efficiency between MPI_Init and MPI_Finalize. The elapsed time is the longest of any
// rank, so a rank that reaches MPI_Finalize early lowers the load balance.
inline std::optional<Efficiency> efficiency_of(const Profile& profile) {
  if (!has_efficiency(profile)) return std::nullopt;
  const Measure& inside = profile.measures.at(time_in_mpi_metric);
  const Measure& outside = profile.measures.at(time_outside_mpi_metric);
  double elapsed = 0;
  for (std::size_t i = 0; i < profile.ranks.size(); ++i) {
    elapsed = std::max(elapsed, static_cast<double>(inside.per_rank[i].second) +
                                    static_cast<double>(outside.per_rank[i].second));
  }
  return efficiency_of(outside.value, outside.rank_count, elapsed);
}

// Returns the efficiency of a region that holds MPI calls, over the ranks that entered it.
inline std::optional<Efficiency> efficiency_of(const Profile& profile, const Region& region) {
  if (!region.outside_mpi_ns || !has_efficiency(profile)) return std::nullopt;
  return efficiency_of(*region.outside_mpi_ns, region.rank_count,
                       static_cast<double>(region.inclusive_ns.max));
}

}  // namespace ranklap::detail
