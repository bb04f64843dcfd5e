// A CollectiveOutputChannel writes one report for a communicator into a stream of the program's.
#pragma once

#include <memory>
#include <ostream>
#include <string>
#include <utility>

#include "ChannelController.h"
#include "common/Communicator.h"

#pragma GCC visibility push(default)
namespace cali {

class CollectiveOutputChannel {
 public:
  // Takes over the channels, as MpiChannelManager::add does. Returns null if `source` is null.
  static std::shared_ptr<CollectiveOutputChannel> from(
      const std::shared_ptr<ChannelController>& source) noexcept;

  void start() noexcept { channels_.start(); }
  void stop() noexcept { channels_.stop(); }

  // These are collective on `comm`, and only its rank 0 uses `stream`. With MPI_COMM_NULL the rank
  // reports alone. Without a stream, the report goes where the configuration string says.
  void collective_flush(MPI_Comm comm) noexcept { flush(nullptr, detail::Communicator(comm)); }
  std::ostream& collective_flush(std::ostream& stream, MPI_Comm comm) noexcept {
    flush(&stream, detail::Communicator(comm));
    return stream;
  }

 private:
  explicit CollectiveOutputChannel(const ChannelController& channels) : channels_(channels) {}
  void flush(std::ostream* stream, detail::Communicator comm) noexcept;

  ChannelController channels_;
};

// Returns the channel, or else null and the mistakes in the string.
std::pair<std::shared_ptr<CollectiveOutputChannel>, std::string> make_collective_output_channel(
    const char* config) noexcept;

}  // namespace cali
#pragma GCC visibility pop
