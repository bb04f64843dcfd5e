// comm=world and comm=0-63: a communicator from the configuration alone, made inside MPI_Init.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include <ranklap/mpi/setup.hpp>

namespace ranklap::detail {

// The first rank that `wanted` names and the world lacks. An open range, "8-", ends with the world.
inline std::optional<std::int64_t> rank_outside(const Ranges& wanted, int world_size) {
  for (const auto& [first, last] : wanted.spans) {
    if (first >= world_size) return first;
    if (last >= world_size && last != INT64_MAX) return last;
  }
  return std::nullopt;
}

inline void refuse_comm_option(Runtime& process, const std::string& mistake,
                               bool is_reporting_rank) {
  const bool strict = process.environment->session->process_settings().strict;
  const std::string message = concat(
      {mistake, strict ? "; exiting, since strict is set." : ", so each rank reports alone."});
  process.process.note_problem(problem::bad_configuration, message);
  if (is_reporting_rank) warn(message);
  if (!strict) return;
  // The first rank to exit gets the others killed, so those that stay silent go last.
  if (!is_reporting_rank) sleep_for(2'000'000'000);
  std::fflush(nullptr);
  std::_Exit(1);
}

// Collective on `members` alone, so it cannot be matched with another program's collectives.
inline MPI_Comm communicator_of(std::vector<int>& members) {
  constexpr int rare_tag = 32749;
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  PMPI_Comm_group(MPI_COMM_WORLD, &world);
  PMPI_Group_incl(world, static_cast<int>(members.size()), members.data(), &group);
  PMPI_Comm_create_group(MPI_COMM_WORLD, group, rare_tag, &comm);
  PMPI_Group_free(&group);
  PMPI_Group_free(&world);
  return comm;
}

// Call it straight after MPI_Init, before the program can have a wildcard receive pending.
inline void apply_comm_option() {
  Runtime& process = runtime();
  MpiState& mpi = MpiState::get();
  mpi.learn_identity();
  const std::string value = process.environment->session->process_settings().comm;
  if (value.empty()) return;

  const int rank = process.process.self.rank();
  const int size = process.process.self.world_size();
  const Ranges wanted = parse_ranges(value == "world" ? "0-" : value).value_or(Ranges{});
  std::vector<int> members;
  for (int member = 0; member < size; ++member) {
    if (wanted.contains(member)) members.push_back(member);
  }
  if (const auto outside = rank_outside(wanted, size)) {
    return refuse_comm_option(
        process,
        concat({"comm=", value, " names rank ", *outside, ", but the job has ",
                size == 1 ? "only rank 0" : concat({"ranks 0-", size - 1})}),
        rank == (members.empty() ? 0 : members.front()));
  }
  if (!wanted.contains(rank)) return;

  MPI_Comm own = MPI_COMM_NULL;
  {
    const std::string call = concat({"MPI_Init under ranklap with comm=", value});
    const StallNotice notice = MpiState::stall_notice(call, static_cast<int>(members.size()));
    own = communicator_of(members);
  }
  if (own != MPI_COMM_NULL) mpi.bind(mpi.adopt(own), "", /*from_config=*/true);
}

}  // namespace ranklap::detail
