// Joins each rank's last heartbeat with its last save, on one clock for all hosts. An old save is
// evidence of the past, so this is where it is decided whether a save still holds.
#pragma once

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "input/heartbeats.hpp"
#include "verdict/ranks.hpp"

namespace ranklap::command {

using BeatState = decltype(detail::Heartbeat::state);
using Heartbeats = std::vector<const LastHeartbeat*>;

inline std::optional<Nanoseconds> idle_in(const Profile& save) {
  const auto found = save.measures.find("watchdog.idle");
  return found == save.measures.end() ? std::nullopt : std::optional{found->second.value.max};
}

// With no regions and no MPI calls, a save cannot show that a rank gets anywhere.
inline bool shows_no_steps(const Profile& save) {
  const auto has_regions = [](const ThreadActivity& it) { return it.lane.has_value(); };
  return !idle_in(save) || !save.process ||
         (!save.mpi && find_thread(*save.process, has_regions) == nullptr);
}

inline SaveOutcome outcome_of(const Profile& save) {
  return save.process ? save.process->outcome : SaveOutcome::unknown;
}

inline bool is_signal_to_end(const std::string& reason) {
  return detail::is_one_of(reason, "SIGTERM|SIGINT|SIGXCPU|SIGUSR2|SIGALRM");
}

// Returns whether something that comes every `interval` has failed to.
inline bool is_overdue(Nanoseconds age, Nanoseconds interval) {
  return interval > 0 && (age - 5 * one_second) / 2 > interval;
}

// RankEvidence is the latest that is known of one rank. It has a heartbeat, a save, or both.
struct RankEvidence {
  int rank = 0;
  const LastHeartbeat* beat = nullptr;
  const Profile* last_save = nullptr;
  const Profile* save = nullptr;  // the last save, if the rank has not moved on since
  Nanoseconds clock_offset = 0;   // how far its host's clock is ahead of the launch's
  Nanoseconds age_ns = 0;         // of the heartbeat

  std::string_view host() const {
    if (beat != nullptr) return beat->host.view();
    return last_save->hosts.empty() ? std::string_view{} : last_save->hosts.begin()->first;
  }

  std::int64_t unix_ns() const {
    return std::max(beat != nullptr ? beat->unix_ns : 0,
                    last_save != nullptr ? last_save->taken_unix_ns : 0) -
           clock_offset;
  }

  // Returns when it was signalled or died, if it has.
  std::int64_t end_unix_ns() const {
    if (beat == nullptr) return unix_ns();
    if (beat->state >= BeatState::signalled && beat->signal != 0 && beat->signal != SIGUSR1)
      return beat->unix_ns - (beat->elapsed_ns - beat->signal_ns) - clock_offset;
    return beat->death.unix_ns > 0 ? beat->death.unix_ns - clock_offset : unix_ns();
  }

  bool has_reached_finalize() const {
    return (beat != nullptr && beat->phase >= detail::HeartbeatPhase::finalising) ||
           (save != nullptr && save->mpi && save->mpi->phase >= MpiActivity::Phase::finalising);
  }

  bool has_state(BeatState state) const { return beat != nullptr && beat->state == state; }

  // Some ways to end are no failures: see DeathOrder.
  std::optional<DeathOrder> death_order() const {
    if (save != nullptr && save->process && save->process->death)
      return save->process->death->order;
    if (has_state(BeatState::died)) return static_cast<DeathOrder>(beat->death.order);
    return std::nullopt;
  }

  // Returns the signal that asked the rank to end, or an empty text.
  std::string signal() const {
    if (save != nullptr && is_signal_to_end(save->reason)) return save->reason;
    // A rank that has outlived its signal by long is running again.
    const bool is_ending = beat != nullptr && beat->state >= BeatState::signalled;
    const int number = is_ending && beat->signal != SIGUSR1 ? beat->signal : 0;
    if (number == 0) return death_order() == DeathOrder::after_signal ? "a request to end" : "";
    return number == SIGTERM  ? "SIGTERM"
           : number == SIGINT ? "SIGINT"
                              : concat({"signal ", number});
  }

  bool has_died() const {
    return death_order().value_or(DeathOrder::after_signal) <= DeathOrder::later ||
           (save != nullptr && death_in(*save));
  }

  bool has_finished() const {
    if (has_died() || death_order() == DeathOrder::after_signal ||
        (save != nullptr && is_signal_to_end(save->reason)))
      return false;
    if (death_order() || has_state(BeatState::ended)) return true;
    if (beat != nullptr && beat->phase == detail::HeartbeatPhase::finalised && is_silent())
      return true;
    if (last_save == nullptr ||
        (beat != nullptr && last_save->taken_unix_ns < beat->started_unix_ns))
      return false;
    // A profile that is no save comes from the rank's exit.
    return outcome_of(*last_save) == SaveOutcome::finished ||
           starts_with(last_save->reason, "exit(") ||
           (beat == nullptr && last_save->reason.empty() && last_save->stacks.empty());
  }

