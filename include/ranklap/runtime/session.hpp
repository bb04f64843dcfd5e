// A session is a set of channels, with what the process recorded between the session's starts and
// stops. The environment's manager and all bound managers share one session.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/base/memory_budget.hpp>
#include <ranklap/channels/channel.hpp>
#include <ranklap/runtime/sources.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail {

struct ActiveChannel {
  const ChannelType& type;
  Settings settings;
  std::string key;                    // equal on the ranks that merge their data
  std::shared_ptr<Channel> instance;  // null if the channel only renders a profile
  // This is the environment's string that named the channel. The program's own channels have none.
  std::optional<std::string> config_text{};
  bool is_running = false;
  MemoryCharge charge{2048};  // roughly its settings and the reports' copies of them

  bool has_output() const { return !type.default_output.empty(); }
  bool aggregates() const {
    return settings[option::aggregate_across_ranks] && settings[option::use_mpi];
  }

  void set_running(bool running) {
    if (std::exchange(is_running, running) == running || instance == nullptr) return;
    running ? instance->start() : instance->stop();
  }
};

using ActiveChannels = std::vector<std::shared_ptr<ActiveChannel>>;

class Session;

// Sessions holds what all sessions of a process share.
struct Sessions {
  Process& process;
  const std::vector<const Source*> sources = sources_of_process(process.features);
  // The mutex guards every session. It is never held while waiting for another rank.
  Mutex mutex{};
  std::vector<Session*> timing{};
  std::vector<Session*> started{};  // between a start and a stop, perhaps paused
  std::vector<std::unique_ptr<Channel>> automatic_channels{};  // which run without being named
  bool allows_automatic_channels = true;
  bool is_paused = false;  // by MPI_Pcontrol(0)
  bool was_max_memory_given = false;

  void end_automatic_channels() {
    allows_automatic_channels = false;
    for (const auto& channel : automatic_channels) channel->stop();
    automatic_channels.clear();
  }
};

