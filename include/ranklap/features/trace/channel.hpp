// event-trace writes a timeline for Perfetto. This file decides where a trace goes: into one file
// for the communicator, into one for the rank, or, when that fails, into the job's folder.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <ranklap/features/trace/file_name.hpp>
#include <ranklap/features/trace/reader.hpp>
#include <ranklap/system/mutex.hpp>
#include <ranklap/system/save_requests.hpp>

namespace ranklap::detail {

// clang-format off
namespace option {
inline constexpr Option<std::int64_t> trace_buffer{{"trace", "trace.buffer", ValueType::bytes, "64MiB", "The memory that one process may use for its events."}};
inline constexpr Option<std::int64_t> trace_max_size{{"trace", "trace.max_size", ValueType::bytes, "1GiB", "The disk space that one process may use for events that do not fit in the buffer."}};
inline constexpr Option<std::string> trace_keep{{"trace", "trace.keep", ValueType::choice, "first", "Which events to keep when space runs out: first keeps the oldest, and last keeps the newest and uses no disk.", nullptr, "first|last"}};
}  // namespace option
// clang-format on

inline constexpr std::string_view default_trace_output = "%name%.trace.json";

// Trace holds the state of event-trace that outlives the channel, because it is a sink's.
class Trace final : public SavedOnSignal {
 public:
  Trace(const ChannelSetup& setup, StoreLimits limits)
      : sink(setup, std::move(limits)),
        process_(setup.process),
        settings_(sink.selection.settings),
        name_(setup.manager_name) {}

  void flush(const Flush& flush) {
    const Participants* participants = flush.participants;
    if (participants == nullptr && !is_rank_selected()) return;
    if (flush.automatic) return save_in_job_folder(flush, "");

    TraceReader reader{sink, flush.naming.name};
    if (participants != nullptr && participants->writer != participants->transport.rank()) {
      const GatherResult delivery = serve_trace(*participants, flush.naming.flush, reader);
      if (delivery == GatherResult::taken || !is_rank_selected()) return;
      if (delivery == GatherResult::unanswered) {
        warn_on_few_ranks(process_, settings_, problem::trace_not_gathered,
                          "the rank that writes the trace did not ask for this one's events within "
                          "flush.timeout; saving them in the job's folder. Every rank must add the "
                          "same channels.");
      }
      return save_in_job_folder(flush, "");
    }
    Destination destination = destination_of(settings_, default_trace_output, flush.naming);
    std::optional<TraceFileName> file;
    if (!settings_.has(option::output))
      destination.path = file.emplace(destination.path, id_of(participants), number_).path();
    const Errno error = participants != nullptr
                            ? write_gathered(reader, destination, flush)
                            : write_own(reader, destination, flush.naming.name, flush.own_files);
    if (error != 0) {
      save_in_job_folder(flush,
                         concat({"cannot write ", destination.path, ": ", errno_text(error)}));
    }
  }

  // A terminating signal leaves only signal.grace, so then only the newest events may be written.
  void save(const JobFolder& folder) noexcept override {
    const std::unique_lock<Mutex> lock{save_mutex_, std::try_to_lock};
    if (!lock.owns_lock() || released_) return;
    guarded([&] {
      ProcessMetadata known;
      process_.refresh_if_free(known);
      const std::string name = process_.report_name(name_, known);
      TraceReader reader{sink, name};
      if (reader.is_empty()) return;
      const TraceFileName file{folder.file(".trace", ".json"), id_of(nullptr), number_};
      const std::string& path = file.path();
      const Errno error = write_own(reader, {-1, path}, name, saved_files_, CutOff::on_signal);
      if (error == 0) {
        // Binding may have changed the file's name.
        if (watchdog_file_ != path) remove_watchdog_file();
        watchdog_file_ = path;
      } else if (!std::exchange(watchdog_save_failed_, true)) {
        warn(process_.self,
             concat({"cannot save the trace in ", path, ": ", errno_text(error), "."}));
      }
    });
  }

  void remove_saved_file() noexcept override {
    const std::unique_lock<Mutex> lock{save_mutex_, std::try_to_lock};
    if (lock.owns_lock()) remove_watchdog_file();
  }

  void release() {
    const Lock lock{save_mutex_};
    released_ = true;
    sink.store.release();
    sink.selection.lanes.retire();
  }

  TraceSink sink;

