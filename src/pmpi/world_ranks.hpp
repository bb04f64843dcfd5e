// Translates the ranks of a communicator to world ranks, in a program that has called MPI_Init and
// in one that uses MPI's sessions. The second kind must never touch MPI_COMM_WORLD.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <vector>

#include <ranklap/mpi/transport.hpp>
#include <ranklap/runtime/client/table_memory.hpp>
#include <ranklap/system/dynamic_linking.hpp>
#include <ranklap/system/mutex.hpp>

#include "call_arguments.hpp"

namespace ranklap::detail {

// The preload library may be built with an <mpi.h> that has no sessions and run with an MPI that
// has. So their functions are looked up by name, and a session has the type of a communicator,
// which is represented alike in every MPI.
using SessionHandle = MPI_Comm;

// Returns the session that the argument at `position` points to.
inline SessionHandle session_at(const CallArguments& arguments, std::size_t position) {
  if (!arguments.is_fortran()) return *arguments.array<SessionHandle>(position);
  const auto convert =
      reinterpret_cast<SessionHandle (*)(mpi::FortranInt)>(global_symbol("PMPI_Session_f2c"));
  const int given = arguments.integer(position);
  return convert != nullptr ? convert(given) : mpi::cast_handle<SessionHandle>(Word(given));
}

// A translation can take time in proportion to the communicator's size, so the answers are cached
// in an attribute, which MPI deletes with the communicator.
class WorldRanks {
 public:
  // Returns the world rank, or nothing if `comm` has no such rank. The program's own call reports
  // that error.
  std::optional<int> of(MPI_Comm comm, int rank) {
    if (comm == MPI_COMM_WORLD) return rank;
    if (comm == MPI_COMM_NULL || to_word(comm) == 0) return std::nullopt;
    const Lock lock{mutex_};
    Cache& known = cache_of(comm);
    if (const auto entry = known.ranks.find(rank); entry != known.ranks.end()) return entry->second;
    const std::optional<int> world = translate(comm, rank);
    if (known.memory.add(cache_entry_size, Dropped::nothing)) known.ranks.emplace(rank, world);
    return world;
  }

  void add_session(SessionHandle session) {
    const Lock lock{mutex_};
    sessions_.push_back(session);
  }

  void remove_session(SessionHandle session) {
    const Lock lock{mutex_};
    sessions_.erase(std::remove(sessions_.begin(), sessions_.end(), session), sessions_.end());
  }

  // This must come before a session or the world is finalised. MPI may shut down then and start
  // again later, and Open MPI does not shut down while a key exists.
  void free_key() {
    const Lock lock{mutex_};
    if (key_ != MPI_KEYVAL_INVALID) PMPI_Comm_free_keyval(&key_);
  }

 private:
  struct Cache {
    std::unordered_map<int, std::optional<int>> ranks;
    TableMemory memory;
  };
  static constexpr std::size_t cache_entry_size = 48;

  Cache& cache_of(MPI_Comm comm) {
    if (key_ == MPI_KEYVAL_INVALID)
      PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &key_, nullptr);
    void* known = nullptr;
    int found = 0;
    PMPI_Comm_get_attr(comm, key_, static_cast<void*>(&known), &found);
    if (found == 0) {
      known = new Cache;
      PMPI_Comm_set_attr(comm, key_, known);
    }
    return *static_cast<Cache*>(known);
  }

  static int forget(MPI_Comm /*comm*/, int /*key*/, void* known, void* /*extra*/) {
    static_cast<Cache*>(known)->memory.clear();
    delete static_cast<Cache*>(known);
    return MPI_SUCCESS;
  }

  // Returns a new group of all the launch's ranks, or MPI_GROUP_NULL if there is no way to get one.
  MPI_Group world_group() const {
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

  std::optional<int> translate(MPI_Comm comm, int rank) const {
    MPI_Group world = world_group();
    if (world == MPI_GROUP_NULL) return std::nullopt;
    int is_inter = 0;
    MPI_Group group = MPI_GROUP_NULL;
    PMPI_Comm_test_inter(comm, &is_inter);
    is_inter != 0 ? PMPI_Comm_remote_group(comm, &group) : PMPI_Comm_group(comm, &group);
    int size = 0;
    int found = MPI_UNDEFINED;
    PMPI_Group_size(group, &size);
    if (rank < size) PMPI_Group_translate_ranks(group, 1, &rank, world, &found);
    PMPI_Group_free(&group);
    PMPI_Group_free(&world);
    if (rank >= size) return std::nullopt;
    // A rank of another MPI_COMM_WORLD keeps its number.
    return found == MPI_UNDEFINED ? rank : found;
  }

  Mutex mutex_;
  int key_ = MPI_KEYVAL_INVALID;
  std::vector<SessionHandle> sessions_;  // These are the program's open sessions.
};

}  // namespace ranklap::detail
