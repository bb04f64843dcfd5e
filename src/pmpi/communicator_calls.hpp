// Follows the calls that make and free communicators, files and windows. Ranks agree on an id
// without communicating: it comes from the parent's id, the members, and the order of creation.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <memory>
#include <utility>

#include <ranklap/system/guarded.hpp>

#include "call_plan.hpp"
#include "pending_calls.hpp"

#pragma GCC visibility push(hidden)
namespace ranklap::detail {

// Returns the C handle at `position`. `by_address` says that C passes a pointer to it.
template <class Handle>
[[gnu::always_inline]] inline Word handle_at(const CallArguments& arguments, std::size_t position,
                                             bool by_address,
                                             Handle (*from_fortran)(mpi::FortranInt)) {
  if (arguments.is_fortran()) return to_word(from_fortran(arguments.integer(position)));
  if (!by_address) return to_word(arguments.value<Handle>(position));
  return arguments.is_null(position) ? 0 : to_word(*arguments.array<Handle>(position));
}

inline Word handle_at(const CallArguments& arguments, HandleKind kind, std::size_t position,
                      bool by_address) {
  if (kind == HandleKind::comm)
    return handle_at(arguments, position, by_address, mpi::comm_from_fortran);
  if (kind == HandleKind::file)
    return handle_at(arguments, position, by_address, mpi::file_from_fortran);
  return handle_at(arguments, position, by_address, mpi::window_from_fortran);
}

inline std::shared_ptr<const Members> members_of(MPI_Comm comm) {
  return Communicators::share(world_ranks().members_of(comm));
}

// This is called when MPI_Init has returned, or at the first use of either if that was not watched.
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

[[gnu::always_inline]] inline Communicator* communicator_of(MPI_Comm comm) noexcept {
  Communicator* const known = find_communicator(to_word(comm));
  return known != nullptr ? known : add_unseen_communicator(comm);
}

// `parent` is null if the call has none, or if it is unknown.
inline std::uint64_t id_of_new_handle(const CallPlan& plan, const CallArguments& arguments,
                                      const Communicator* parent, const Members& members) {
  // The sum is the same in both groups of an intercommunicator.
  const std::uint64_t key = members.local.hash() + members.remote.hash();
  if (relaxed(watch.has_missed_calls)) return 0;
  const auto with_tag = [&](std::uint64_t hash, std::size_t tag) {
    return mix_into(hash, static_cast<std::uint64_t>(arguments.integer(tag)));
  };
  if (plan.action == Action::join_groups) return communicators().next_id_for(with_tag(key, 4));
  if (plan.given_kind == HandleKind::none) return communicators().next_id_for(key);
  if (parent == nullptr || parent->id == 0) return 0;
  if (plan.action == Action::make_from_group)
    return communicators().next_id_for(with_tag(mix_into(parent->id, key), 2));
  return mix_into(mix_into(parent->id, key), relaxed(parent->collectives));
}

// This is called when a call that makes a handle has succeeded.
[[gnu::noinline]] inline void add_new_handle(const CallPlan& plan, const CallArguments& arguments,
                                             const Communicator* parent,
                                             const char* call) noexcept {
  const Word handle = handle_at(arguments, plan.made_kind, plan.made, true);
  if (handle == to_word(MPI_COMM_NULL)) return;
  guarded([&] {
    // The result of MPI_Comm_idup must not be used yet, so a duplicate's members are its parent's.
    const std::shared_ptr<const Members> members = plan.action != Action::duplicate
                                                       ? members_of(from_word<MPI_Comm>(handle))
                                                   : parent != nullptr ? parent->members
                                                                       : nullptr;
    communicators().add(handle, members ? id_of_new_handle(plan, arguments, parent, *members) : 0,
                        call, members);
  });
}

}  // namespace ranklap::detail
#pragma GCC visibility pop
