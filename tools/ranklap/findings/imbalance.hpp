// Finds the region in which ranks differ most, and the one in which the others wait as a result.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include <ranklap/profile/profile.hpp>

namespace ranklap::command {

// Returns the time that would be saved if the slowest rank took only the mean.
inline double lost_to_imbalance(const Spread& time, int rank_count) {
  return std::max(0.0, static_cast<double>(time.max) - time.sum / rank_count);
}

struct Imbalance {
  int region = no_parent;  // no_parent stands for all the time outside MPI
  bool in_self = false;    // or else in the inclusive time, less any MPI calls inside
  Spread time;
  int rank_count = 1;
  bool is_slight = false;

  double mean() const { return time.sum / rank_count; }
  double loss() const { return lost_to_imbalance(time, rank_count); }
};

// Returns nothing if all ranks took the same time.
std::optional<Imbalance> find_imbalance(const Profile& profile);

// Returns whether the ranks' times in a region differ mostly by MPI calls, shown or hidden.
bool differs_in_mpi(const Region& region);

// Returns whether the ranks are known to be idle for far less time than uneven work in one region
// would leave them. Then the quick ranks have more to do elsewhere. A rank is idle in MPI, also
// while it waits in MPI_Init, and once it has finished.
bool is_made_up_for(const Profile& profile, double loss);

// Returns the region in which the others seem to wait for the slowest rank, or no_parent. Times
// alone cannot prove which of two regions works and which waits; an MPI call settles it.
int find_waiting_for(const Profile& profile, const Imbalance& imbalance);

// Returns how much longer the other ranks are in MPI than this one, on average, or 0 if unknown.
double others_extra_time_in_mpi(const Profile& profile, int rank);

// Returns the call in which the ranks spend the most time beyond the quickest's, or no_parent. A
// rank that never makes the call is the quickest.
int find_longest_wait_in_mpi(const Profile& profile);

// Returns an MPI call in which most ranks wait for one, or no_parent.
int find_waiting_without_cause(const Profile& profile);

// Returns for each region whether its inclusive time, or its self time, looks like waiting.
std::vector<bool> waiting_regions(const Profile& profile, Spread Region::*times);

}  // namespace ranklap::command
