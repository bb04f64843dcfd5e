// One manager's collective flush: this rank's profiles go into the reduction, and whatever the
// reduction leaves here is written.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include <ranklap/collective/reduction.hpp>
#include <ranklap/mpi/parts.hpp>
#include <ranklap/mpi/private_comm.hpp>
#include <ranklap/runtime/start.hpp>

namespace ranklap::detail {

// A manager's place among the ranks of its communicator.
struct Membership {
  PrivateComm& comm;
  std::int32_t manager = comm.open_manager();
  FlushHistory history{};
  std::int64_t calls = 0;  // of collective_flush
};

// The files that this rank has written for all ranks, apart from those that it writes for itself.
inline OwnFiles& shared_files(Reporter& reporter, const std::string& key) {
  return reporter.files_of(concat({"collective ", key}));
}

inline Part own_part(Reporter& reporter, const ActiveChannel& channel, const Recorded& recording) {
  return {channel.key, std::string{channel.type.name}, channel.settings,
          shared_files(reporter, channel.key), reporter.profile(recording, &channel)};
}

// Writes the report of a part. `merged` is its profile, or a copy of that.
inline void write_part(Reporter& reporter, Part& part, Profile& merged, const Naming& naming) {
  finish_merge(merged);
  const ChannelType& type = *find_channel_type(part.channel);
  deliver(destination_of(part.settings, type.default_output, naming),
          type.render(merged, part.settings), part.own_files, reporter.self);
  shared_files(reporter, part.key) = part.own_files;
}

class CollectiveFlush final : public Payload {
 public:
  CollectiveFlush(Reporter& reporter, Membership& membership)
      : reporter_(reporter),
        membership_(membership),
        transport_(membership.comm, {membership.manager, 0}) {}

  // A rank that does not `contribute` only passes on the others' data.
  void run(Reduction::Mode mode, bool contribute = true) {
    Settings settings = reporter_.session->process_settings();
    if (!settings.has(&Settings::flush_timeout))
      settings = runtime().environment->session->process_settings();
    timeout_ = settings.flush_timeout;
    const ActiveChannels channels = contribute ? reporter_.session->channels() : ActiveChannels{};
    reporter_.flushes = std::max(reporter_.flushes, membership_.history.last);
    ++reporter_.flushes;
    reporter_.flushed = true;
    // If memory runs out here, the others still must not be kept waiting.
    guarded([&] {
      gather_own(channels);
      if (mode == Reduction::Mode::until_complete) return;
      ++membership_.calls;
      for (Part& part : parts_)
        part.profile.measures[calls_measure] =
            measure_of("count", membership_.calls, reporter_.self.rank());
    });

    Reduction reduction{transport_, membership_.history, *this, timeout_, mode};
    held_ = &reduction.held();
    const Outcome outcome = reduction.run();
    for (const auto& channel : channels) {
      if (channel->live != nullptr && channel->aggregates()) flush_live(*channel, outcome);
    }
  }

 private:
  // Kept in a report only where ranks differ in it. A rank with fewer calls has skipped a flush, or
  // was late for one and now brings data from an earlier point of the program than the others.
  static constexpr const char* calls_measure = "collective_flush.calls";

  void gather_own(const ActiveChannels& channels) {
    const Recorded recording = reporter_.session->recording();
    for (const auto& channel : channels) {
      if (!channel->aggregates()) {
        reporter_.write_own(*channel, recording);
      } else if (channel->type.render != nullptr) {
        parts_.push_back(own_part(reporter_, *channel, recording));
      }
    }
  }

  Naming naming(std::int64_t flush) const {
    return {reporter_.self, reporter_.name, flush, transport_.world_rank(0)};
  }

  void flush_live(const ActiveChannel& channel, const Outcome& outcome) {
    if (outcome.writer < 0) {
      channel.live->flush({reporter_.own_naming(), reporter_.files_of(channel.key), nullptr, true});
      return;
    }
    const auto stream = static_cast<std::uint32_t>(std::hash<std::string>{}(channel.key)) | 1U;
    MpiTransport transport{membership_.comm, {membership_.manager, stream}};
    Gathering gathering{transport, outcome.writer, {}, timeout_};
    for (int rank = 0;
         channel.has_output() && outcome.writer == transport.rank() && rank < transport.size();
         ++rank) {
      if (held_->has(rank)) gathering.present.push_back(rank);
    }
    channel.live->flush({naming(outcome.flush), shared_files(reporter_, channel.key), &gathering});
  }

