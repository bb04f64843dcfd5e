// Defines the interface of a channel. A report only turns a Profile into text. A channel that sees
// each region or runs a thread has a Channel object, which lives as long as its manager.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <ranklap/channels/process.hpp>
#include <ranklap/collective/transport.hpp>
#include <ranklap/config/parse.hpp>
#include <ranklap/output/destination.hpp>
#include <ranklap/output/job_folder.hpp>

namespace ranklap::detail {

// These are the ranks that took part in the collective flush that has just run.
struct Participants {
  Transport& transport;      // this channel's own
  int writer;                // the lowest rank present, in the transport's numbering
  std::vector<int> present;  // known only to the writer, which is among them
  Nanoseconds timeout;
};

struct Flush {
  Naming naming;
  OwnFiles& own_files;
  Participants* participants = nullptr;  // null if the rank writes alone
  bool automatic = false;                // unasked for, and so written to the job's folder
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

// Such an object is saved along with the profile when a rank stalls or is signalled. Both functions
// run while the program's threads may be stopped anywhere, so they must not wait for a lock.
class SavedOnSignal {
 public:
  virtual void save(const JobFolder& folder) noexcept = 0;
  virtual void remove_saved_file() noexcept = 0;  // when the run ends normally

  SavedOnSignal* next_to_save = nullptr;

 protected:
  ~SavedOnSignal() = default;
};

// The item must never be destroyed afterwards.
inline void add_to_saves(Process& process, SavedOnSignal& item) {
  item.next_to_save = process.saved_on_signal.load(std::memory_order_relaxed);
  // The release order makes the item's contents visible to the thread that finds it.
  while (!process.saved_on_signal.compare_exchange_weak(
      item.next_to_save, &item, std::memory_order_release, std::memory_order_relaxed)) {
  }
}

struct ChannelSetup {
  Process& process;
  const Settings& settings;
  std::string manager_name = {};  // empty for the manager of RANKLAP_CONFIG
  // This scope holds the manager's own problems, such as mistakes in its configuration string.
  ProblemList::Scope manager_problems = ProblemList::no_scope;
};

template <class Kind>
std::unique_ptr<Channel> make_channel(const ChannelSetup& setup) {
  return std::make_unique<Kind>(setup);
}

}  // namespace ranklap::detail
