// The runtime holds the environment's channels, and the managers that must be flushed at exit. Each
// process has one. It is made at first use and never destroyed, so static destructors may still
// annotate. "The environment" is the manager that RANKLAP_CONFIG or CALI_CONFIG configures.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <ranklap/config/help.hpp>
#include <ranklap/runtime/hot_functions.hpp>
#include <ranklap/runtime/known_metadata.hpp>
#include <ranklap/runtime/reporter.hpp>
#include <ranklap/system/interrupted_code.hpp>
#include <ranklap/system/mutex.hpp>
#include <ranklap/system/threads.hpp>

namespace ranklap::detail {

class Runtime {
 public:
  // The constructor has no effect outside the object, because two threads may race to make one.
  Runtime(const Registry& features, std::string start_folder)
      : vocabulary(features.vocabulary_of_process()),
        config_text(env_variable(config_variable)),
        process(features, vocabulary, std::move(start_folder),
                parse_config(config_text, vocabulary).process[option::clock] != "steady"),
        environment(std::make_shared<Reporter>(process.self,
                                               std::make_shared<Session>(sessions, ""), "")) {}

  // Starts the channels that the environment names. Other threads wait here until that is done.
  void start() {
    if (started_.load(std::memory_order_acquire)) return;  // It pairs with the store below.
    const Lock lock{sessions.mutex};
    // The mutex is recursive, and the code below may come back here on the same thread.
    if (std::exchange(starting_, true)) return;
    started_process = &process;
    SignalActions::find_wrappers();
    find_allocators();
    describe_process(process);
    for (const auto& service : process.services) service->start();
    for (const Source* source : sessions.sources) pin_module_of(source);
    // Under `ranklap run`, a parent process may have printed the warnings for this same string.
    const bool should_warn = env_variable("RANKLAP_CONFIG_SEEN") != config_text;
    for (std::string& message :
         configure(*environment, parse_config(config_text, vocabulary), config_variable,
                   should_warn && is_first_rank(), config_text)) {
      if (should_warn) warn_once(std::move(message), is_first_rank());
    }
    output_folder_ =
        output_folder(environment->session->process_settings(), environment->own_naming());
    folder_for_stderr = output_folder_.c_str();
    environment->session->start();
    // A job that hangs never exits, so its warnings cannot wait until then.
    if (has_channel_that(channel_trait::needs_early_warnings)) print_pending_warnings();
    if (is_first_rank() && environment->session->has_output()) {
      const std::string folder = job_folder().path();
      folder_is_old_ = answers_at_start_up(folder) && ::access(folder.c_str(), F_OK) == 0;
    }
    if (sessions.allows_automatic_channels) start_automatic_channels();
    started_.store(true, std::memory_order_release);
  }

  // The process has entered MPI or a region, so it is no mere script or tool of the job.
  void note_needed() {
    process.is_needed = true;
    if (process.sleeping_channel == nullptr) return;
    const Lock lock{sessions.mutex};
    if (Channel* channel = process.sleeping_channel) channel->wake();
  }

  void on_new_lane(const ThreadLane& lane) {
    note_needed();
    for (const auto& service : process.services) service->on_new_lane(lane);
    if (process.wants_signal_stacks) add_signal_stack(size_of_extra_signal_stack());
  }

  bool is_first_rank() const { return process.self.rank() == 0; }

  // Returns the manager's process-wide settings if they set `option`, or else the environment's.
  Settings settings_with(const Reporter& reporter, const OptionInfo& option) const {
    const Settings own = reporter.session->process_settings();
    return own.has(option) ? own : environment->session->process_settings();
  }

  // Adds the valid part of a string to a manager, and returns a message for each mistake, those of
  // `config.errors` first. Only the reporting rank prints help and warnings. Unless strict is set,
  // it alone checks that the outputs can be written. `text` is given if it is the environment's.
  std::vector<std::string> configure(Reporter& reporter, const Config& config,
                                     std::string_view source, bool is_reporting_rank,
                                     const std::optional<std::string>& text = {}) {
    const bool strict = config.process[option::strict];
    std::vector<std::string> errors;
    for (const std::string& error : config.errors) {
      errors.push_back(concat({source, ", ", error}));
      reporter.session->note_problem(problem::bad_configuration, errors.back());
    }
    for (const std::string& reason : config.unsupported) {
      errors.push_back(concat({source, ", ", reason}));
      reporter.session->note_problem(problem::unsupported, errors.back());
    }
    if (is_reporting_rank || strict) {
      for (std::string& error : reporter.destination_errors(config.channels))
        errors.push_back(std::move(error));
    }
    if (is_reporting_rank) {
      if (config.help) write_to_stream(STDERR_FILENO, help_text(vocabulary));
      for (const std::string& warning : config.warnings) warn(concat({source, ", ", warning}));
    }
    if (strict && !errors.empty()) exit_with_errors(errors, is_reporting_rank);
    reporter.session->add(config, text);
    return errors;
  }