  // Returns whether the rank has said why it would end.
  bool has_told_its_end() const { return has_died() || has_finished() || !signal().empty(); }

  // Returns whether the rank has ceased to write by now, for whatever reason.
  bool is_silent() const {
    return beat != nullptr &&
           (beat->state >= BeatState::ended || beat->presence > Presence::alive ||
            is_overdue(age_ns, beat->interval_ns));
  }

  // Returns for how long it had made no progress, by its last evidence or the signal to end.
  Nanoseconds idle_ns() const {
    Nanoseconds idle = beat != nullptr ? beat->idle_ns : 0;
    if (has_state(BeatState::signalled)) idle -= beat->elapsed_ns - beat->signal_ns;
    return std::max(idle, save != nullptr ? idle_in(*save).value_or(0) : 0);
  }

  std::int64_t last_progress_unix_ns() const { return unix_ns() - idle_ns(); }

  Nanoseconds longest_pause_ns() const {
    return std::max(beat != nullptr ? beat->longest_idle_ns : 0,
                    save != nullptr && save->process ? save->process->longest_idle_ns : 0);
  }

  // Only what a rank has done before tells a hang from a long phase of work.
  bool is_unusual_pause(Nanoseconds pause, Nanoseconds least = one_second) const {
    return pause > least && pause / 2 > longest_pause_ns();
  }

  bool has_stalled() const {
    if (save == nullptr) return has_state(BeatState::stalled);
    const Nanoseconds stall = save->process ? save->process->stall_ns : 0;
    return save->reason == "stall" || (stall > 0 && idle_ns() >= stall) || is_in_long_io(*save);
  }
};

// The ranks are sorted.
class LaunchEvidence : public std::vector<RankEvidence> {
 public:
  LaunchEvidence() = default;

  LaunchEvidence(const std::vector<Profile>& saves, Heartbeats beats) {
    keep_latest_job(beats);
    std::map<int, RankEvidence> by_rank;
    for (const LastHeartbeat* beat : beats) by_rank[beat->rank] = {beat->rank, beat};
    for (const Profile& save : saves) {
      RankEvidence& evidence = by_rank[save.ranks.front()];
      evidence.rank = save.ranks.front();
      if (evidence.last_save == nullptr || evidence.last_save->taken_unix_ns <= save.taken_unix_ns)
        evidence.last_save = &save;
    }
    reserve(by_rank.size());
    for (const auto& entry : by_rank) push_back(entry.second);
    set_clock_offsets();
    choose_current_saves();
    for (const RankEvidence& evidence : *this) {
      unix_ns_ = std::max(unix_ns_, evidence.unix_ns());
      world_size_ = std::max({world_size_, evidence.beat != nullptr ? evidence.beat->world_size : 0,
                              evidence.last_save != nullptr ? evidence.last_save->world_size : 0});
    }
    set_ages();
    // On other hosts, a job that was asked to end is taken to have done so.
    const bool is_ending =
        was_signalled_ || any([](const RankEvidence& it) { return it.has_died(); });
    is_running_ = any([&](const RankEvidence& it) {
      return it.beat != nullptr && !it.is_silent() &&
             (!is_ending || it.beat->presence == Presence::alive);
    });
  }

  // Returns null if the files say nothing about that rank.
  const RankEvidence* find(int rank) const {
    const auto is_below = [](const RankEvidence& evidence, int other) {
      return evidence.rank < other;
    };
    const auto found = std::lower_bound(begin(), end(), rank, is_below);
    return found != end() && found->rank == rank ? &*found : nullptr;
  }

  template <class Fits>
  std::vector<int> ranks_that(const Fits& fits) const {
    std::vector<int> ranks;
    for (const RankEvidence& evidence : *this) {
      if (fits(evidence)) ranks.push_back(evidence.rank);
    }
    return ranks;
  }

  template <class Fits>
  bool any(const Fits& fits) const {
    return std::any_of(begin(), end(), fits);
  }

  std::int64_t unix_ns() const { return unix_ns_; }  // of the latest evidence
  int world_size() const { return world_size_; }

  bool has_heartbeats() const {
    return any([](const RankEvidence& it) { return it.beat != nullptr; });
  }

  bool was_signalled() const { return was_signalled_; }
  bool is_running() const { return is_running_; }

  // Returns whether the rank's heartbeats ended well before those of others.
  bool fell_silent(const RankEvidence& evidence) const {
    return evidence.beat != nullptr && !evidence.has_told_its_end() &&
           is_overdue(unix_ns_ - evidence.unix_ns(), evidence.beat->interval_ns);
  }

