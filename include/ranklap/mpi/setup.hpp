// The blocking part of ranklap's MPI work: making private communicators, agreeing on the
// environment's string, and the last flush inside MPI_Finalize.
#pragma once

#include <mpi.h>

#include <climits>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <ranklap/mpi/collective.hpp>

namespace ranklap::detail {

// Set-up cannot have a deadline, since it uses the program's communicator. While this lives, a
// thread waits to say what is wrong if it takes too long.
class StallNotice {
 public:
  StallNotice(const Identity& self, std::string_view call, Nanoseconds after,
              bool is_reporting_rank)
      : self_(self), call_(call), after_(after) {
    running_ = is_reporting_rank && start_thread(thread_, run, this);
  }
  StallNotice(const StallNotice&) = delete;
  StallNotice& operator=(const StallNotice&) = delete;
  ~StallNotice() {
    doorbell_.ring();
    if (running_) pthread_join(thread_, nullptr);
  }

 private:
  static void* run(void* notice) {
    guarded([&] { static_cast<StallNotice*>(notice)->wait(); });
    return nullptr;
  }

  // Rank 0 is_reporting_rank first. It may be the one that is absent, so later one of the others
  // does.
  void wait() {
    if (doorbell_.wait(self_.rank() == 0 ? after_ : after_ + after_ / 4)) return;
    const Naming naming{self_, self_.program, 0, self_.rank()};
    if (!JobFolder{settings_, naming}.claim("set-up")) return;
    warn(self_, concat({"has waited ", duration_text(static_cast<double>(after_)), " in ", call_,
                        ", which every rank of the communicator must call; still waiting. Most "
                        "likely the communicator "
                        "spans a program that does not use ranklap, as MPI_COMM_WORLD does in a "
                        "coupled job. Pass this "
                        "program's own communicator."}));
  }

  const Identity& self_;
  const Settings settings_ = runtime().environment->session->process_settings();
  const std::string_view call_;
  const Nanoseconds after_;
  Doorbell doorbell_;
  pthread_t thread_{};
  bool running_ = false;
};

// A manager of the environment's channels, which MPI_Finalize flushes.
struct Binding {
  std::shared_ptr<Reporter> reporter;
  std::shared_ptr<Membership> membership;
  bool from_config;  // made by comm=, so that bind_communicator overrides it
};

class MpiState {
 public:
  // Never destroyed.
  static MpiState& get() {
    Runtime& process = runtime();
    const std::lock_guard<std::recursive_mutex> lock{process.sessions.mutex};
    if (process.mpi_state == nullptr) {
      pin_module_of(&this_module);
      process.mpi_state = new MpiState;
    }
    return *static_cast<MpiState*>(process.mpi_state);
  }

  // Why this thread may not call MPI now, or empty if it may.
  std::string_view obstacle() const {
    int initialized = 0;
    int finalized = 0;
    PMPI_Initialized(&initialized);
    PMPI_Finalized(&finalized);
    if (initialized == 0) return "MPI is not initialised";
    if (finalized != 0 || finalized_) return "MPI is finalised";
    int level = MPI_THREAD_SINGLE;
    int is_main = 0;
    PMPI_Query_thread(&level);
    PMPI_Is_thread_main(&is_main);
    return is_main == 0 && level < MPI_THREAD_SERIALIZED
               ? "the program's MPI thread level lets only the main thread call MPI"
               : "";
  }

  // Collective on `comm`. Null, with a message, if it cannot be used. `call` names the caller.
  PrivateComm* join(MPI_Comm comm, std::string_view call) {
    std::string_view why = obstacle();
    int is_inter = 0;
    if (why.empty()) PMPI_Comm_test_inter(comm, &is_inter);
    if (is_inter != 0) why = "it was given an intercommunicator";
    PrivateComm* own = nullptr;
    if (why.empty()) {
      learn_identity();
      own = private_copy_of(comm, call);
      why = "MPI could not make another communicator";
    }
    if (own == nullptr) {
      warn(runtime().process.self, concat({call, ": ", why,
                                           ", so each rank reports alone. Call it between MPI_Init "
                                           "and MPI_Finalize, with an intracommunicator."}));
    }
    return own;
  }

