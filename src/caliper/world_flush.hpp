// Sets up the flush of a cali::ConfigManager, which is the only place where the Caliper layer uses
// MPI_COMM_WORLD. A roll call decides which ranks take part, and whether they use MPI or a folder.
// The flush itself is the runtime's, as for any other manager.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <ranklap/collective/roll_call.hpp>
#include <ranklap/runtime/client/process.hpp>
#include <ranklap/system/launch.hpp>
#include <ranklap/system/mutex.hpp>
#include <ranklap/system/text_conversion.hpp>

#include "channels.hpp"
#include "folder_transport.hpp"
#include "program_mpi.hpp"

namespace ranklap::detail {

// All ConfigManagers share one flush group, since ranks may first flush them in different orders.
class WorldFlush {
 public:
  static WorldFlush& get() {
    static WorldFlush& world = *new WorldFlush;
    return world;
  }

  void run(CaliperChannels& channels) {
    const std::optional<ManagerInfo> manager = channels.info();
    if (!manager || !manager->merges_ranks) return channels.flush();
    const char* obstacle = why_mpi_does_not_fit();
    if (obstacle == nullptr) obstacle = client::call(&RuntimeTable::check_mpi, &mpi::table);
    const std::optional<ProcessInfo> process = client::process_info();
    if (!process || process->world_size == 1) return channels.flush();
    if (obstacle != nullptr)
      return flush_unbound(channels, concat({"could not, because ", obstacle}));

    const Lock lock{mutex_};
    if (group_ == nullptr && !set_up(channels, *manager, *process)) return;
    channels.call(&RuntimeTable::flush_collectively, group_.get());
  }

 private:
  static constexpr std::string_view caller = "ConfigManager::flush";

  static void flush_unbound(CaliperChannels& channels, std::string_view why) {
    channels.call(&RuntimeTable::flush_unbound, to_text(concat({"; ", caller, " ", why, "."})));
  }

