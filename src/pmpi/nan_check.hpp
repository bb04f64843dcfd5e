// Checks a call's data for the option mpi.nan: what it sends before the call, and what it has
// received once that is complete. Only a rank's first NaN tells anything, so then the checks end.
#pragma once

#include <mpi.h>

#include <map>
#include <string_view>
#include <utility>

#include <ranklap/profile/codec.hpp>

#include "call_data.hpp"
#include "communicator_calls.hpp"
#include "watch_report.hpp"

#pragma GCC visibility push(hidden)
namespace ranklap::detail {

inline NanChecks nan_checks{};  // Its members only rise, and are accessed atomically.
inline bool has_seen_nan = false;
inline bool has_received_unchecked = false;
inline HandleTable<std::uint64_t, 8> calls_by_caller;

// Some calls were not checked at all.
inline void note_gap_in_nan_checks() noexcept {
  set_relaxed(nan_checks.has_sent_unchecked, true);
  set_relaxed(has_received_unchecked, true);
}

// A tool that comes before the wrappers, or a program that defines MPI's calls, may go past them.
inline bool has_other_wrappers_in_front() {
  const std::array<const char*, 10> names{
      "PMPI_Send", "PMPI_Isend",   "PMPI_Recv",  "PMPI_Irecv",  "PMPI_Sendrecv",
      "PMPI_Wait", "PMPI_Waitall", "PMPI_Bcast", "PMPI_Reduce", "PMPI_Allreduce"};
  return std::any_of(names.begin(), names.end(), [](const char* name) {
    const void* const first = global_symbol(name + 1);
    const std::string_view file = file_holding(first);
    return first != nullptr && file != file_holding(&nan_checks) &&
           file != file_holding(global_symbol(name));
  });
}

// A Transfer is what one call, or its request, moves.
struct Transfer {
  Site* site;
  const void* caller;
  std::uint64_t calls = 0;  // from that caller, so far
  CallData sent{};
  CallData received{};
  Operation operation{};  // with a collective's root as its peer, if that alone sends
  NanEvent::Kind kind_received = NanEvent::Kind::received;
  bool is_reduction = false;  // which uses all of its numbers
};

// The key is a request's handle and its state, since another thread may be given the handle before
// the data is checked. The state of a persistent request is 0.
struct PendingTransfers {
  Mutex mutex;
  std::map<std::pair<Word, std::uint32_t>, std::shared_ptr<const Transfer>> by_request;
};

inline PendingTransfers& pending_transfers() {
  static PendingTransfers& instance = *new PendingTransfers;
  return instance;
}

// Once calls go unchecked, MPI may reuse a handle without this file knowing.
inline void end_nan_checks() {
  note_gap_in_nan_checks();
  const Lock lock{pending_transfers().mutex};
  pending_transfers().by_request.clear();
}

// Lists how many messages and collectives this rank has sent, all of which were free of NaNs.
inline void list_clean_counts(std::vector<CleanCount>& counts) {
  constexpr std::size_t most = 64;
  communicators().for_each([&](const Communicator& comm) {
    const auto add = [&](int peer, std::uint64_t count) {
      if (comm.id != 0 && count > 0 && counts.size() < most)
        counts.push_back({comm.id, peer, count});
    };
    add(mpi_any, relaxed(comm.collectives));
    comm.for_each_peer([&](int rank, const PeerCounts& peer) {
      add(comm.members->peers().at(rank), relaxed(peer.sent));
    });
  });
}

inline void add_senders(NanEvent& event, const Operation& operation) {
  const Communicator* const comm = operation.communicator();
  if (comm == nullptr || comm->members->has_other_launch) return;
  const int sender = comm->members->peers().at(operation.peer);
  event.senders = sender < 0 ? stepped_ranges_of(comm->members->peers())
                             : std::vector<SteppedRange>{{sender, sender}};
  event.communicator = comm->id;
  event.is_collective = operation.kind == OperationKind::collective;
  event.number = operation.number;
  if (event.is_collective || relaxed(comm->has_uncounted_receive)) return;
  comm->for_each_peer([&](int rank, const PeerCounts& peer) {
    if (rank == operation.peer) event.number = relaxed(peer.received);
  });
}

inline void note_nan(const Transfer& transfer, NanEvent::Kind kind, const Operation& from) {
  if (__atomic_exchange_n(&has_seen_nan, true, __ATOMIC_RELAXED)) return;
  NanEvent event;
  event.kind = kind;
  event.call = acquire(transfer.site->label.text);
  event.calls = transfer.calls;
  event.follows_unchecked = relaxed(has_received_unchecked);
  {
    const Lock lock{communicators().mutex};
    list_clean_counts(event.clean);
    add_senders(event, from);
  }
  client::call(&RuntimeTable::note_nan, to_text(encode(event)), transfer.site, transfer.caller);
}

// before() and after() go around the tracker's work, whose counts of messages this uses.
class NanCheck {
 public:
  NanCheck(WatchedThread& thread, CallArguments arguments, Site& site, const void* caller) noexcept
      : thread_(thread), call_(arguments), transfer_{&site, caller} {}
  NanCheck(const NanCheck&) = delete;
  NanCheck& operator=(const NanCheck&) = delete;
  ~NanCheck() { thread_.completions = nullptr; }

