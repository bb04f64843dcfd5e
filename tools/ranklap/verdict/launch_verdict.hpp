// Says how a launch is doing or how it ended, from its heartbeats and saves together. Saves alone
// say who waits for whom, but ranks of a healthy job wait for each other too. So a verdict on a
// hang must be a proof, or be about ranks that stand still.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "verdict/crash.hpp"
#include "verdict/lost_ranks.hpp"
#include "verdict/verdict.hpp"

namespace ranklap::command {

class LaunchVerdict {
 public:
  LaunchVerdict(const LaunchEvidence& launch, const std::vector<Profile>& saves,
                std::int64_t now_unix_ns)
      : launch_(launch),
        saves_(saves),
        now_unix_ns_(now_unix_ns),
        standing_(launch.ranks_that(stands_still)) {
    const bool have_waited = all_waited_for_signal();
    for (const RankEvidence& evidence : launch) {
      if (stands_still(evidence) || (have_waited && !evidence.signal().empty()))
        still_since_ = std::max(still_since_, evidence.last_progress_unix_ns());
    }
  }

  Verdict verdict(const std::vector<std::string>& damaged_files) const {
    const LostRanks lost{launch_};
    if (const std::optional<Verdict> first = lost.first_to_go()) return *first;
    const std::optional<std::vector<Profile>> chosen = current_saves_if_others();
    const std::vector<Profile>& current = chosen ? *chosen : saves_;
    std::vector<const detail::Heartbeat*> beats;
    for (const RankEvidence& evidence : launch_) {
      if (evidence.has_state(BeatState::died)) beats.push_back(evidence.beat);
    }
    if (const std::optional<Verdict> crash = crash_verdict(current, beats)) return *crash;
    if (has_ended_by_itself()) return finished();
    if (const std::optional<Verdict> largest = lost.largest_at_limit()) return *largest;
    Verdict verdict = verdict_of(current, damaged_files);
    if (verdict.kind != VerdictKind::deadlock && verdict.kind != VerdictKind::collective_mismatch)
      verdict = with_silent_ranks(checked(verdict));
    if (!verdict.ranks.empty() && launch_.has_heartbeats() && has_vanished())
      return before_vanishing(verdict);
    if (const std::optional<Outlook> outlook = outlook_of(launch_); outlook && is_running_)
      verdict.text += outlook_sentence(*outlook);
    return verdict;
  }

  // Returns the hosts on which the job has failed. A deadlock is the program's own doing.
  std::vector<std::string> suspect_hosts(const Verdict& verdict) const {
    if (verdict.kind >= VerdictKind::deadlock && verdict.kind <= VerdictKind::collective_mismatch)
      return {};
    const bool are_all = verdict.kind == VerdictKind::unknown && has_vanished();
    std::set<std::string_view> hosts;
    for (const RankEvidence& evidence : launch_) {
      if ((are_all || detail::has_rank(verdict.ranks, evidence.rank)) && !evidence.host().empty())
        hosts.insert(evidence.host());
    }
    return {hosts.begin(), hosts.end()};
  }

 private:
  // Returns the saves that still hold, on the launch's clock, unless that is all of them as they
  // are.
  std::optional<std::vector<Profile>> current_saves_if_others() const {
    const auto differs = [](const RankEvidence& it) {
      return it.last_save != nullptr && (it.save == nullptr || it.clock_offset != 0);
    };
    if (!launch_.any(differs)) return std::nullopt;
    std::vector<Profile> current;
    for (const Profile& save : saves_) {
      const RankEvidence& evidence = *launch_.find(save.ranks.front());
      if (evidence.save != nullptr)
        current.emplace_back(save).taken_unix_ns -= evidence.clock_offset;
    }
    return current;
  }

  // After MPI_Finalize, a launcher takes one rank's failing status as a reason to end the others.
  bool has_ended_by_itself() const {
    const auto has_set_off_signal = [&](const RankEvidence& it) {
      return it.has_finished() && it.save != nullptr && starts_with(it.save->reason, "exit(") &&
             it.has_reached_finalize() && launch_.unix_ns() - it.unix_ns() < 10 * one_second;
    };
    return !launch_.any([](const RankEvidence& it) { return !it.has_finished(); }) ||
           (is_signalled_ && launch_.any(has_set_off_signal));
  }

  // Returns whether the ranks ceased to write with no sign of why.
  bool has_vanished() const {
    return !is_signalled_ && !launch_.any([&](const RankEvidence& it) {
      if (it.beat != nullptr || it.has_finished()) return !it.has_finished() && !it.is_silent();
      const Profile& save = *it.last_save;
      return save.reason != "checkpoint" || !save.process ||
             !is_overdue(now_unix_ns_ - it.unix_ns(), save.process->next_save_ns);
    });
  }