  // Prints a warning that is the same on every rank, on the reporting rank only. The other ranks
  // keep it as pending, in case the reporting rank belongs to another program of the job.
  void warn_once(std::string message, bool is_reporting_rank) {
    constexpr std::size_t max_pending = 16;
    const Lock lock{sessions.mutex};
    if (is_reporting_rank) {
      warn(message);
    } else if (pending_warnings_.size() < max_pending) {
      pending_warnings_.push_back(std::move(message));
    }
  }

  // Switches to the configuration string that the ranks of a bound communicator have agreed on.
  // `is_reporting_rank` is true on at most one of them. The channels of communicators that were
  // bound earlier go on running, for those communicators' reports.
  void use_agreed_config(const std::string& text, int source_rank, bool is_reporting_rank) {
    const Lock lock{sessions.mutex};
    Session& session = *environment->session;
    if (text != config_text) {
      const bool was_timing = session.is_timing();
      if (!is_bound) session.remove_first_config();
      add_agreed_channels(text);
      if (!was_timing && session.is_timing()) {
        session.note_problem(
            problem::late_start,
            concat({"this rank had no channels until bind_communicator brought those of rank ",
                    source_rank,
                    ", and recorded only from then, so its paths lack the regions open at that "
                    "time. Set ",
                    config_variable, " on every rank."}));
      }
      environment->config_text = config_text = text;
    } else if (is_reporting_rank) {
      for (const std::string& message : pending_warnings_) warn(message);
      const Config config = parse_config(text, vocabulary);
      if (config.help) write_to_stream(STDERR_FILENO, help_text(vocabulary));
      for (const std::string& error : environment->destination_errors(config.channels)) warn(error);
    }
    pending_warnings_.clear();
  }

  void register_manager(std::shared_ptr<Reporter> reporter) {
    const Lock lock{sessions.mutex};
    managers_.push_back(std::move(reporter));
  }

  // Ends a manager when it is destroyed or the process exits, and flushes it if it never was.
  void end_manager(const std::shared_ptr<Reporter>& reporter, int status) {
    const Lock lock{sessions.mutex};
    const auto found = std::find(managers_.begin(), managers_.end(), reporter);
    if (found == managers_.end()) return;
    managers_.erase(found);
    Session& session = *reporter->session;
    if (session.was_started() && !reporter->flushed) reporter->flush_own();
    session.for_each_instance([&](Channel& channel) { channel.on_exit(status); });
    if (copied_process == 0) end_threads_of(session, status);
    session.stop();
  }

  // `services_want_report` is their answer, which a copy of the process cannot give.
  void write_last_reports(int status, bool services_want_report) {
    const MemoryReserve::InUse reserve;
    const Lock lock{sessions.mutex};
    while (!managers_.empty()) end_manager(std::shared_ptr<Reporter>{managers_.front()}, status);
    Session& session = *environment->session;
    if (services_want_report) {
      process.recorder.on_new_lane = nullptr;
      process.recorder.recording_lane(ranklap_thread_state_v1);
    }
    // A process that recorded nothing is most likely a script or tool that inherited the variable.
    const bool recorded = process.recorder.lanes() != nullptr && !session.channels().empty();
    if (recorded && !is_bound) {
      const char* const ending = vocabulary.has(option::comm.needs)
                                     ? " (or add comm=world, if every rank runs ranklap)."
                                     : ".";
      flush_at_exit(*environment, concat({", or for one report give ranklap::bind_communicator a "
                                          "communicator with these ranks",
                                          ending}));
    }
    for (const auto& reporter : awaiting_finalize) {
      if (recorded)
        flush_at_exit(*reporter,
                      "; this rank ended without MPI_Finalize, so there was no collective report.");
    }
    // The warnings are also problems, so a channel that prints its problems has shown them.
    if (!recorded || !has_channel_that(channel_trait::prints_problems)) print_pending_warnings();
    // Regions that began after the report was written in MPI_Finalize are in no output.
    const bool may_be_late = regions_at_finalize && session.has_output() && !environment->flushed;
    if (const std::uint64_t late =
            may_be_late ? progress_of(process.recorder).entered - *regions_at_finalize : 0;
        late > 0) {
      warn(process.self, concat({counted(late, "region"),
                                 " began after MPI_Finalize, too late for the report. "
                                 "ranklap::environment().flush() writes a rank's own."}));
    }
    session.for_each_instance([&](Channel& channel) { channel.on_exit(status); });
  }

