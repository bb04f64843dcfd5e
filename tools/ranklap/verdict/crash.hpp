// Gives the verdict `crashed`: which rank failed first, where and why, and which only followed.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <ranklap/features/watchdog/heartbeat_format.hpp>

#include "verdict/kinds.hpp"
#include "verdict/sentences.hpp"

namespace ranklap::command {

struct RankFailure {
  Death death;
  std::string host;
  std::string place{};  // such as " in solve (heat.f90:12)"
  bool has_save = true;
};

using RankFailures = std::map<int, RankFailure>;

// Fortran's library ends the process by exit, so only the call in the program tells why.
inline std::string fortran_ending(const std::string& place) {
  const auto called = [&](const char* name) { return place.find(name) != std::string::npos; };
  if (called("_gfortran_runtime_error"))
    return " That is a failed Fortran check, as of an array's bounds; its message is on stderr.";
  if (called("_gfortran_os_error"))
    return " That is a failed allocation; its message is on stderr.";
  if (called("_gfortran_st_") || called("_gfortran_transfer_"))
    return " That is an error of Fortran's input or output; its message is on stderr.";
  if (called("_gfortran_error_stop")) return " That is Fortran's `error stop`.";
  return called("_gfortran_stop") || called("called for_stop") ? " That is Fortran's `stop`." : "";
}

inline RankFailures failures_in(const std::vector<Profile>& saves,
                                const std::vector<const detail::Heartbeat*>& beats) {
  RankFailures failures;
  for (const Profile& save : saves) {
    const std::optional<Death> death = death_in(save);
    if (!death) continue;
    RankFailure failure{*death, save.hosts.empty() ? "" : save.hosts.begin()->first};
    const ThreadActivity* const thread =
        save.process ? thread_with_id(*save.process, death->thread_id) : nullptr;
    if (thread != nullptr && !thread->place.empty()) failure.place = " in " + thread->place;
    if (thread != nullptr && death->cause.find(thread->mpi_call) == std::string::npos)
      append(failure.place, {failure.place.empty() ? " in " : ", under ", thread->mpi_call});
    failures.emplace(save.ranks.front(), std::move(failure));
  }
  for (const detail::Heartbeat* beat : beats) {
    const auto order = static_cast<DeathOrder>(beat->death.order);
    if (beat->death.text.view().empty() || order < DeathOrder::first || order > DeathOrder::later)
      continue;
    const std::string region = detail::valid_utf8(beat->region.view());
    failures.emplace(beat->rank, RankFailure{{detail::valid_utf8(beat->death.text.view()), order, 0,
                                              beat->death.since_mpi_init_ns},
                                             detail::valid_utf8(beat->host.view()),
                                             region.empty() ? "" : " in the region " + region,
                                             false});
  }
  return failures;
}

// Says what became of the ranks other than the first to fail.
inline std::string followers_text(const RankFailures& failures, int first,
                                  const std::vector<Profile>& saves) {
  const RankFailure& origin = failures.at(first);
  std::vector<int> alike;
  std::vector<int> followed;
  std::vector<int> signalled;
  // Addresses and the numbers of ranks differ, even if the fault is the same.
  const auto kind_of = [](const std::string& cause) { return cause.substr(0, cause.find(':')); };
  for (const auto& [rank, failure] : failures) {
    // A rank that was killed before it had saved has no place to compare.
    const bool is_alike =
        (!failure.has_save || failure.place.empty() || failure.place == origin.place) &&
        kind_of(failure.death.cause) == kind_of(origin.death.cause);
    if (rank != first) (is_alike ? alike : followed).push_back(rank);
  }
  for (const Profile& save : saves) {
    if (save.reason == "SIGTERM" && failures.count(save.ranks.front()) == 0)
      signalled.push_back(save.ranks.front());
  }
  std::sort(signalled.begin(), signalled.end());
  std::string text;
  if (!alike.empty()) {
    append(text, {" ", ranks_then(alike, "then", "then"),
                  " failed in the same way, so the cause may be one that ranks share, such as the "
                  "input."});
  }
  if (!followed.empty()) {
    const RankFailure& one = failures.at(followed.front());
    append(text, {" ", ranks_then(followed, "only", "only"),
                  " followed: ", followed.size() == 1 ? "it" : concat({"rank ", followed.front()}),
                  " ", one.death.cause, one.place.empty() ? "" : ",", one.place, "."});
  }
  if (!signalled.empty())
    append(text, {" ", ranks_then(signalled, "only", "only"), " followed, ended by SIGTERM."});
  return text;
}

// Returns nothing if no rank has failed. A rank that has a save needs no heartbeat, and the
// reverse.
inline std::optional<Verdict> crash_verdict(const std::vector<Profile>& saves,
                                            const std::vector<const detail::Heartbeat*>& beats) {
  const RankFailures failures = failures_in(saves, beats);
  if (failures.empty()) return std::nullopt;
  // Hosts that do not share the job's folder each have a first.
  const auto key = [](const RankFailures::value_type& entry) {
    const Death& death = entry.second.death;
    return std::pair{std::max(death.order, DeathOrder::unknown), death.since_mpi_init_ns};
  };
  const auto& [rank, first] =
      *std::min_element(failures.begin(), failures.end(),
                        [&](const auto& a, const auto& b) { return key(a) < key(b); });
  std::string text = concat({"Rank ", rank, first.host.empty() ? "" : " on ", first.host,
                             failures.size() > 1 ? " failed first" : " failed", first.place,
                             ". It ", first.death.cause, ".", fortran_ending(first.place)});
  if (!first.has_save)
    text += " Only its heartbeat has this. It left no stack, as after a crash inside malloc.";
  if (first.death.order == DeathOrder::later)
    text += " Another rank had a fault before it, of which these files have no record.";
  if (first.death.order == DeathOrder::after_signal)
    text += " By then it had been asked to end, or had lost its launcher.";
  return Verdict{VerdictKind::crashed, {rank}, text + followers_text(failures, rank, saves)};
}

}  // namespace ranklap::command
