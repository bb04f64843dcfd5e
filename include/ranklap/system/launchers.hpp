// Reads what each launcher tells the ranks that it starts.
//
// Launchers run inside each other, and a rank inherits the variables of them all. For example,
// mpirun starts its daemons with srun, so some or all of its ranks see a Slurm step, and a rank
// number that is the daemon's. Only the innermost launcher's variables describe the program.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/system/environment.hpp>
#include <ranklap/system/files.hpp>

namespace ranklap::detail {

// Any member is empty if the launcher does not give it.
struct LauncherInfo {
  std::optional<int> rank;
  std::optional<int> size;
  std::string key;                     // common to the ranks, and unique in the job
  std::string job;                     // the launcher's id; for spawned ranks, their parents'
  bool job_is_from_scheduler = false;  // a Slurm step or a Flux job
  bool may_repeat_job = false;         // in another launch
  bool is_spawned = false;             // by MPI_Comm_spawn
  bool has_several_programs = false;   // only if every rank is told so
  std::string common_folder;           // a temporary folder that every rank is known to see
};

inline std::optional<int> env_integer(std::initializer_list<const char*> names) {
  return parse_integer(first_env_variable(names));
}

// Returns the process that started this rank. The creator of the PMI socket is preferred to the
// parent, which may be a wrapper script of this rank alone.
inline pid_t launching_process() {
  ucred creator{};
  socklen_t size = sizeof creator;
  const int socket = env_integer({"PMI_FD"}).value_or(-1);
  const bool known =
      socket >= 0 && ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &creator, &size) == 0;
  return known && creator.pid > 0 ? creator.pid : ::getppid();
}

// Returns the PMIx namespace of the ranks that mpirun itself started. Open MPI 5 counts its
// namespaces after an "@", and Open MPI 4 in the low 16 bits of a number.
inline std::string first_namespace(std::string_view name) {
  if (const std::size_t at = name.rfind('@'); at != std::string_view::npos)
    return concat({name.substr(0, at), "@1"});
  std::uint32_t number = 0;
  const char* const end = name.data() + name.size();
  if (name.empty() || std::from_chars(name.data(), end, number).ptr != end)
    return std::string{name};
  return std::to_string((number & 0xffff0000U) | 1U);
}

// Reads Open MPI's mpirun, or prterun, on which that of version 5 is built.
inline std::optional<LauncherInfo> read_open_mpi() {
  const std::string_view name = env_variable("PMIX_NAMESPACE");
  if (env_variable("OMPI_COMM_WORLD_RANK").empty() && name.find('@') == std::string_view::npos)
    return std::nullopt;
  LauncherInfo info;
  info.rank = env_integer({"OMPI_COMM_WORLD_RANK", "PMIX_RANK"});
  info.size = env_integer({"OMPI_COMM_WORLD_SIZE"});
  info.is_spawned = !env_variable("OMPI_PARENT_PORT").empty();
  info.job = info.is_spawned ? first_namespace(name) : std::string{name};
  info.has_several_programs = env_integer({"OMPI_NUM_APP_CTX"}) > 1;
  if (info.size && info.size == env_integer({"OMPI_COMM_WORLD_LOCAL_SIZE"}))
    info.common_folder = env_variable("PMIX_SERVER_TMPDIR");
  // Only 16 bits of version 4's namespace differ between launches, so its random key is added.
  if (!name.empty())
    info.key = concat({name, "/", env_variable("OMPI_MCA_orte_precondition_transports")});
  return info;
}

// Hydra runs one proxy on each host, which starts the ranks there.
class HydraProxy {
 public:
  // Looks among this process's ancestors, since scripts and tools may stand in between.
  static std::optional<HydraProxy> find() {
    constexpr int most_ancestors = 32;
    pid_t pid = launching_process();
    for (int i = 0; i < most_ancestors && pid > 0; ++i) {
      HydraProxy process{pid};
      if (!process.option("--control-port").empty() && !process.option("--proxy-id").empty())
        return process;
      pid = parse_integer(process.status_field(parent_field)).value_or(0);
    }
    return std::nullopt;
  }

