// Declares the options of event-trace.
#pragma once

#include <ranklap/config/option.hpp>

namespace ranklap::detail {

// clang-format off
namespace option {
inline constexpr Option<std::int64_t> trace_buffer{{"trace", "trace.buffer", ValueType::bytes, "64MiB", "The memory that one process may use for its events."}};
inline constexpr Option<std::int64_t> trace_max_size{{"trace", "trace.max_size", ValueType::bytes, "1GiB", "The disk space that one process may use for events that do not fit in the buffer."}};
inline constexpr Option<std::string> trace_keep{{"trace", "trace.keep", ValueType::choice, "first", "Which events to keep when space runs out: first keeps the oldest, and last keeps the newest and uses no disk.", nullptr, "first|last"}};
}  // namespace option
// clang-format on

}  // namespace ranklap::detail
