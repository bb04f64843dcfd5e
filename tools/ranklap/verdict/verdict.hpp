// Says why a job is stuck. It follows who waits for whom, to the ranks that hold the others up.
// docs/hangs.md says what each verdict means.
#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/profile/profile.hpp>

#include "verdict/connections.hpp"
#include "verdict/kinds.hpp"
#include "verdict/mismatches.hpp"

namespace ranklap::command {

inline VerdictKind kind_for(RankStatus status) {
  if (status == RankStatus::slow_io) return VerdictKind::slow_io;
  if (status == RankStatus::blocked) return VerdictKind::blocked;
  if (status == RankStatus::busy) return VerdictKind::busy;
  const bool is_set_up = status == RankStatus::in_comm_option || status == RankStatus::in_set_up;
  return status < RankStatus::unclear && !is_set_up ? VerdictKind::absent : VerdictKind::unknown;
}

inline bool is_outside_mpi(RankStatus status) {
  return status >= RankStatus::slow_io && status <= RankStatus::busy;
}

// The order of the checks in judge() goes from what the files prove to what they only suggest.
class Diagnosis {
 public:
  explicit Diagnosis(const std::vector<Profile>& saves) : states_(saves), text_(saves, states_) {
    for (const int rank : states_.with_file()) {
      const RankState& state = state_of(rank);
      if (state.status == RankStatus::waiting) waiting_.push_back(rank);
      if (state.has_pending_calls && thread_that_may_end_wait(*state.save) != nullptr)
        with_other_thread_.push_back(rank);
      if (state.has_pending_calls && state.polls()) polling_.push_back(rank);
    }
  }

  Verdict verdict() const {
    Verdict verdict = judge();
    verdict.text += mismatches_.recent_errors(verdict.text);
    return verdict;
  }

 private:
  using RanksByStatus = std::map<RankStatus, std::vector<int>>;

  Verdict judge() const {
    using Follow = WaitGraph::Follow;
    const std::optional<Mismatch> mismatch = communicators_.find_mismatch();
    if (mismatch && mismatch->is_awaited) return mismatches_.for_calls(*mismatch);
    std::vector<int> may_go_on = with_other_thread_;
    may_go_on.insert(may_go_on.end(), polling_.begin(), polling_.end());
    if (const std::vector<int> cycle = waits_.graph.ranks_in_cycles(may_go_on); !cycle.empty()) {
      if (mismatch) return mismatches_.for_calls(*mismatch);
      return mismatches_.for_cycle_with_file(cycle).value_or(
          for_cycle(VerdictKind::deadlock, cycle));
    }
    if (const auto cycle = waits_.graph.ranks_in_cycles(with_other_thread_); !cycle.empty())
      return for_cycle(VerdictKind::possible_deadlock, cycle);
    if (waiting_.empty()) return for_holders(ranks_when_none_waits());

    const RanksByStatus holders =
        by_status(waits_.graph.ranks_awaited_by(waiting_, Follow::certain_waits));
    if (!holders.empty() && holders.begin()->first <= RankStatus::busy) return for_holders(holders);
    // A mismatch that MPI has let pass explains a rank that has gone on to MPI_Finalize.
    if (mismatch) return mismatches_.for_calls(*mismatch);
    if (const std::optional<Verdict> explained = for_endless_collective()) return *explained;
    if (!holders.empty() && holders.begin()->first < RankStatus::unclear)
      return for_holders(holders);
    if (const std::optional<Verdict> threaded = for_cycle_with_threads()) return *threaded;
    const RanksByStatus likely =
        by_status(waits_.graph.ranks_awaited_by(waiting_, Follow::possible_waits_too));
    if (!likely.empty() && likely.begin()->first <= RankStatus::busy) return for_holders(likely);
    if (!holders.empty()) return for_holders(holders);
    if (const std::vector<int> matched = still_waiting(waits_.matched); !matched.empty())
      return for_matched(matched);
    if (const auto starting = likely.find(RankStatus::starting); starting != likely.end())
      return for_holders({*starting});
    return undecided();
  }

  const RankState& state_of(int rank) const { return states_[rank]; }

