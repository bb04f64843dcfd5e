// Writes the sentences of a verdict. However many ranks there are, it describes only a few.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/base/units.hpp>

#include "verdict/waits.hpp"

namespace ranklap::command {

// Returns text such as "Rank 2 is" or "Ranks 0-3 are".
inline std::string ranks_then(const std::vector<int>& ranks, const char* one, const char* many) {
  std::string text = concat({detail::ranks_text(ranks), " ", ranks.size() == 1 ? one : many});
  text.front() = 'R';
  return text;
}

inline std::string communicator_text(const CommunicatorActivity& comm) {
  if (starts_with(comm.made_by, "MPI_COMM_")) return comm.made_by;
  std::uint64_t size = 0;
  for (const auto* ranges : {&comm.members, &comm.remote_members}) {
    for (const SteppedRange& range : *ranges)
      size += static_cast<std::uint64_t>((range.last - range.first) / range.step + 1);
  }
  const char* const kind = comm.made_by == "MPI_File_open"        ? "a file"
                           : starts_with(comm.made_by, "MPI_Win") ? "a window"
                                                                  : "a communicator";
  return concat(
      {kind, " of ", counted(size, "rank"), comm.made_by.empty() ? "" : " from ", comm.made_by});
}

// Returns text such as "in OpenMP", or an empty text unless the thread waits in a runtime.
inline std::string runtime_text(const ThreadActivity* thread) {
  if (thread == nullptr || thread->waits_in == RuntimeWait::none) return "";
  return waits_in_openmp(*thread) ? "in OpenMP" : "in the GPU's driver";
}

class VerdictText {
 public:
  using Operations = std::set<const MpiOperation*>;

  VerdictText(const std::vector<Profile>& saves, const RankStates& states)
      : saves_(saves), states_(states) {}

  // Returns text such as " on n1 and n2", or an empty text if no file gives a host.
  std::string on_hosts(const std::vector<int>& ranks) const {
    return on_named_hosts(hosts_of(ranks));
  }

  std::vector<std::string> hosts_of(const std::vector<int>& ranks) const {
    std::set<std::string> hosts;
    for (const int rank : ranks) {
      const Profile* const save = state_of(rank).save;
      if (save != nullptr && !save->hosts.empty()) hosts.insert(save->hosts.begin()->first);
    }
    return {hosts.begin(), hosts.end()};
  }

  // Returns text such as ", in wait_for (stuck.cpp:30)".
  std::string in_place(int rank, const ThreadActivity* thread) const {
    std::string place = thread != nullptr ? thread->place : "";
    if (place.empty()) place = saved_place(rank, thread != nullptr ? thread->id : 0);
    return place.empty() ? "" : ", in " + place;
  }

  // Says where these waiting ranks are, with the smallest group first. Of a call's operations,
  // it names only those that are known to lack a partner, if any is.
  std::string waits(const std::vector<int>& ranks, const Operations& without_partner = {}) const {
    std::map<std::pair<std::string, std::string>, std::vector<int>> by_call;
    for (const int rank : ranks) {
      const RankState& state = state_of(rank);
      const MpiActivity& mpi = *state.mpi();
      by_call[{call_text(mpi, mpi.calls.front(), without_partner),
               state.thread != nullptr ? state.thread->place : ""}]
          .push_back(rank);
    }
    std::vector<std::pair<std::vector<int>, std::string>> groups;
    groups.reserve(by_call.size());
    for (const auto& [call, members] : by_call) groups.emplace_back(members, call.first);
    std::sort(groups.begin(), groups.end(), [](const auto& a, const auto& b) {
      return std::pair{a.first.size(), a.first.front()} <
             std::pair{b.first.size(), b.first.front()};
    });
    std::string text;
    std::size_t left = ranks.size();
    for (std::size_t i = 0; i < std::min(groups.size(), most_shown); ++i) {
      const std::vector<int>& members = groups[i].first;
      const RankState& first = state_of(members.front());
      const bool polls = first.mpi()->calls.front().polled_ns.has_value();
      append(text, {" ",
                    polls ? ranks_then(members, "polls with ", "poll with ")
                          : ranks_then(members, "waits in ", "wait in "),
                    groups[i].second, in_place(members.front(), first.thread), "."});
      left -= members.size();
    }
    if (left > 0) append(text, {" The stacks show ", counted(left, "more rank"), "."});
    return text;
  }

