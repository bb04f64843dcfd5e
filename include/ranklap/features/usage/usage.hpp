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
    // A reading takes tens of microseconds, so a program that keeps pausing is measured throughout.
    if (running.empty() != is_measuring_ || (is_measuring_ && ++pauses_ > 100)) return;
    const auto begin_or_end = [&] {
      RankReading now = RankReading::now();
      const Lock lock{mutex_};
      if (is_measuring_) total_.add(start_, now);
      start_ = std::move(now);
      is_measuring_ = !is_measuring_;
    };
    with_room_on_stack([&] { static_cast<void>(try_with_memory(begin_or_end)); });
  }

  // Each rank's own values are kept where they can be set against its other times.
  void add_to(Profile& profile, const Snapshot& /*recording*/, const View& view,
              const Settings& /*settings*/) const override {
    const std::unique_lock<Mutex> lock{mutex_, std::try_to_lock};
    if (!lock.owns_lock()) return;
    RankUsage usage = total_;
    if (is_measuring_) usage.add(start_, RankReading::now());
    usage.add_to(profile, view.per_rank || profile.measures.count(time_in_mpi_metric) != 0);
  }

 private:
  Recorder& recorder_;
  std::uint64_t pauses_ = 0;
  mutable Mutex mutex_;  // lets add_to() read the members below, which only follow() changes
  bool is_measuring_ = false;
  RankReading start_;
  RankUsage total_;
};

constexpr void add_usage(Registry& registry) {
  registry.add_options(option::mem_highwatermark, option::profile_cpu, option::profile_memory,
                       option::profile_io);
  registry.services.add(make_service<UsageService>);
  registry.view_rules.add(show_usage);
}
RANKLAP_DETAIL_REGISTER_FEATURE(add_usage)

}  // namespace ranklap::detail