  std::string option(std::string_view name) const {
    const std::vector<std::string_view> words = split(command_line_, '\0');
    const auto found = std::find(words.begin(), words.end(), name);
    return words.end() - found < 2 ? "" : std::string{found[1]};
  }

  // A rank's own variable may instead be that of the step in which mpiexec runs.
  std::string slurm_step() const {
    constexpr std::string_view prefix = "SLURM_STEP_ID=";
    const std::string variables = read("environ");
    for (const std::string_view variable : split(variables, '\0')) {
      if (starts_with(variable, prefix)) return std::string{variable.substr(prefix.size())};
    }
    return {};
  }

  // Unlike the pid alone, this is not used again for a later process.
  std::string pid_and_start_time() const {
    return concat({pid_, "/", status_field(start_time_field)});
  }

 private:
  // The fields of /proc/PID/stat are numbered as in proc(5).
  static constexpr std::size_t parent_field = 4;
  static constexpr std::size_t start_time_field = 22;

  explicit HydraProxy(pid_t pid) : pid_(pid), command_line_(read("cmdline")) {}

  std::string read(std::string_view file) const {
    return start_of_file(concat({"/proc/", pid_, "/", file}), std::size_t{1} << 20U);
  }

  std::string status_field(std::size_t number) const {
    const std::string status = read("stat");
    // The second field is the program's name in parentheses, and may hold spaces.
    const std::vector<std::string_view> fields =
        split(std::string_view{status}.substr(status.rfind(')') + 1), ' ');
    return number - 2 < fields.size() ? std::string{fields[number - 2]} : "";
  }

  pid_t pid_;
  std::string command_line_;
};

// Hydra is the mpiexec of MPICH and the libraries derived from it. MPICH's sets no variable with an
// id, but every proxy has the host and port of mpiexec on its command line.
inline std::optional<LauncherInfo> read_hydra() {
  const std::optional<int> local_size = env_integer({"MPI_LOCALNRANKS"});
  if (!local_size) return std::nullopt;
  LauncherInfo info;
  info.rank = env_integer({"PMI_RANK", "PMI_ID"});
  info.size = env_integer({"PMI_SIZE"});
  info.is_spawned = env_variable("PMI_SPAWNED") == "1";
  const bool has_one_proxy = info.size == local_size;
  if (const std::optional<HydraProxy> proxy = HydraProxy::find()) {
    info.key = info.job = proxy->option("--control-port");
    std::replace(info.job.begin(), info.job.end(), ':', '-');
    // Each spawn has a number. The proxies of MPICH 4.0 serve one spawn each, and so show it.
    append(info.key, {"/", proxy->option("--pgid")});
    // A later mpiexec may get the same port, so whatever else all ranks share is added. Spawned
    // ranks may have both new proxies and their parents', which share nothing more.
    if (has_one_proxy) {
      append(info.key, {"/", proxy->pid_and_start_time()});
    } else if (!info.is_spawned && proxy->option("--launcher") == "slurm") {
      append(info.key, {"/", proxy->slurm_step()});
    }
  } else if (const std::string_view id = first_env_variable({"I_MPI_HYDRA_UUID", "SLURM_STEP_ID"});
             !id.empty()) {
    info.key = info.job = id;
  } else if (has_one_proxy) {
    info.key = concat({host_name(), "/", launching_process()});
  }
  if (info.is_spawned && !info.key.empty()) append(info.key, {"/spawned/", info.size.value_or(0)});
  return info;
}

inline std::optional<LauncherInfo> read_flux() {
  if (env_variable("FLUX_TASK_RANK").empty() || env_variable("FLUX_JOB_ID").empty())
    return std::nullopt;
  LauncherInfo info;
  info.rank = env_integer({"FLUX_TASK_RANK"});
  info.size = env_integer({"FLUX_JOB_SIZE"});
  info.job = env_variable("FLUX_JOB_ID");
  info.job_is_from_scheduler = true;
  // An id is unique only within its instance of Flux, and each batch job is an instance.
  info.may_repeat_job = true;
  info.key = concat({first_env_variable({"FLUX_JOB_ID_PATH", "FLUX_ENCLOSING_ID"}), "/", info.job});
  return info;
}

