// This is the part of ranklap's MPI work that blocks. It makes private communicators, agrees on the
// environment's configuration string, and runs the last flush inside MPI_Finalize.
#pragma once

#include <climits>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include <ranklap/base/buffers.hpp>
#include <ranklap/runtime/collective_flush.hpp>
#include <ranklap/runtime/stall_notice.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail {

// A binding is a manager of the environment's channels that MPI_Finalize flushes.
struct Binding {
  std::shared_ptr<Reporter> reporter;
  std::shared_ptr<FlushGroup> group;
  bool from_config;  // made by comm=, so bind_communicator overrides it
};

// MpiState holds the private communicators and the bindings of this process.
class MpiState {
 public:
  // Returns the process's one MpiState, which keeps the first table and is never destroyed.
  static MpiState& get(const MpiTable& table) {
    const Lock lock{runtime().sessions.mutex};
    runtime().note_needed();
    if (instance_ == nullptr) {
      pin_module_of(&table);
      instance_ = new MpiState{table};
    }
    return *instance_;
  }

  // Returns null if no part of the process has used MPI through ranklap.
  static MpiState* existing() { return instance_; }

  // Returns why this thread may not call MPI now, or null if it may.
  const char* why_mpi_is_unusable() const {
    const MpiPhase phase = finalized_ ? MpiPhase::finalised : mpi.phase();
    if (phase == MpiPhase::not_initialised) return "MPI is not initialised";
    if (phase == MpiPhase::finalised) return "MPI is finalised";
    if (phase == MpiPhase::usable) return nullptr;
    return "the program's MPI thread level lets only the main thread call MPI";
  }

  // Returns the private copy of `comm`. The call is collective on `comm`. If no copy can be made,
  // it prints a warning that names `caller`, and returns null.
  PrivateComm* join(CommHandle comm, std::string_view caller) {
    const char* why = why_mpi_is_unusable();
    if (why == nullptr && mpi.is_intercommunicator(comm)) why = "it was given an intercommunicator";
    if (why == nullptr) {
      learn_identity();
      if (PrivateComm* own = private_copy_of(comm, caller)) return own;
      why = "MPI could not make another communicator";
    }
    warn(runtime().process.self, concat({caller, ": ", why,
                                         ", so each rank reports alone. Call it between MPI_Init "
                                         "and MPI_Finalize, with an intracommunicator."}));
    return nullptr;
  }

  // Binds the environment's channels to `comm`. This is collective. All ranks take the
  // configuration string of the lowest rank that has one in its environment.
  Binding bind(PrivateComm& comm, const std::string& name, bool from_config) {
    Runtime& owner = runtime();
    std::string text = owner.config_text;
    int source_rank = 0;
    {
      const StallNotice notice{stall_in_call("bind_communicator"), comm.size()};
      source_rank = mpi.minimum(comm.handle(), text.empty() ? INT_MAX : comm.rank());
      if (source_rank == INT_MAX) source_rank = 0;
      auto size = static_cast<int>(std::min(text.size(), max_config_size + 1));
      mpi.broadcast_int(comm.handle(), source_rank, &size);
      text.resize(static_cast<std::size_t>(size));
      mpi.broadcast_text(comm.handle(), source_rank, text.data(), size);
    }
    const Lock lock{owner.sessions.mutex};
    // World rank 0 has printed its warnings at start-up.
    owner.use_agreed_config(
        text, comm.world_rank(source_rank),
        comm.rank() == source_rank && !owner.is_first_rank() && !owner.is_bound);
    Binding binding{
        std::make_shared<Reporter>(owner.process.self, owner.environment->session, name),
        std::make_shared<FlushGroup>(comm), from_config};
    binding.reporter->config_text = text;
    if (!from_config && !std::exchange(program_has_bound_, true)) {
      owner.awaiting_finalize.clear();
      owner.process.set_bound_name(binding.reporter->name);
    }
    if (owner.awaiting_finalize.empty())
      owner.process.set_metadata("comm.ranks", members_text(comm));
    owner.is_bound = true;
    owner.awaiting_finalize.push_back(binding.reporter);
    bindings_.push_back(binding);
    return binding;
  }

  // Returns the communicator that comm= made for this rank inside MPI_Init, or null.
  PrivateComm* configured_comm() const {
    const bool made = !bindings_.empty() && bindings_.front().from_config;
    return made ? &bindings_.front().group->comm : nullptr;
  }

