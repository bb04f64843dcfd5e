// Runs one collective flush of a manager. This rank's profiles go into the reduction, and whatever
// the reduction leaves on this rank is written.
#pragma once

#include <algorithm>
#include <climits>
#include <optional>
#include <string>
#include <vector>

#include <ranklap/base/buffers.hpp>
#include <ranklap/collective/private_comm.hpp>
#include <ranklap/collective/reduction.hpp>
#include <ranklap/runtime/channel_profiles.hpp>
#include <ranklap/runtime/start.hpp>

namespace ranklap::detail {

// A flush group is the ranks that flush a manager together, and this rank's place among them.
struct FlushGroup {
  FlushGroup(PrivateComm& ranks, std::int32_t number) : comm(ranks), manager(number) {}
  explicit FlushGroup(PrivateComm& ranks) : FlushGroup(ranks, ranks.open_manager()) {}

  PrivateComm& comm;
  const std::int32_t manager;  // the first half of the group's addresses on `comm`
  FlushHistory history;
  std::int64_t calls = 0;  // of collective_flush
};

class CollectiveFlush final : public Payload {
 public:
  CollectiveFlush(Reporter& reporter, FlushGroup& group, const FlushTerms& terms)
      : reporter_(reporter),
        group_(group),
        terms_(terms),
        transport_(group.comm, {group.manager, 0}) {}

  CollectiveFlush(Reporter& reporter, FlushGroup& group) : CollectiveFlush(reporter, group, {}) {
    terms_.timeout_ns =
        runtime().settings_with(reporter, option::flush_timeout)[option::flush_timeout];
  }

  // A rank that does not `contribute` only passes on the others' data.
  void run(Reduction::Mode mode, bool contribute = true) {
    const ActiveChannels channels = contribute ? reporter_.channels() : ActiveChannels{};
    reporter_.flushes = std::max(reporter_.flushes, group_.history.last);
    ++reporter_.flushes;
    reporter_.flushed = true;
    // Even if memory runs out here, this rank must join the reduction, or the others would wait.
    guarded([&] {
      collect_own_profiles(channels);
      if (mode == Reduction::Mode::until_complete) return;
      ++group_.calls;
      for (ChannelProfile& entry : profiles_)
        entry.profile.measures[calls_measure] = measure_of("count", group_.calls, own_rank());
    });

    Reduction reduction{transport_, group_.history, *this, terms_.timeout_ns, mode};
    reduction_ = &reduction;
    Outcome outcome;
    within_memory(report_room_, [&](const ReportRoom& room) {
      fit_profiles(report_room_ = room);
      outcome = reduction.run();
    });
    profiles_.clear();  // The channels may need the memory.
    if (const std::optional<int> rank = reduction.rank_of_other_release())
      warn_of_other_release(*rank);
    for (const auto& channel : channels) {
      if (channel->instance != nullptr && channel->aggregates()) flush_instance(*channel, outcome);
    }
  }

 private:
  // This measure counts the calls of collective_flush, and is reported only if ranks differ in it.
  // A rank with fewer has skipped a flush, or was late and brings data from an earlier point.
  static constexpr const char* calls_measure = "collective_flush.calls";

  // Returns the files that this rank has written for all ranks, as opposed to for itself.
  OwnFiles& shared_files(const std::string& key) {
    return reporter_.own_files[concat({"collective ", key})];
  }

  void collect_own_profiles(const ActiveChannels& channels) {
    const CalibratedSnapshot recording = reporter_.session->recording();
    const auto is_merged = [](const auto& channel) {
      return channel->aggregates() && channel->type.render != nullptr;
    };
    const auto merged = std::max<std::size_t>(
        static_cast<std::size_t>(std::count_if(channels.begin(), channels.end(), is_merged)), 1);
    const ReportRoom room = report_room(merged);
    report_room_ = {room.bytes * merged};
    for (const auto& channel : channels) {
      if (!channel->aggregates()) {
        reporter_.write_own(*channel, recording);
      } else if (channel->type.render != nullptr) {
        profiles_.push_back({channel->key, std::string{channel->type.name}, channel->settings,
                             shared_files(channel->key),
                             reporter_.profile(recording, channel.get(), room)});
      }
    }
  }

  Naming naming(std::int64_t flush) const {
    const int first = terms_.other_rank_count == 0 ? INT_MAX : terms_.other_ranks[0];
    return {reporter_.self, reporter_.name, flush, std::min(first, transport_.world_rank(0))};
  }

