// The metrics that the MPI wrappers add to the region of each call.
#pragma once

#include <ranklap/record/metrics.hpp>

namespace ranklap::detail {

struct MpiMetrics {
  const KnownMetric& bytes_sent =
      known_metrics.define({"mpi.bytes.sent", "bytes", Rule::sum, "mpi.message.size"});
  const KnownMetric& bytes_received =
      known_metrics.define({"mpi.bytes.received", "bytes", Rule::sum, "mpi.message.size"});
  const KnownMetric& bytes_collective =
      known_metrics.define({"mpi.bytes.collective", "bytes", Rule::sum, "mpi.message.size"});
  const KnownMetric& messages_sent =
      known_metrics.define({"mpi.messages.sent", "count", Rule::sum, "mpi.message.count"});
  const KnownMetric& messages_received =
      known_metrics.define({"mpi.messages.received", "count", Rule::sum, "mpi.message.count"});
  const KnownMetric& collectives =
      known_metrics.define({"mpi.collectives", "count", Rule::sum, "mpi.message.count"});
};

}  // namespace ranklap::detail
