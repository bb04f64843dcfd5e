// Defines the interface of a channel. A report only turns a Profile into text. A channel that sees
// each region or runs a thread has a Channel object, which lives as long as its manager.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/channels/process.hpp>
#include <ranklap/collective/transport.hpp>
#include <ranklap/config/parse.hpp>
#include <ranklap/output/destination.hpp>
#include <ranklap/output/job_folder.hpp>

namespace ranklap::detail {

// These are the ranks that took part in the collective flush that has just run.
struct Participants {
  Transport& transport;      // It belongs to this channel, and has one name on all ranks.
  int writer;                // This is the lowest rank present, in the transport's numbering.
  std::vector<int> present;  // Only the writer knows this list, which includes the writer.
  Nanoseconds timeout;
};

struct Flush {
  Naming naming;
  OwnFiles& own_files;
  Participants* participants = nullptr;  // This is null if the rank writes alone.
  bool automatic = false;  // If set, nobody asked for the output, so it goes to the job's folder.
};

// The runtime calls one of a channel's functions at a time.
class Channel {
 public:
  Channel() = default;
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  virtual ~Channel() = default;

  // Calls of start() and stop() alternate, and a channel is stopped before it is destroyed. The
  // channels of RANKLAP_CONFIG are neither stopped nor destroyed at exit.
  virtual void start() {}
  virtual void stop() {}

  // Adds to this rank's profile, for every report of the same manager.
  virtual void add_to(Profile& /*profile*/) {}

  // Writes all the data that the channel itself has collected since it was created.
  virtual void flush(const Flush& /*flush*/) {}

  // This is called for Process::sleeping_channel when the process first enters MPI or a region.
  virtual void wake() {}

  // These two are called in turn when the process exits. If a signal handler has called exit(), the
  // first runs in a copy of the process (system/process_copy.hpp).
  virtual void on_exit(int /*status*/) {}
  virtual void end_thread(int /*status*/) {}
};

// The watchdog saves such an object along with the profile. Both functions run on its thread while
// the program's threads may be stopped anywhere, so they must not wait for a lock.
class SavedOnSignal {
 public:
  virtual void save_for_watchdog(const JobFolder& folder) noexcept = 0;
  virtual void remove_saved_file() noexcept = 0;  // This is called if the run ends normally.

  SavedOnSignal* next_to_save = nullptr;

 protected:
  ~SavedOnSignal() = default;
};

// Adds `item` to the watchdog's list. It must never be destroyed afterwards.
inline void register_with_watchdog(Process& process, SavedOnSignal& item) {
  item.next_to_save = process.saved_on_signal.load(std::memory_order_relaxed);
  // The release order makes the item's contents visible to the watchdog that finds it.
  while (!process.saved_on_signal.compare_exchange_weak(
      item.next_to_save, &item, std::memory_order_release, std::memory_order_relaxed)) {
  }
}

struct ChannelSetup {
  Process& process;
  const Settings& settings;
  const std::string& manager_name;  // This is empty for the manager of RANKLAP_CONFIG.
  // This scope holds the manager's own problems, such as mistakes in its configuration string.
  ProblemList::Scope manager_problems = ProblemList::no_scope;
};

// A channel declares what it needs of the runtime with these flags, so that the runtime never has
// to know a channel by name.
namespace channel_trait {
// It starts by itself, unless a configuration names it or says nvtx=off.
inline constexpr unsigned starts_by_itself = 1U << 0U;
// The MPI wrappers must note which rank each pending call waits for.
inline constexpr unsigned needs_pending_calls = 1U << 1U;
// It is meant for jobs that may never exit, so warnings must not be held back until exit.
inline constexpr unsigned needs_early_warnings = 1U << 2U;
// Its output lists the problems on stderr, so warnings about them need not be printed too.
inline constexpr unsigned prints_problems = 1U << 3U;
// It has no option `output`, and always writes to the job's folder.
inline constexpr unsigned writes_to_job_folder = 1U << 4U;
// If its output cannot be written, its data goes to the job's folder and not to stderr.
inline constexpr unsigned falls_back_to_job_folder = 1U << 5U;
// It goes on while MPI_Pcontrol(0) has paused the other channels.
inline constexpr unsigned never_pauses = 1U << 6U;
// It does nothing until the process enters MPI or a region.
inline constexpr unsigned sleeps = 1U << 7U;
}  // namespace channel_trait

// A ChannelType is one row of features/list.hpp.
struct ChannelType : ChannelInfo {
  std::string_view default_output = {};  // This is empty if the channel has no output.
  std::string (*render)(const Profile&, const Settings&) = nullptr;  // Only a report has this.
  void (*adjust_view)(View&, const Settings&) = nullptr;  // It adds to what the options select.
  std::unique_ptr<Channel> (*make)(const ChannelSetup& setup) = nullptr;  // It may be null.
  unsigned traits = 0;

  bool has_trait(unsigned trait) const { return (traits & trait) != 0; }
};

}  // namespace ranklap::detail