class Session {
 public:
  Session(Sessions& all, std::string name)
      : all_(all), process_(all.process), name_(std::move(name)) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    if (is_started()) guarded([&] { stop(); });
    process_.problems.forget(problems_);
  }

  // `config_text` is the environment's string, if the channels come from it.
  void add(const Config& config, const std::optional<std::string>& config_text = {}) {
    const Lock lock{all_.mutex};
    has_config_ = true;
    apply_process_settings(config.process);
    set_memory_limit(config);
    for (const ChannelSpec& spec : config.channels) {
      const ChannelType& type = type_of(spec);
      if (type.has_trait(channel_trait::starts_by_itself)) all_.end_automatic_channels();
      auto channel = std::make_shared<ActiveChannel>(ActiveChannel{
          type, spec.settings, key_for(type, spec.settings, channels_), nullptr, config_text});
      if (type.make != nullptr)
        channel->instance = type.make({process_, channel->settings, name_, problems_});
      channel->set_running(should_run(*channel));
      channels_.push_back(std::move(channel));
    }
    update();
  }

  // Removes the channels and settings of this rank's own string, and keeps the recording.
  void remove_first_config() {
    const Lock lock{all_.mutex};
    while (!channels_.empty() && channels_.front()->config_text) {
      channels_.front()->set_running(false);
      channels_.erase(channels_.begin());
    }
    problems_ = process_.problems.new_scope();
    process_settings_ = {};
  }

  void start() {
    const Lock lock{all_.mutex};
    if (is_started()) return;
    all_.started.push_back(this);
    state_ = State::idle;
    update();
  }

  void stop() {
    const Lock lock{all_.mutex};
    if (!is_started()) return;
    set_timing(false);
    all_.started.erase(std::find(all_.started.begin(), all_.started.end(), this));
    state_ = State::stopped;
    update();
  }

  // Pauses or resumes after Sessions::is_paused has changed.
  void follow_pcontrol() {
    if (process_settings_[option::mpi_pcontrol]) update();
  }

  void note_problem(std::string_view kind, std::string_view message) {
    process_.problems.add(problems_, kind, {message});
  }

  template <class Work>
  void for_each_instance(const Work& work) {
    const Lock lock{all_.mutex};
    for (const auto& channel : channels_) {
      if (channel->instance != nullptr) work(*channel->instance);
    }
  }

  ActiveChannels channels() const {
    const Lock lock{all_.mutex};
    return channels_;
  }

  // Returns the channels of one of the environment's strings, and then the program's own. Their
  // keys are those of a rank that has never had another string.
  ActiveChannels channels_with(const std::string& config_text) const {
    const Lock lock{all_.mutex};
    ActiveChannels chosen;
    for (const auto& origin : {std::optional{config_text}, std::optional<std::string>{}}) {
      for (const auto& channel : channels_) {
        if (channel->config_text != origin) continue;
        auto copy = std::make_shared<ActiveChannel>(*channel);
        copy->key = key_for(channel->type, channel->settings, chosen);
        chosen.push_back(std::move(copy));
      }
    }
    return chosen;
  }

  bool has_output() const {
    const Lock lock{all_.mutex};
    return std::any_of(channels_.begin(), channels_.end(),
                       [](const auto& channel) { return channel->has_output(); });
  }

  Settings process_settings() const {
    const Lock lock{all_.mutex};
    return process_settings_;
  }

  const Process& process() const { return process_; }
  bool was_started() const { return state_ != State::never_started; }
  bool is_timing() const { return state_ == State::timing; }

  // Returns all that was recorded between the session's starts and stops, up to now.
  CalibratedSnapshot recording() const {
    const Lock lock{all_.mutex};
    process_.recorder.update_usage();
    return {
        is_timing() ? recording_since(process_.recorder, base_, total_) : copy_for_report(total_),
        process_.recorder.clock};
  }

  // Builds this rank's profile. `own` is the channel that the profile is for, if any. It adds its
  // data before the other channels do, and so takes precedence.
  Profile profile(const CalibratedSnapshot& recording, const View& view, const Settings& settings,
                  Channel* own, const ReportRoom& room) {
    const Lock lock{all_.mutex};
    for (const auto& service : process_.services) service->before_report();
    Profile profile =
        process_.profile_of(recording, began_, view, settings, process_.metadata(), room);
    process_.add_problems(profile, problems_);
    if (own != nullptr) own->add_to(profile);
    for_each_instance([&](Channel& channel) {
      if (&channel != own) channel.add_to(profile);
    });
    Report report{profile, view};
    const SourceQuery query{process_.vocabulary, {&settings}};
    const ChannelOptions options = query.options();
    for (const Source* source : all_.sources) {
      if (source->add_to_report != nullptr) source->add_to_report(&report, &options);
    }
    mark_as_shortened(profile, report.left_out, Shortage::out_of_memory, report.rank());
    return profile;
  }

 private:
  // An idle session has been started, but is paused or has no use for the timers.
  enum class State { never_started, stopped, idle, timing };

  bool is_started() const { return state_ == State::idle || is_timing(); }

  // Returns the session's total at the time of the snapshot `now`. It reuses that snapshot, since
  // allocating memory is a large part of what a flush costs.
  Snapshot total_up_to(Snapshot now) const {
    keep_paths_of(now, base_);
    keep_since(now, base_);
    add_earlier(now, total_);
    return now;
  }

  // Takes a snapshot as this session starts or stops timing. That resets the shortest and longest
  // calls, so every timing session updates its total. If memory runs out, it can be called again.
  void update_totals(bool timing, const ReportRoom& room) {
    process_.recorder.update_usage();
    Snapshot now = take_snapshot_within(process_.recorder, Extremes::take, room);
    for (Session* session : all_.timing) {
      if (session == this) continue;
      Snapshot total = session->total_up_to(now);
      Snapshot base = now;
      keep_paths_of(base, total);
      session->total_ = std::move(total);
      session->base_ = std::move(base);
    }
    if (timing) {
      if (total_.ticks == 0) began_ = now.ticks;
      keep_paths_of(now, total_);
      base_ = std::move(now);
    } else {
      total_ = total_up_to(std::move(now));
      base_ = {};
    }
  }

  // Returns the room for each snapshot that update_totals() makes.
  ReportRoom room_for_totals(bool timing) const {
    std::size_t room = memory_budget.room(Priority::high);
    for (const Session* session : all_.timing)
      room += session->base_.charge.bytes() + session->total_.charge.bytes();
    const std::size_t others = all_.timing.size() - (timing ? 0 : 1);
    return {room / (2 * others + 1)};
  }

  // Returns a key such as "runtime-report#0,level=phase". It has the channel's name, the number of
  // earlier channels of that name, and the options that change which data a rank sends.
  std::string key_for(const ChannelType& type, const Settings& settings,
                      const ActiveChannels& before) const {
    int earlier = 0;
    for (const auto& channel : before) earlier += &channel->type == &type ? 1 : 0;
    std::string key = concat({type.name, "#", earlier});
    for (const auto& [name, text] : process_.vocabulary.given_in(settings, type.data_groups))
      append(key, {",", name, "=", text});
    return key;
  }

  void apply_process_settings(const Settings& settings) {
    for (const OptionInfo* option : process_.vocabulary.options) {
      if (settings.has(*option)) process_settings_.set_if_new(*option, settings.text(*option));
    }
    const auto apply = [&](const Option<std::int64_t>& option, auto& limit) {
      if (settings.has(option) || limit == SIZE_MAX)
        limit = static_cast<std::size_t>(settings[option]);
    };
    Limits& limits = process_.recorder.limits;
    apply(option::max_depth, limits.depth);
    apply(option::max_paths, limits.paths);
    apply(option::max_name, limits.name);
    apply(option::max_counts, limits.counts);
    if (!settings[option::nvtx]) all_.end_automatic_channels();
  }

  // The last max_memory that was given holds. Until one is, the default grows with max_paths and
  // channels' buffers, so that a user who raises those gets what they ask for.
  void set_memory_limit(const Config& config) {
    const Settings& settings = config.process;
    if (settings.has(option::max_memory)) {
      all_.was_max_memory_given = true;
      memory_budget.set_limit(static_cast<std::size_t>(settings[option::max_memory]));
    }
    if (all_.was_max_memory_given) return;
    auto bytes = static_cast<double>(settings[option::max_memory]);
    if (settings.has(option::max_paths)) {
      bytes *= std::max(static_cast<double>(settings[option::max_paths]) /
                            static_cast<double>(Settings{}[option::max_paths]),
                        1.0);
    }
    for (const ChannelSpec& channel : config.channels) {
      if (const auto extra = type_of(channel).extra_memory) bytes += extra(channel.settings);
    }
    const auto wanted =
        static_cast<std::size_t>(std::min(bytes, static_cast<double>(SIZE_MAX / 8)));
    memory_budget.set_limit(std::max(memory_budget.limit(), wanted));
  }

  bool is_paused() const { return all_.is_paused && process_settings_[option::mpi_pcontrol]; }

  bool should_run(const ActiveChannel& channel) const {
    return is_started() && (!is_paused() || channel.type.has_trait(channel_trait::never_pauses));
  }

  // Turns the channels and timing on or off after a start, a stop, a pause or a change of channels.
  // A manager that was never given a string can only be meant for profile(), so it records. One
  // that was given an empty string does not.
  void update() {
    for (const auto& channel : channels_) {
      if (should_run(*channel)) channel->set_running(true);
    }
    set_timing(is_started() && !is_paused() && (!has_config_ || !channels_.empty()));
    announce_options();
    for (const auto& channel : channels_) channel->set_running(should_run(*channel));
  }

  void set_timing(bool timing) {
    if (timing == is_timing()) return;
    MemoryReserve::set_aside();
    const auto update = [&](const ReportRoom& room) { update_totals(timing, room); };
    if (const ReportRoom room = room_for_totals(timing); !try_with_memory([&] { update(room); })) {
      const MemoryReserve::InUse reserve;
      const std::size_t whole = snapshot_size(process_.recorder, SIZE_MAX);
      within_memory({std::min(room.bytes, whole), Shortage::out_of_memory}, update,
                    spare_after_snapshot(whole));
    }
    all_.timing.erase(std::remove(all_.timing.begin(), all_.timing.end(), this), all_.timing.end());
    if (timing) all_.timing.push_back(this);
    process_.recorder.control.change_timer_users(timing ? +1 : -1);
    state_ = timing ? State::timing : State::idle;
  }

  // Tells the recorder, the services and the sources what the running channels ask for.
  void announce_options() const {
    SourceQuery query{process_.vocabulary};
    double overhead = 0;
    bool nests_teams = false;
    for (const Session* session : all_.started) {
      if (session->is_timing()) {
        overhead = std::max(overhead, session->process_settings_[option::overhead]);
        nests_teams |= session->process_settings_[option::openmp_nest];
        query.settings.push_back(&session->process_settings_);
      }
      for (const auto& channel : session->channels_) {
        if (!session->should_run(*channel)) continue;
        query.settings.push_back(&channel->settings);
        query.channels.push_back(channel->type.name);
      }
    }
    for (const auto& service : process_.services) service->follow(query.settings);
    process_.recorder.set_nesting(nests_teams);
    process_.recorder.control.set_sampling(overhead,
                                           overhead > 0 ? process_.recorder.clock.read_cost() : 0);
    const ChannelOptions options = query.options();
    for (const Source* source : all_.sources) {
      if (source->apply_options != nullptr) source->apply_options(&options);
    }
  }

  Sessions& all_;
  Process& process_;
  const std::string name_;
  ActiveChannels channels_;
  Settings process_settings_;
  ProblemList::Scope problems_ = process_.problems.new_scope();
  bool has_config_ = false;
  State state_ = State::never_started;
  Ticks began_ = 0;  // when the session first began timing
  Snapshot base_;    // while timing, the snapshot from the last start or stop of any session
  Snapshot total_;   // what the session had recorded by then
  MemoryCharge charge_{2 * sizeof(Session)};  // with the manager around it
};

inline void set_paused(Sessions& all, bool paused) {
  const Lock lock{all.mutex};
  if (std::exchange(all.is_paused, paused) == paused) return;
  for (Session* session : all.started) session->follow_pcontrol();
}

}  // namespace ranklap::detail