  RanksByStatus by_status(const std::vector<int>& ranks) const {
    RanksByStatus result;
    for (const int rank : ranks) result[state_of(rank).status].push_back(rank);
    return result;
  }

  std::vector<int> still_waiting(const std::map<int, Wait>& waits) const {
    std::vector<int> ranks;
    std::copy_if(waiting_.begin(), waiting_.end(), std::back_inserter(ranks),
                 [&](int rank) { return waits.count(rank) != 0; });
    return ranks;
  }

  // MPI_Init and MPI_Finalize wait for all other ranks. A rank that is past both holds the job up
  // like any serial program.
  RanksByStatus ranks_when_none_waits() const {
    RanksByStatus result = by_status(states_.without_file(states_.world()));
    for (const int rank : states_.with_file()) {
      const RankState& state = state_of(rank);
      if (state.status != RankStatus::finalised) {
        result[state.status].push_back(rank);
      } else if (state.mpi()->phase == MpiActivity::Phase::finalised &&
                 !starts_with(state.save->reason, "exit(")) {
        result[activity_outside_mpi(*state.save->process).status].push_back(rank);
      }
    }
    return result;
  }

  std::string others_wait(const std::vector<int>& except) const {
    std::vector<int> others;
    std::set_difference(waiting_.begin(), waiting_.end(), except.begin(), except.end(),
                        std::back_inserter(others));
    return others.empty() ? "" : " " + ranks_then(others, "is", "are") + " waiting in MPI.";
  }

  Verdict for_holders(const RanksByStatus& holders) const {
    if (holders.empty()) {
      return {VerdictKind::unknown,
              {},
              states_.with_file().empty()
                  ? "There is no file of any rank."
                  : "All ranks are in MPI_Finalize, and the files do not say what it "
                    "is waiting for."};
    }
    const RankStatus status = holders.begin()->first;
    // A rank that computes says more than one that polls, perhaps for that very rank.
    std::vector<int> ranks;
    std::vector<int> pollers;
    for (const int rank : holders.begin()->second)
      (polls_and_works(state_of(rank)) ? pollers : ranks).push_back(rank);
    if (ranks.empty()) ranks.swap(pollers);
    Verdict verdict{kind_for(status), ranks, text_.holders(ranks, status)};
    if (!pollers.empty()) append(verdict.text, {" ", ranks_then(pollers, "polls.", "poll.")});
    for (auto other = std::next(holders.begin()); other != holders.end(); ++other)
      append(verdict.text, {" ", text_.summary(other->second, other->first)});
    verdict.text += others_wait(ranks);
    if (verdict.kind == VerdictKind::unknown) verdict.ranks.clear();
    return verdict;
  }

  Verdict for_cycle(VerdictKind kind, const std::vector<int>& cycle) const {
    return {
        kind, cycle,
        concat({ranks_then(cycle, "waits for itself.", "wait for each other."),
                text_.waits(cycle, waits_.without_partner), text_.hints(cycle, waits_.with_stray),
                kind == VerdictKind::deadlock
                    ? ""
                    : " A rank that polls may be waiting for something else too, such as a "
                      "file or a time-out, so the job may yet go on.",
                others_wait(cycle)})};
  }

  // Looks for a collective that all its members have begun and that does not end, and for a reason.
  std::optional<Verdict> for_endless_collective() const {
    std::map<std::string_view, std::pair<std::int64_t, std::vector<int>>> by_id;
    for (const int rank : still_waiting(waits_.matched)) {
      const MpiOperation& operation = *waits_.matched.at(rank).operation;
      if (operation.kind != MpiOperation::Kind::collective) continue;
      auto& [position, ranks] = by_id[state_of(rank).communicator_of(operation).id];
      position = std::max(position, operation.number);
      ranks.push_back(rank);
    }
    for (const auto& [id, waiting] : by_id) {
      if (auto verdict =
              mismatches_.for_endless(communicators_.at(id), waiting.first, waiting.second))
        return verdict;
    }
    return std::nullopt;
  }

  // Returns whether every member's save still shows which call it made as this collective.
  bool is_compared(int rank, const MpiOperation& collective) const {
    const auto& records = communicators_.at(state_of(rank).communicator_of(collective).id).records;
    return std::all_of(records.begin(), records.end(), [&](const auto& record) {
      return collective_at(*record.second, collective.number) != nullptr;
    });
  }