  // Collective. The lowest rank with a string in its environment decides for all.
  Binding bind(PrivateComm& comm, const std::string& name, bool from_config) {
    Runtime& process = runtime();
    std::string text = process.config_text;
    int source = text.empty() ? INT_MAX : comm.rank();
    {
      const StallNotice notice = stall_notice("bind_communicator", comm.size());
      PMPI_Allreduce(MPI_IN_PLACE, &source, 1, MPI_INT, MPI_MIN, comm.get());
      if (source == INT_MAX) source = 0;
      auto size = static_cast<int>(std::min(text.size(), max_config_size + 1));
      PMPI_Bcast(&size, 1, MPI_INT, source, comm.get());
      text.resize(static_cast<std::size_t>(size));
      PMPI_Bcast(text.data(), size, MPI_CHAR, source, comm.get());
    }
    const std::lock_guard<std::recursive_mutex> lock{process.sessions.mutex};
    // World rank 0 has had its say at start-up.
    process.adopt(text, comm.world_rank(source),
                  comm.rank() == source && !process.is_first_rank() && !process.is_bound);
    Binding binding{
        std::make_shared<Reporter>(process.process.self, process.environment->session, name),
        std::make_shared<Membership>(Membership{comm}), from_config};
    if (!from_config) {
      if (!has_own_binding_) {
        process.awaiting_finalize.clear();
        process.process.set_bound_name(binding.reporter->name);
      }
      has_own_binding_ = true;
    }
    if (process.awaiting_finalize.empty())
      process.process.set_metadata("comm.ranks", members_text(comm));
    process.is_bound = true;
    process.awaiting_finalize.push_back(binding.reporter);
    bindings_.push_back(binding);
    process.environment->session->for_each_live([](Channel& channel) { channel.on_bind(); });
    return binding;
  }

  // The communicator that comm= made for this rank inside MPI_Init, or null.
  PrivateComm* configured_comm() const {
    const bool made = !bindings_.empty() && bindings_.front().from_config;
    return made ? &bindings_.front().membership->comm : nullptr;
  }

  // What bind_communicator has attached to `comm`, or null.
  void* attached_to(MPI_Comm comm) const {
    void* value = nullptr;
    int found = 0;
    if (bound_key_ != MPI_KEYVAL_INVALID)
      PMPI_Comm_get_attr(comm, bound_key_, static_cast<void*>(&value), &found);
    return found != 0 ? value : nullptr;
  }

  void attach_to(MPI_Comm comm, void* manager) const {
    PMPI_Comm_set_attr(comm, bound_key_, manager);
  }

  // Owns the managers that bind_communicator returns, for good.
  void keep(std::shared_ptr<void> manager) {
    const std::lock_guard<std::recursive_mutex> lock{runtime().sessions.mutex};
    kept_.push_back(std::move(manager));
  }

