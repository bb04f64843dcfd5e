// Defines the metrics that the MPI wrappers add to the region of each call.
#pragma once

#include <ranklap/runtime/client/metric.hpp>

namespace ranklap::detail {

struct MpiMetrics {
  DefinedMetric bytes_sent{{"mpi.bytes.sent", "bytes", Rule::sum, "mpi.message.size"}};
  DefinedMetric bytes_received{{"mpi.bytes.received", "bytes", Rule::sum, "mpi.message.size"}};
  DefinedMetric bytes_collective{{"mpi.bytes.collective", "bytes", Rule::sum, "mpi.message.size"}};
  DefinedMetric messages_sent{{"mpi.messages.sent", "count", Rule::sum, "mpi.message.count"}};
  DefinedMetric messages_received{
      {"mpi.messages.received", "count", Rule::sum, "mpi.message.count"}};
  DefinedMetric collectives{{"mpi.collectives", "count", Rule::sum, "mpi.message.count"}};
};

}  // namespace ranklap::detail
