// Puts what the heartbeats say into words. A sentence here begins with a space, and is empty if
// there is nothing to say.
#pragma once

#include <algorithm>
#include <array>
#include <ctime>
#include <map>
#include <string>
#include <vector>

#include "verdict/sentences.hpp"
#include "verdict/trends.hpp"

namespace ranklap::command {

inline std::string date_text(std::int64_t unix_ns) {
  const std::time_t seconds = unix_ns / one_second;
  std::tm parts{};
  std::array<char, 64> text{};
  return {text.data(),
          std::strftime(text.data(), text.size(), "%F %T %Z", ::localtime_r(&seconds, &parts))};
}

template <class Number>
std::string size_text(Number bytes) {
  return detail::bytes_text(static_cast<double>(bytes));
}

inline std::string rank_on_host(const RankEvidence& evidence) {
  return concat({"Rank ", evidence.rank, evidence.host().empty() ? "" : " on ", evidence.host()});
}

inline std::string pace_sentence(const LaunchEvidence& launch) {
  const std::optional<Pace> pace = pace_of(launch);
  if (!pace) return "";
  const double fastest = std::max(pace->now_per_s, pace->earlier_per_s.value_or(0));
  const double seconds = fastest >= 0.5 ? 1 : fastest * 60 >= 0.5 ? 60 : 3600;
  const auto number = [&](double rate) { return fixed(rate * seconds, fastest >= 100 ? 0 : 2); };
  const std::string rate = concat({number(pace->now_per_s), " ", pace->unit, "s",
                                   pace->loop.empty() ? "" : " of ", pace->loop,
                                   seconds == 1    ? " a second"
                                   : seconds == 60 ? " a minute"
                                                   : " an hour"});
  const bool goes_on = launch.is_running() && !launch.was_signalled();
  if (!pace->earlier_per_s)
    return concat({goes_on ? " Its pace so far is " : " Its pace was ", rate, "."});
  return concat({goes_on ? " Its pace is now " : " Its last pace was ", rate, ", against ",
                 number(*pace->earlier_per_s), " earlier."});
}

// Returns text such as "in MPI_Recv, in main > halo".
inline std::string position_text(const detail::Heartbeat& beat) {
  using Call = detail::HeartbeatCall;
  const char* const relation = beat.call_state == Call::pending   ? "in "
                               : beat.call_state == Call::polling ? "polling with "
                                                                  : "outside MPI after ";
  const std::string_view call = beat.mpi_call.view();
  // Without the wrappers, a rank may well be in MPI.
  const bool is_unseen = beat.phase == detail::HeartbeatPhase::none && beat.world_size > 1;
  return concat({is_unseen      ? "in no MPI call that ranklap sees"
                 : call.empty() ? "outside MPI"
                                : relation,
                 call, beat.region.view().empty() ? "" : ", in ", beat.region.view()});
}

// Groups the ranks that have a heartbeat by what it says, with the smallest group first.
inline std::vector<std::pair<std::vector<int>, std::string>> positions_of(
    const LaunchEvidence& launch, const std::vector<int>& ranks) {
  std::map<std::string, std::vector<int>> by_text;
  for (const int rank : ranks) {
    if (launch.find(rank) == nullptr || launch.find(rank)->beat == nullptr) continue;
    const RankEvidence& evidence = *launch.find(rank);
    const std::string signal = evidence.signal();
    const std::string text = evidence.has_finished() ? "finished" : position_text(*evidence.beat);
    by_text[signal.empty() ? text : concat({text, ", on ", signal})].push_back(rank);
  }
  std::vector<std::pair<std::vector<int>, std::string>> groups;
  groups.reserve(by_text.size());
  for (auto& [text, members] : by_text) groups.emplace_back(std::move(members), text);
  std::stable_sort(groups.begin(), groups.end(),
                   [](const auto& a, const auto& b) { return a.first.size() < b.first.size(); });
  return groups;
}

inline std::string position_sentences(const LaunchEvidence& launch, const std::vector<int>& ranks) {
  std::string text;
  std::size_t shown = 0;
  for (const auto& [members, position] : positions_of(launch, ranks)) {
    if (++shown <= 3) append(text, {" ", ranks_then(members, "was ", "were "), position, "."});
  }
  return text;
}

inline std::string limit_text(const detail::MemoryUse& memory) {
  return concat({memory.limit_owner == detail::LimitOwner::cgroup ? "its cgroup's " : "its host's ",
                 size_text(memory.limit_bytes)});
}

// Compares a rank's memory at its last heartbeat with the other ranks' and with its limit.
inline std::string memory_sentences(const LaunchEvidence& launch, const RankEvidence& evidence) {
  const detail::MemoryUse& memory = evidence.beat->memory;
  std::vector<std::int64_t> others;
  for (const RankEvidence& other : launch) {
    if (other.beat != nullptr && &other != &evidence)
      others.push_back(other.beat->memory.resident_bytes);
  }
  std::sort(others.begin(), others.end());
  std::string text =
      concat({" Rank ", evidence.rank, " had ", size_text(memory.resident_bytes), " of memory"});
  if (!others.empty())
    append(text, {", against ", size_text(others[others.size() / 2]), " on a typical other rank"});
  if (const double growth = growth_in(*evidence.beat); growth > 0)
    append(text, {", and was growing by ", size_text(growth), "/s"});
  if (memory.limit_bytes > 0)
    append(text, {". Of ", limit_text(memory), ", ", size_text(memory.used_bytes), " were in use"});
  return text + ".";
}

inline std::string outlook_sentence(const Outlook& outlook) {
  const detail::MemoryUse& memory = outlook.evidence->beat->memory;
  const bool has_company = outlook.all_bytes_per_s > 1.1 * outlook.own_bytes_per_s;
  return concat({" ", rank_on_host(*outlook.evidence), " has ", size_text(memory.resident_bytes),
                 " of memory, and is growing by ", size_text(outlook.own_bytes_per_s), "/s",
                 has_company
                     ? ", or with its neighbours by " + size_text(outlook.all_bytes_per_s) + "/s"
                     : "",
                 ". At that rate it will reach the limit, ", limit_text(memory), ", in about ",
                 long_duration_text(outlook.seconds_left() * 1e9), "."});
}

}  // namespace ranklap::command
