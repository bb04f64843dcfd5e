// Finds this process's rank, host and job, for file names, profiles and messages. None of it comes
// from MPI, which may be absent or not yet running.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <initializer_list>
#include <string>
#include <string_view>

#include <ranklap/base/text.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/system/files.hpp>
#include <ranklap/system/streams.hpp>

namespace ranklap::detail {

// Returns the value of an environment variable, or an empty string if it is not set.
inline std::string_view env_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): ranklap sets none
  return value == nullptr ? "" : value;
}

inline std::string_view first_env_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const std::string_view value = env_variable(name); !value.empty()) return value;
  }
  return {};
}

inline std::string current_folder() {
  std::array<char, PATH_MAX> folder{};
  return ::getcwd(folder.data(), folder.size()) == nullptr ? "." : folder.data();
}

// Returns the process that created the PMI socket, or -1 if there is no such socket. With MPICH,
// that is the launcher's process on this host.
inline pid_t pmi_socket_creator() {
  ucred maker{};
  socklen_t size = sizeof maker;
  const auto socket = parse_integer(env_variable("PMI_FD")).value_or(-1);
  const bool known =
      socket >= 0 && ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &maker, &size) == 0;
  return known ? maker.pid : -1;
}

class Identity {
 public:
  explicit Identity(std::string start_folder)
      : folder(std::move(start_folder)),
        host(host_name()),
        program(valid_utf8(program_invocation_short_name)) {
    read_rank();
    const std::string local = concat({host, "-", launching_process()});
    const std::string_view step = env_variable("SLURM_STEP_ID");
    const std::string_view batch =
        first_env_variable({"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"});
    const std::string_view launch =
        first_env_variable({"PMIX_NAMESPACE", "PALS_APID", "PMI_JOBID"});
    job = valid_utf8(!batch.empty()    ? concat({batch, step.empty() ? "" : ".", step})
                     : !launch.empty() ? launch
                                       : local);
    // One batch job may hold many runs, and one shell may start many serial ones.
    run_id = job;
    if (!batch.empty()) append(run_id, {"/", valid_utf8(launch.empty() ? local : launch)});
    if (world_size() == 1) append(run_id, {"/", pid});
  }

  // The loads are relaxed. Binding may correct these while the watchdog reads, and either will do.
  int rank() const { return rank_.load(std::memory_order_relaxed); }
  int world_size() const { return world_size_.load(std::memory_order_relaxed); }

  void set_rank(int rank, int world_size) {
    rank_.store(rank, std::memory_order_relaxed);
    world_size_.store(world_size, std::memory_order_relaxed);
  }

  bool is_forked_child() const { return ::getpid() != pid; }

  const std::string folder;  // This is the folder that the program started in.
  const std::string host;
  const std::string program;
  const pid_t pid = ::getpid();
  std::string job;
  std::string run_id;
  mutable std::atomic<bool> made_job_folder{false};

 private:
  static std::string host_name() {
    std::array<char, 256> name{};
    ::gethostname(name.data(), name.size() - 1);
    return valid_utf8(name.data());
  }

  // The launcher is preferred to the parent, which may be a wrapper script of this rank alone.
  static pid_t launching_process() {
    const pid_t launcher = pmi_socket_creator();
    return launcher > 0 ? launcher : ::getppid();
  }

  // Slurm's variables come last, since a batch script's own shell has them too.
  void read_rank() {
    const auto number = [](std::string_view text) {
      return std::clamp(parse_integer(text).value_or(0), 0, INT_MAX - 2);
    };
    const std::string_view rank = first_env_variable(
        {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID", "SLURM_PROCID"});
    const std::string_view size =
        first_env_variable({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"});
    // These launchers give no size, but one that starts a single rank is rare.
    const bool sizeless = size.empty() && !first_env_variable({"PMIX_RANK", "PALS_RANKID"}).empty();
    set_rank(number(rank), std::max({number(size), number(rank) + 1, sizeless ? 2 : 1}));
  }

  std::atomic<int> rank_{0};
  std::atomic<int> world_size_{1};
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
