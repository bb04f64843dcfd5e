// Finds the ranks that ended without a word: the verdicts `killed` and `out-of-memory`. A launcher
// kills ranks too, once one has failed or the time is up, and those must never be named.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "verdict/evidence_words.hpp"
#include "verdict/kinds.hpp"

namespace ranklap::command {

class LostRanks {
 public:
  explicit LostRanks(const LaunchEvidence& launch) : launch_(launch) {
    for (const RankEvidence& evidence : launch) {
      if (evidence.beat == nullptr) continue;
      by_host_[evidence.host()].push_back(&evidence);
      if (evidence.has_told_its_end() && !evidence.has_finished())
        first_end_unix_ns_ = std::min(first_end_unix_ns_, evidence.end_unix_ns());
    }
  }

  // Names the ranks that had gone before any other failed or was signalled.
  std::optional<Verdict> first_to_go() const {
    std::set<int> lost;
    std::string proof;
    for (const auto& [name, host] : by_host_) {
      for (const RankEvidence* witness : host) {
        const detail::GoneRanks& gone = witness->beat->gone;
        for (int i = 0; i < std::min(gone.count, static_cast<int>(gone.first.size())); ++i) {
          const RankEvidence* const victim = launch_.find(gone.first[static_cast<std::size_t>(i)]);
          if (victim == nullptr || lost.count(victim->rank) != 0 ||
              !has_gone_first(*victim, *witness, host))
            continue;
          lost.insert(victim->rank);
          if (proof.empty()) proof = sighting_sentence(*witness);
        }
      }
      if (!has_failed_first(host)) continue;
      for (const RankEvidence* victim : host) lost.insert(victim->rank);
      if (proof.empty()) {
        proof = concat({" All heartbeats from ", name,
                        " ended before the other ranks did, so that host may have failed."});
      }
    }
    if (lost.empty()) return std::nullopt;
    return verdict_on({lost.begin(), lost.end()}, proof);
  }

  // Where nobody saw a rank go, only memory can tell. The kernel kills the largest process.
  std::optional<Verdict> largest_at_limit() const {
    std::vector<int> lost;
    const bool is_over = !launch_.is_running();
    for (const auto& [name, host] : by_host_) {
      std::int64_t most = 0;
      for (const RankEvidence* evidence : host)
        most = std::max(most, evidence->beat->memory.resident_bytes);
      for (const RankEvidence* evidence : host) {
        const Presence presence = evidence->beat->presence;
        const bool has_ended =
            presence == Presence::gone || (presence == Presence::unknown && is_over);
        // A job that hangs with its memory full is more likely to have been ended for the hang.
        const bool only_hung = evidence->has_stalled() && growth_in(*evidence->beat) == 0;
        if (has_ended && !evidence->has_told_its_end() && !only_hung &&
            evidence->beat->memory.resident_bytes >= most - most / 10 && lacked_memory(*evidence))
          lost.push_back(evidence->rank);
      }
    }
    if (lost.empty()) return std::nullopt;
    std::sort(lost.begin(), lost.end());
    return verdict_on(lost, "");
  }

 private:
  using Host = std::vector<const RankEvidence*>;

  bool has_gone_first(const RankEvidence& victim, const RankEvidence& witness,
                      const Host& host) const {
    const std::int64_t missed = witness.beat->gone.first_unix_ns - witness.clock_offset;
    if (victim.beat == nullptr || victim.has_told_its_end() ||
        first_end_unix_ns_ < std::max(victim.unix_ns(), missed - 2 * one_second))
      return false;
    // A witness that was killed a moment later may have seen the launcher at work.
    constexpr Nanoseconds moment = one_second / 10;
    if (!witness.has_told_its_end())
      return witness.unix_ns() - missed > moment || !witness.is_silent();
    if (witness.end_unix_ns() - missed > moment) return true;
    // So may one that looked only at its own end, unless all others on the host had time to write
    // theirs, and most of them saw the same.
    const detail::GoneRanks& gone = witness.beat->gone;
    int untold = 0;
    int agreeing = 0;
    for (const RankEvidence* other : host) {
      if (!other->has_told_its_end()) {
        ++untold;
      } else {
        agreeing += other->beat->gone.count == gone.count ? 1 : -1;
      }
    }
    return untold == gone.count && agreeing >= 0;
  }