 private:
  enum class CutOff { none, on_signal, for_stderr };

  bool is_rank_selected() const { return sink.selection.has_rank(process_.self.rank()); }

  // A flush may write under the same name, before the watchdog's save or after it. That file stays.
  void remove_watchdog_file() {
    if (!watchdog_file_.empty() && watchdog_file_ != flushed_file_)
      ::unlink(watchdog_file_.c_str());
    watchdog_file_.clear();
  }

  // A communicator's trace has the same id whichever of its ranks writes it.
  TraceId id_of(const Participants* participants) const {
    std::string ranks = std::to_string(process_.self.rank());
    if (participants != nullptr) {
      const Transport& comm = participants->transport;
      ranks = concat({comm.world_rank(0), "-", comm.world_rank(comm.size() - 1), "/", comm.size()});
    }
    return {process_.self.launch.run_id, concat({number_, "/", ranks})};
  }

  TraceMetadata metadata_of(const TraceReader& reader, const std::string& name,
                            const Participants* participants = nullptr) const {
    TraceMetadata metadata{name, id_of(participants)};
    const double age = static_cast<double>(reader.now() - reader.origin) * reader.ns_per_tick;
    metadata.origin_unix_ns = unix_ns() - static_cast<Nanoseconds>(age);
    metadata.limits = process_.vocabulary.given_in(settings_, "filter|window|trace");
    return metadata;
  }

  Errno write_own(TraceReader& reader, const Destination& destination, const std::string& name,
                  OwnFiles& own, CutOff cut_off = CutOff::none) const {
    constexpr std::uint64_t most_on_stderr = 100'000;
    TraceMetadata metadata = metadata_of(reader, name);
    TraceOutput output{destination};
    std::string piece;
    for (bool more = true; more; piece.clear()) {
      more = reader.append_piece(piece, {reader.origin, 0, reader.ns_per_tick});
      output.write(piece);
      if ((cut_off == CutOff::on_signal && is_grace_half_over()) ||
          (cut_off == CutOff::for_stderr && reader.events() >= most_on_stderr)) {
        reader.cut_short();
      }
    }
    const int rank = process_.self.rank();
    metadata.ranks.push_back(rank);
    metadata.events = reader.events();
    if (reader.dropped() > 0)
      metadata.dropped.emplace_back(rank, static_cast<std::int64_t>(reader.dropped()));
    return output.finish(metadata, rank, own);
  }

  static bool is_grace_half_over() {
    const SaveRequests& requests = SaveRequests::get();
    const Nanoseconds since = requests.ending_since;
    return requests.asked != requests.served && since != 0 &&
           steady_ns() - since > requests.grace / 2;
  }

  Errno write_gathered(TraceReader& reader, const Destination& destination, const Flush& flush) {
    TraceMetadata metadata = metadata_of(reader, flush.naming.name, flush.participants);
    TraceGatherer gatherer{*flush.participants, flush.naming.flush, reader,
                           settings_[option::ranks], metadata};
    TraceOutput output{destination};
    metadata.origin_unix_ns -= static_cast<Nanoseconds>(gatherer.gather(output));
    const int first_rank = metadata.ranks.empty() ? process_.self.rank() : metadata.ranks.front();
    const Errno error = output.finish(metadata, first_rank, flush.own_files);
    gatherer.send_results(error == 0);
    if (error == 0 && !metadata.missing_ranks.empty()) {
      warn(concat({destination.path, " lacks the events of ", ranks_text(metadata.missing_ranks),
                   ", which did not answer within flush.timeout. A rank that comes late saves its "
                   "own in ",
                   JobFolder{settings_, flush.naming}.path(), "."}));
    }
    return error;
  }

