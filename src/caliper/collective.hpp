// The collective flushes of Caliper's two managers. That of a cali::ConfigManager is the only place
// where the Caliper layer uses MPI_COMM_WORLD.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <ranklap/mpi.hpp>

#include "roll_call.hpp"

namespace ranklap::detail {

inline bool has_shared_output(const Reporter& reporter) {
  const ActiveChannels channels = reporter.session->channels();
  return std::any_of(channels.begin(), channels.end(), [](const auto& channel) {
    return channel->has_output() && channel->aggregates();
  });
}

// As MpiChannelManager::collective_flush. `membership` is null if the rank reports alone.
inline void flush_together(Reporter& reporter, Membership* membership) {
  // As in Caliper, a manager with nothing to merge waits for nobody.
  if (membership == nullptr || !has_shared_output(reporter)) return reporter.flush_own();
  if (const std::string_view why = MpiState::get().obstacle(); !why.empty()) {
    warn(reporter.self, concat({"collective_flush: ", why, ", so this rank reports alone."}));
    return reporter.flush_own();
  }
  CollectiveFlush{reporter, *membership}.run(Reduction::Mode::by_deadline);
}

// The report of the ranks that answered a roll call which others missed. Their data travels
// through its folder, since they have no communicator.
class PartialFlush {
 public:
  PartialFlush(Reporter& reporter, const RollCall& roll_call, Nanoseconds timeout)
      : reporter_(reporter), roll_call_(roll_call), timeout_(timeout) {}

  void run() {
    constexpr Nanoseconds least_patience = 5'000'000'000;
    const Nanoseconds patience = std::max(timeout_, least_patience);
    gather_own();
    if (!roll_call_.is_collector()) {
      if (!roll_call_.hand_in(encode(parts_), 2 * patience)) save();
      return;
    }
    bool alone = true;
    for (const std::string& parcel : roll_call_.collect(patience))
      alone = !merge_packed(parts_, {codec_version, parcel}) && alone;
    // A latecomer is not to displace the report that the others have written.
    if (alone && roll_call_.missed_a_round()) return save();
    report();
  }

 private:
  void gather_own() {
    reporter_.flushes = std::max<std::int64_t>(reporter_.flushes + 1, roll_call_.round());
    reporter_.flushed = true;
    const Recorded recording = reporter_.session->recording();
    for (const auto& channel : reporter_.session->channels()) {
      if (!channel->aggregates()) {
        reporter_.write_own(*channel, recording);
        continue;
      }
      if (channel->type.render != nullptr)
        parts_.push_back(own_part(reporter_, *channel, recording));
      if (channel->live != nullptr) {
        channel->live->flush(
            {reporter_.own_naming(), reporter_.files_of(channel->key), nullptr, true});
      }
    }
  }

  void report() {
    const Identity& self = reporter_.self;
    std::string message = "not every rank called ConfigManager::flush; each wrote its own output.";
    for (Part& part : parts_) {
      Profile& profile = part.profile;
      for (int rank = 0; rank < self.world_size(); ++rank) {
        if (!has_rank(profile.ranks, rank)) profile.missing_ranks.push_back(rank);
      }
      if (!profile.missing_ranks.empty()) {
        message =
            concat({reporter_.name, ": ", ranks_text(profile.missing_ranks),
                    " did not come to ConfigManager::flush within flush.timeout (",
                    duration_text(static_cast<double>(timeout_)), "); wrote the report without."});
        add_problem(profile.problems, {problem::missing_ranks, 1, message, self.rank()});
      }
      write_part(reporter_, part, profile, {self, reporter_.name, reporter_.flushes, 0});
    }
    warn(concat({message,
                 " In a coupled job, name this program's ranks, as in CALI_CONFIG=comm=0-63, or "
                 "hand the manager to a cali::MpiChannelManager. If every rank did call flush, "
                 "they do not all see ",
                 folder_of(roll_call_.folder()), ": add comm=world to the string."}));
  }

  void save() {
    if (parts_.empty()) return;
    Profile& profile = parts_.front().profile;
    profile.reason = "left out of the flush";
    finish_merge(profile);
    const std::string path = JobFolder{parts_.front().settings, reporter_.own_naming()}.file(
        concat({".flush", std::to_string(reporter_.flushes)}), ".json");
    if (!deliver({-1, path}, profile_json(profile), reporter_.files_of(path), reporter_.self))
      return;
    warn(reporter_.self, concat({"missed ConfigManager::flush; saved ", path,
                                 " in its place. Raise flush.timeout if ranks arrive this far "
                                 "apart."}));
  }

  Reporter& reporter_;
  const RollCall& roll_call_;
  const Nanoseconds timeout_;
  std::vector<Part> parts_;
};

// All ConfigManagers share one place on the world's private copy, since ranks may first flush them
// in different orders.
class WorldFlush {
 public:
  static WorldFlush& get() {
    static WorldFlush& world = *new WorldFlush;
    return world;
  }

