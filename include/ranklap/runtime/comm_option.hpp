// Implements the options comm=world and comm=0-63, which make a communicator inside MPI_Init, so
// that the program need not bind one.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include <ranklap/runtime/mpi_state.hpp>

namespace ranklap::detail {

// Returns the first rank in `wanted` that MPI_COMM_WORLD lacks, if any. An open range such as "8-"
// ends at the last rank.
inline std::optional<std::int64_t> rank_outside(const Ranges& wanted, int world_size) {
  for (const auto& [first, last] : wanted.spans) {
    if (first >= world_size) return first;
    if (last >= world_size && last != INT64_MAX) return last;
  }
  return std::nullopt;
}

inline void report_bad_comm_option(Runtime& owner, const std::string& mistake,
                                   bool is_reporting_rank) {
  const bool strict = owner.environment->session->process_settings().strict;
  const std::string message = concat(
      {mistake, strict ? "; exiting, since strict is set." : ", so each rank reports alone."});
  owner.process.note_problem(problem::bad_configuration, message);
  if (is_reporting_rank) warn(message);
  if (!strict) return;
  // The launcher kills all ranks when one exits, so the others give the reporting rank time.
  if (!is_reporting_rank) sleep_for(2'000'000'000);
  std::fflush(nullptr);
  std::_Exit(1);
}

// All ranks leave MPI's own start-up at about the same time, so a long wait here is a mistake in
// the option. The ranks that are present cannot go on without the others: they cannot tell a rank
// that will never come from one of release 0.1, which is in the collective call already.
inline Stall stall_in_comm_option(const std::string& value) {
  return {
      concat({"MPI_Init, for the ranks that comm=", value, " names"}),
      "Each of them must run ranklap's MPI wrappers with the same comm=. In a coupled job, name "
      "only this program's ranks, as in comm=0-63. Otherwise check that the variable reaches "
      "every host.",
      /*longest_silence=*/10'000'000'000,
      /*ends_process=*/runtime().environment->session->process_settings().strict};
}

// Makes and binds the communicator that comm= asks for. It must be called straight after MPI_Init,
// before the program can have a wildcard receive pending.
inline void apply_comm_option(MpiState& state) {
  Runtime& owner = runtime();
  state.learn_identity();
  const std::string value = owner.environment->session->process_settings().comm;
  if (value.empty()) return;

  const int rank = owner.process.self.rank();
  const int size = owner.process.self.world_size();
  const Ranges wanted = parse_ranges(value == "world" ? "0-" : value).value_or(Ranges{});
  std::vector<int> members;
  for (int member = 0; member < size; ++member) {
    if (wanted.contains(member)) members.push_back(member);
  }
  if (const auto outside = rank_outside(wanted, size)) {
    return report_bad_comm_option(
        owner,
        concat({"comm=", value, " names rank ", *outside, ", but the job has ",
                size == 1 ? "only rank 0" : concat({"ranks 0-", size - 1})}),
        rank == (members.empty() ? 0 : members.front()));
  }
  if (!wanted.contains(rank)) return;

  PrivateComm* comm = nullptr;
  {
    const auto count = static_cast<int>(members.size());
    const StallNotice notice{stall_in_comm_option(value), count};
    CommHandle own = 0;
    if (state.mpi.create(members.data(), count, &own)) comm = &state.adopt(own);
  }
  if (comm == nullptr) {
    return report_bad_comm_option(owner,
                                  concat({"MPI could not make the communicator for comm=", value}),
                                  rank == members.front());
  }
  state.bind(*comm, "", /*from_config=*/true);
}

}  // namespace ranklap::detail
