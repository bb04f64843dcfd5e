// What all channels of a process share: the recorder, the identity and the metadata.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <ranklap/channels/registry.hpp>
#include <ranklap/profile/build.hpp>
#include <ranklap/profile/finish.hpp>
#include <ranklap/profile/own_placement.hpp>
#include <ranklap/profile/short_snapshot.hpp>
#include <ranklap/profile/shorten.hpp>
#include <ranklap/record/recorder.hpp>
#include <ranklap/system/identity.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail {

// Returns the name under which the user's metadata is kept. Each report counts three things itself,
// and would overwrite a value of the same name.
inline std::string users_metadata_key(std::string_view key) {
  return concat({is_one_of(key, "hosts|ranks|threads") ? "program." : "", key});
}

struct ProcessMetadata {
  std::map<std::string, std::string> values;
  std::string bound_name;    // given with the first bound communicator
  std::size_t left_out = 0;  // values that there was no memory to copy
};

class Channel;
class SavedOnSignal;

class Process {
 public:
  Process(const Registry& registry, const Vocabulary& words, std::string start_folder,
          bool may_use_counter)
      : features(registry),
        vocabulary(words),
        self(std::move(start_folder)),
        recorder(may_use_counter, self, problems) {
    for (const auto make : features.services) services.push_back(make(*this));
  }

  // The view refers to `settings`, which must outlive it.
  View view_of(const Settings& settings) const {
    View view;
    view.filter.include_regions = settings[option::include_regions];
    view.filter.exclude_regions = settings[option::exclude_regions];
    view.filter.include_branches = settings[option::include_branches];
    view.filter.main_thread_only = settings[option::main_thread_only];
    if (is_one_of(settings.text(option::level), "phase|4")) {
      for (const RegionKind kind : {RegionKind::region, RegionKind::iteration, RegionKind::loop})
        view.filter.hide(kind);
    }
    view.per_rank = settings[option::per_rank];
    view.shows_metric = [this, &settings](const KnownMetric& metric) {
      const OptionInfo* flag = vocabulary.find_option(metric.option);
      return flag == nullptr || settings.is_on(*flag);
    };
    for (const SourceType& source : features.sources) {
      if (source.flag != nullptr && !settings[*source.flag]) view.filter.hide(source.kind);
    }
    for (const auto rule : features.view_rules) rule(view, settings);
    return view;
  }

  bool records_without_regions() const noexcept {
    return std::any_of(services.begin(), services.end(),
                       [](const auto& service) { return service->records_without_regions(); });
  }

  // The default priority is that of ranklap's own metadata.
  void set_metadata(std::string_view key, std::string_view value,
                    Priority priority = Priority::high) {
    if (key.size() + value.size() > memory_budget.limit() / 8 ||
        !store_metadata({valid_utf8(key), valid_utf8(value)}, priority)) {
      recorder.note_dropped(Dropped::metadata);
    }
  }

  void set_bound_name(const std::string& name) {
    const Lock lock{mutex_};
    if (metadata_.bound_name.empty()) metadata_.bound_name = name;
  }

  // Returns the name of a manager's saves. Only the program's own managers have a `given` one.
  std::string report_name(const std::string& given, const ProcessMetadata& known) const {
    return !given.empty() ? given : !known.bound_name.empty() ? known.bound_name : self.program;
  }

  // The problem goes into every later report of this process.
  void note_problem(std::string_view kind, std::string_view message) noexcept {
    problems.add(ProblemList::whole_process, kind, {message});
  }

  ProcessMetadata metadata() const {
    const Lock lock{mutex_};
    return copy_of_metadata();
  }

  // Updates `copy` unless that would mean waiting. The watchdog must not wait for a thread that a
  // signal has stopped.
  void refresh_if_free(ProcessMetadata& copy) const {
    const std::unique_lock<Mutex> lock{mutex_, std::try_to_lock};
    if (lock.owns_lock() && !try_with_memory([&] { copy = copy_of_metadata(); })) copy.left_out = 1;
  }

  // Returns this rank's profile of `recording`, which began at `began`. It takes no lock. It is
  // shortened if the room or the system's memory is too small for it.
  Profile profile_of(const CalibratedSnapshot& recording, Ticks began, const View& view,
                     const Settings& settings, const ProcessMetadata& known,
                     const ReportRoom& largest = report_room()) const {
    constexpr double reads_per_region = 2.1;  // There are two, and some bookkeeping around them.
    const int rank = self.rank();
    Profile profile;
    profile.run_id = self.launch.run_id;
    profile.taken_unix_ns = unix_ns();
    profile.world_size = self.world_size();
    profile.ranks.push_back(rank);
    profile.hosts[self.host].push_back(rank);
    add_own_placement(profile, recorder, recording);
    const RankContext context{rank, self.host, recording.ns_per_tick, began,
                              reads_per_region * recording.read_cost};
    within_memory(largest, [&, blank = profile](const ReportRoom& room) {
      build_within(room, profile = Profile{blank}, recording, view, context);
      for (const auto& service : services) service->add_to(profile, recording, view, settings);
      profile.metadata = metadata_within(known.values, room.bytes / 2);
      mark_as_shortened(profile, known.values.size() - profile.metadata.size(), room.cause, rank);
      fit_profile(profile, room, rank);
    });
    mark_as_shortened(profile, known.left_out, Shortage::out_of_memory, rank);

    for (const auto& [key, value] : settings[option::metadata])
      profile.metadata[valid_utf8(users_metadata_key(key))] = valid_utf8(value);
    if (settings[option::overhead] > 0)
      profile.metadata["ranklap.overhead"] = settings.text(option::overhead);
    int threads = 0;
    for (const LaneSample& lane : recording.lanes) threads += lane.paths.empty() ? 0 : 1;
    profile.metadata["threads"] = std::to_string(threads);
    if (settings[option::openmp_nest]) {
      profile.metadata["openmp.nest"] = "on";
    } else if (!settings[option::main_thread_only] && has_workers_at_root(recording)) {
      profile.metadata["openmp.nest"] = "off";
    }

    add_problems(profile, ProblemList::whole_process);
    for (const auto& [entry, count] : recording.problems) add_entry(profile, *entry, count);
    add_dropped(profile);
    for (const KnownMetric* metric = known_metrics.first(); metric != nullptr;
         metric = metric->next) {
      if (metric->read == nullptr || !view.shows_metric(*metric)) continue;
      if (const std::int64_t value = metric->read(); value >= 0)
        profile.measures[metric->name] = rank_measure(metric->unit, value, rank, metric->rule);
    }
    return profile;
  }

