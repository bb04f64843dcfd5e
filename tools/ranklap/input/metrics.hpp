// Identifies a metric across profiles, and finds its values in one.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include <ranklap/profile/profile.hpp>

namespace ranklap::command {

// A region's metric and a rank's metric may share a name, so the name alone is no key. Keys sort
// as Profile::metrics() does: the regions' metrics first, and then by name.
struct MetricKey : Metric {
  explicit MetricKey(const Metric& metric) : Metric(metric) {}

  bool operator<(const MetricKey& other) const {
    return std::tie(other.per_region, name) < std::tie(per_region, other.name);
  }
};

// Returns null if there is no measure of that name.
inline const Measure* find_measure(const std::map<std::string, Measure>& measures,
                                   const std::string& name) {
  const auto found = measures.find(name);
  return found == measures.end() ? nullptr : &found->second;
}

}  // namespace ranklap::command