  // Returns nothing unless other threads are all that keeps a cycle from being a deadlock.
  std::optional<Verdict> for_cycle_with_threads() const {
    const std::vector<int> cycle = waits_.graph.ranks_in_cycles({});
    if (cycle.empty()) return std::nullopt;
    Verdict verdict{VerdictKind::unknown, {}, {}};
    for (const int rank : cycle) {
      const Profile& save = *state_of(rank).save;
      const ThreadActivity* const thread = thread_that_may_end_wait(save);
      if (thread == nullptr) continue;
      const auto describe = [&](const std::string& state) {
        return concat({"Another thread of rank ", rank, " is ", state, text_.in_place(rank, thread),
                       save.mpi->any_thread_may_call() ? ", and may still call MPI. "
                                                       : ", and may still end the rank's polls. "});
      };
      const std::string runtime = runtime_text(thread);
      if (is_computing(*thread, *save.process)) {
        if (verdict.ranks.empty())
          verdict = {VerdictKind::busy,
                     {},
                     describe(runtime.empty() ? "computing" : "waiting " + runtime)};
        verdict.ranks.push_back(rank);
      } else if (verdict.text.empty()) {
        verdict.text = describe("asleep");
      }
    }
    append(verdict.text,
           {"Unless one does, ", detail::ranks_text(cycle), " cannot go on.", text_.waits(cycle)});
    return verdict;
  }

  // These ranks' calls have all their partners, and still have not ended.
  Verdict for_matched(const std::vector<int>& ranks) const {
    std::vector<int> involved = ranks;
    std::vector<int> asleep_in_file;
    std::map<std::string_view, const CommunicatorActivity*> with_collectives;
    for (const int rank : ranks) {
      const Wait& wait = waits_.matched.at(rank);
      if (wait.sender != mpi_any) involved.push_back(wait.sender);
      for (const MpiOperation& operation : wait.call->operations) {
        if (operation.kind == MpiOperation::Kind::collective) {
          const CommunicatorActivity& comm = state_of(rank).communicator_of(operation);
          with_collectives.emplace(comm.id, &comm);
        } else if (operation.peer != mpi_any && operation.peer < states_.world_size()) {
          involved.push_back(operation.peer);
        }
      }
      const ThreadActivity* const thread = state_of(rank).thread;
      if (is_in_file_call(*wait.call) && thread != nullptr &&
          thread->status == ThreadStatus::blocked &&
          !is_computing(*thread, *state_of(rank).save->process) &&
          thread->system_call.find("poll") == std::string::npos)
        asleep_in_file.push_back(rank);
    }
    if (!asleep_in_file.empty()) return for_holders({{RankStatus::blocked, asleep_in_file}});
    for (const auto& entry : with_collectives) {
      const std::vector<int> members = states_.with_file(members_of(*entry.second));
      involved.insert(involved.end(), members.begin(), members.end());
    }
    std::sort(involved.begin(), involved.end());
    involved.erase(std::unique(involved.begin(), involved.end()), involved.end());
    // A partner that has stopped in the middle of its call never finishes its part.
    if (const std::vector<int> stopped = by_status(involved)[RankStatus::out_of_date];
        !stopped.empty())
      return for_holders({{RankStatus::out_of_date, stopped}});
    const bool is_one_host = text_.hosts_of(involved).size() < 2;
    // Unlike a message, a collective also hangs if the program gives it arguments that differ.
    const auto is_collective = [&](int rank) {
      return waits_.matched.at(rank).operation->kind == MpiOperation::Kind::collective;
    };
    const std::string silent = silent_connections(states_, text_, involved);
    if (silent.empty() && std::all_of(ranks.begin(), ranks.end(), is_collective) &&
        (is_one_host || !is_compared(ranks.front(), *waits_.matched.at(ranks.front()).operation))) {
      return {
          VerdictKind::unknown,
          {},
          concat({"All members have begun the collective of ", detail::ranks_text(ranks),
                  ", and it does not end. Check that they made the same call with counts and "
                  "datatypes that agree, and that none has skipped an earlier one. A very long "
                  "transfer looks the same",
                  is_one_host ? "" : ", and so does a broken network" + text_.on_hosts(involved),
                  ".", text_.waits(ranks), others_wait(ranks)})};
    }
    const bool uses_tcp = std::any_of(involved.begin(), involved.end(), [&](int rank) {
      const Profile* const save = state_of(rank).save;
      return save != nullptr && !save->network.empty() && save->network[0].transport == "tcp";
    });
    const bool may_be_network = !is_one_host || !silent.empty();
    return {VerdictKind::transport, ranks,
            concat({"The calls of ", detail::ranks_text(ranks),
                    " have their partners, and still do not end. ",
                    may_be_network ? "Suspect the network between the ranks"
                                   : "They and their partners are all",
                    text_.on_hosts(involved),
                    may_be_network
                        ? "."
                        : ", so suspect the MPI library, or counts or datatypes that differ.",
                    uses_tcp || !silent.empty() ? " MPI uses TCP." : "",
                    silent.empty() ? " A very long transfer looks the same." : silent,
                    text_.waits(ranks), others_wait(ranks)})};
  }