  void run(Reporter& reporter) {
    if (!has_shared_output(reporter)) return reporter.flush_own();
    const std::string_view why = MpiState::get().obstacle();
    if (why.empty()) MpiState::get().learn_identity();
    if (reporter.self.world_size() == 1) return reporter.flush_own();
    if (!why.empty()) {
      return reporter.flush_unbound(
          concat({"; ConfigManager::flush could not, because ", why, "."}), false);
    }
    const std::lock_guard<std::mutex> lock{mutex_};
    if (membership_ || join(reporter)) flush_together(reporter, &*membership_);
  }

 private:
  // Set-up numbers managers from 0 up, and a rank that skips a flush must not fall behind in that.
  static constexpr std::int32_t manager_number = INT32_MAX - 1;

  // The manager's own setting, else the environment's.
  static Settings settings_with(const Reporter& reporter, OptionMember name) {
    const Settings own = reporter.session->process_settings();
    return own.has(name) ? own : runtime().environment->session->process_settings();
  }

  // Another rank may need a message of this one's to get as far as the flush. A probe that finds
  // nothing moves messages along and takes none; on MPI_COMM_SELF, MPICH would not bother.
  static void let_mpi_progress() {
    constexpr int unlikely_tag = 32749;
    int found = 0;
    PMPI_Iprobe(runtime().process.self.rank(), unlikely_tag, MPI_COMM_WORLD, &found,
                MPI_STATUS_IGNORE);
  }

  // Empty if there is to be no roll call. That must not depend on what this rank can write, or it
  // would wait on the world for ranks that wait in a folder.
  static std::string roll_call_folder(const Reporter& reporter) {
    const std::string key = launch_key(reporter.self);
    if (key.empty() || settings_with(reporter, &Settings::comm).comm == "world") return {};
    std::string name = ".ranklap-flush-";
    append_hex(name, std::hash<std::string>{}(key), 16);
    // The start-up folder comes first, since outdir is often one host's own.
    const Naming naming{reporter.self, reporter.name, 0, 0};
    for (const std::string& parent :
         {reporter.self.folder,
          output_folder(settings_with(reporter, &Settings::outdir), naming)}) {
      if (check_place(path_in(parent, concat({name, ".probe"}))) == 0) return path_in(parent, name);
    }
    const std::string_view temporary = variable("TMPDIR");
    return path_in(temporary.empty() ? "/tmp" : std::string{temporary}, name);
  }

  // The verdicts tell a latecomer where things stand, and after MPI_Finalize there can be none.
  static void tidy_at_exit() noexcept {
    int finalized = 0;
    PMPI_Finalized(&finalized);
    guarded([&] {
      const std::optional<RollCall>& roll_call = get().roll_call_;
      if (finalized != 0 && roll_call && roll_call->is_collector()) roll_call->tidy_up();
    });
  }

  // If it returns false, it has written whatever can be written.
  bool join(Reporter& reporter) {
    // The environment's comm= says which ranks run ranklap, and they have their communicator.
    if (PrivateComm* named = MpiState::get().configured_comm()) {
      membership_.emplace(Membership{*named, manager_number});
      return true;
    }
    const std::string ranks = runtime().environment->session->process_settings().comm;
    if (ranks.empty() || ranks == "world") return join_world(reporter);
    reporter.flush_unbound(concat({"; ConfigManager::flush merges only comm=", ranks, "."}), false);
    return false;
  }

  bool join_world(Reporter& reporter) {
    if (const std::string folder = roll_call_folder(reporter); !roll_call_ && !folder.empty())
      roll_call_.emplace(folder, reporter.self.rank(), reporter.self.world_size(),
                         let_mpi_progress);
    const Nanoseconds timeout = settings_with(reporter, &Settings::flush_timeout).flush_timeout;
    switch (roll_call_ ? roll_call_->run(timeout) : RollCall::Result::all_present) {
      case RollCall::Result::some_absent:
        PartialFlush{reporter, *roll_call_, timeout}.run();
        if (!std::exchange(tidies_at_exit_, true)) std::atexit(tidy_at_exit);
        return false;
      case RollCall::Result::cannot_write:
        warn(reporter.self, concat({"ConfigManager::flush cannot write in ", roll_call_->folder(),
                                    ", so this rank reports alone. With comm=world it need not."}));
        reporter.flush_own();
        return false;
      case RollCall::Result::all_present:
        break;
    }
    PrivateComm* own = MpiState::get().join(MPI_COMM_WORLD, "ConfigManager::flush");
    if (own == nullptr) {
      reporter.flush_own();
      return false;
    }
    membership_.emplace(Membership{*own, manager_number});
    if (roll_call_) {
      membership_->history.last = roll_call_->round() - 1;  // the earlier rounds were flushes too
      PMPI_Barrier(own->get());  // join does not wait if the copy was there already
      if (reporter.self.rank() == 0) roll_call_->tidy_up();
      roll_call_.reset();
    }
    return true;
  }

  std::mutex mutex_;
  std::optional<RollCall> roll_call_;
  std::optional<Membership> membership_;
  bool tidies_at_exit_ = false;
};

}  // namespace ranklap::detail
