// What all channels of a process share: the recorder, the identity and the metadata.
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <ctime>
#include <map>
#include <mutex>
#include <string>

#include <ranklap/config/settings.hpp>
#include <ranklap/profile/build.hpp>
#include <ranklap/profile/finish.hpp>
#include <ranklap/record/recorder.hpp>
#include <ranklap/system/identity.hpp>

namespace ranklap::detail {

inline Filter filter_of(const Settings& settings) {
  Filter filter{settings.include_regions, settings.exclude_regions, settings.include_branches,
                settings.mpi_include, settings.mpi_exclude};
  filter.main_thread_only = settings.main_thread_only;
  if (!settings.shows_mpi_calls()) filter.hide(RegionKind::mpi);
  if (!settings.profile_kokkos) filter.hide(RegionKind::kokkos);
  if (!settings.profile_nvtx) filter.hide(RegionKind::nvtx);
  if (is_among(settings.level, "phase|4")) {
    filter.hide(RegionKind::region);
    filter.hide(RegionKind::iteration);
    filter.hide(RegionKind::loop);
  }
  return filter;
}

inline View view_of(const Settings& settings) {
  View view{filter_of(settings), settings.per_rank};
  for (std::size_t i = 0; i < counter_table.size(); ++i) {
    if (settings.is_on(*find_option(counter_table[i].option))) view.counters |= 1U << i;
  }
  return view;
}

// What a profile says besides the recording.
struct Facts {
  std::map<std::string, std::string> metadata;
  std::vector<Problem> problems;
  std::string bound_name;  // that of the first bound communicator
};

class SavedOnSignal;

class Process {
 public:
  Process(std::string start_folder, bool may_use_counter, Mishaps::Announce announce)
      : self(std::move(start_folder)), recorder(may_use_counter, announce) {}

  void set_metadata(std::string_view key, std::string_view value) {
    const std::lock_guard<std::mutex> lock{mutex_};
    facts_.metadata[valid_utf8(key)] = valid_utf8(value);
  }

  void set_bound_name(const std::string& name) {
    const std::lock_guard<std::mutex> lock{mutex_};
    if (facts_.bound_name.empty()) facts_.bound_name = name;
  }

  // It goes into every later report of this process.
  void note_problem(std::string_view kind, std::string_view message) {
    const std::lock_guard<std::mutex> lock{mutex_};
    add_problem(facts_.problems, {std::string{kind}, 1, valid_utf8(message)});
  }

  Facts facts() const {
    const std::lock_guard<std::mutex> lock{mutex_};
    return facts_;
  }

  // For the watchdog, which must not wait on a thread that a signal has stopped.
  void refresh_if_free(Facts& copy) const {
    const std::unique_lock<std::mutex> lock{mutex_, std::try_to_lock};
    if (lock.owns_lock()) copy = facts_;
  }

  // This rank's profile of `recording`, which began at `began`. Takes no lock.
  Profile profile_of(const Recorded& recording, Ticks began, const View& view,
                     const Settings& settings, const Facts& known) const {
    constexpr double reads_per_region = 2.1;  // two, and the bookkeeping around them
    const int rank = self.rank();
    Profile profile;
    profile.run_id = self.run_id;
    profile.taken_unix_ns = unix_ns();
    profile.world_size = self.world_size();
    profile.ranks.push_back(rank);
    profile.hosts[self.host].push_back(rank);
    const RankContext context{rank, self.host, recording.ns_per_tick, began,
                              reads_per_region * recording.read_cost};
    ProfileBuilder{profile, view, context}.build(recording);

    for (const auto& [key, value] : known.metadata) profile.metadata[key] = value;
    for (const auto& [key, value] : settings.metadata)
      profile.metadata[valid_utf8(key)] = valid_utf8(value);
    if (settings.overhead > 0)
      profile.metadata["ranklap.overhead"] = settings.text(option_for(&Settings::overhead));
    int threads = 0;
    for (const LaneSample& lane : recording.lanes) threads += lane.paths.empty() ? 0 : 1;
    profile.metadata["threads"] = std::to_string(threads);
    for (const Problem& problem : known.problems) add_problem(profile.problems, problem);
    for (std::size_t i = 0; i < recording.mishaps.size(); ++i) {
      if (recording.mishaps[i] == 0) continue;
      add_problem(profile.problems, {std::string{mishap_names[i]}, recording.mishaps[i],
                                     valid_utf8(recorder.mishaps.first_message(i))});
    }
    for (Problem& problem : profile.problems) problem.rank = rank;
    if (settings.mem_highwatermark) {
      profile.measures["mem.highwatermark"] = rank_measure("bytes", peak_resident_bytes(), rank);
    }
    return profile;
  }

  Identity self;
  Recorder recorder;
  std::atomic<SavedOnSignal*> rescuables{nullptr};

 private:
  static std::int64_t peak_resident_bytes() {
    rusage usage{};
    ::getrusage(RUSAGE_SELF, &usage);
    return std::int64_t{usage.ru_maxrss} * 1024;
  }

  mutable std::mutex mutex_;
  Facts facts_;
};

}  // namespace ranklap::detail
