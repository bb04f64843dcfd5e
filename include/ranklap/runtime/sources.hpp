// This is the runtime's side of the sources: it tells them the options, and takes what they report.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include <ranklap/channels/process.hpp>
#include <ranklap/system/text_conversion.hpp>

namespace ranklap::detail {

inline std::vector<const Source*> sources_of_process(const Registry& features) {
  std::vector<const Source*> found;
  for (const SourceType& type : features.sources) {
    if (const Source* source = type.find()) found.push_back(source);
  }
  return found;
}

// SourceQuery answers the sources' questions about some channels.
struct SourceQuery {
  const Vocabulary& vocabulary;
  std::vector<const Settings*> settings{};
  std::vector<std::string_view> channels{};

  bool has(std::string_view word) const {
    const OptionInfo* const option = vocabulary.find_option(word);
    if (option == nullptr)
      return std::find(channels.begin(), channels.end(), word) != channels.end();
    return std::any_of(settings.begin(), settings.end(),
                       [&](const Settings* each) { return each->is_on(*option); });
  }

  ChannelOptions options() const {
    return {this, [](const void* self, const char* word) noexcept {
              bool found = false;
              catch_exceptions([&] { found = static_cast<const SourceQuery*>(self)->has(word); });
              return found;
            }};
  }
};

// A report is one rank's profile for one channel, while the sources add to it.
struct Report {
  Profile& profile;
  const View& view;
  std::optional<PathIndex> index{};
  std::uint64_t left_out = 0;  // regions, since memory ran out

  int rank() const { return profile.ranks.front(); }

  void add_if_memory_allows(const RootRegion& totals) {
    if (left_out > 0 || !try_with_memory([&] { add(totals); })) ++left_out;
  }

  // Adds a region with no parent. If a call tree has a root of the same name, the two are merged as
  // those of two threads would be.
  void add(const RootRegion& totals) {
    const auto kind = static_cast<RegionKind>(totals.kind);
    const RegionNames names{Label{totals.name.data, totals.name.size, kind}};
    if (!view.filter.in_branch(names.short_name, names.full_name, false) ||
        !view.filter.shows(names.short_name, names.full_name, kind))
      return;
    const Nanoseconds left = std::max<Nanoseconds>(profile.wall_ns.max - totals.busy_ns, 0);
    if (profile.outside_ns && left < profile.outside_ns->max)
      profile.outside_ns = spread_of(left, rank());
    if (!index) index.emplace(profile.regions);
    const int place = index->find_or_reserve(no_parent, names.key());
    if (static_cast<std::size_t>(place) == profile.regions.size()) {
      Region& added = profile.regions.emplace_back();
      set_names(added, names);
      added.kind = kind;
      added.rank_count = 1;
      added.first_rank = rank();
      added.first_visit = place;
      added.call_min_ns = INT64_MAX;
    }
    Region& region = profile.regions[static_cast<std::size_t>(place)];
    region.open = region.open || totals.is_open;
    region.calls = count_of(region.calls.sum + totals.calls);
    region.inclusive_ns = spread_of(std::max(region.inclusive_ns.max, totals.busy_ns), rank());
    region.self_ns = spread_of(std::max(region.self_ns.max, totals.busy_ns), rank());
    region.call_min_ns = std::min(region.call_min_ns, totals.shortest_ns);
    region.call_max_ns = std::max(region.call_max_ns, totals.longest_ns);
    region.call_sum_ns += totals.sum_ns;
    if (view.per_rank)
      region.per_rank = {{rank(), region.calls.sum, region.inclusive_ns.max, region.self_ns.max}};
  }
};

}  // namespace ranklap::detail