  void before(bool has_descriptors) {
    const Action action = plan().action;
    if (!relaxed(nan_checks.has_begun) && has_other_wrappers_in_front()) {
      note_unchecked(Direction::send);
      note_unchecked(Direction::receive);
    }
    set_relaxed(nan_checks.has_begun, true);
    // Other ranks may write to a window at any time.
    if (plan().makes == Arg::window) set_relaxed(has_received_unchecked, true);
    if (action == Action::one_sided || action == Action::partitioned) {
      note_unchecked(Direction::receive);
      if (action == Action::partitioned) note_gap_in_nan_checks();
    } else if (action == Action::complete) {
      completions_.reserve(static_cast<std::size_t>(call_.request_count()));
      thread_.completions = &completions_;
      ensure_status();
    } else if (action == Action::start) {
      count_call();
      for (int index = 0; index < call_.request_count(); ++index) {
        if (const auto started = find({to_word(call_.request_at(index)), 0}, false))
          check_sent(*started);
      }
    } else if (action == Action::get_status || action == Action::free_request) {
      give_up_request(action == Action::free_request);
    } else if (plan().moves_data()) {
      begin_transfer(has_descriptors);
    }
  }

  void after(int result) {
    if (status_ == Arg::_ && completions_.empty() && !transfer_.received.matters() &&
        !transfer_.sent.matters())
      return;
    if (!call_.succeeded(result)) return set_relaxed(has_received_unchecked, true);
    for (const Completion& done : completions_) {
      if (const auto transfer = find({done.request, done.state}, done.state != 0))
        check_received(*transfer, done.status);
    }
    if (!plan().makes_request) return check_received(transfer_, 0);
    if (!plan().is_persistent && !transfer_.received.matters()) return;
    keep_for_request(to_word(call_.new_request()));
  }

 private:
  const CallPlan& plan() const { return call_.plan(); }

  // A request that the tracker had no memory for is never seen to complete.
  static std::uint32_t state_of(Word handle) {
    const Request* const request = known_requests.find(handle);
    return request != nullptr ? acquire(request->state) : 1;
  }

  // A request that fails, or ends past the wrappers, is never taken out. MPI reuses its handle.
  void keep_for_request(Word handle) {
    constexpr int most_per_handle = 8;
    const Lock lock{pending_transfers().mutex};
    auto& all = pending_transfers().by_request;
    const auto oldest = all.lower_bound({handle, 0});
    if (std::distance(oldest, all.upper_bound({handle, UINT32_MAX})) >= most_per_handle) {
      all.erase(oldest);
      set_relaxed(has_received_unchecked, true);
    }
    all[{handle, plan().is_persistent ? 0 : state_of(handle)}] =
        std::make_shared<Transfer>(std::move(transfer_));
  }

  static std::shared_ptr<const Transfer> find(std::pair<Word, std::uint32_t> key, bool takes) {
    const Lock lock{pending_transfers().mutex};
    auto& all = pending_transfers().by_request;
    const auto found = all.find(key);
    if (found == all.end()) return nullptr;
    return takes ? std::move(all.extract(found).mapped()) : found->second;
  }

  // The program may use such a request's data without completing it.
  void give_up_request(bool frees) const {
    if (frees && call_.request_count() == 0) return;
    const Word handle = to_word(frees ? call_.request_at(0) : call_.request());
    const std::uint32_t state = state_of(handle);
    if ((find({handle, 0}, frees) || find({handle, state}, frees)) && Request::is_active(state))
      set_relaxed(has_received_unchecked, true);
  }

  static void note_unchecked(Direction direction, bool may_hold_nan = true) {
    __atomic_add_fetch(&nan_checks.unchecked, 1, __ATOMIC_RELAXED);
    const bool sends = direction == Direction::send;
    if (may_hold_nan)
      set_relaxed(sends ? nan_checks.has_sent_unchecked : has_received_unchecked, true);
  }

  void ensure_status() {
    call_.ensure_error_code(&thread_.spare_error_code);
    status_ = thread_.ensure_statuses(call_);
  }