  bool has_failed_first(const Host& host) const {
    return first_end_unix_ns_ != INT64_MAX &&
           std::all_of(host.begin(), host.end(), [&](const RankEvidence* evidence) {
             const Presence presence = evidence->beat->presence;
             return !evidence->has_told_its_end() &&
                    (presence == Presence::unknown || presence == Presence::gone) &&
                    is_overdue(first_end_unix_ns_ - evidence->unix_ns(),
                               evidence->beat->interval_ns);
           });
  }

  static std::string sighting_sentence(const RankEvidence& witness) {
    const detail::GoneRanks& gone = witness.beat->gone;
    return concat({" Rank ", witness.rank, " found ",
                   gone.count == 1 ? "it" : concat({gone.count, " ranks of its host"}), " gone at ",
                   date_text(gone.first_unix_ns - witness.clock_offset),
                   witness.has_told_its_end() ? ", before the others ended." : "."});
  }

  // The host's count may be another job's, so it serves only where no cgroup limits this one.
  bool kernel_counted_kill(const RankEvidence& victim) const {
    const detail::MemoryUse& before = victim.beat->memory;
    const Host& host = by_host_.at(victim.host());
    return std::any_of(host.begin(), host.end(), [&](const RankEvidence* other) {
      const detail::MemoryUse& after = other->beat->memory;
      return other->unix_ns() > victim.unix_ns() &&
             (after.cgroup_kills > before.cgroup_kills ||
              (after.host_kills > before.host_kills &&
               before.limit_owner != detail::LimitOwner::cgroup));
    });
  }

  bool lacked_memory(const RankEvidence& victim) const {
    const detail::MemoryUse& memory = victim.beat->memory;
    // A growing rank went on for a moment after its last heartbeat.
    const double used = static_cast<double>(memory.used_bytes) + growth_in(*victim.beat) / 4;
    return (memory.limit_bytes > 0 && used >= 0.95 * static_cast<double>(memory.limit_bytes)) ||
           kernel_counted_kill(victim);
  }

  Verdict verdict_on(const std::vector<int>& lost, const std::string& proof) const {
    const auto starved = std::find_if(lost.begin(), lost.end(),
                                      [&](int rank) { return lacked_memory(*launch_.find(rank)); });
    const bool is_memory = starved != lost.end();
    const RankEvidence& evidence = *launch_.find(is_memory ? *starved : lost.front());
    const detail::Heartbeat& beat = *evidence.beat;
    return {
        is_memory ? VerdictKind::out_of_memory : VerdictKind::killed, lost,
        concat({rank_on_host(evidence),
                !is_memory ? " ended without a save, as after SIGKILL."
                : kernel_counted_kill(evidence)
                    ? " ended without a save, and the kernel counted a kill for lack of memory."
                    : " ended without a save, with its memory at the limit.",
                lost.size() > 1 ? concat({" So did ", counted(lost.size() - 1, "more rank"), "."})
                                : "",
                proof, " At its last heartbeat, at ", date_text(evidence.unix_ns()), ", rank ",
                evidence.rank, " was ", position_text(beat),
                beat.iterations > 0
                    ? concat({", in iteration ", beat.iterations, " of ", beat.loop.view()})
                    : "",
                ".", memory_sentences(launch_, evidence)})};
  }

  const LaunchEvidence& launch_;
  std::map<std::string_view, Host> by_host_;  // the ranks that have a heartbeat
  std::int64_t first_end_unix_ns_ = INT64_MAX;
};

}  // namespace ranklap::command
