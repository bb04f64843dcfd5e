// Keeps the last few errors that MPI has returned to the program. A rank that gets one from a
// collective goes its own way, and may leave the others waiting for ever.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include <ranklap/base/text.hpp>
#include <ranklap/system/guarded.hpp>

#include "pending_calls.hpp"

#pragma GCC visibility push(hidden)
namespace ranklap::detail {

struct ReturnedError {
  const char* call;  // null in a free slot
  const WatchedThread* thread;
  std::uint64_t steps;  // the thread's, when the call had ended
  std::uint64_t communicator_id;
  std::uint64_t number;  // a collective's position in its sequence, and otherwise 0
  std::array<char, 256> text;
};

// The newest is last. They are under the lock of the communicators.
inline std::array<ReturnedError, 4> returned_errors;

// MPI takes a question about a code that it does not know for another error, which may be fatal.
inline std::string text_of_returned_error(int code) {
  if (code < 0 || code > MPI_ERR_LASTCODE) return concat({"error code ", code});
  // A preloaded wrapper may run with a later release, whose texts are longer.
  std::string text(std::size_t{8} * MPI_MAX_ERROR_STRING, '\0');
  int length = 0;
  PMPI_Error_string(code, text.data(), &length);
  text.resize(static_cast<std::size_t>(length));
  std::replace(text.begin(), text.end(), '\n', ' ');
  return text;
}

[[gnu::noinline, gnu::cold]] inline void note_returned_error(const WatchedThread& thread,
                                                             const char* call, int code) noexcept {
  guarded([&] {
    ReturnedError error{call, &thread, thread.steps, 0, 0, {}};
    text_of_returned_error(code).copy(error.text.data(), error.text.size() - 1);
    const Lock lock{communicators().mutex};
    const Operation& first = thread.operations[0];
    if (thread.count > 0 && first.kind == OperationKind::collective) {
      error.communicator_id = first.comm->id;
      error.number = first.number;
    }
    std::copy(returned_errors.begin() + 1, returned_errors.end(), returned_errors.begin());
    returned_errors.back() = error;
  });
}

}  // namespace ranklap::detail
#pragma GCC visibility pop