  // Says what these ranks do. They all have that status.
  std::string holders(std::vector<int> ranks, RankStatus status) const {
    if (status == RankStatus::no_file) {
      return ranks_then(ranks, "has", "have") +
             " left no file. Such a rank has been stopped or has died, is still making progress, "
             "has not reached MPI_Init, runs no watchdog, or saves to a folder that only its own "
             "host sees." +
             (ranks.size() < most_listed_ranks ? "" : " Only the first such ranks are named.");
    }
    if (status == RankStatus::in_comm_option) {
      return summary(ranks, status) +
             " It runs inside MPI_Init, and needs every rank that comm= names to run ranklap with "
             "the same value. In a coupled job, name only this program's ranks, as in comm=0-63.";
    }
    if (status == RankStatus::in_set_up) {
      return summary(ranks, status) +
             " It needs every rank of the communicator to call bind_communicator, or to make the "
             "same manager. In a coupled job, pass this program's own communicator.";
    }
    // Of the ranks in one collective write, only some may move bytes.
    if (status == RankStatus::slow_io) {
      const auto mover = std::max_element(ranks.begin(), ranks.end(), [&](int a, int b) {
        return transferred_bytes(*state_of(a).save->process) <
               transferred_bytes(*state_of(b).save->process);
      });
      std::rotate(ranks.begin(), mover, mover + 1);
    }
    std::string text;
    const std::size_t shown = ranks.size() <= 2 ? ranks.size() : 1;
    for (std::size_t i = 0; i < shown; ++i) {
      append(text, {i == 0 ? "" : " ", "Rank ", ranks[i], on_hosts({ranks[i]}), " ",
                    activity_text(ranks[i], status)});
    }
    if (shown < ranks.size())
      append(text, {" ", summary({ranks.begin() + 1, ranks.end()}, status)});
    return text;
  }

  std::string summary(const std::vector<int>& ranks, RankStatus status) const {
    if (status != RankStatus::busy && status != RankStatus::blocked)
      return status_text(ranks, status);
    std::map<std::string, std::vector<int>> by_runtime;
    for (const int rank : ranks) by_runtime[runtime_text(state_of(rank).thread)].push_back(rank);
    std::string text;
    for (const auto& [runtime, some] : by_runtime) {
      append(text, {text.empty() ? "" : " ",
                    runtime.empty() ? status_text(some, status)
                                    : concat({ranks_then(some, "waits ", "wait "), runtime, "."})});
    }
    return text;
  }

  static std::string status_text(const std::vector<int>& ranks, RankStatus status) {
    switch (status) {
      case RankStatus::in_comm_option:
      case RankStatus::in_set_up:
        return ranks_then(ranks, "waits", "wait") + " in ranklap's own set-up.";
      case RankStatus::slow_io:
        return ranks_then(ranks, "is", "are") + " moving data to or from files.";
      case RankStatus::blocked:
        return ranks_then(ranks, "is", "are") + " asleep in a system call.";
      case RankStatus::busy:
        return ranks_then(ranks, "is", "are") + " computing.";
      case RankStatus::finalised:
        return ranks_then(ranks, "has", "have") + " called MPI_Finalize.";
      case RankStatus::starting:
        return ranks_then(ranks, "was", "were") + " in MPI_Init at the last save.";
      case RankStatus::out_of_date:
      case RankStatus::no_file:
        return ranks_then(ranks, "has", "have") + " no recent save.";
      default:
        return concat({"The files do not say what holds up ", detail::ranks_text(ranks), "."});
    }
  }

  // Says what else these ranks' saves show that may explain their cycle.
  std::string hints(const std::vector<int>& cycle, const std::map<int, Wait>& with_stray) const {
    std::string stray;
    std::string matched;
    std::string child;
    for (const int rank : cycle) {
      const RankState& state = state_of(rank);
      if (const auto found = with_stray.find(rank); found != with_stray.end() && stray.empty()) {
        stray =
            concat({" Rank ", found->second.sender, " has sent rank ", rank, " a message with tag ",
                    found->second.stray_tag.value_or(0), ", for which no receive is posted."});
      }
      if (!state.mpi()->matched.empty() && matched.empty()) {
        matched = concat(
            {" Rank ", rank,
             " has matched a message with MPI_Mprobe or MPI_Improbe, and has not received it."});
      }
      if (state.polls() && state.save->process->child && child.empty())
        child = concat({" Rank ", rank, " has a ", child_text(state), ", which is asleep."});
    }
    return stray + matched + child;
  }

