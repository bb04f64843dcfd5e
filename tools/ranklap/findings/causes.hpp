// Works out why a run lost time. `report` words the result as findings, and `diff` compares it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <ranklap/profile/efficiency.hpp>

#include "findings/imbalance.hpp"
#include "findings/resource_use.hpp"
#include "findings/shared_cores.hpp"
#include "findings/slow_hosts.hpp"
#include "input/host_times.hpp"

namespace ranklap::command {

// Why the slowest rank of an imbalance is slow.
enum class Reason {
  unknown,
  more_counted,      // it has more of something that the program counts
  more_cpu_time,     // it computes for longer
  same_cpu_time,     // it is off the CPU for longer
  may_share_a_core,  // it shares a core, but so do the quick ranks
  shared_core,
  slow_host,
};

struct Causes {
  std::optional<detail::Efficiency> efficiency;
  std::vector<SharedCores> shared_cores;
  std::optional<SlowHosts> slow_hosts;
  std::optional<Imbalance> imbalance;
  // Other regions make up for the imbalance, so that no rank waits in MPI or finishes early.
  bool evens_out = false;
  Reason reason = Reason::unknown;
  std::string uneven_count;  // for Reason::more_counted
  std::string even_count;    // a count in the imbalance's region that no rank has more of
  double extra_cpu_ns = 0;   // for Reason::more_cpu_time
  bool lacks_host_times = false;
  OffCpu off_cpu;

  bool has_imbalance() const { return imbalance && !imbalance->is_slight && !evens_out; }
};

// `others` are the other components of the same launch, whose ranks compete for the same cores.
Causes find_causes(const Profile& profile, const HostTimes& host_times,
                   const std::vector<const Profile*>& others = {});

}  // namespace ranklap::command
