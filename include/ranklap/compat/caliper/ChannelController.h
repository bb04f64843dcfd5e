// A ChannelController starts, stops and flushes channels. A program gets one from a ConfigManager.
#pragma once

#include <memory>

#pragma GCC visibility push(default)
namespace cali {
namespace detail {
class Channels;
}

// Copies share their channels. One thread at a time may use them.
class ChannelController {
 public:
  ChannelController(const ChannelController&) = default;
  ChannelController& operator=(const ChannelController&) = default;
  virtual ~ChannelController();

  void start() noexcept;
  void stop() noexcept;
  bool is_active() const noexcept;

  // This does what ConfigManager::flush does.
  virtual void flush();

 private:
  friend class CollectiveOutputChannel;
  friend class ConfigManager;
  friend class MpiChannelManager;
  friend class RegionProfile;
  explicit ChannelController(std::shared_ptr<detail::Channels> channels) noexcept;

  std::shared_ptr<detail::Channels> channels_;
};

}  // namespace cali
#pragma GCC visibility pop
