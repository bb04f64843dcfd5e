// Measures the CPU time, memory and I/O of regions and of whole ranks. The recorder takes the
// readings for regions, through record/usage_meter.hpp.
#pragma once

#include <vector>

#include <ranklap/channels/channel.hpp>
#include <ranklap/features/usage/rank_metrics.hpp>

namespace ranklap::detail {

// clang-format off
namespace option {
inline constexpr Option<bool> mem_highwatermark{{"sources", "mem.highwatermark", ValueType::flag, "false", "Report each rank's peak resident memory."}};
inline constexpr Option<bool> profile_cpu{{"sources", "profile.cpu", ValueType::flag, "false", "Measure each region's CPU time, and how often its threads were preempted."}};
inline constexpr Option<bool> profile_memory{{"sources", "profile.memory", ValueType::flag, "false", "Measure how far the rank's peak resident memory rose in each region."}};
inline constexpr Option<bool> profile_io{{"sources", "profile.io", ValueType::flag, "false", "Measure the bytes that each region read and wrote."}};
}  // namespace option
// clang-format on

inline unsigned resources_of(const Settings& settings) {
  return (settings[option::profile_cpu] ? resource::cpu : 0) |
         (settings[option::profile_memory] ? resource::memory : 0) |
         (settings[option::profile_io] ? resource::io : 0);
}

inline void show_usage(View& view, const Settings& settings) {
  view.resources = resources_of(settings);
}

class UsageService final : public Service {
 public:
  explicit UsageService(Process& process) : recorder_(process.recorder) {}

  void start() override {
    for (const MetricInfo& metric : rank_metrics) known_metrics.define(metric);
  }

  void follow(const std::vector<const Settings*>& running) override {
    unsigned resources = 0;
    for (const Settings* settings : running) resources |= resources_of(*settings);
    recorder_.set_resources(resources);
  }

 private:
  Recorder& recorder_;
};

constexpr void add_usage(Registry& registry) {
  registry.add_options(option::mem_highwatermark, option::profile_cpu, option::profile_memory,
                       option::profile_io);
  registry.services.add(make_service<UsageService>);
  registry.view_rules.add(show_usage);
}
RANKLAP_DETAIL_REGISTER_FEATURE(add_usage)

}  // namespace ranklap::detail
