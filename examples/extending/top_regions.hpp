// top-regions lists the regions with the most self time. It is a whole report with an option: the
// runtime applies the filters, merges the ranks, and sends the text to `output`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include <ranklap/channels/channel.hpp>

namespace ranklap::detail {

namespace option {
inline constexpr Option<std::int64_t> top_count{
    {"top", "top.count", ValueType::positive_count, "5", "The number of regions to list."}};
}  // namespace option

inline std::string render_top_regions(const Profile& profile, const Settings& settings) {
  std::vector<const Region*> regions;
  regions.reserve(profile.regions.size());
  for (const Region& region : profile.regions) regions.push_back(&region);
  std::stable_sort(regions.begin(), regions.end(), [](const Region* a, const Region* b) {
    return a->self_ns.max > b->self_ns.max;
  });
  regions.resize(std::min(regions.size(), static_cast<std::size_t>(settings[option::top_count])));

  std::string text;
  for (const Region* region : regions) {
    const Spread& self = region->self_ns;
    const std::string time = duration_text(static_cast<double>(self.max));
    append(text, {printable(region->name), ": ", time, " on rank ", self.max_rank, "\n"});
  }
  // Every report shows the problems, since ranklap never drops data in silence.
  for (const Problem& problem : profile.problems) append(text, {printable(problem.message), "\n"});
  return text;
}

constexpr void add_top_regions(Registry& registry) {
  registry.add_options(option::top_count);
  ChannelType& type = registry.add_channel("top-regions", "file|filter|sources|top",
                                           "Lists the regions with the most self time, on stderr.");
  type.default_output = "stderr";
  type.render = render_top_regions;
  type.traits = channel_trait::prints_problems;
}
RANKLAP_DETAIL_REGISTER_FEATURE(add_top_regions)

}  // namespace ranklap::detail
