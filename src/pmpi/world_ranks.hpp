// Translates the ranks of a communicator to world ranks, in a program that has called MPI_Init and
// in one that uses MPI's sessions. The second kind must never touch MPI_COMM_WORLD.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <vector>

#include <ranklap/mpi/transport.hpp>
#include <ranklap/system/dynamic_linking.hpp>
#include <ranklap/system/mutex.hpp>

#include "call_arguments.hpp"

namespace ranklap::detail {

// The preload library may be built with an <mpi.h> that has no sessions and run with an MPI that
// has. So their functions are looked up by name, and a session has the type of a communicator,
// which is represented alike in every MPI.
using SessionHandle = MPI_Comm;

inline SessionHandle session_of(const CallArguments& arguments) {
  if (!arguments.is_fortran()) return *from_word<SessionHandle*>(arguments.word(Arg::session));
  const auto convert =
      reinterpret_cast<SessionHandle (*)(mpi::FortranInt)>(global_symbol("PMPI_Session_f2c"));
  const int given = arguments.integer(Arg::session);
  return convert != nullptr ? convert(given) : mpi::cast_handle<SessionHandle>(Word(given));
}

inline std::uint64_t mix_into(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15U + 1;
  return hash ^ hash >> 29U;
}

// A RankList holds world ranks in their order in a group, as ranges with a step. So a row or a
// column of any grid is one range.
struct RankList {
  struct Range {
    int first;
    int count;
    int step;
  };

  void add(int rank) {
    ++size;
    if (!ranges.empty()) {
      Range& last = ranges.back();
      if (last.count == 1) last.step = rank - last.first;
      if (rank == last.first + std::int64_t{last.count} * last.step) {
        ++last.count;
        return;
      }
    }
    ranges.push_back({rank, 1, 1});
  }

  // Returns -1 if the list has no such index.
  int at(int index) const {
    if (index < 0) return -1;
    for (const Range& range : ranges) {
      if (index < range.count) return range.first + index * range.step;
      index -= range.count;
    }
    return -1;
  }

  RankList sorted() const {
    if (ranges.size() == 1 && ranges.front().step > 0) return *this;
    std::vector<int> ranks;
    for (const Range& range : ranges) {
      for (int i = 0; i < range.count; ++i) ranks.push_back(range.first + i * range.step);
    }
    std::sort(ranks.begin(), ranks.end());
    RankList list;
    for (const int rank : ranks) list.add(rank);
    return list;
  }

  std::uint64_t hash() const {
    std::uint64_t result = 0;
    for (const Range& range : ranges) {
      for (const int number : {range.first, range.count, range.step})
        result = mix_into(result, static_cast<std::uint64_t>(number));
    }
    return result;
  }

  std::vector<Range> ranges;
  int size = 0;
};

struct Members {
  RankList local;
  RankList remote;  // of an intercommunicator
  // Some member belongs to another MPI_COMM_WORLD, as after MPI_Comm_spawn. It keeps its number in
  // the group.
  bool has_other_launch = false;

  // Returns the ranks that the arguments of a send or a receive refer to.
  const RankList& peers() const { return remote.size > 0 ? remote : local; }
};

class WorldRanks {
 public:
  Members members_of(MPI_Comm comm) {
    Members members;
    if (comm == MPI_COMM_WORLD) {
      PMPI_Comm_size(comm, &members.local.size);
      members.local.ranges = {{0, members.local.size, 1}};
      return members;
    }
    MPI_Group world = world_group();
    if (world == MPI_GROUP_NULL) return members;
    int is_inter = 0;
    MPI_Group group = MPI_GROUP_NULL;
    if (PMPI_Comm_test_inter(comm, &is_inter) == MPI_SUCCESS &&
        PMPI_Comm_group(comm, &group) == MPI_SUCCESS)
      members.local = translate_and_free(group, world, members.has_other_launch);
    if (is_inter != 0 && PMPI_Comm_remote_group(comm, &group) == MPI_SUCCESS)
      members.remote = translate_and_free(group, world, members.has_other_launch);
    PMPI_Group_free(&world);
    return members;
  }

  Members members_of_group(MPI_Group given) {
    Members members;
    MPI_Group world = world_group();
    if (world == MPI_GROUP_NULL) return members;
    members.local = translate(given, world, members.has_other_launch);
    PMPI_Group_free(&world);
    return members;
  }

  // Returns the world ranks of a communicator's first and last member, which is far quicker than
  // all. They are negative for an intercommunicator, and for one as large as the world.
  std::array<int, 2> ends_of_part(MPI_Comm comm) {
    std::array<int, 2> found{-1, -1};
    MPI_Group world = world_group();
    if (world == MPI_GROUP_NULL) return found;
    int is_inter = 0;
    MPI_Group group = MPI_GROUP_NULL;
    if (PMPI_Comm_test_inter(comm, &is_inter) == MPI_SUCCESS && is_inter == 0 &&
        PMPI_Comm_group(comm, &group) == MPI_SUCCESS) {
      int size = 0;
      int world_size = 0;
      PMPI_Group_size(group, &size);
      PMPI_Group_size(world, &world_size);
      std::array<int, 2> ends{0, size - 1};
      if (size < world_size) PMPI_Group_translate_ranks(group, 2, ends.data(), world, found.data());
      PMPI_Group_free(&group);
    }
    PMPI_Group_free(&world);
    return found;
  }

  void add_session(SessionHandle session) {
    const Lock lock{mutex_};
    sessions_.push_back(session);
  }

  void remove_session(SessionHandle session) {
    const Lock lock{mutex_};
    sessions_.erase(std::remove(sessions_.begin(), sessions_.end(), session), sessions_.end());
  }

 private:
  // Returns a new group of all the launch's ranks, or MPI_GROUP_NULL if there is no way to get one.
  MPI_Group world_group() {
    const Lock lock{mutex_};
    MPI_Group world = MPI_GROUP_NULL;
    const MpiPhase phase = mpi::phase();
    if (phase != MpiPhase::not_initialised && phase != MpiPhase::finalised) {
      PMPI_Comm_group(MPI_COMM_WORLD, &world);
    } else if (!sessions_.empty()) {
      const auto group_of = reinterpret_cast<int (*)(SessionHandle, const char*, MPI_Group*)>(
          global_symbol("PMPI_Group_from_session_pset"));
      if (group_of != nullptr) group_of(sessions_.back(), "mpi://WORLD", &world);
    }
    return world;
  }

  static RankList translate_and_free(MPI_Group group, MPI_Group world, bool& has_other_launch) {
    RankList list = translate(group, world, has_other_launch);
    PMPI_Group_free(&group);
    return list;
  }

  static RankList translate(MPI_Group group, MPI_Group world, bool& has_other_launch) {
    int size = 0;
    PMPI_Group_size(group, &size);
    std::vector<int> own(static_cast<std::size_t>(size));
    std::vector<int> found(own.size());
    std::iota(own.begin(), own.end(), 0);
    if (size > 0) PMPI_Group_translate_ranks(group, size, own.data(), world, found.data());
    RankList list;
    for (const int rank : found) {
      has_other_launch = has_other_launch || rank == MPI_UNDEFINED;
      list.add(rank == MPI_UNDEFINED ? list.size : rank);
    }
    return list;
  }

  Mutex mutex_;
  std::vector<SessionHandle> sessions_;  // the program's open ones
};

RANKLAP_DETAIL_LOCAL inline WorldRanks& world_ranks() {
  static WorldRanks& instance = *new WorldRanks;
  return instance;
}

}  // namespace ranklap::detail
