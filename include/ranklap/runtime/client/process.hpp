// These functions ask the runtime about the process, and tell it of problems.
#pragma once

#include <optional>
#include <string_view>

#include <ranklap/base/problems.hpp>
#include <ranklap/runtime/client/calls.hpp>
#include <ranklap/system/identity.hpp>
#include <ranklap/system/text_conversion.hpp>

namespace ranklap::detail::client {

// Starts the runtime if need be. Returns nothing if this part has none.
inline std::optional<ProcessInfo> process_info() noexcept {
  ProcessInfo info{};
  return call(&RuntimeTable::describe_process, &info) ? std::optional{info} : std::nullopt;
}

inline bool is_first_rank() noexcept {
  const std::optional<ProcessInfo> process = process_info();
  return process && process->rank == 0;
}

// Adds a problem to every later report of this process.
inline void note_problem(const char* kind, std::string_view message) noexcept {
  call(&RuntimeTable::note_problem, kind, to_text(message));
}

// Prints on rank 0. Other ranks keep the message, in case no rank prints it.
inline void warn_once(std::string_view message) noexcept {
  call(&RuntimeTable::warn_once, to_text(message), is_first_rank());
}

// Notes a problem that is the same on all ranks, and prints it on rank 0.
inline void announce_problem(const char* kind, std::string_view message) {
  note_problem(kind, message);
  if (is_first_rank()) warn(message);
}

}  // namespace ranklap::detail::client
