// A reporter writes a session's outputs under one manager's name, from this rank's data alone.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <ranklap/output/job_folder.hpp>
#include <ranklap/output/profile_json.hpp>
#include <ranklap/runtime/session.hpp>

namespace ranklap::detail {

class Reporter {
 public:
  Reporter(const Identity& identity, std::shared_ptr<Session> shared, const std::string& given_name)
      : self(identity),
        session(std::move(shared)),
        name(given_name.empty() ? self.program : given_name) {}

  // Returns the channels that this manager writes.
  ActiveChannels channels() const {
    return config_text ? session->channels_with(*config_text) : session->channels();
  }

  // Returns this rank's profile for a channel, before finish_merge. If `channel` is null, the
  // profile has all that any of the manager's channels shows.
  Profile profile(const CalibratedSnapshot& recording, const ActiveChannel* channel,
                  const ReportRoom& room = report_room()) const {
    const Settings settings = channel != nullptr ? channel->settings : unfiltered_settings();
    View view = session->process().view_of(settings);
    if (channel != nullptr && channel->type.adjust_view != nullptr)
      channel->type.adjust_view(view, settings);
    Profile result = session->profile(recording, view, settings,
                                      channel != nullptr ? channel->instance.get() : nullptr, room);
    result.name = name;
    result.flush = flushes;
    return result;
  }

  Naming own_naming() const { return {self, name, flushes, self.rank(), self.world_size() > 1}; }

  // Returns a message for each channel whose output could not be written now.
  std::vector<std::string> destination_errors(const std::vector<ChannelSpec>& specs) const {
    std::vector<std::string> errors;
    for (const ChannelSpec& spec : specs) {
      const std::string_view default_output = type_of(spec).default_output;
      const Naming naming{self, name, 1, self.rank()};
      std::string error =
          default_output.empty()
              ? destination_error({-1, JobFolder{spec.settings, naming}.plain_file("", ".json")})
              : destination_error(destination_of(spec.settings, default_output, naming));
      if (error.empty() ||
          (default_output.empty() && !type_of(spec).has_trait(channel_trait::writes_to_job_folder)))
        continue;
      errors.push_back(concat(
          {error, " If that is still so when ", spec.channel->name, " writes, its data goes to ",
           type_of(spec).has_trait(channel_trait::falls_back_to_job_folder) ? "the job's folder."
                                                                            : "stderr."}));
    }
    return errors;
  }

  void write_report(const Destination& destination, std::string_view text, OwnFiles& own) const {
    if (report_sink) return write_to(*report_sink, text);
    write_output(destination, text, own, self);
  }

  void write_own(const ActiveChannel& channel, const CalibratedSnapshot& recording) {
    if (channel.type.render != nullptr) write_own_report(channel, recording);
    if (channel.instance != nullptr)
      channel.instance->flush({own_naming(), own_files[channel.key]});
  }

  void flush_own() {
    const MemoryReserve::InUse reserve;
    const CalibratedSnapshot recording = begin_flush();
    for (const auto& channel : channels()) write_own(*channel, recording);
  }

  // Flushes a rank of a parallel job that has no communicator to report on. Channels without
  // output= are saved in the job's folder, and one rank prints its own tables and a line on how to
  // merge the files. `advice` ends that line.
  void flush_unbound(std::string_view advice, bool folder_is_old) {
    const MemoryReserve::InUse reserve;
    const CalibratedSnapshot recording = begin_flush();
    ActiveChannels for_job_folder;
    for (const auto& channel : channels()) {
      if (channel->has_output() && channel->aggregates() &&
          !channel->settings.has(option::output)) {
        for_job_folder.push_back(channel);
      } else {
        write_own(*channel, recording);
      }
    }
    if (for_job_folder.empty()) return;

    const JobFolder folder{for_job_folder.front()->settings, own_naming()};
    const std::string path = folder.file("", ".json");
    folder_is_old = folder_is_old || (file_system_answers(path) && stamp_of(path) != 0);
    const bool one_report =
        for_job_folder.size() == 1 && for_job_folder.front()->type.render != nullptr;
    const bool saved = write_output(
        {-1, path}, own_json(recording, one_report ? for_job_folder.front().get() : nullptr),
        own_files[path], self);
    const bool is_reporting_rank = folder.try_become_announcer(name, folder_is_old);
    for (const auto& channel : for_job_folder) {
      if (channel->instance != nullptr)
        channel->instance->flush({own_naming(), own_files[channel->key], nullptr, true});
      if (is_reporting_rank && channel->type.default_output == "stderr" &&
          channel->type.render != nullptr) {
        write_own_report(*channel, recording);
      }
    }
    if (is_reporting_rank && saved) {
      // Hosts that do not share the folder each print this line, so it names the host.
      warn(concat({"rank ", self.rank(), " on ", self.host, ": each rank saves its own profile in ",
                   folder.path(), ". Merge them with `ranklap report ", folder.command_arguments(),
                   "`", advice}));
    }
  }

  const Identity& self;
  const std::shared_ptr<Session> session;
  std::string name;
  // Bound managers share one session, but their ranks may have agreed on different strings. If this
  // is set, the channels of the other strings are not this manager's.
  std::optional<std::string> config_text;
  std::int64_t flushes = 0;
  bool flushed = false;
  std::map<std::string, OwnFiles> own_files;  // by ActiveChannel::key
  std::optional<TextSink> report_sink;        // takes the reports in place of `output`

 private:
  CalibratedSnapshot begin_flush() {
    ++flushes;
    flushed = true;
    return session->recording();
  }

  void write_own_report(const ActiveChannel& channel, const CalibratedSnapshot& recording) {
    Profile own = profile(recording, &channel);
    const auto render = [&](const Profile& shown) {
      return channel.type.render(shown, channel.settings);
    };
    write_report(destination_of(channel.settings, channel.type.default_output, own_naming()),
                 report_text(own, self.rank(), render), own_files[channel.key]);
  }

  std::string own_json(const CalibratedSnapshot& recording, const ActiveChannel* channel) const {
    Profile own = profile(recording, channel);
    return report_text(own, self.rank(), profile_json);
  }

  // Returns settings that have no filter, and every source that any channel asks for.
  Settings unfiltered_settings() const {
    Settings result = session->process_settings();
    for (const auto& channel : session->channels()) {
      for (const OptionInfo* option : session->process().vocabulary.options) {
        const bool is_source = option->group == "sources" && option->type == ValueType::flag;
        if (is_source && channel->settings.is_on(*option)) result.set_if_new(*option, "true");
      }
    }
    return result;
  }
};

}  // namespace ranklap::detail
