// The error that ends the command.
#pragma once

#include <stdexcept>

namespace ranklap::command {

// main() prints "ranklap: " and the message on stderr, and exits with status 2.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace ranklap::command