  void warn_of_other_release(int rank) const {
    const JobFolder folder{runtime().settings_with(reporter_, option::outdir),
                           reporter_.own_naming()};
    if (!folder.try_become_reporter("other release")) return;
    warn(concat({reporter_.name, ": rank ", transport_.world_rank(rank),
                 " runs another release of ranklap; ranks whose data cannot be merged save it in ",
                 folder.path(), ". Build all ranks with one release."}));
  }

  void flush_instance(const ActiveChannel& channel, const Outcome& outcome) {
    if (outcome.writer < 0) {
      channel.instance->flush(
          {reporter_.own_naming(), reporter_.own_files[channel.key], nullptr, true});
      return;
    }
    const auto stream = static_cast<std::uint32_t>(std::hash<std::string>{}(channel.key)) | 1U;
    Endpoint transport{group_.comm, {group_.manager, stream}};
    Participants participants{transport, outcome.writer, {}, terms_.timeout_ns};
    for (int rank = 0;
         channel.has_output() && outcome.writer == transport.rank() && rank < transport.size();
         ++rank) {
      if (reduction_->merged().has(rank)) participants.present.push_back(rank);
    }
    channel.instance->flush({naming(outcome.flush), shared_files(channel.key), &participants});
  }

  void pack(Encoder& encoder) const override { encoder(profiles_); }

  // Data that is refused here is saved by its sender.
  bool merge(Decoder& packed) override {
    bool is_merged = false;
    guarded([&] { is_merged = merge_packed(runtime().process.features, profiles_, packed); });
    fit_profiles(report_room_);
    return is_merged;
  }

  // Shortens the profiles if together they are larger than the room, and notes their size.
  void fit_profiles(const ReportRoom& room) {
    size_ = 0;
    for (const ChannelProfile& entry : profiles_) size_ += size_in_report(entry.profile);
    if (size_ <= room.bytes) return;
    const ReportRoom each{std::max(room.bytes / profiles_.size(), least_report_size), room.cause};
    guarded([&] {
      std::size_t size = 0;
      for (ChannelProfile& entry : profiles_) size += fit_profile(entry.profile, each, own_rank());
      size_ = size;
    });
  }

  int own_rank() const { return reporter_.self.rank(); }

  std::size_t data_size() const override { return size_; }

  // A merge needs the message twice, the regions that are new, and a longer list for all regions.
  // If the system lacks that much, this rank's data and the other's are cut to the same size.
  std::size_t make_room_for(std::size_t size) override {
    size = std::min(size, report_room_.bytes);
    for (std::size_t room = std::max(size, size_) / 2;
         size > least_report_size && !can_allocate(2 * size + size_); room /= 2) {
      fit_profiles({room, Shortage::out_of_memory});
      size = std::min(size, room);
    }
    return size;
  }

  void shorten_for_receiver(std::size_t room) override {
    fit_profiles({room, Shortage::on_receiver});
  }

  std::vector<int> ranks_missing_from(const Profile& profile) const {
    std::vector<int> missing(terms_.other_ranks, terms_.other_ranks + terms_.other_rank_count);
    const int size = transport_.size();
    for (int rank = 0; static_cast<int>(profile.ranks.size()) < size && rank < size; ++rank) {
      if (const int world = transport_.world_rank(rank); !has_rank(profile.ranks, world))
        missing.push_back(world);
    }
    sort_values(missing);
    return missing;
  }

  // The other ranks wait for this one, so a failure in these two must not end the reduction.
  void report(std::int64_t flush, bool provisional) override {
    guarded([&] { write_reports(flush, provisional); });
  }

  void save(std::int64_t flush) override {
    guarded([&] { save_in_job_folder(flush); });
  }

  void write_reports(std::int64_t flush, bool provisional) {
    std::string last_warning;
    for (ChannelProfile& entry : profiles_) {
      // After a provisional report the merge goes on, so that report is made from a copy.
      Profile copy;
      if (provisional) {
        within_memory(report_room_, [&](const ReportRoom& room) {
          fit_profiles(room);
          copy = Profile{entry.profile};
        });
      }
      Profile& profile = provisional ? copy : entry.profile;
      profile.flush = flush;
      const Spread& calls = profile.measures[calls_measure].value;
      if (calls.min == calls.max) profile.measures.erase(calls_measure);
      profile.missing_ranks = ranks_missing_from(profile);
      if (!profile.missing_ranks.empty()) {
        const std::string message = missing_message(profile, provisional);
        add_problem(profile.problems, {provisional ? problem::provisional : problem::missing_ranks,
                                       1, message, own_rank()});
        if (!is_only_refused() && std::exchange(last_warning, message) != message)
          warn(concat({message, to_view(terms_.advice)}));
      }
      const ChannelType& type = *runtime().process.features.find_channel(entry.channel);
      const auto render = [&](const Profile& shown) { return type.render(shown, entry.settings); };
      reporter_.write_report(destination_of(entry.settings, type.default_output, naming(flush)),
                             report_text(profile, own_rank(), render), entry.own_files);
      shared_files(entry.key) = entry.own_files;
    }
  }