  // Says why an operation leaves the verdict open.
  std::string doubt(int rank, const Wait& wait) const {
    const RankState& state = state_of(rank);
    switch (wait.partner) {
      case Partner::other_message:
        return concat({" Rank ", wait.sender, " has sent more messages than rank ", rank,
                       " has received, and the files do not say whether the awaited one is among "
                       "them."});
      case Partner::too_few_receives:
        return concat({" Rank ", wait.operation->peer, " has posted fewer receives than rank ",
                       rank,
                       " has sent messages, and the files do not say which message has none."});
      case Partner::not_counted:
        return state.mpi()->has_missed_calls
                   ? concat({" The watchdog of rank ", rank,
                             " has missed earlier MPI calls, so its counts cannot be compared. "
                             "Start it before the program communicates, as RANKLAP_CONFIG does."})
                   : concat({" The counts that would settle the call of rank ", rank,
                             " are incomplete. That happens beyond mpi.max_peers, after a receive "
                             "was freed or has failed, and with partners whose calls are not all "
                             "watched."});
      case Partner::unknown:
        return concat({" ranklap does not follow which ranks ",
                       wait.operation != nullptr && !wait.operation->call.empty()
                           ? wait.operation->call
                           : wait.call->call,
                       " waits for."});
      default:
        if (wait.partner == Partner::missing && state.has_waited_along_with(wait.span) &&
            wait.operation->kind == MpiOperation::Kind::send) {
          return concat({" Rank ", wait.operation->peer,
                         " has posted no receive for its message "
                         "with tag ",
                         wait.operation->tag,
                         ". Whether MPI has buffered that message "
                         "is not followed, and other operations of the call have their partners."});
        }
        if (wait.partner == Partner::found && state.has_waited_along_with(wait.span)) {
          return concat({" Some operations of rank ", rank,
                         " have their partners, and the files do not say which are unfinished."});
        }
        return concat({" Rank ", rank,
                       " and its partners were not seen waiting at the same time, so the job may "
                       "still be moving. Look again after the next saves."});
    }
  }

 private:
  static constexpr std::size_t most_shown = 4;

  const RankState& state_of(int rank) const { return states_[rank]; }

  // A rank may have a save in each of several components. The id 0 stands for the main thread.
  std::string saved_place(int rank, int id) const {
    for (const Profile& save : saves_) {
      if (save.ranks.front() != rank || !save.process) continue;
      if (const auto* thread = thread_with_id(*save.process, id != 0 ? id : save.process->pid))
        return thread->place;
    }
    return {};
  }

  static std::string operation_text(const MpiActivity& mpi, const MpiCall& call,
                                    const MpiOperation& operation) {
    using Kind = MpiOperation::Kind;
    if (operation.kind == Kind::other)
      return " for " + (operation.call.empty() ? "ranks that are not known" : operation.call);
    if (is_made_from_group(call.call)) return " for the rest of its group";
    const std::string comm = communicator_text(mpi.communicators[operation.communicator]);
    if (operation.kind == Kind::collective)
      return concat({operation.call == call.call ? "" : " for " + operation.call, " on ", comm});
    return concat(
        {operation.kind == Kind::send ? " to send to " : " for a message from ",
         operation.peer == mpi_any ? "any rank" : concat({"rank ", operation.peer}),
         operation.tag == mpi_any ? " with any tag" : concat({" with tag ", operation.tag}),
         comm == "MPI_COMM_WORLD" ? "" : " on " + comm});
  }

  static std::string call_text(const MpiActivity& mpi, const MpiCall& call,
                               const Operations& first) {
    std::vector<const MpiOperation*> operations;
    operations.reserve(call.operations.size());
    for (const MpiOperation& operation : call.operations) {
      if (first.count(&operation) != 0) operations.push_back(&operation);
    }
    if (operations.empty()) {
      for (const MpiOperation& operation : call.operations) operations.push_back(&operation);
    }
    std::string text = call.call;
    const std::size_t shown = std::min<std::size_t>(operations.size(), 2);
    for (std::size_t i = 0; i < shown; ++i) {
      if (i > 0) text += call.needs_any ? " or" : " and";
      text += operation_text(mpi, call, *operations[i]);
    }
    if (shown < call.operations.size())
      append(text, {", among ", call.operations.size(), " requests"});
    return text;
  }

  // Returns the bytes that the rate of a rank's slow I/O is worked out from.
  static double transferred_bytes(const ProcessState& process) {
    if (!moves_file_bytes(process)) return static_cast<double>(process.bytes_read);
    const std::int64_t of_file = process.files.empty() ? 0 : process.files.front().bytes;
    return of_file > 0 ? static_cast<double>(of_file) : file_bytes_of(process);
  }

  static std::string rate_text(double bytes, const ProcessState& process) {
    if (bytes == 0 || process.interval_ns == 0) return "";
    return concat(
        {" at ", detail::bytes_text(bytes * 1e9 / static_cast<double>(process.interval_ns)), "/s"});
  }

  static std::string transfer_text(const ProcessState& process) {
    const ThreadActivity* const thread = thread_in_regular_file(process);
    const std::string rate = rate_text(transferred_bytes(process), process);
    if (!process.files.empty()) {
      const FileActivity& file = process.files.front();
      return concat({file.is_written ? "is writing " : "is reading ", file.path, rate});
    }
    if (thread != nullptr)
      return concat({"is in ", thread->system_call, " on ", thread->file, rate});
    if (rate.empty()) return "takes part in calls on a file";
    return (process.storage_bytes_written > 0 ? "is writing files" : "is reading files") + rate;
  }