  // Collective. Takes over a communicator that ranklap has made for itself.
  PrivateComm& adopt(MPI_Comm own) {
    learn_identity();
    const Clock& clock = runtime().process.recorder.clock;
    PMPI_Barrier(own);  // so that all enter the next one together
    ClockSync clock_sync{clock.now()};
    PMPI_Barrier(own);
    clock_sync.left = clock.now();
    const std::lock_guard<std::recursive_mutex> lock{runtime().sessions.mutex};
    if (comms_.empty()) {
      int finalize_key = MPI_KEYVAL_INVALID;
      PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &finalize_key, nullptr);
      PMPI_Comm_set_attr(MPI_COMM_SELF, finalize_key, this);
      PMPI_Comm_free_keyval(&finalize_key);
      PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &bound_key_, nullptr);
    }
    return comms_.emplace_back(own, clock_sync);
  }

  static StallNotice stall_notice(std::string_view call, int ranks) {
    constexpr Nanoseconds longest = 60'000'000'000;
    const Nanoseconds timeout = runtime().environment->session->process_settings().flush_timeout;
    return {runtime().process.self, call, std::clamp<Nanoseconds>(timeout, 1'000'000'000, longest),
            ranks > 1};
  }

  // MPI knows the rank better than the launcher's variables do. MPI must be running.
  void learn_identity() {
    if (identity_known_.exchange(true)) return;
    int rank = 0;
    int size = 1;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    runtime().process.self.set_rank(rank, size);
    describe_mpi_library(runtime().process, PMPI_Get_library_version);
  }

 private:
  // Communicators with the same ranks in the same order share one, so a program that makes and
  // frees them by the thousand costs MPI only one more.
  PrivateComm* private_copy_of(MPI_Comm comm, std::string_view call) {
    {
      const std::lock_guard<std::recursive_mutex> lock{runtime().sessions.mutex};
      for (PrivateComm& known : comms_) {
        int likeness = MPI_UNEQUAL;
        PMPI_Comm_compare(known.get(), comm, &likeness);
        if (likeness == MPI_CONGRUENT) return &known;
      }
    }
    int rank = 0;
    int size = 1;
    PMPI_Comm_rank(comm, &rank);
    PMPI_Comm_size(comm, &size);
    const StallNotice notice = stall_notice(call, size);
    // Unlike MPI_Comm_dup, a split runs none of the program's attribute callbacks.
    MPI_Comm own = MPI_COMM_NULL;
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    PMPI_Comm_get_errhandler(comm, &handler);
    PMPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    const int error = PMPI_Comm_split(comm, 0, rank, &own);
    PMPI_Comm_set_errhandler(comm, handler);
    PMPI_Errhandler_free(&handler);
    return error == MPI_SUCCESS ? &adopt(own) : nullptr;
  }

  // The world ranks of `comm`, as ranges.
  static std::string members_text(const PrivateComm& comm) {
    if (comm.size() == runtime().process.self.world_size())
      return comm.size() == 1 ? "0" : concat({"0-", comm.size() - 1});
    std::vector<int> ranks;
    ranks.reserve(static_cast<std::size_t>(comm.size()));
    for (int rank = 0; rank < comm.size(); ++rank) ranks.push_back(comm.world_rank(rank));
    std::sort(ranks.begin(), ranks.end());
    return ranges_text(ranks);
  }

  // MPI deletes the attributes of MPI_COMM_SELF first thing in MPI_Finalize, while it still works.
  static int on_finalize(MPI_Comm /*self*/, int /*key*/, void* state, void* /*extra*/) {
    if (!runtime().process.self.is_forked_child()) static_cast<MpiState*>(state)->finalize();
    return MPI_SUCCESS;
  }

  // Ranks that share two communicators set them up in the same order, and so wait in that order.
  void finalize() noexcept {
    for (const Binding& binding : bindings_) {
      guarded([&] {
        CollectiveFlush{*binding.reporter, *binding.membership}.run(
            Reduction::Mode::until_complete, !(binding.from_config && has_own_binding_));
      });
    }
    guarded([&] {
      {
        const std::lock_guard<std::recursive_mutex> lock{runtime().sessions.mutex};
        const bool has_written = std::any_of(
            bindings_.begin(), bindings_.end(),
            [](const Binding& binding) { return binding.membership->comm.rank() == 0; });
        if (has_written) runtime().calls_reported = progress_of(runtime().process.recorder).entered;
        runtime().awaiting_finalize.clear();
      }
      finalized_ = true;
      for (PrivateComm& comm : comms_) comm.drain();
      PMPI_Comm_free_keyval(&bound_key_);
    });
  }

  std::list<PrivateComm> comms_;
  std::vector<Binding> bindings_;
  std::vector<std::shared_ptr<void>> kept_;
  int bound_key_ = MPI_KEYVAL_INVALID;
  bool has_own_binding_ = false;
  std::atomic<bool> identity_known_{false};
  std::atomic<bool> finalized_{false};
};

}  // namespace ranklap::detail