  Verdict undecided() const {
    Verdict verdict{VerdictKind::unknown, {}, "The files do not settle why the job is waiting."};
    const std::vector<int> ranks = still_waiting(waits_.doubtful);
    if (ranks.empty()) return {VerdictKind::unknown, {}, verdict.text + text_.waits(waiting_)};
    // What is not followed says most, and then a message that may be the awaited one.
    const auto order = [&](int rank) {
      const Partner partner = waits_.doubtful.at(rank).partner;
      return std::pair{partner != Partner::unknown, partner != Partner::other_message};
    };
    const auto chosen = std::min_element(ranks.begin(), ranks.end(),
                                         [&](int a, int b) { return order(a) < order(b); });
    const Wait& wait = waits_.doubtful.at(*chosen);
    append(verdict.text,
           {text_.waits({*chosen}, waits_.without_partner), text_.doubt(*chosen, wait)});
    if (wait.sender != mpi_any && is_outside_mpi(state_of(wait.sender).status))
      append(verdict.text, {" ", text_.holders({wait.sender}, state_of(wait.sender).status)});
    verdict.text += others_wait({*chosen});
    return verdict;
  }

  const RankStates states_;
  const Communicators communicators_{states_};
  const Waits waits_{states_, communicators_};
  const VerdictText text_;
  const Mismatches mismatches_{states_, text_};
  std::vector<int> polling_;
  std::vector<int> waiting_;            // ranks that wait in MPI, and whose files are recent
  std::vector<int> with_other_thread_;  // ranks that wait in MPI, while another thread may go on
};

// Returns the rank in a name such as "ocean.rank12.watchdog.json".
inline std::optional<int> rank_in_name(std::string_view path) {
  constexpr std::string_view marker = ".rank";
  const std::size_t end = path.rfind(".watchdog.json");
  const std::size_t at = end == std::string_view::npos ? end : path.rfind(marker, end);
  if (at == std::string_view::npos) return std::nullopt;
  return detail::parse_integer(path.substr(at + marker.size(), end - at - marker.size()));
}

// `saves` are the latest of one launch, for all its programs together, in any order. They need no
// regions, loops, metadata or native stacks. The name of a damaged file tells its rank.
inline Verdict verdict_of(const std::vector<Profile>& saves,
                          const std::vector<std::string>& damaged_files) {
  Verdict verdict = Diagnosis{saves}.verdict();
  std::set<int> damaged;
  for (const std::string& path : damaged_files) {
    if (const std::optional<int> rank = rank_in_name(path)) damaged.insert(*rank);
  }
  for (const Profile& save : saves) damaged.erase(save.ranks.front());
  if (damaged.empty()) return verdict;
  const bool says_more =
      verdict.kind != VerdictKind::absent && verdict.kind != VerdictKind::unknown;
  return {VerdictKind::unknown,
          {},
          concat({ranks_then({damaged.begin(), damaged.end()}, "has a damaged file",
                             "have damaged files"),
                  ", so part of the job cannot be seen.",
                  says_more ? " The other files show this. " + verdict.text : ""})};
}

}  // namespace ranklap::command