  void count_call() {
    if (std::uint64_t* const calls = calls_by_caller.find_or_add(to_word(transfer_.caller)))
      transfer_.calls = __atomic_add_fetch(calls, 1, __ATOMIC_RELAXED);
  }

  void begin_transfer(bool has_descriptors) {
    Operation& operation = transfer_.operation;
    if (call_.has(Arg::message)) {
      if (const Operation* const matched = matched_messages.find(call_.message()))
        operation = matched->load();
    } else if (Communicator* const comm = communicator_of(call_.comm())) {
      operation = {OperationKind::receive, comm, relaxed(comm->generation)};
    } else {
      return note_gap_in_nan_checks();
    }
    if (plan().action >= Action::collective) {
      operation.kind = OperationKind::collective;
      operation.number = plan().is_persistent ? 0 : relaxed(operation.comm->collectives) + 1;
      if (plan().is_from_root()) operation.peer = call_.integer(Arg::root);
    }
    transfer_.is_reduction = call_.has(Arg::operation);
    if (transfer_.is_reduction) transfer_.kind_received = kind_of_result(call_.operation());
    if (!plan().is_persistent) count_call();
    call_.ensure_error_code(&thread_.spare_error_code);
    transfer_.sent = data_of(call_, Direction::send, has_descriptors);
    transfer_.received = data_of(call_, Direction::receive, has_descriptors);
    if (!plan().is_persistent) check_sent(transfer_);
    if (!transfer_.received.matters()) return;
    if (call_.has(Arg::status)) ensure_status();
    // MPICH's status does not tell what an MPI_Isendrecv has received.
    if (plan().makes_request && call_.has(Arg::dest)) {
      transfer_.received = {};
      note_unchecked(Direction::receive);
    }
  }

  static NanEvent::Kind kind_of_result(MPI_Op op) {
    if (op == MPI_MIN || op == MPI_MAX || op == MPI_MINLOC || op == MPI_MAXLOC)
      return NanEvent::Kind::received;
    return op == MPI_SUM ? NanEvent::Kind::summed : NanEvent::Kind::reduced;
  }

  // Notes what it cannot search.
  static bool finds_nan(const Transfer& transfer, Direction direction, std::int64_t bytes,
                        unsigned margin = 0) {
    const bool sends = direction == Direction::send;
    const Layout& data = (sends ? transfer.sent : transfer.received).all;
    const bool is_in_host = std::all_of(data.runs.begin(), data.runs.end(), [&](const auto& run) {
      return !run.part->has_numbers || is_readable(run, bytes);
    });
    NumberSearch search{bytes, margin, !transfer.is_reduction};
    const bool finds = data.has_numbers && is_in_host && search.finds_in(data, 0, 1);
    // Of what a search passes over, only bytes can reach a receiver as a NaN that it counts.
    const bool may_hold_nan =
        data.is_opaque || !is_in_host || (search.is_in_doubt() && (!sends || data.has_bytes));
    if (may_hold_nan || data.has_bytes) note_unchecked(direction, may_hold_nan);
    return finds;
  }

  // A persistent request's NaN is put down to the call that starts it.
  void check_sent(const Transfer& transfer) const {
    // No sum over fewer than 2^24 ranks overflows without a number that is within this margin.
    const unsigned margin = transfer.kind_received == NanEvent::Kind::summed ? 24 : 0;
    if (!finds_nan(transfer, Direction::send, transfer.sent.bytes, margin)) return;
    if (margin == 0 || finds_nan(transfer, Direction::send, transfer.sent.bytes))
      return note_nan(transfer_, NanEvent::Kind::sent, {});
    set_relaxed(nan_checks.has_summed_infinity, true);
  }

  void check_received(const Transfer& transfer, int index) const {
    if (!transfer.received.matters()) return;
    Operation from = transfer.operation;
    std::int64_t bytes = transfer.received.bytes;
    if (from.kind != OperationKind::collective) {
      if (status_ == Arg::_) return note_unchecked(Direction::receive);
      const MPI_Status status = call_.status_at(status_, index);
      bytes = bytes_received(status).value_or(0);
      from.peer = status.MPI_SOURCE;
    }
    if (bytes > 0 && finds_nan(transfer, Direction::receive, bytes))
      note_nan(transfer, transfer.kind_received, from);
  }

  WatchedThread& thread_;
  CallArguments call_;
  Transfer transfer_;
  std::vector<Completion> completions_;
  Arg status_ = Arg::_;  // the argument that has the statuses, if they can be read
};

}  // namespace ranklap::detail
#pragma GCC visibility pop
