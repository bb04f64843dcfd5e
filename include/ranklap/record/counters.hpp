// What a region can count besides time.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

enum class Counter {
  bytes_sent,
  bytes_received,
  bytes_collective,
  messages_sent,
  messages_received,
  collectives
};

struct CounterInfo {
  std::string_view name;
  std::string_view unit;
  std::string_view option;  // a channel shows the counter if it has this option
};

// Indexed by Counter.
inline constexpr std::array<CounterInfo, 6> counter_table = {{
    {"mpi.bytes.sent", "bytes", "mpi.message.size"},
    {"mpi.bytes.received", "bytes", "mpi.message.size"},
    {"mpi.bytes.collective", "bytes", "mpi.message.size"},
    {"mpi.messages.sent", "count", "mpi.message.count"},
    {"mpi.messages.received", "count", "mpi.message.count"},
    {"mpi.collectives", "count", "mpi.message.count"},
}};

using Counters = std::array<std::uint64_t, counter_table.size()>;

}  // namespace ranklap::detail
