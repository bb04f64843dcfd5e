// Follows the calls that make and free communicators, files and windows. Ranks agree on an id
// without communicating: it comes from the parent's id, the members, and the order of creation.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <memory>
#include <utility>

#include <ranklap/system/guarded.hpp>

#include "pending_calls.hpp"

#pragma GCC visibility push(hidden)
namespace ranklap::detail {

inline std::shared_ptr<const Members> members_of(MPI_Comm comm) {
  return Communicators::share(world_ranks().members_of(comm));
}

// Runs when MPI_Init has returned, or at the first use of either if that call was not tracked.
inline void add_predefined_communicators() {
  static Mutex mutex;
  const Lock lock{mutex};
  if (find_communicator(to_word(MPI_COMM_WORLD)) != nullptr) return;
  int level = MPI_THREAD_MULTIPLE;
  PMPI_Query_thread(&level);
  const std::array<int, 4> levels = {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED,
                                     MPI_THREAD_MULTIPLE};
  set_relaxed(
      watch.thread_level,
      static_cast<int>(std::find(levels.begin(), levels.end() - 1, level) - levels.begin()));
  set_relaxed(calls_may_overlap, level == MPI_THREAD_MULTIPLE);
  if (relaxed_enum(watch.phase) < Phase::running) set_relaxed_enum(watch.phase, Phase::running);
  constexpr std::uint64_t world_id = 1;
  communicators().add(to_word(MPI_COMM_WORLD), world_id, "MPI_COMM_WORLD",
                      members_of(MPI_COMM_WORLD));
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const auto self = Communicators::share({{{{rank, 1, 1}}, 1}, {}});
  if (self) {
    communicators().add(to_word(MPI_COMM_SELF), mix_into(0, self->local.hash()), "MPI_COMM_SELF",
                        self);
  }
}

// Makes a record, with no id, for a communicator whose creation the wrappers did not see.
[[gnu::noinline]] inline Communicator* add_unseen_communicator(MPI_Comm comm) noexcept {
  Communicator* record = nullptr;
  if (comm == MPI_COMM_NULL || to_word(comm) == 0 || watch_memory.has_run_out()) return record;
  if (comm == MPI_COMM_WORLD || comm == MPI_COMM_SELF) {
    // Outside these two phases, the program's own call reports its mistake.
    const MpiPhase phase = mpi::phase();
    if (phase == MpiPhase::usable || phase == MpiPhase::wrong_thread)
      guarded(add_predefined_communicators);
    return find_communicator(to_word(comm));
  }
  guarded([&] { record = communicators().add(to_word(comm), 0, nullptr, members_of(comm)); });
  return record;
}

inline Communicator* communicator_of(MPI_Comm comm) noexcept {
  Communicator* const known = find_communicator(to_word(comm));
  return known != nullptr ? known : add_unseen_communicator(comm);
}

[[gnu::noinline]] inline void retire_handle(Word handle) noexcept {
  guarded([&] { communicators().retire(handle); });
}

// `parent` is null if the call has none, or if it is unknown.
inline std::uint64_t id_of_new_handle(const CallArguments& arguments, const Communicator* parent,
                                      const Members& members) {
  const Action action = arguments.plan().action;
  // The sum is the same in both groups of an intercommunicator.
  const std::uint64_t key = members.local.hash() + members.remote.hash();
  if (relaxed(watch.has_missed_calls)) return 0;
  const auto next_id_with_tag = [&](std::uint64_t hash) {
    const auto tag = static_cast<std::uint64_t>(arguments.integer(Arg::tag));
    return communicators().next_id_for(mix_into(hash, tag));
  };
  if (action == Action::join_groups) return next_id_with_tag(key);
  if (!arguments.has(Arg::comm)) return communicators().next_id_for(key);
  if (parent == nullptr || parent->id == 0) return 0;
  if (action == Action::make_from_group) return next_id_with_tag(mix_into(parent->id, key));
  return mix_into(mix_into(parent->id, key), relaxed(parent->collectives));
}

// Only its members call for a communicator that is made from a group, so the call counts as its own
// first collective. Until it has a handle, its record goes by `stand_in`.
[[gnu::noinline]] inline Communicator* add_coming_communicator(CallArguments arguments,
                                                               const Communicator* parent,
                                                               const char* call,
                                                               Word stand_in) noexcept {
  Communicator* record = nullptr;
  MPI_Group group = arguments.group();
  if (group == MPI_GROUP_NULL || group == MPI_GROUP_EMPTY || to_word(group) == 0) return record;
  guarded([&] {
    const auto members = Communicators::share(world_ranks().members_of_group(group));
    const std::uint64_t id = members ? id_of_new_handle(arguments, parent, *members) : 0;
    record = communicators().add(stand_in, id, call, members);
  });
  return record;
}

// `handle` is that of MPI_COMM_NULL if the call has made none.
[[gnu::noinline]] inline void settle_coming_communicator(Word stand_in, Word handle) noexcept {
  if (handle == to_word(MPI_COMM_NULL)) return retire_handle(stand_in);
  guarded([&] { communicators().change_handle(stand_in, handle); });
}

// Runs when a call that makes a handle has succeeded.
[[gnu::noinline]] inline void add_new_handle(CallArguments arguments, const Communicator* parent,
                                             const char* call) noexcept {
  const Word handle = arguments.new_handle();
  if (handle == to_word(MPI_COMM_NULL)) return;
  guarded([&] {
    // The result of MPI_Comm_idup must not be used yet, so a duplicate's members are its parent's.
    std::shared_ptr<const Members> members = parent != nullptr ? parent->members : nullptr;
    if (arguments.plan().action != Action::duplicate)
      members = members_of(from_word<MPI_Comm>(handle));
    const std::uint64_t id = members ? id_of_new_handle(arguments, parent, *members) : 0;
    communicators().add(handle, id, call, members);
  });
}

}  // namespace ranklap::detail
#pragma GCC visibility pop
