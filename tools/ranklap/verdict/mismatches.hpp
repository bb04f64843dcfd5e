// Gives the verdict on ranks that disagree about a collective: on the call, its root or its size,
// or on whether it has failed.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "verdict/kinds.hpp"
#include "verdict/sentences.hpp"

namespace ranklap::command {

// Sorts the groups by size, and returns the ranks outside the largest. If no group is larger than
// all others, there is no telling which is right, and it returns all ranks.
inline std::vector<int> minority_of(std::vector<CallGroup>& groups) {
  std::stable_sort(groups.begin(), groups.end(), [](const CallGroup& a, const CallGroup& b) {
    return a.ranks.size() < b.ranks.size();
  });
  const bool is_tie = groups.back().ranks.size() == groups.end()[-2].ranks.size();
  std::vector<int> ranks;
  for (auto group = groups.begin(); group != groups.end() - (is_tie ? 0 : 1); ++group)
    ranks.insert(ranks.end(), group->ranks.begin(), group->ranks.end());
  std::sort(ranks.begin(), ranks.end());
  return ranks;
}

class Mismatches {
 public:
  Mismatches(const RankStates& states, const VerdictText& text) : states_(states), text_(text) {}

  Verdict for_calls(Mismatch mismatch) const {
    constexpr std::size_t most_shown = 4;
    std::vector<CallGroup>& groups = mismatch.groups;
    Verdict verdict{VerdictKind::collective_mismatch, minority_of(groups),
                    concat({"The ranks made different calls as collective number ",
                            mismatch.position, " on ", communicator_text(*mismatch.comm), "."})};
    for (const CallGroup& group : groups) {
      if (&group >= groups.data() + most_shown - 1 && &group != &groups.back()) continue;
      const int first = group.ranks.front();
      const CollectiveCall& call = group.call;
      append(verdict.text,
             {" ", ranks_then(group.ranks, "called ", "called "), call.call,
              call.bytes < 0 ? "" : " for " + counted(std::uint64_t(call.bytes), "byte"),
              call.root == mpi_any ? "" : concat({" with rank ", call.root, " as root"}),
              is_in_collective(first, mismatch) ? text_.in_place(first, states_[first].thread) : "",
              "."});
    }
    if (const std::vector<int> unseen = members_left_out_of(mismatch); !unseen.empty())
      append(verdict.text, {" No file shows that call for ", detail::ranks_text(unseen), "."});
    return verdict;
  }

  // An I/O library mixes collectives on a file with those on its communicator, so a rank that skips
  // one of the library's calls may differ from the others in the handle and not in the position.
  std::optional<Verdict> for_cycle_with_file(const std::vector<int>& cycle) const {
    std::map<std::string_view, CallGroup> by_handle;
    bool has_file = false;
    for (const int rank : cycle) {
      const MpiOperation* const operation = only_collective_of(rank);
      if (operation == nullptr) return std::nullopt;
      const CommunicatorActivity& comm = states_[rank].communicator_of(*operation);
      std::vector<int>& ranks = by_handle[comm.id].ranks;
      if (ranks.empty() && states_.with_file(members_of(comm)) != cycle) return std::nullopt;
      ranks.push_back(rank);
      has_file = has_file || comm.made_by == "MPI_File_open";
    }
    if (!has_file || by_handle.size() < 2) return std::nullopt;
    std::vector<CallGroup> groups;
    groups.reserve(by_handle.size());
    for (const auto& entry : by_handle) groups.push_back(entry.second);
    return Verdict{VerdictKind::collective_mismatch, minority_of(groups),
                   "The ranks that share a file are in different collective calls, and none can "
                   "go on." +
                       text_.waits(cycle)};
  }