  // Lets MPI progress this rank's pending messages, which another rank may need before it can reach
  // the flush. A probe does that without receiving anything. It must be on MPI_COMM_WORLD, since
  // MPICH makes no progress for a probe on MPI_COMM_SELF.
  static void let_mpi_progress() {
    constexpr int unlikely_tag = 32749;
    int found = 0;
    PMPI_Iprobe(mpi::rank(mpi::world()), unlikely_tag, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  }

  // Returns the folder for the roll call, or an empty text if there is to be none.
  static std::string folder_for(const ManagerInfo& manager, const ProcessInfo& process) {
    const Launch launch = read_launch();
    const bool names_world = to_view(manager.comm_option) == "world";
    if (!is_exact_run_id(launch.run_id) || (names_world && !launch.has_several_programs)) return {};
    // The start-up folder comes before outdir, which is often local to one host.
    return roll_call_folder(".ranklap-flush-" + short_hash(launch.run_id),
                            {names_world ? launch.common_folder : "", to_view(process.start_folder),
                             to_view(manager.output_folder)});
  }

  // Removes the roll call's folder. Late ranks need the results of past rounds, so that is safe
  // only after MPI_Finalize, when no rank can still come.
  static void clean_up_at_exit() noexcept {
    const std::optional<RollCall>& roll_call = get().roll_call_;
    if (mpi::phase() == MpiPhase::finalised && roll_call && roll_call->ended_the_round())
      guarded([&] { roll_call->remove_folder(); });
  }

  // Opens the flush group. Returns false if it has flushed in some other way, so that there is
  // nothing left to do. If it returns true with no group, the rank reports alone.
  bool set_up(CaliperChannels& channels, const ManagerInfo& manager, const ProcessInfo& process) {
    GroupSetup setup = mpi_setup(mpi::world(), caller);
    setup.has_fixed_address = true;
    // The environment's comm= says which ranks run ranklap, and they have their communicator.
    if (!client::call(&RuntimeTable::find_configured_comm, &setup.comm)) {
      if (const std::string_view ranks = to_view(manager.environment_comm_option);
          !ranks.empty() && ranks != "world") {
        flush_unbound(channels, concat({"merges only comm=", ranks}));
        return false;
      }
      if (!whole_world_is_present(channels, manager, process)) return false;
    }
    if (roll_call_) {
      setup.earlier_flushes = roll_call_->round() - 1;
      setup.ends_with_barrier = true;  // All must have read the folder before it is removed.
    }
    group_ = join_group(setup);
    if (group_ != nullptr && roll_call_) {
      if (process.rank == 0) roll_call_->remove_folder();
      roll_call_.reset();
    }
    return true;
  }

  // Runs the roll call, if there is one. If it returns false, it has already flushed, with the
  // ranks that are present or alone.
  bool whole_world_is_present(CaliperChannels& channels, const ManagerInfo& manager,
                              const ProcessInfo& process) {
    if (const std::string folder = roll_call_ ? "" : folder_for(manager, process); !folder.empty())
      roll_call_.emplace(files_, folder, process.rank, process.world_size);
    if (!roll_call_) return true;
    const RollCall::Result result = roll_call_->run(manager.flush_timeout_ns, let_mpi_progress);
    if (result == RollCall::Result::some_absent)
      flush_through_folder(channels, manager.flush_timeout_ns, process);
    if (result == RollCall::Result::cannot_write) {
      warn(concat({"rank ", process.rank, ": ", caller, " cannot write in ", roll_call_->folder(),
                   ", so this rank reports alone. With CALI_CONFIG=comm=0- it need not."}));
      channels.flush();
    }
    return result == RollCall::Result::all_present;
  }

  // Flushes with the ranks that have answered the roll call.
  void flush_through_folder(CaliperChannels& channels, Nanoseconds timeout,
                            const ProcessInfo& process) {
    std::vector<int> ranks = roll_call_->ranks_present();
    const bool is_listed = std::binary_search(ranks.begin(), ranks.end(), process.rank);
    if (!is_listed) ranks = {process.rank};
    std::vector<int> absent;
    for (int rank = 0; rank < process.world_size; ++rank) {
      if (!std::binary_search(ranks.begin(), ranks.end(), rank)) absent.push_back(rank);
    }
    const std::string absence =
        concat({" did not come to ", caller, " within flush.timeout (",
                duration_text(static_cast<double>(timeout)), "); wrote the report without."});
    const std::string advice = concat(
        {" In a coupled job, name this program's ranks, as in CALI_CONFIG=comm=0-63, or hand the "
         "manager to a cali::MpiChannelManager. If every rank did call flush, they do not all see ",
         folder_of(roll_call_->folder()), ": set CALI_CONFIG=comm=0- for all ranks."});
    FolderTransport transport{files_, roll_call_->message_folder(), ranks, process.rank,
                              let_mpi_progress};
    // A late rank must not overwrite the others' report, so it saves its data at once. The others
    // are known to be coming, but their messages travel slowly, the more so the more ranks there
    // are.
    const bool is_late = !is_listed || (ranks.size() == 1 && roll_call_->missed_a_round());
    const Nanoseconds least_wait = 5'000'000'000 + Nanoseconds{4'000'000} * transport.size();
    const FlushTerms terms{is_late ? 0 : std::max(timeout, least_wait),
                           absent.data(),
                           absent.size(),
                           to_text(caller),
                           to_text(absence),
                           to_text(advice)};
    const int round = roll_call_->round();
    const FlushRoute route{&folder_transport_table, transport.handle(), round - 1,
                           is_late ? round : 0, terms};
    channels.call(&RuntimeTable::flush_over, &route);
    if (!is_late) transport.remove_inbox();
    if (!std::exchange(cleans_up_at_exit_, true)) std::atexit(clean_up_at_exit);
  }

  Mutex mutex_;
  SharedFiles files_;
  std::optional<RollCall> roll_call_;
  GroupPointer group_;
  bool cleans_up_at_exit_ = false;
};

}  // namespace ranklap::detail
