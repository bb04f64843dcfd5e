// Caliper's MpiChannelManager reports a ConfigManager's channels for one communicator.
#pragma once

#include <memory>

#include "ConfigManager.h"
#include "common/Communicator.h"

#pragma GCC visibility push(default)
namespace cali {

// Copies share their channels. It communicates only on a private copy of its communicator.
class MpiChannelManager {
 public:
  // This is collective on `comm`. MPI_COMM_NULL gives a manager that does nothing.
  explicit MpiChannelManager(MPI_Comm comm) noexcept
      : MpiChannelManager(detail::Communicator(comm)) {}

  // Takes over the channels, with whatever they have recorded. If another MpiChannelManager has
  // them already, this one gets new ones with the same settings.
  void add(const ConfigManager& source) noexcept;
  void add(const std::shared_ptr<ChannelController>& source) noexcept;

  void start() noexcept;
  void stop() noexcept;

  // Writes one report for the communicator, within flush.timeout. It resets nothing.
  void collective_flush() noexcept;

 private:
  explicit MpiChannelManager(detail::Communicator comm) noexcept;
  void add_channels(const std::shared_ptr<detail::Channels>& source) noexcept;

  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace cali
#pragma GCC visibility pop