  static bool stands_still(const RankEvidence& evidence) {
    if (evidence.has_finished()) return false;
    if (evidence.has_stalled() || (evidence.save != nullptr && shows_no_steps(*evidence.save)))
      return true;
    const bool is_starting = evidence.save == nullptr && evidence.beat != nullptr &&
                             evidence.beat->phase == detail::HeartbeatPhase::starting;
    return !is_starting && evidence.is_unusual_pause(evidence.idle_ns());
  }

  static bool is_in_mpi(const RankEvidence& evidence) {
    if (evidence.save != nullptr) return evidence.save->mpi && !evidence.save->mpi->calls.empty();
    return evidence.beat != nullptr && evidence.beat->call_state != detail::HeartbeatCall::returned;
  }

  // Returns the rise of a total since the last heartbeat that is at least that much older.
  static float recent(const detail::Heartbeat& beat, float detail::HistoryPoint::*total,
                      Nanoseconds span) {
    if (beat.history_size == 0) return 0;
    const detail::HistoryPoint* const last = &beat.history[beat.history_size - 1];
    const detail::HistoryPoint* from = last;
    while (from > beat.history.data() &&
           last->seconds - from->seconds < static_cast<float>(span) / 1e9F)
      --from;
    return last->*total - from->*total;
  }

  // Regions alone do not get a job anywhere, if other ranks wait for this one.
  static bool is_communicating(const RankEvidence& evidence) {
    if (stands_still(evidence)) return false;
    if (evidence.save != nullptr)
      return !evidence.save->mpi || !evidence.is_unusual_pause(evidence.save->mpi->idle_ns);
    return evidence.beat != nullptr && recent(*evidence.beat, &detail::HistoryPoint::mpi_calls,
                                              one_second + 2 * evidence.longest_pause_ns()) > 0;
  }

  // A heartbeat may be older than the others' standstill, and then says nothing about it.
  bool has_moved_since(const RankEvidence& evidence) const {
    return !stands_still(evidence) && !evidence.has_finished() &&
           evidence.last_progress_unix_ns() - still_since_ > one_second / 2;
  }

  // Until a job has made a few steps, nothing tells how long it may compute between them. Those
  // may be its set-up, so they tell little as long as no rank waits for another.
  bool is_in_first_phase(const Verdict& hang) const {
    const bool all_work = launch_.world_size() > 1 && !launch_.any([](const RankEvidence& it) {
      return is_in_mpi(it) || it.has_reached_finalize() || it.idle_ns() > 60 * one_second;
    });
    bool any_computes = false;
    for (const int rank : standing_) {
      const RankEvidence& evidence = *launch_.find(rank);
      const std::optional<Pace> pace =
          evidence.save != nullptr ? pace_in(*evidence.save) : std::nullopt;
      const double steps =
          evidence.beat != nullptr
              ? static_cast<double>(evidence.beat->iterations + evidence.beat->collectives)
          : pace ? pace->now_per_s * static_cast<double>(evidence.save->wall_ns.max) / 1e9
                 : 0;
      if (evidence.has_stalled() || (steps >= 5 && !all_work)) return false;
      if (evidence.save != nullptr) {
        if (hang.kind != VerdictKind::busy || is_in_mpi(evidence) || shows_no_steps(*evidence.save))
          return false;
      } else if (is_in_mpi(evidence)) {
        continue;
      } else if (recent(*evidence.beat, &detail::HistoryPoint::cpu_seconds, one_second) < 0.05F) {
        return false;
      }
      any_computes = true;
    }
    return any_computes;
  }

  // A launcher waits a moment between one rank's end and its signal to the others.
  bool all_waited_for_signal() const {
    return is_signalled_ && !launch_.any([](const RankEvidence& it) {
      return !it.signal().empty() &&
             !(is_in_mpi(it) && it.is_unusual_pause(it.idle_ns(), one_second / 5));
    });
  }

  // Takes what the saves say, and returns it if it holds.
  Verdict checked(const Verdict& hang) const {
    if (hang.kind == VerdictKind::absent && all_waited_for_signal()) return for_unseen(hang);
    if (standing_.empty() || is_in_first_phase(hang)) return without_hang();
    if (!launch_.any(
            [](const RankEvidence& it) { return it.save != nullptr && stands_still(it); })) {
      const bool moves = launch_.any([&](const RankEvidence& it) { return has_moved_since(it); });
      return moves || has_vanished() ? without_hang() : standstill();
    }
    if (hang.kind == VerdictKind::absent) return for_unseen(hang);
    const auto holds_up = [&](int rank) {
      const RankEvidence* const evidence = launch_.find(rank);
      return evidence == nullptr || !is_communicating(*evidence);
    };
    const bool is_stall = launch_.any([](const RankEvidence& it) { return it.has_stalled(); });
    if (hang.ranks.empty()) {
      const bool moves = launch_.any([&](const RankEvidence& it) { return has_moved_since(it); });
      return moves && !is_stall ? without_hang() : hang;
    }
    if (std::none_of(hang.ranks.begin(), hang.ranks.end(), holds_up)) return without_hang();
    const char* const doubt = " No rank has reached `stall`, so this may be only a long phase.";
    return {hang.kind, hang.ranks, hang.text + (is_stall ? "" : doubt)};
  }

