// What a channel is. A report only turns a Profile into text. A sink or a monitor also has an
// object that lives with its manager.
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

// The ranks that a collective flush has just found present.
struct Gathering {
  Transport& transport;      // this channel's own, with the same name on every rank
  int writer;                // the lowest rank present, as the transport counts ranks
  std::vector<int> present;  // known only on the writer, which is among them
  Nanoseconds timeout;
};

struct Flush {
  Naming naming;
  OwnFiles& own_files;
  Gathering* gathering = nullptr;  // null if this rank writes alone
  bool unasked = false;            // what it writes belongs in the job's folder
};

// A manager calls one function at a time, except that the watchdog's call may come at any moment.
class Channel {
 public:
  Channel() = default;
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  virtual ~Channel() = default;

  // They alternate, and a channel is stopped before it is destroyed.
  virtual void start() {}
  virtual void stop() {}

  // Adds to this rank's profile, for every report of the same manager.
  virtual void add_to(Profile& /*profile*/) {}

  // Writes what the channel itself holds. Like a report, it is cumulative.
  virtual void flush(const Flush& /*flush*/) {}

  // The process has been bound to a communicator, or is exiting with that status.
  virtual void on_bind() {}
  virtual void on_exit(int /*status*/) {}
};

// Something that the watchdog saves along with the profile. Both functions run on its thread while
// the program's threads may be stopped anywhere, so they must not wait for a lock.
class SavedOnSignal {
 public:
  virtual void rescue(const JobFolder& folder) noexcept = 0;
  virtual void discard_rescued() noexcept = 0;  // the run has ended well

  SavedOnSignal* next_rescuable = nullptr;

 protected:
  ~SavedOnSignal() = default;
};

// `rescuable` is never destroyed after this, as a Sink is not.
inline void offer_for_rescue(Process& process, SavedOnSignal& rescuable) {
  rescuable.next_rescuable = process.saved_on_signal.load(std::memory_order_relaxed);
  // Release: the watchdog that finds it finds it whole.
  while (!process.saved_on_signal.compare_exchange_weak(
      rescuable.next_rescuable, &rescuable, std::memory_order_release, std::memory_order_relaxed)) {
  }
}

struct ChannelSetup {
  Process& process;
  const Settings& settings;
  const std::string& manager_name;  // empty for the environment's
};

// A channel declares what it needs of the runtime with these flags, so that the runtime never has
// to know a channel by name.
namespace channel_trait {
// It runs without being named, unless a string names it or says nvtx=off.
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
}  // namespace channel_trait

// One row of channels/table.hpp.
struct ChannelType : ChannelInfo {
  std::string_view default_output = {};                              // empty if it has no output
  std::string (*render)(const Profile&, const Settings&) = nullptr;  // for a report
  void (*adjust_view)(View&, const Settings&) = nullptr;  // what it needs beyond its options
  std::unique_ptr<Channel> (*make)(const ChannelSetup& setup) = nullptr;  // for a sink or a monitor
  unsigned traits = 0;

  bool has_trait(unsigned trait) const { return (traits & trait) != 0; }
};

}  // namespace ranklap::detail
