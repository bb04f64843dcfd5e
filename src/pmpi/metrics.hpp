// Defines the metrics that the MPI wrappers add to the region of each call.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include <ranklap/runtime/client/metric.hpp>

#include "call_sizes.hpp"

namespace ranklap::detail {

// Traffic is what a call or a request adds to the metrics.
enum class Traffic : unsigned char { none, sent, received, collective, left_out };

struct MpiMetrics {
  [[gnu::noinline]] void add(Traffic traffic, std::int64_t bytes = 0) noexcept {
    const auto add_one = [&](const DefinedMetric& number, const DefinedMetric& size) {
      const std::array<MetricAmount, 2> amounts{number.amount(1),
                                                size.amount(std::max<std::int64_t>(bytes, 0))};
      client::call(&RuntimeTable::add_to_metrics, &ranklap_thread_state_v1, amounts.data(),
                   amounts.size());
    };
    if (traffic == Traffic::sent) add_one(messages_sent, bytes_sent);
    if (traffic == Traffic::received) add_one(messages_received, bytes_received);
    if (traffic == Traffic::collective) add_one(collectives, bytes_collective);
    if (traffic == Traffic::left_out) ++uncounted_messages;
    if (bytes == unknown_bytes) ++unsized_collectives;
  }

  DefinedMetric bytes_sent{{"mpi.bytes.sent", "bytes", Rule::sum, "mpi.message.size"}};
  DefinedMetric bytes_received{{"mpi.bytes.received", "bytes", Rule::sum, "mpi.message.size"}};
  DefinedMetric bytes_collective{{"mpi.bytes.collective", "bytes", Rule::sum, "mpi.message.size"}};
  DefinedMetric messages_sent{{"mpi.messages.sent", "count", Rule::sum, "mpi.message.count"}};
  DefinedMetric messages_received{
      {"mpi.messages.received", "count", Rule::sum, "mpi.message.count"}};
  DefinedMetric collectives{{"mpi.collectives", "count", Rule::sum, "mpi.message.count"}};
  std::atomic<std::uint64_t> unsized_collectives{0};
  std::atomic<std::uint64_t> uncounted_messages{0};
};

[[gnu::noinline]] RANKLAP_DETAIL_LOCAL inline MpiMetrics& mpi_metrics() noexcept {
  static MpiMetrics instance;
  return instance;
}

}  // namespace ranklap::detail