  // A rank that is stopped, or has fallen silent as the others came to a stand, will never save.
  Verdict with_silent_ranks(const Verdict& verdict) const {
    const bool is_open = verdict.kind == VerdictKind::unknown && !standing_.empty();
    if (!is_running_ || (!is_open && verdict.kind != VerdictKind::progressing)) return verdict;
    const std::vector<int> silent = launch_.ranks_that([&](const RankEvidence& it) {
      return (it.beat != nullptr && it.beat->presence == Presence::stopped) ||
             (is_open && launch_.fell_silent(it));
    });
    return silent.empty() ? verdict : absence_of(*launch_.find(silent.front()), silent);
  }

  bool is_absent(const RankEvidence& evidence) const {
    if (evidence.has_reached_finalize() || evidence.has_finished()) return true;
    if (!evidence.signal().empty()) return false;
    const bool has_ended = evidence.is_silent() || (is_signalled_ && !is_running_);
    return launch_.fell_silent(evidence) ||
           (has_ended && (is_running_ || !has_moved_since(evidence)));
  }

  // Ranks wait for those of `hang`. If these have no save, their heartbeats may tell why.
  Verdict for_unseen(const Verdict& hang) const {
    std::vector<int> absent;
    std::vector<int> present;
    const RankEvidence* example = nullptr;
    for (const int rank : hang.ranks) {
      const RankEvidence* const evidence = launch_.find(rank);
      const bool has_beat =
          evidence != nullptr && evidence->beat != nullptr && evidence->save == nullptr;
      if (has_beat && example == nullptr && is_absent(*evidence)) example = evidence;
      (!has_beat || is_absent(*evidence) ? absent : present).push_back(rank);
    }
    if (example != nullptr) return absence_of(*example, absent);
    if (present.empty()) return hang;
    if (standing_.empty()) return without_hang();
    const auto all = [&](const auto& fits) {
      return std::all_of(present.begin(), present.end(),
                         [&](int rank) { return fits(*launch_.find(rank)); });
    };
    if (!absent.empty()) {
      return {VerdictKind::absent, absent,
              ranks_then(absent, "has", "have") + " no recent save." + standstill_sentences()};
    }
    if (!all([&](const RankEvidence& it) { return has_moved_since(it); })) return standstill();
    if (!all([](const RankEvidence& it) { return !is_communicating(it); })) return without_hang();
    return {VerdictKind::busy, present,
            concat({ranks_then(present, "goes", "go"), " through regions without calling MPI.",
                    position_sentences(launch_, present), standstill_sentences(), advice()})};
  }

  Verdict absence_of(const RankEvidence& evidence, const std::vector<int>& absent) const {
    const char* const state =
        evidence.has_reached_finalize() ? " has called MPI_Finalize."
        : evidence.beat->presence == Presence::stopped
            ? " has been stopped, by a signal or a debugger."
        : evidence.has_finished() || (evidence.beat->presence == Presence::gone && is_running_)
            ? " has ended without a save."
            : " has not saved, and its heartbeats have ended. It has been stopped or killed, or "
              "its host has failed or lost the file system.";
    return {VerdictKind::absent, absent,
            concat({rank_on_host(evidence), state, " Its last heartbeat was at ",
                    date_text(evidence.unix_ns()), ".", position_sentences(launch_, absent),
                    standstill_sentences()})};
  }

  std::string standstill_sentences() const {
    if (standing_.empty()) return "";
    const RankEvidence& first = *launch_.find(standing_.front());
    return concat({" ", ranks_then(standing_, "has", "have"), " made no progress for ",
                   long_duration_text(first.idle_ns()), ".",
                   position_sentences(launch_, standing_)});
  }

  std::string advice() const {
    return is_running_ ? " Send SIGUSR1 to the ranks for their stacks, and look again." : "";
  }

  Verdict standstill() const {
    return {VerdictKind::unknown,
            {},
            concat({"The job seems to stand still, and not all ranks have saved to say why.",
                    standstill_sentences(), advice()})};
  }

  Verdict without_hang() const { return has_vanished() ? vanished() : progressing(); }