  void pack(Encoder& encoder) const override { encoder(parts_); }

  bool merge(VersionedBytes packed) override { return merge_packed(parts_, packed); }

  std::vector<int> ranks_missing_from(const Profile& profile) const {
    std::vector<int> missing;
    for (int rank = 0;
         static_cast<int>(profile.ranks.size()) < transport_.size() && rank < transport_.size();
         ++rank) {
      if (const int world = transport_.world_rank(rank); !has_rank(profile.ranks, world))
        missing.push_back(world);
    }
    std::sort(missing.begin(), missing.end());
    return missing;
  }

  void report(std::int64_t flush, bool provisional) override {
    std::string said;
    for (Part& part : parts_) {
      Profile copy =
          provisional ? part.profile : Profile{};  // the wait goes on, and so does the merge
      Profile& profile = provisional ? copy : part.profile;
      profile.flush = flush;
      const Spread& calls = profile.measures[calls_measure].value;
      if (calls.min == calls.max) profile.measures.erase(calls_measure);
      profile.missing_ranks = ranks_missing_from(profile);
      if (!profile.missing_ranks.empty()) {
        const std::string message = missing_message(profile, provisional);
        add_problem(profile.problems, {provisional ? problem::provisional : problem::missing_ranks,
                                       1, message, reporter_.self.rank()});
        if (std::exchange(said, message) != message) warn(message);
      }
      write_part(reporter_, part, profile, naming(flush));
    }
  }

  std::string missing_message(const Profile& profile, bool provisional) const {
    const std::string who = concat({reporter_.name, ": ", ranks_text(profile.missing_ranks)});
    const std::string limit =
        concat({"flush.timeout (", duration_text(static_cast<double>(timeout_)), ")"});
    if (provisional) {
      return concat({who, " had not reached MPI_Finalize within ", limit,
                     "; wrote a provisional report, and went on waiting. Add watchdog to see where "
                     "ranks are stuck."});
    }
    if (held_->covers(0, transport_.size())) {
      return concat({who, " had no such channel in flush ", profile.flush,
                     "; wrote the report without. Add the same channels on every rank."});
    }
    return concat({who, " brought no data to flush ", profile.flush, " within ", limit,
                   "; wrote the report without. Every rank must call collective_flush."});
  }

  void save(std::int64_t flush) override {
    constexpr int max_reporters = 4;
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      Profile& profile = parts_[i].profile;
      const auto same_view = [&](const Part& other) {
        return view_key(other.key) == view_key(parts_[i].key);
      };
      if (std::any_of(parts_.begin(), parts_.begin() + static_cast<std::ptrdiff_t>(i), same_view))
        continue;
      profile.flush = flush;
      profile.reason = "left out of the flush";
      finish_merge(profile);
      const JobFolder folder{parts_[i].settings, reporter_.own_naming()};
      const std::string path =
          folder.file(concat({".flush", flush, i == 0 ? "" : concat({".", i})}), ".json");
      OwnFiles none;
      if (!deliver({-1, path}, profile_json(profile), none, reporter_.self)) continue;
      if (transport_.size() <= max_reporters ||
          folder.claim(concat({reporter_.name, " left out of ", flush}), max_reporters)) {
        warn(reporter_.self,
             concat({"missed flush ", flush, " of ", reporter_.name, "; saved ", path,
                     " in its place. Raise flush.timeout if ranks arrive this far apart."}));
      }
    }
  }

  // What follows the channel's name and number in its key: the filters.
  static std::string_view view_key(std::string_view key) {
    return key.substr(std::min(key.find(','), key.size()));
  }

  Reporter& reporter_;
  Membership& membership_;
  MpiTransport transport_;
  Nanoseconds timeout_ = 0;
  std::vector<Part> parts_;
  const RankSet* held_ = nullptr;  // the ranks whose data is here, while run() lasts
};

}  // namespace ranklap::detail