  // Explains why `waiting` are still in a collective that all members have begun, if the files can.
  std::optional<Verdict> for_endless(const SharedCommunicator& shared, std::int64_t position,
                                     const std::vector<int>& waiting) const {
    // A rank that has left one call half done may be taken for the partner of the next few.
    constexpr std::int64_t reach = 4;
    std::map<std::int64_t, std::vector<int>> failed;
    std::map<std::int64_t, const MpiError*> errors;
    for (const auto& [rank, record] : shared.records) {
      for (const MpiError& error : states_[rank].mpi()->errors) {
        if (error.communicator != record->id || error.number > position ||
            error.number <= position - reach)
          continue;
        failed[error.number].push_back(rank);
        errors.emplace(error.number, &error);
      }
    }
    for (const auto& [number, ranks] : failed) {
      if (ranks.size() >= shared.records.size()) continue;
      const int first = ranks.front();
      return Verdict{VerdictKind::collective_mismatch, ranks,
                     concat({error_text(ranks, *errors.at(number)), " It was collective number ",
                             number, " on ", communicator_text(*shared.record_of(first)),
                             ", and no other rank got an error from it.",
                             states_[first].has_pending_calls ? text_.waits({first}) : "",
                             text_.waits(waiting)})};
    }
    std::optional<Mismatch> sizes = shared.first_mismatch(CompareBy::sizes_too);
    if (!sizes || !sizes->is_awaited) return std::nullopt;
    return for_calls(std::move(*sizes));
  }

  // Returns a sentence on the errors that MPI has lately returned to some ranks and not to all,
  // unless `said` has it already.
  std::string recent_errors(const std::string& said) const {
    constexpr std::int64_t most_calls_since = 10;
    constexpr std::size_t longest_text = 500;
    std::map<std::string_view, std::pair<const MpiError*, std::vector<int>>> by_call;
    for (const int rank : states_.with_file()) {
      const MpiActivity* const mpi = states_[rank].mpi();
      if (mpi == nullptr) continue;
      for (const MpiError& error : mpi->errors) {
        if (error.calls_since > most_calls_since) continue;
        auto& [first, ranks] = by_call[error.call];
        if (ranks.empty()) first = &error;
        if (ranks.empty() || ranks.back() != rank) ranks.push_back(rank);
      }
    }
    std::string text;
    for (const auto& entry : by_call) {
      const auto& [error, ranks] = entry.second;
      const std::string sentence = error_text(ranks, *error);
      if (ranks.size() < states_.with_file().size() && said.find(sentence) == std::string::npos &&
          text.size() < longest_text)
        append(text, {" Shortly before, ", sentence});
    }
    return text;
  }

 private:
  static std::string error_text(const std::vector<int>& ranks, const MpiError& error) {
    return concat(
        {error.call, " returned an error to ", detail::ranks_text(ranks), " (", error.text, ")."});
  }

  // These members have not come that far or have not saved, so they may yet change the majority.
  std::vector<int> members_left_out_of(const Mismatch& mismatch) const {
    const SteppedRanges members = members_of(*mismatch.comm);
    const std::vector<int> with_file = states_.with_file(members);
    std::set<int> left(with_file.begin(), with_file.end());
    for (const CallGroup& group : mismatch.groups) {
      for (const int rank : group.ranks) left.erase(rank);
    }
    std::vector<int> ranks = states_.without_file(members);
    ranks.insert(ranks.end(), left.begin(), left.end());
    std::sort(ranks.begin(), ranks.end());
    return ranks;
  }

  // Returns the operation of a rank that waits for one collective and nothing else, or null.
  const MpiOperation* only_collective_of(int rank) const {
    if (!states_[rank].has_pending_calls) return nullptr;
    const std::vector<MpiCall>& calls = states_[rank].mpi()->calls;
    const std::vector<MpiOperation>& operations = calls.front().operations;
    return calls.size() == 1 && operations.size() == 1 &&
                   operations.front().kind == MpiOperation::Kind::collective
               ? &operations.front()
               : nullptr;
  }

  bool is_in_collective(int rank, const Mismatch& mismatch) const {
    const MpiOperation* const operation = only_collective_of(rank);
    return operation != nullptr && operation->number == mismatch.position &&
           states_[rank].communicator_of(*operation).id == mismatch.comm->id;
  }

  const RankStates& states_;
  const VerdictText& text_;
};

}  // namespace ranklap::command
