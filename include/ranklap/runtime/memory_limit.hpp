// Sets the limit of the memory budget from the configuration.
#pragma once

#include <algorithm>

#include <ranklap/base/memory_budget.hpp>
#include <ranklap/config/parse.hpp>

namespace ranklap::detail {

class MemoryLimit {
 public:
  // The last max_memory that was given holds. Until one is, the default grows with max_paths and
  // trace.buffer, so that a user who raises those gets what they ask for.
  void apply(const Config& config) {
    const Settings& process = config.process;
    if (process.has(&Settings::max_memory)) {
      was_given_ = true;
      memory_budget.set_limit(static_cast<std::size_t>(process.max_memory));
    }
    if (was_given_) return;
    auto bytes = static_cast<double>(process.max_memory);
    if (process.has(&Settings::max_paths)) {
      bytes *= std::max(
          static_cast<double>(process.max_paths) / static_cast<double>(Settings{}.max_paths), 1.0);
    }
    for (const ChannelSpec& channel : config.channels) {
      if (channel.settings.has(&Settings::trace_buffer))
        bytes += 3 * static_cast<double>(channel.settings.trace_buffer);
    }
    const auto wanted =
        static_cast<std::size_t>(std::min(bytes, static_cast<double>(SIZE_MAX / 8)));
    memory_budget.set_limit(std::max(memory_budget.limit(), wanted));
  }

 private:
  bool was_given_ = false;
};

}  // namespace ranklap::detail
