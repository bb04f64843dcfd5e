// Sets the limit of the memory budget from the configuration.
#pragma once

#include <algorithm>

#include <ranklap/base/memory_budget.hpp>
#include <ranklap/channels/channel_type.hpp>

namespace ranklap::detail {

class MemoryLimit {
 public:
  // The last max_memory that was given holds. Until one is, the default grows with max_paths and
  // channels' buffers, so that a user who raises those gets what they ask for.
  void apply(const Config& config) {
    const Settings& process = config.process;
    if (process.has(option::max_memory)) {
      was_given_ = true;
      memory_budget.set_limit(static_cast<std::size_t>(process[option::max_memory]));
    }
    if (was_given_) return;
    auto bytes = static_cast<double>(process[option::max_memory]);
    if (process.has(option::max_paths)) {
      bytes *= std::max(static_cast<double>(process[option::max_paths]) /
                            static_cast<double>(Settings{}[option::max_paths]),
                        1.0);
    }
    for (const ChannelSpec& channel : config.channels) {
      if (const auto extra = type_of(channel).extra_memory) bytes += extra(channel.settings);
    }
    const auto wanted =
        static_cast<std::size_t>(std::min(bytes, static_cast<double>(SIZE_MAX / 8)));
    memory_budget.set_limit(std::max(memory_budget.limit(), wanted));
  }

 private:
  bool was_given_ = false;
};

}  // namespace ranklap::detail