  bool may_write_reports() const {
    return !managers_.empty() || environment->session->has_output();
  }

  // This comes last at exit. It takes nothing from the heap unless a thread is stuck.
  void end_threads(int status) {
    const Lock lock{sessions.mutex};
    for (const auto& reporter : managers_) end_threads_of(*reporter->session, status);
    end_threads_of(*environment->session, status);
  }

  const Vocabulary vocabulary;
  const char* const config_variable = vocabulary.config_variable;
  std::string config_text;
  Process process;
  Sessions sessions{process};
  const std::shared_ptr<Reporter> environment;  // writes the environment's outputs

  // These are guarded by sessions.mutex.
  Manager* environment_manager = nullptr;
  std::vector<Manager*> permanent_managers;  // the environment's and the bound ones
  bool is_bound = false;
  // These belong to bound managers, whose collective flush in MPI_Finalize is still to come.
  std::vector<std::shared_ptr<Reporter>> awaiting_finalize;
  // A rank that wrote a report in MPI_Finalize notes here how many regions had begun by then.
  std::optional<std::uint64_t> regions_at_finalize;

  // This identifies the executable or shared object that holds the runtime. That file is kept
  // loaded, so its destructors run only when the process exits.
  const void* home_module = nullptr;
  // These belong to exit.hpp.
  std::atomic<bool> is_exiting{false};
  std::atomic<int> exit_events_seen{0};
  std::atomic<int> exit_status{0};
  std::atomic<pthread_t> ending_thread{0};
  std::atomic<bool> has_ended{false};

 private:
  static void end_threads_of(Session& session, int status) {
    session.for_each_instance([&](Channel& channel) { channel.end_thread(status); });
  }

  void add_agreed_channels(const std::string& text) {
    Config config = parse_config(text, vocabulary);
    for (const auto& channel : environment->session->channels()) {
      if (channel->config_text == text) return;
      if (!channel->config_text || channel->has_output()) continue;
      // A channel with no report of its own, such as watchdog, serves the whole process.
      const auto is_running = [&](const ChannelSpec& spec) {
        return spec.channel == &channel->type;
      };
      config.channels.erase(
          std::remove_if(config.channels.begin(), config.channels.end(), is_running),
          config.channels.end());
    }
    configure(*environment, config, config_variable, false, text);
  }

  // Starts the channels that run without being named, such as nvtx when a tool is attached.
  void start_automatic_channels() {
    Settings settings;
    for (const auto* flag : process.features.automatic_flags) settings.switch_on(*flag);
    for (const ChannelType& type : process.features.channels) {
      if (!type.has_trait(channel_trait::starts_by_itself)) continue;
      if (std::unique_ptr<Channel> channel = type.make({process, settings}))
        sessions.automatic_channels.emplace_back(std::move(channel))->start();
    }
  }

  JobFolder job_folder() const {
    return {environment->session->process_settings(), environment->own_naming()};
  }

  bool has_channel_that(unsigned trait) const {
    const ActiveChannels channels = environment->session->channels();
    return std::any_of(channels.begin(), channels.end(),
                       [&](const auto& channel) { return channel->type.has_trait(trait); });
  }

  // Prints the pending warnings on one rank. If the launcher shows that the job has only one
  // program, rank 0 has printed them already.
  void print_pending_warnings() {
    if (!pending_warnings_.empty() && env_variable("OMPI_NUM_APP_CTX") != "1" &&
        job_folder().try_become_reporter("start-up")) {
      for (const std::string& message : pending_warnings_) warn(message);
    }
    pending_warnings_.clear();
  }

  void flush_at_exit(Reporter& reporter, std::string_view advice) const {
    if (process.self.world_size() == 1) {
      reporter.flush_own();
    } else {
      reporter.flush_unbound(advice, folder_is_old_);
    }
  }

  [[noreturn]] void exit_with_errors(const std::vector<std::string>& errors,
                                     bool is_reporting_rank) const {
    // The launcher kills all ranks when one exits, so the others give the reporting rank time.
    if (!is_reporting_rank) sleep_for(2'000'000'000);
    if (is_reporting_rank || job_folder().try_become_reporter("strict")) {
      for (const std::string& error : errors) warn(error);
      warn("exiting, since strict is set.");
    }
    std::fflush(nullptr);
    // This may run in a static constructor, when the program is not ready for exit handlers.
    std::_Exit(1);
  }

  std::atomic<bool> started_{false};
  bool starting_ = false;
  bool folder_is_old_ = false;  // on rank 0: the job's folder existed at start-up
  std::string output_folder_;
  std::vector<std::string> pending_warnings_;
  std::vector<std::shared_ptr<Reporter>> managers_;  // of the program's own managers
};

}  // namespace ranklap::detail