  // Returns a sentence on why a rank that is asleep may yet go on, or an empty text.
  static std::string doubt_about_sleep(const ThreadActivity& thread, const ProcessState& process) {
    if (thread.is_regular_file)
      return " No bytes are seen to move, but one very slow call looks the same.";
    const double bytes = all_bytes_of(process);
    if (!is_more_than_a_log(bytes, process)) return "";
    return concat({" It still moves bytes", rate_text(bytes, process),
                   ", through a pipe, a socket, a device or a file that ranklap cannot name."});
  }

  static std::string sleep_text(const ThreadActivity& thread) {
    const auto is = [&](const char* kind) { return starts_with(thread.file, kind); };
    const std::string file = is("pipe:")     ? "a pipe (" + thread.file + ")"
                             : is("socket:") ? "a socket (" + thread.file + ")"
                                             : thread.file;
    return concat({"is asleep in ", thread.system_call.empty() ? "the kernel" : thread.system_call,
                   file.empty() ? "" : " on ", file});
  }

  static std::string child_text(const RankState& state) {
    const ChildProcess child = state.save->process->child.value_or(ChildProcess{});
    return concat({"child process, ", child.name, " (pid ", child.pid, ")"});
  }

  static std::string busy_text(const RankState& state) {
    const MpiActivity* const mpi = state.mpi();
    if (state.polls() && has_running_child(*state.save->process)) {
      return concat({"has a running ", child_text(state), ", and meanwhile polls with ",
                     mpi->calls.front().call});
    }
    if (state.thread != nullptr && waits_for_child(*state.thread, *state.save->process))
      return "waits for a running " + child_text(state);
    if (mpi != nullptr && mpi->is_moving) return "is computing, and still making MPI calls";
    if (state.has_pending_calls) return "has another thread that is computing";
    if (mpi == nullptr || mpi->calls.empty()) return "is computing outside MPI";
    return concat({"polls with ", mpi->calls.front().call,
                   ", but has worked between its polls or has polled for less than `stall`"});
  }

  static std::string unclear_text(const RankState& state) {
    if (!state.save->process) {
      return "has a file that lacks its threads' activity and its pending MPI calls, as those of "
             "earlier releases do.";
    }
    if (state.thread != nullptr && !state.thread->mpi_call.empty() && state.mpi() != nullptr)
      return concat({"is in ", state.thread->mpi_call, ", in a call that bypassed the wrappers."});
    if (state.mpi() != nullptr) return "has a file that does not say what its threads do.";
    return "may be waiting in MPI, but its file lacks the pending calls. To have them, start the "
           "program with `ranklap run`, or link ranklap::pmpi.";
  }

  std::string activity_text(int rank, RankStatus status) const {
    const RankState& state = state_of(rank);
    const MpiActivity* const mpi = state.mpi();
    if (status == RankStatus::unclear) return unclear_text(state);
    if (status == RankStatus::out_of_date) {
      return "has not saved for longer than the other ranks took to save again. It has been "
             "stopped or has died, or is making progress.";
    }
    std::string place = in_place(rank, state.thread);
    const bool is_in_call = mpi != nullptr && !mpi->calls.empty() && !mpi->calls.front().polled_ns;
    // MPI may leave the write to a thread of its own, which has no frame of the program's.
    if (place.empty() && is_in_call && state.save->process)
      place = in_place(rank, thread_with_id(*state.save->process, mpi->calls.front().thread_id));
    // In a long stretch of I/O, the call of the moment is one of thousands.
    const std::string under =
        is_in_call && !is_in_long_io(*state.save) ? ", under " + mpi->calls.front().call : "";
    const std::string runtime = runtime_text(state.thread);
    switch (status) {
      case RankStatus::slow_io:
        return concat({transfer_text(*state.save->process), under, place, "."});
      case RankStatus::blocked:
        return concat({runtime.empty() ? "" : "waits " + runtime + " and ",
                       sleep_text(*state.thread), under, place, ".",
                       doubt_about_sleep(*state.thread, *state.save->process)});
      case RankStatus::busy:
        return concat(
            {runtime.empty() ? busy_text(state) : "waits " + runtime + " and spins", place, "."});
      case RankStatus::starting:
        return concat({"was in MPI_Init when it last saved", place, "."});
      default:
        return concat({"has called MPI_Finalize", place, ".",
                       starts_with(place, ", in Py_")
                           ? " mpi4py does that as Python ends, also after an uncaught exception, "
                             "so see its stderr."
                           : ""});
    }
  }

  const std::vector<Profile>& saves_;
  const RankStates& states_;
};

}  // namespace ranklap::command
