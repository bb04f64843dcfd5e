// What all channels of a process share: the recorder, the identity and the metadata.
#pragma once

#include <atomic>
#include <map>
#include <string>

#include <ranklap/config/settings.hpp>
#include <ranklap/profile/build.hpp>
#include <ranklap/profile/finish.hpp>
#include <ranklap/record/recorder.hpp>
#include <ranklap/system/identity.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail {

inline Filter filter_of(const Settings& settings) {
  Filter filter{settings.include_regions, settings.exclude_regions, settings.include_branches,
                settings.mpi_include, settings.mpi_exclude};
  filter.main_thread_only = settings.main_thread_only;
  if (!settings.shows_mpi_calls()) filter.hide(RegionKind::mpi);
  if (!settings.profile_kokkos) filter.hide(RegionKind::kokkos);
  if (!settings.profile_nvtx) filter.hide(RegionKind::nvtx);
  if (is_one_of(settings.level, "phase|4")) {
    filter.hide(RegionKind::region);
    filter.hide(RegionKind::iteration);
    filter.hide(RegionKind::loop);
  }
  return filter;
}

inline bool shows_metric(const Settings& settings, const KnownMetric& metric) {
  const OptionInfo* option = find_option(metric.option);
  return option == nullptr || settings.is_on(*option);
}

// The view refers to `settings`, which must outlive it.
inline View view_of(const Settings& settings) {
  return {filter_of(settings), settings.per_rank,
          [&settings](const KnownMetric& metric) { return shows_metric(settings, metric); }};
}

// Labels are what a profile says about the process, apart from measurements.
struct Labels {
  std::map<std::string, std::string> metadata;
  std::string bound_name;  // This is the name given with the first bound communicator.
};

class SavedOnSignal;

class Process {
 public:
  Process(std::string start_folder, bool may_use_counter)
      : self(std::move(start_folder)), recorder(may_use_counter, self, problems) {}

  void set_metadata(std::string_view key, std::string_view value) {
    const Lock lock{mutex_};
    labels_.metadata[valid_utf8(key)] = valid_utf8(value);
  }

  void set_bound_name(const std::string& name) {
    const Lock lock{mutex_};
    if (labels_.bound_name.empty()) labels_.bound_name = name;
  }

  // The problem goes into every later report of this process.
  void note_problem(std::string_view kind, std::string_view message) noexcept {
    problems.add(ProblemList::whole_process, kind, {message});
  }

  Labels labels() const {
    const Lock lock{mutex_};
    return labels_;
  }

  // Updates `copy` unless that would mean waiting. The watchdog must not wait for a thread that a
  // signal has stopped.
  void refresh_if_free(Labels& copy) const {
    const std::unique_lock<Mutex> lock{mutex_, std::try_to_lock};
    if (lock.owns_lock()) copy = labels_;
  }

  // Returns this rank's profile of `recording`, which began at `began`. It takes no lock.
  Profile profile_of(const CalibratedSnapshot& recording, Ticks began, const View& view,
                     const Settings& settings, const Labels& known) const {
    constexpr double reads_per_region = 2.1;  // There are two, and some bookkeeping around them.
    const int rank = self.rank();
    Profile profile;
    profile.run_id = self.launch.run_id;
    profile.taken_unix_ns = unix_ns();
    profile.world_size = self.world_size();
    profile.ranks.push_back(rank);
    profile.hosts[self.host].push_back(rank);
    const RankContext context{rank, self.host, recording.ns_per_tick, began,
                              reads_per_region * recording.read_cost};
    ProfileBuilder{profile, view, context}.build(recording);

    profile.metadata = known.metadata;
    for (const auto& [key, value] : settings.metadata)
      profile.metadata[valid_utf8(key)] = valid_utf8(value);
    if (settings.overhead > 0)
      profile.metadata["ranklap.overhead"] = settings.text(option_for(&Settings::overhead));
    int threads = 0;
    for (const LaneSample& lane : recording.lanes) threads += lane.paths.empty() ? 0 : 1;
    profile.metadata["threads"] = std::to_string(threads);

    add_problems(profile, ProblemList::whole_process);
    for (const auto& [entry, count] : recording.problems) add_entry(profile, *entry, count);
    for (const KnownMetric* metric = known_metrics.first(); metric != nullptr;
         metric = metric->next) {
      if (metric->read != nullptr && shows_metric(settings, *metric))
        profile.measures[metric->name] =
            rank_measure(metric->unit, metric->read(), rank, metric->rule);
    }
    return profile;
  }

  // Copies the problems of one scope into this rank's profile.
  void add_problems(Profile& profile, ProblemList::Scope scope) const {
    problems.for_each(scope, [&](const ProblemList::Entry& entry, std::uint64_t count) {
      add_entry(profile, entry, count);
    });
  }

  Identity self;
  ProblemList problems;
  Recorder recorder;
  std::atomic<SavedOnSignal*> saved_on_signal{nullptr};

 private:
  void add_entry(Profile& profile, const ProblemList::Entry& entry, std::uint64_t count) const {
    if (count > 0)
      add_problem(profile.problems,
                  {std::string{entry.kind}, count, valid_utf8(entry.message), self.rank()});
  }

  mutable Mutex mutex_;
  Labels labels_;
};

}  // namespace ranklap::detail