  // Takes over a communicator that ranklap has made for itself. This is collective.
  PrivateComm& adopt(CommHandle own) {
    learn_identity();
    const Clock& clock = runtime().process.recorder.clock;
    mpi.barrier(own);  // All ranks then enter the next barrier together.
    ClockSync clock_sync{clock.now()};
    mpi.barrier(own);
    clock_sync.left = clock.now();
    const Lock lock{runtime().sessions.mutex};
    if (comms_.empty()) mpi.call_in_finalize([]() noexcept { instance_.load()->finalize(); });
    return comms_.emplace_back(mpi.transport, own, clock_sync);
  }

  // Asks MPI for the rank and size, which until now came from the launcher. MPI must be running.
  void learn_identity() {
    if (identity_known_.exchange(true)) return;
    Process& process = runtime().process;
    process.self.set_rank(mpi.transport.rank(mpi.world()), mpi.transport.size(mpi.world()));
    describe_mpi_library(process, mpi.get_library_version);
  }

  const MpiTable& mpi;

 private:
  explicit MpiState(const MpiTable& table) : mpi(table) {}

  // Communicators with the same ranks in the same order share one copy, so a program that makes and
  // frees them by the thousand costs MPI only one more.
  PrivateComm* private_copy_of(CommHandle comm, std::string_view caller) {
    {
      const Lock lock{runtime().sessions.mutex};
      for (PrivateComm& known : comms_) {
        if (mpi.have_same_ranks(known.handle(), comm)) return &known;
      }
    }
    const StallNotice notice{stall_in_call(caller), mpi.transport.size(comm)};
    CommHandle own = 0;
    return mpi.copy(comm, &own) ? &adopt(own) : nullptr;
  }

  // Returns the world ranks of `comm`, written as ranges.
  static std::string members_text(const PrivateComm& comm) {
    if (comm.size() == runtime().process.self.world_size())
      return comm.size() == 1 ? "0" : concat({"0-", comm.size() - 1});
    std::vector<int> ranks;
    ranks.reserve(static_cast<std::size_t>(comm.size()));
    for (int rank = 0; rank < comm.size(); ++rank) ranks.push_back(comm.world_rank(rank));
    sort_values(ranks);
    return ranges_text(ranks);
  }

  // Flushes the bindings inside MPI_Finalize. It cannot deadlock, because ranks that share two
  // communicators have set them up in the same order, and so flush them in the same order.
  void finalize() noexcept {
    Runtime& owner = runtime();
    if (owner.process.self.is_forked_child()) return;
    const MemoryReserve::InUse reserve;
    for (const Binding& binding : bindings_) {
      const bool overridden = binding.from_config && program_has_bound_;
      guarded([&] {
        CollectiveFlush{*binding.reporter, *binding.group}.run(Reduction::Mode::until_complete,
                                                               !overridden);
      });
    }
    guarded([&] {
      {
        const Lock lock{owner.sessions.mutex};
        const bool has_written =
            std::any_of(bindings_.begin(), bindings_.end(),
                        [](const Binding& binding) { return binding.group->comm.rank() == 0; });
        if (has_written) owner.regions_at_finalize = progress_of(owner.process.recorder).entered;
        owner.awaiting_finalize.clear();
      }
      finalized_ = true;
      for (PrivateComm& comm : comms_) comm.drain(mpi);
      pause_for_ucx();
    });
  }

  // With UCX over TCP, MPICH 4.0 hangs in MPI_Finalize if one rank still answers messages
  // while another closes its connections (pmodels/mpich#6596). Ranks leave drain() at slightly
  // different times, so each lets the others leave it before going on.
  void pause_for_ucx() const {
    constexpr Nanoseconds pause = 50'000'000;
    if (mpi_library_name(mpi.get_library_version).find("ch4:ucx") != std::string::npos)
      sleep_for(pause);
  }

  static inline std::atomic<MpiState*> instance_{nullptr};

  std::list<PrivateComm> comms_;
  std::vector<Binding> bindings_;
  bool program_has_bound_ = false;
  std::atomic<bool> identity_known_{false};
  std::atomic<bool> finalized_{false};
};

}  // namespace ranklap::detail