  // `failure` says why the usual output failed, or is empty if this rank need not report that.
  void save_in_job_folder(const Flush& flush, const std::string& failure) {
    const Lock lock{save_mutex_};
    const JobFolder folder{settings_, flush.naming};
    std::optional<TraceFileName> file{std::in_place, folder.file(".trace", ".json"), id_of(nullptr),
                                      number_};
    const std::string path = file->path();
    const std::string& name = flush.naming.name;
    TraceReader reader{sink, name};
    const Errno error = is_rank_selected() ? write_own(reader, {-1, path}, name, saved_files_) : 0;
    file.reset();
    if (error == 0) {
      const std::string merge_hint =
          concat({"`ranklap merge` joins the ranks' traces: ranklap merge --timelines ",
                  folder.command_arguments(), " -o timeline.json"});
      flushed_file_ = path;
      if (!failure.empty()) {
        const std::string location =
            flush.participants == nullptr
                ? concat({"The trace is in ", path, "."})
                : concat({"Each rank saves its own trace in ", folder.path(), "; ", merge_hint});
        warn(process_.self, concat({failure, ". ", location}));
      } else if (flush.automatic && folder.try_become_announcer(name + " trace", false)) {
        warn(process_.self, concat({"saved its own trace in ", path, "; ", merge_hint}));
      }
      return;
    }
    JobFolder::remove_if_unused(folder.path());
    warn(process_.self, concat({failure, failure.empty() ? "" : "; ", "cannot write ", path, ": ",
                                errno_text(error), ". The newest events follow on stderr."}));
    TraceReader again{sink, name};
    write_own(again, {STDERR_FILENO, "stderr"}, name, saved_files_, CutOff::for_stderr);
  }

  static inline std::atomic<int> traces_made{0};

  Process& process_;
  const Settings& settings_;
  const std::string name_;
  const int number_ = ++traces_made;
  Mutex save_mutex_;      // guards the members below; the watchdog never waits for it
  OwnFiles saved_files_;  // in the job's folder
  std::string watchdog_file_;
  std::string flushed_file_;
  bool watchdog_save_failed_ = false;
  bool released_ = false;
};

class TraceChannel final : public Channel {
 public:
  // The trace is never deleted, because it stays in the watchdog's list.
  explicit TraceChannel(const ChannelSetup& setup)
      : process_(setup.process), trace_(*new Trace{setup, limits_of(setup)}) {
    add_to_saves(process_, trace_);
  }
  ~TraceChannel() override {
    if (!process_.self.is_forked_child()) trace_.release();
  }

  void start() override {
    started_ = true;
    trace_.sink.selection.window.start();
    subscribe_or_warn(process_, trace_.sink, "event-trace");
  }

  void stop() override {
    process_.recorder.control.unsubscribe(trace_.sink);
    trace_.sink.selection.window.stop();
  }

  void flush(const Flush& flush) override { trace_.flush(flush); }

  void on_exit(int /*status*/) override {
    if (started_) trace_.sink.selection.warn_if_empty("event-trace");
  }

 private:
  // Events spill to where the trace will go. TMPDIR is often memory on a compute node.
  static StoreLimits limits_of(const ChannelSetup& setup) {
    const Settings& settings = setup.settings;
    const Identity& self = setup.process.self;
    const Naming naming{self, setup.manager_name.empty() ? self.program : setup.manager_name, 1,
                        self.rank()};
    const Destination destination = destination_of(settings, default_trace_output, naming);
    const bool is_file =
        destination.stream < 0 &&
        !(answers_at_start_up(destination.path) && is_special_file(follow_links(destination.path)));
    return {static_cast<std::size_t>(settings[option::trace_buffer]),
            static_cast<std::size_t>(settings[option::trace_max_size]),
            is_one_of(settings[option::trace_keep], "last"),
            is_file ? folder_of(destination.path) : output_folder(settings, naming)};
  }

  Process& process_;
  Trace& trace_;
  bool started_ = false;
};

inline std::unique_ptr<Channel> make_event_trace(const ChannelSetup& setup) {
  if (!has_room_for_sink(setup.process.recorder, sizeof(Trace))) return nullptr;
  return std::make_unique<TraceChannel>(setup);
}

inline double memory_for_trace(const Settings& settings) {
  return settings.has(option::trace_buffer)
             ? 3 * static_cast<double>(settings[option::trace_buffer])
             : 0;
}

constexpr void add_trace(Registry& registry) {
  registry.add_options(option::trace_buffer, option::trace_max_size, option::trace_keep);
  ChannelType& type = registry.add_channel("event-trace", "file|filter|sources|window|trace",
                                           "Writes a timeline for Perfetto to %name%.trace.json.");
  type.default_output = default_trace_output;
  type.make = make_event_trace;
  type.extra_memory = memory_for_trace;
  type.traits = channel_trait::falls_back_to_job_folder;
}
RANKLAP_DETAIL_REGISTER_FEATURE(add_trace)

}  // namespace ranklap::detail