// PALS has no variable for the size. It is in the header of the file that PALS_APINFO names.
inline std::optional<int> pals_size() {
  struct Section {
    std::size_t entry_size;
    std::size_t offset;
    int entries;
  };
  struct Header {
    int version;
    std::size_t file_size;
    Section network_profiles, commands, ranks;
  };
  constexpr int newest_version = 5;
  const std::string path{env_variable("PALS_APINFO")};
  const std::string bytes = path.empty() ? "" : start_of_file(path, sizeof(Header));
  Header header{};
  if (bytes.size() == sizeof header) std::memcpy(&header, bytes.data(), sizeof header);
  if (header.version < 1 || header.version > newest_version || header.ranks.entries < 1)
    return std::nullopt;
  return header.ranks.entries;
}

// Reads srun, the mpiexec of PALS, LSF's jsrun, or any other launcher that serves PMI or PMIx.
inline LauncherInfo read_other_launcher() {
  LauncherInfo info;
  // Slurm's variables come last, since a batch script's own shell has them too.
  info.rank =
      env_integer({"PMIX_RANK", "PMI_RANK", "PALS_RANKID", "JSM_NAMESPACE_RANK", "SLURM_PROCID"});
  info.size = env_integer({"PMI_SIZE", "JSM_NAMESPACE_SIZE"});
  if (!info.size) info.size = pals_size();
  if (!info.size) info.size = env_integer({"SLURM_STEP_NUM_TASKS"});
  info.key = info.job = first_env_variable({"PMIX_NAMESPACE", "PALS_APID", "PMI_JOBID"});
  // The shell of salloc has a step number near 2^32, which is not an int and means no step.
  const std::optional<int> step = env_integer({"SLURM_STEP_ID"});
  if (const std::string_view job = env_variable("SLURM_JOB_ID"); !job.empty() && step >= 0) {
    info.job = concat({job, ".", *step});
    info.job_is_from_scheduler = true;
    append(info.key, {"/", info.job});
  }
  return info;
}

inline LauncherInfo read_mpi_launcher() {
  for (const auto read : {read_open_mpi, read_hydra, read_flux}) {
    if (std::optional<LauncherInfo> info = read()) return *info;
  }
  return read_other_launcher();
}

// PyTorch's torchrun has an agent on each host, which starts the workers there. `outer` is the
// launcher of this worker's agent, whose rank all the agent's workers inherit.
inline std::optional<LauncherInfo> read_torchrun(const LauncherInfo& outer) {
  const std::string_view id = env_variable("TORCHELASTIC_RUN_ID");
  LauncherInfo info;
  info.rank = env_integer({"RANK"});
  info.size = env_integer({"WORLD_SIZE"});
  if (id.empty() || !info.rank || !info.size) return std::nullopt;
  // By default every run has the same id and port.
  const std::string master =
      concat({env_variable("MASTER_ADDR"), "-", env_variable("MASTER_PORT")});
  info.job = id == "none" ? master : std::string{id};
  info.key = concat({id, "/", master});
  info.may_repeat_job = true;
  const int agents = env_integer({"GROUP_WORLD_SIZE"}).value_or(1);
  // Each agent may instead have been started by itself, as in a step of its own.
  if (outer.size >= agents && !outer.job.empty()) {
    info.job = outer.job;
    info.job_is_from_scheduler = outer.job_is_from_scheduler;
    append(info.key, {"/", outer.key});
  }
  // Agents count only the restarts that their own workers cause, so two need not agree. The error
  // file is FOLDER/LOCAL_RANK/error.json, in a folder that the agent makes for each start.
  if (agents == 1) {
    const std::string error_file{env_variable("TORCHELASTIC_ERROR_FILE")};
    append(info.key, {"/", host_name(), "/", env_variable("TORCHELASTIC_RESTART_COUNT"), "/",
                      folder_of(folder_of(error_file))});
  }
  return info;
}

inline LauncherInfo read_launcher() {
  const LauncherInfo outer = read_mpi_launcher();
  return read_torchrun(outer).value_or(outer);
}

}  // namespace ranklap::detail