  // Copies the problems of one scope into this rank's profile.
  void add_problems(Profile& profile, ProblemList::Scope scope) const {
    problems.for_each(scope, [&](const ProblemList::Entry& entry, std::uint64_t count) {
      add_entry(profile, entry, count);
    });
  }

  const Registry& features;
  const Vocabulary& vocabulary;
  Identity self;
  ProblemList problems;
  Recorder recorder;
  CodeMappings code_mappings;
  CallSites call_sites{recorder.names, code_mappings};
  std::vector<std::unique_ptr<Service>> services;
  std::atomic<SavedOnSignal*> saved_on_signal{nullptr};
  // A channel stores the second and then loads the first, and the runtime does the reverse. Both
  // are sequentially consistent, so one of the two sees the other.
  std::atomic<bool> is_needed{false};  // the process has entered MPI or a region
  std::atomic<Channel*> sleeping_channel{nullptr};
  std::atomic<SetUp> set_up{SetUp::none};
  // The exiting thread calls this on its own stack, perhaps in a signal handler.
  std::atomic<void (*)(int status, bool ran_handlers) noexcept> before_exit{nullptr};
  std::atomic<bool> wants_signal_stacks{false};  // for the threads that start from now on

 private:
  static bool has_workers_at_root(const Snapshot& recording) {
    for (const LaneSample& lane : recording.lanes) {
      for (const PathSample& path : lane.paths) {
        if (path.calls == 0) continue;
        if (!static_cast<const ThreadLane*>(path.node->lane)->was_openmp_worker) break;
        if (path.node->depth == 1) return true;
      }
    }
    return false;
  }

  // Builds the regions from the longest paths alone if all do not fit, or did not at the last try.
  static void build_within(const ReportRoom& room, Profile& profile, const Snapshot& recording,
                           const View& view, RankContext context) {
    context.room = room.bytes;
    if (Profile whole = profile; room.cause == Shortage::max_memory &&
                                 ProfileBuilder{whole, view, context}.build(recording)) {
      profile = std::move(whole);
      return mark_as_shortened(profile, recording.paths_left_out, recording.shortage, context.rank);
    }
    const Snapshot longest = longest_paths_of(recording, room);
    context.room = SIZE_MAX;
    ProfileBuilder{profile, view, context}.build(longest);
    mark_as_shortened(profile, longest.paths_left_out, longest.shortage, context.rank);
  }

  // Returns false if the budget has no room. The charge covers the copies that reports make.
  bool store_metadata(Metadata::value_type entry, Priority priority) {
    const Lock lock{mutex_};
    const auto old = metadata_.values.find(entry.first);
    const std::size_t freed = old == metadata_.values.end() ? 0 : 2 * size_in_report(*old);
    if (!metadata_charge_.try_set(metadata_charge_.bytes() - freed + 2 * size_in_report(entry),
                                  priority)) {
      return false;
    }
    metadata_.values[entry.first].swap(entry.second);
    return true;
  }

  ProcessMetadata copy_of_metadata() const {
    ProcessMetadata copy{{}, metadata_.bound_name};
    within_memory({metadata_charge_.bytes()}, [&](const ReportRoom& room) {
      copy.values = metadata_within(metadata_.values, room.bytes);
    });
    copy.left_out = metadata_.values.size() - copy.values.size();
    return copy;
  }

  // The message goes after that about new paths, if there is one.
  void add_dropped(Profile& profile) const {
    Problem dropped{problem::max_memory, 0, {}, self.rank()};
    dropped.message = dropped_message(dropped.count);
    if (dropped.count == 0) return;
    for (Problem& known : profile.problems) {
      if (known.kind == dropped.kind) append(known.message, {" Also, ", dropped.message});
    }
    add_problem(profile.problems, dropped);
  }

  void add_entry(Profile& profile, const ProblemList::Entry& entry, std::uint64_t count) const {
    if (count > 0)
      add_problem(profile.problems,
                  {std::string{entry.kind}, count, valid_utf8(entry.message), self.rank()});
  }

  mutable Mutex mutex_;
  ProcessMetadata metadata_;
  MemoryCharge metadata_charge_;
};

}  // namespace ranklap::detail
