// Works out where a run's NaNs began, from each rank's first one. A rank that sent one began it. A
// rank that received one only follows, unless its senders had met no NaN when they sent that data.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include <ranklap/output/nan_place.hpp>
#include <ranklap/profile/merge.hpp>

#include "findings/finding.hpp"
#include "text.hpp"

namespace ranklap::command {

class NanFinding {
 public:
  // `record` has the ranks of all programs of the launch, and at least one event.
  explicit NanFinding(NanRecord record) : record_(std::move(record)) {
    const std::vector<NanEvent>& all = record_.events;
    std::set<std::pair<std::uint64_t, std::uint64_t>> collectives;
    for (const NanEvent& event : all) by_rank_[event.rank] = &event;
    for (const NanEvent& event : all) {
      const bool is_seen = event.is_collective && event.number != 0 && event.communicator != 0 &&
                           !collectives.emplace(event.communicator, event.number).second;
      by_source_[is_seen ? Source::other_rank : source_of(event)].push_back(&event);
    }
    // Hosts' clocks may differ, so this order only chooses whom to name first.
    for (auto& [source, events] : by_source_) {
      const bool have_one_place = std::all_of(
          events.begin(), events.end(),
          [first = events[0]](const NanEvent* event) { return event->place == first->place; });
      const auto key = [&](const NanEvent* event) {
        return std::tuple{std::string_view{event->loop}, event->iteration,
                          have_one_place ? event->calls : 0, event->unix_ns};
      };
      std::stable_sort(events.begin(), events.end(),
                       [&](const NanEvent* a, const NanEvent* b) { return key(a) < key(b); });
    }
  }

  NanFinding(const NanFinding&) = delete;
  NanFinding& operator=(const NanFinding&) = delete;

  std::string text() const {
    constexpr std::size_t most_named = 3;
    std::string text;
    std::set<int> named;
    for (const auto& [source, events] : by_source_) {
      if (source >= Source::unchecked_sender && !text.empty()) break;
      const std::size_t shown = std::min(events.size(), source == Source::own ? most_named : 1);
      std::vector<int> rest;
      for (std::size_t i = 0; i < events.size(); ++i) {
        const NanEvent& event = *events[i];
        if (i < shown)
          append(text, {text.empty() ? "rank " : " Rank ", event.rank, " on ",
                        printable(event.host), " ", sentence(source, event)});
        if (i >= shown && source <= Source::transfer) rest.push_back(event.rank);
        if (i < shown || source <= Source::transfer) named.insert(event.rank);
      }
      std::sort(rest.begin(), rest.end());
      if (!rest.empty()) append(text, {" The same goes for ", detail::ranks_text(rest), "."});
    }
    if (const std::size_t others = record_.events.size() - named.size())
      append(text, {" NaNs reached ", counted(others, "other rank"), "."});
    return text;
  }

 private:
  // The last three are named only if nothing before them explains the NaNs.
  enum class Source {
    own,
    own_or_unchecked,
    transfer,
    infinities,
    reduction,
    unchecked_sender,
    likely_transfer,
    other_rank
  };

  template <class Test>
  static bool any_sender(const NanEvent& event, const Test& test) {
    for (const SteppedRange& range : event.senders) {
      for (std::int64_t rank = range.first; rank <= range.last; rank += std::max(range.step, 1)) {
        if (test(static_cast<int>(rank))) return true;
      }
    }
    return false;
  }

  const NanEvent* event_of(int rank) const {
    const auto found = by_rank_.find(rank);
    return found == by_rank_.end() ? nullptr : found->second;
  }

  static bool was_sent_before(const NanEvent& event, const NanEvent& of_sender) {
    if (event.host == of_sender.host && event.unix_ns <= of_sender.unix_ns) return true;
    return std::any_of(of_sender.clean.begin(), of_sender.clean.end(),
                       [&](const CleanCount& clean) {
                         return clean.communicator == event.communicator &&
                                clean.peer == (event.is_collective ? mpi_any : event.rank) &&
                                event.number != 0 && event.number <= clean.count;
                       });
  }

  Source source_of(const NanEvent& event) const {
    if (event.kind == NanEvent::Kind::sent)
      return event.follows_unchecked ? Source::own_or_unchecked : Source::own;
    if (any_sender(event, [&](int rank) {
          return event_of(rank) != nullptr && !was_sent_before(event, *event_of(rank));
        }))
      return Source::other_rank;
    if (event.senders.empty() ||
        any_sender(event, [&](int rank) { return !detail::has_rank(record_.checked_ranks, rank); }))
      return Source::unchecked_sender;
    if (event.kind == NanEvent::Kind::reduced) return Source::reduction;
    if (event.kind == NanEvent::Kind::summed &&
        any_sender(event, [&](int rank) { return detail::has_rank(record_.infinite_ranks, rank); }))
      return Source::infinities;
    // Messages with different tags may overtake each other, so their counts alone prove nothing.
    const NanEvent* const later =
        event.is_collective ? nullptr : event_of(event.senders.front().first);
    const bool is_sure =
        later == nullptr || (later->host == event.host && event.unix_ns <= later->unix_ns);
    return is_sure ? Source::transfer : Source::likely_transfer;
  }

  static std::string sentence(Source source, const NanEvent& event) {
    const std::string place = detail::nan_place_text(event);
    const std::string sender =
        detail::has_one_sender(event) ? concat({"rank ", event.senders[0].first}) : "its senders";
    const std::string received = concat({"received a NaN ", place, ". "});
    switch (source) {
      case Source::own:
        return concat({"sent a NaN without having received one, ", place, "."});
      case Source::own_or_unchecked:
        return concat({"sent a NaN ", place,
                       ". It had received none in the data that could be checked, but the rest may "
                       "have brought it from another rank."});
      case Source::infinities:
        return concat({received,
                       "No rank gave this sum a NaN, but sums were given infinite or huge numbers, "
                       "and infinities of both signs add up to one."});
      case Source::reduction:
        return concat({received,
                       "No rank gave this reduction a NaN, so its operation may have made it, as "
                       "zero times infinity does."});
      case Source::unchecked_sender:
        return concat({received, "Where it began is unknown, since ", sender,
                       " sent data that could not be checked, or left no record of mpi.nan."});
      case Source::other_rank:
        return concat({received,
                       "No rank is known to have made one, and the records do not show which "
                       "transfer had it first."});
      default:
        return concat({received, "It was not in what ", sender,
                       " sent, so the data changed on the way. Suspect MPI or the network, or a "
                       "buffer that the program touched during the transfer."});
    }
  }

  NanRecord record_;
  std::map<int, const NanEvent*> by_rank_;
  std::map<Source, std::vector<const NanEvent*>> by_source_;
};

// A wrong result matters more than any time, so this comes first. `others` ran in the same launch.
inline void add_nan_finding(std::vector<Finding>& found, const Profile& profile,
                            const std::vector<const Profile*>& others) {
  if (profile.nan.events.empty()) return;
  NanRecord all = profile.nan;
  for (const Profile* other : others) detail::combine(all, other->nan);
  found.insert(found.begin(), {"NaN", NanFinding{all}.text()});
}

}  // namespace ranklap::command
