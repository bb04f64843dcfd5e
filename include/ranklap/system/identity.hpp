// Finds this process's rank, host and job, for file names, profiles and messages. None of it comes
// from MPI, which may be absent or not yet running.
#pragma once

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <string>
#include <string_view>

#include <ranklap/base/text.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/system/environment.hpp>
#include <ranklap/system/files.hpp>
#include <ranklap/system/launch.hpp>
#include <ranklap/system/measured_process.hpp>
#include <ranklap/system/streams.hpp>

namespace ranklap::detail {

// `ranklap run` replaces itself with the program, and leaves its id in this variable.
inline bool is_process_of_run_command() {
  return env_integer({"RANKLAP_RUN_PID"}) == measured_process();
}

class Identity {
 public:
  explicit Identity(std::string start_folder)
      : folder(std::move(start_folder)),
        host(host_name()),
        program(valid_utf8(program_invocation_short_name)) {}

  // The loads are relaxed. bind_communicator may correct these while the watchdog reads them,
  // and then the old value does as well as the new.
  int rank() const { return rank_.load(std::memory_order_relaxed); }
  int world_size() const { return world_size_.load(std::memory_order_relaxed); }

  void set_rank(int rank, int world_size) {
    rank_.store(rank, std::memory_order_relaxed);
    world_size_.store(world_size, std::memory_order_relaxed);
  }

  bool is_forked_child() const { return measured_process() != pid; }

  const std::string folder;  // where the program started
  const std::string host;
  const std::string program;
  const pid_t pid = ::getpid();
  const Launch launch = read_launch();
  mutable std::atomic<bool> made_job_folder{false};  // ranklap-%job%, by this process
  std::atomic<bool> has_early_job_folder{false};     // any rank may make it, long before it saves

 private:
  std::atomic<int> rank_{launch.rank};
  std::atomic<int> world_size_{launch.size};
};

// Prints one line on stderr with a single write, so that ranks' lines do not interleave.
inline void warn(std::string_view message) {
  write_to_stream(STDERR_FILENO, concat({"ranklap: ", printable(message), "\n"}));
}

// Prints a warning that concerns this rank alone, with the rank's number.
inline void warn(const Identity& self, std::string_view message) {
  warn(self.world_size() == 1 ? std::string{message}
                              : concat({"rank ", self.rank(), ": ", message}));
}

}  // namespace ranklap::detail
