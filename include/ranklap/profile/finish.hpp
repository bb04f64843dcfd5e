// Completes a profile, whether it is of one rank or of many.
#pragma once

#include <string>
#include <utility>

#include <ranklap/base/text.hpp>
#include <ranklap/profile/combine.hpp>
#include <ranklap/profile/names.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/profile/tree.hpp>

namespace ranklap::detail {

inline void set_common_metadata(Profile& profile, const std::string& key, std::string value) {
  profile.metadata[key] = std::move(value);
  profile.metadata_varies.erase(key);
}

inline void set_transport_metadata(Profile& profile) {
  if (profile.network.empty()) return;
  const auto order = [](const NetworkUse& use) { return order_of_transport(use.transport); };
  const NetworkUse* chosen = &profile.network.front();
  for (const NetworkUse& use : profile.network) {
    if (order(use) > order(*chosen)) chosen = &use;
  }
  set_common_metadata(profile, transport_key, chosen->transport);
  for (const NetworkUse& use : profile.network) {
    if (order(use) > 0 && use.transport != chosen->transport && !chosen->ranks.empty())
      profile.metadata_varies[transport_key] = chosen->ranks.front();
  }
}

// Names and sorts the regions, and sets the metadata that describes all ranks. Call it after the
// last merge.
inline void finish_merge(Profile& profile) {
  choose_names(profile.regions);
  sort_regions(profile);
  constexpr std::size_t named_hosts = 8;
  std::string hosts;
  std::size_t count = 0;
  for (const auto& host : profile.hosts) {
    if (++count <= named_hosts) append(hosts, {count == 1 ? "" : ",", host.first});
  }
  if (count > named_hosts) append(hosts, {" and ", count - named_hosts, " more"});
  set_common_metadata(profile, "hosts", hosts);
  set_common_metadata(profile, "ranks", std::to_string(profile.ranks.size()));
  set_transport_metadata(profile);
}

}  // namespace ranklap::detail