  // Returns whether all ranks came, but some data was refused. Another line then says where it is.
  bool is_only_refused() const {
    return terms_.other_rank_count == 0 && reduction_->held().covers(0, transport_.size()) &&
           !reduction_->merged().covers(0, transport_.size());
  }

  std::string missing_message(const Profile& profile, bool provisional) const {
    const std::string who = concat({reporter_.name, ": ", ranks_text(profile.missing_ranks)});
    const std::string limit =
        concat({"flush.timeout (", duration_text(static_cast<double>(terms_.timeout_ns)), ")"});
    if (provisional) {
      return concat({who, " had not reached MPI_Finalize within ", limit,
                     "; wrote a provisional report, and went on waiting. Add watchdog to see where "
                     "ranks are stuck."});
    }
    if (terms_.absence.size > 0) return concat({who, to_view(terms_.absence)});
    if (is_only_refused()) {
      return concat(
          {who,
           " brought data that could not be merged; wrote the report without. It is saved in "
           "the job's folder. Check that all ranks run one release of ranklap."});
    }
    if (reduction_->held().covers(0, transport_.size())) {
      return concat({who, " had no such channel in flush ", profile.flush,
                     "; wrote the report without. Add the same channels on every rank."});
    }
    return concat({who, " brought no data to flush ", profile.flush, " within ", limit,
                   "; wrote the report without. Every rank must call collective_flush. One that "
                   "did, but was late or cut off, says where it saved its data."});
  }

  void save_in_job_folder(std::int64_t flush) {
    constexpr int max_reporters = 4;
    for (std::size_t i = 0; i < profiles_.size(); ++i) {
      Profile& profile = profiles_[i].profile;
      const auto has_same_filters = [&](const ChannelProfile& other) {
        return filters_in_key(other.key) == filters_in_key(profiles_[i].key);
      };
      if (std::any_of(profiles_.begin(), profiles_.begin() + static_cast<std::ptrdiff_t>(i),
                      has_same_filters))
        continue;
      profile.flush = flush;
      profile.reason = "left out of the flush";
      const JobFolder folder{profiles_[i].settings, reporter_.own_naming()};
      const std::string path =
          folder.file(concat({".flush", flush, i == 0 ? "" : concat({".", i})}), ".json");
      OwnFiles none;
      if (!write_output({-1, path}, report_text(profile, own_rank(), profile_json), none,
                        reporter_.self))
        continue;
      if (reduction_->rank_of_other_release()) continue;  // One line says it for all ranks.
      if (transport_.size() <= max_reporters ||
          folder.try_become_reporter(concat({reporter_.name, " left out of ", flush}),
                                     max_reporters)) {
        const std::string missed = terms_.name.size > 0
                                       ? std::string{to_view(terms_.name)}
                                       : concat({"flush ", flush, " of ", reporter_.name});
        warn(reporter_.self,
             concat({"missed ", missed, ", and saved the data of ", ranks_text(profile.ranks),
                     " on ", reporter_.self.host, "; read it with `ranklap report ",
                     shell_word(path),
                     "`. Raise flush.timeout if ranks arrive this far apart, or else suspect the "
                     "network."}));
      }
    }
  }

  // Returns the filters in a channel's key, which follow the channel's name and number.
  static std::string_view filters_in_key(std::string_view key) {
    return key.substr(std::min(key.find(','), key.size()));
  }

  Reporter& reporter_;
  FlushGroup& group_;
  FlushTerms terms_;
  Endpoint transport_;
  std::vector<ChannelProfile> profiles_;
  ReportRoom report_room_ = report_room();  // this and the next: of all profiles together
  std::size_t size_ = 0;
  const Reduction* reduction_ = nullptr;  // during run()
};

}  // namespace ranklap::detail