 private:
  // A launch may get the id of an earlier one. Its ranks then add slots beside the old ones.
  static void keep_latest_job(Heartbeats& beats) {
    std::sort(beats.begin(), beats.end(), [](const LastHeartbeat* a, const LastHeartbeat* b) {
      return a->rank != b->rank ? a->rank < b->rank : a->started_unix_ns < b->started_unix_ns;
    });
    std::int64_t start = INT64_MAX;
    for (std::size_t i = 1; i < beats.size(); ++i) {
      const bool is_last = i + 1 == beats.size() || beats[i + 1]->rank != beats[i]->rank;
      if (is_last && beats[i - 1]->rank == beats[i]->rank && beats[i - 1]->mpi_init_unix_ns != 0 &&
          beats[i - 1]->unix_ns < beats[i]->started_unix_ns)
        start = std::min(start, beats[i]->started_unix_ns);
    }
    const auto is_old = [&](const LastHeartbeat* beat) { return beat->unix_ns < start; };
    if (start != INT64_MAX)
      beats.erase(std::remove_if(beats.begin(), beats.end(), is_old), beats.end());
  }

  // All ranks leave MPI_Init within moments, so a larger difference is that of the hosts' clocks.
  void set_clock_offsets() {
    std::map<std::string_view, std::int64_t> by_host;
    for (const RankEvidence& evidence : *this) {
      if (evidence.beat != nullptr && evidence.beat->mpi_init_unix_ns > 0)
        by_host.emplace(evidence.host(), evidence.beat->mpi_init_unix_ns);
    }
    std::vector<std::int64_t> times;
    times.reserve(by_host.size());
    for (const auto& entry : by_host) times.push_back(entry.second);
    std::sort(times.begin(), times.end());
    for (RankEvidence& evidence : *this) {
      const auto own = by_host.find(evidence.host());
      const Nanoseconds offset = own == by_host.end() ? 0 : own->second - times[times.size() / 2];
      if (std::abs(offset) > one_second) evidence.clock_offset = offset;
    }
  }

  // Of the hosts' clocks, this trusts the one by which the last evidence is newest, but not to
  // come.
  void set_ages() {
    const auto before_last = [&](const RankEvidence& evidence) {
      return unix_ns_ - (evidence.beat->unix_ns - evidence.clock_offset);
    };
    std::optional<Nanoseconds> of_last;
    for (const RankEvidence& evidence : *this) {
      if (evidence.beat == nullptr) continue;
      const Nanoseconds age = evidence.beat->age_ns - before_last(evidence);
      if (age > -5 * one_second) of_last = std::min(age, of_last.value_or(age));
    }
    for (RankEvidence& evidence : *this)
      evidence.age_ns = evidence.beat == nullptr ? 0 : of_last.value_or(0) + before_last(evidence);
  }

  static bool still_holds(const Profile& save, const LastHeartbeat* beat) {
    if (outcome_of(save) != SaveOutcome::unknown) return false;
    if (beat == nullptr) return true;
    if (save.taken_unix_ns < beat->started_unix_ns) return false;
    if (save.process && save.process->death) return true;
    // An iteration that is too long is a stall, although the rank makes progress within it.
    const bool is_long_iteration =
        save.process && (save.process->stall_ns == 0 || idle_in(save) < save.process->stall_ns);
    if (save.reason == "stall" && (is_long_iteration || beat->state == BeatState::stalled) &&
        !is_out_of_date(save, beat->unix_ns))
      return true;
    if (is_signal_to_end(save.reason) && beat->state >= BeatState::signalled) return true;
    if (save.reason == "SIGUSR1" && shows_no_steps(save))
      return !is_overdue(beat->unix_ns - save.taken_unix_ns, beat->interval_ns);
    return beat->unix_ns - beat->idle_ns <= save.taken_unix_ns;
  }

  // Without heartbeats, a checkpoint is old if the other ranks went on to be signalled.
  void choose_current_saves() {
    for (RankEvidence& evidence : *this) {
      if (evidence.last_save != nullptr && still_holds(*evidence.last_save, evidence.beat))
        evidence.save = evidence.last_save;
    }
    was_signalled_ = any([](const RankEvidence& it) { return !it.signal().empty(); });
    if (!was_signalled_) return;
    for (RankEvidence& evidence : *this) {
      if (evidence.save != nullptr &&
          detail::is_one_of(evidence.save->reason, "checkpoint|SIGUSR1") &&
          !evidence.is_unusual_pause(evidence.idle_ns()))
        evidence.save = nullptr;
    }
  }

  std::int64_t unix_ns_ = 0;
  int world_size_ = 0;
  bool was_signalled_ = false;
  bool is_running_ = false;
};

}  // namespace ranklap::command