  Verdict vanished() const {
    const bool is_stopped = launch_.any([](const RankEvidence& it) {
      return it.beat != nullptr && it.beat->presence != Presence::unknown &&
             it.beat->presence != Presence::gone;
    });
    std::string text = concat(
        {"No rank has been heard of since ", date_text(launch_.unix_ns()), ", and none said why. ",
         is_stopped ? "The processes still exist, so they are suspended or cannot write here."
                    : "All may have got SIGKILL: MPICH sends it to every rank as soon as one has "
                      "died of it. A copy of a running job's folder looks the same.",
         standstill_sentences(), pace_sentence(launch_)});
    const auto resident = [](const RankEvidence& it) {
      return it.beat != nullptr ? it.beat->memory.resident_bytes : 0;
    };
    const RankEvidence& largest =
        *std::max_element(launch_.begin(), launch_.end(),
                          [&](const auto& a, const auto& b) { return resident(a) < resident(b); });
    if (largest.beat != nullptr) text += memory_sentences(launch_, largest);
    return {VerdictKind::unknown, {}, text};
  }

  // A rank that held the others up while it grew was not hung, and may have been killed for that.
  Verdict before_vanishing(const Verdict& hang) const {
    const bool has_grown = std::any_of(hang.ranks.begin(), hang.ranks.end(), [&](int rank) {
      const RankEvidence* const evidence = launch_.find(rank);
      return evidence != nullptr && evidence->beat != nullptr && growth_in(*evidence->beat) > 0;
    });
    if (has_grown && (hang.kind == VerdictKind::blocked || hang.kind == VerdictKind::busy ||
                      hang.kind == VerdictKind::slow_io))
      return {
          VerdictKind::unknown, {}, vanished().text + " The last saves show this. " + hang.text};
    return {hang.kind, hang.ranks,
            concat({hang.text, " That was at ", date_text(launch_.unix_ns()),
                    ", and no rank has been heard of since."})};
  }

  // A launcher signals all ranks within moments, and does so too if one has died of a signal.
  std::string signal_sentences() const {
    std::set<std::pair<std::int64_t, const RankEvidence*>> by_time;
    for (const RankEvidence& evidence : launch_) {
      if (!evidence.signal().empty()) by_time.emplace(evidence.end_unix_ns(), &evidence);
    }
    const auto [time, first] = *by_time.begin();
    const Nanoseconds lead = by_time.size() > 1 ? std::next(by_time.begin())->first - time : 0;
    return concat(
        {"The job was moving when it got ", first->signal(), " from outside, at about ",
         date_text(time), ".",
         lead > one_second && first->beat != nullptr
             ? concat({" ", rank_on_host(*first), " got it ", long_duration_text(lead),
                       " before any other, so it may have been meant for that rank alone."})
             : ""});
  }

  Verdict progressing() const {
    const std::string date = date_text(launch_.unix_ns());
    std::string text = is_running_ ? concat({"The job is moving, as of ", date, "."})
                                   : concat({"The job was moving when last heard of, ", date, "."});
    if (is_signalled_) text = signal_sentences();
    append(text, {pace_sentence(launch_), standstill_sentences()});
    const bool is_over = is_signalled_ && !is_running_;
    const std::vector<int> quiet = launch_.ranks_that([&](const RankEvidence& it) {
      if (is_over) return it.save == nullptr && !it.has_finished();
      return !it.has_told_its_end() && (it.is_silent() || launch_.fell_silent(it));
    });
    if (!quiet.empty()) {
      append(text, {" ", ranks_then(quiet, "has", "have"),
                    is_over ? " no save of that moment." : " ceased to write heartbeats."});
    }
    return {VerdictKind::progressing, {}, text};
  }

  // A save may be much older than the end, of which the files may have no time.
  Verdict finished() const {
    std::string text = "The job has ended by itself.";
    std::map<std::string, std::vector<int>> by_reason;
    for (const RankEvidence& evidence : launch_) {
      if (evidence.last_save != nullptr && !evidence.last_save->reason.empty())
        by_reason[evidence.last_save->reason].push_back(evidence.rank);
    }
    for (const auto& [reason, ranks] : by_reason) {
      const RankEvidence& first = *launch_.find(ranks.front());
      append(text, {" ", ranks_then(ranks, "", ""),
                    reason == "stall"              ? "had stalled"
                    : starts_with(reason, "exit(") ? "reported a failure with " + reason
                    : !first.has_finished()        ? "got the launcher's " + reason
                                                   : "had saved on " + reason,
                    " at ", date_text(first.last_save->taken_unix_ns - first.clock_offset), "."});
    }
    return {VerdictKind::finished, {}, text};
  }

  const LaunchEvidence& launch_;
  const std::vector<Profile>& saves_;
  const std::int64_t now_unix_ns_;
  const bool is_running_ = launch_.is_running();
  const bool is_signalled_ = launch_.was_signalled();
  const std::vector<int> standing_;
  std::int64_t still_since_ = 0;  // when the last rank that waits came to a stand
};

}  // namespace ranklap::command
