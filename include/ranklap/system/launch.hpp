// A launch is one start of a program's ranks: one mpirun, srun or MPI_Comm_spawn, or one serial
// run. This is the one source of its identity, which each rank works out without communicating.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <string>
#include <string_view>

#include <ranklap/base/run_id.hpp>
#include <ranklap/base/text.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/system/launchers.hpp>
#include <ranklap/system/time.hpp>

namespace ranklap::detail {

// LaunchOrder says where a launch stands among those that have the same job id, and so the same
// folder.
enum class LaunchOrder {
  first,    // with an id made for this launch
  later,    // spawned, or a step of a requeued job
  unknown,  // left for the folder to tell
};

struct Launch {
  std::string job;     // what %job% stands for
  std::string run_id;  // unique to the launch; see base/run_id.hpp
  LaunchOrder order = LaunchOrder::unknown;
  int rank = 0;
  int size = 1;
  bool has_several_programs = false;  // the same on all ranks
  std::string common_folder;          // empty unless every rank is known to see it
};

// Returns the id of the batch job, without any step, or an empty text if there is none.
inline std::string batch_job_id() {
  if (const std::string_view id = first_env_variable({"SLURM_JOB_ID", "PBS_JOBID"}); !id.empty())
    return std::string{id};
  if (const std::string_view id = env_variable("LSB_JOBID"); !id.empty()) {
    // The elements of an LSF job array share its id. Other jobs have the index 0.
    const int index = env_integer({"LSB_JOBINDEX"}).value_or(0);
    return index > 0 ? concat({id, "_", index}) : std::string{id};
  }
  return std::string{first_env_variable({"FLUX_JOB_ID", "FLUX_ENCLOSING_ID"})};
}

inline Launch read_launch() {
  const LauncherInfo launcher = read_launcher();
  Launch launch;
  launch.has_several_programs = launcher.has_several_programs;
  launch.common_folder = launcher.common_folder;
  launch.rank = std::clamp(launcher.rank.value_or(0), 0, INT_MAX - 2);
  // These launchers may give a rank but no size. They seldom start a single rank, so the guess is
  // 2 or more, which bind_communicator corrects.
  const bool is_parallel = !first_env_variable({"PMIX_RANK", "PALS_RANKID", "PMI_ID"}).empty();
  launch.size = std::max(launcher.size.value_or(is_parallel ? 2 : 1), launch.rank + 1);

  const std::string batch = launcher.job_is_from_scheduler ? "" : batch_job_id();
  const std::string host_and_parent = concat({host_name(), "-", launching_process()});
  launch.job = valid_utf8(!batch.empty()          ? batch
                          : !launcher.job.empty() ? launcher.job
                                                  : host_and_parent);

  // A requeued job keeps its id, and numbers its steps from 0 again.
  const int restarts = env_integer({"SLURM_RESTART_COUNT"}).value_or(0);
  // The id is exact if all ranks are sure to work out the same one.
  const bool is_exact = !launcher.key.empty() && launcher.rank;
  std::string key = is_exact ? launcher.key : host_and_parent;
  if (restarts > 0) append(key, {"/restart", restarts});
  // A script of one rank may run any number of programs.
  if (launch.size == 1) append(key, {"/", ::getpid(), "/", unix_ns()});
  launch.run_id = concat({launch.job, is_exact ? "#" + short_hash(key) : "/" + key});
  // `ranklap merge --sum` joins ids with "+", so no single id may have one.
  std::replace(launch.run_id.begin(), launch.run_id.end(), '+', '_');

  // No other launch has this job id, unless the job is requeued or this launch spawns one.
  const bool has_own_job = batch.empty() && is_exact && !launcher.may_repeat_job && launch.size > 1;
  if (launcher.is_spawned || (has_own_job && restarts > 0)) {
    launch.order = LaunchOrder::later;
  } else if (has_own_job) {
    launch.order = LaunchOrder::first;
  }
  return launch;
}

}  // namespace ranklap::detail
