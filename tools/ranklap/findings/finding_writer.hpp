// Holds what all classes that word findings need: a profile, its causes, and the findings so far.
#pragma once

#include <algorithm>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "findings/causes.hpp"
#include "findings/finding.hpp"
#include "findings/words.hpp"

namespace ranklap::command {

class FindingWriter {
 public:
  FindingWriter(const Profile& profile, const Causes& causes, std::vector<Finding>& found)
      : profile_(profile), causes_(causes), found_(found) {}

 protected:
  // A finding that changes what all times mean, by an unknown amount, comes first.
  static constexpr double unknown_cost = std::numeric_limits<double>::infinity();

  void add(Finding finding, double cost_ns) {
    finding.cost_ns = cost_ns;
    found_.push_back(std::move(finding));
  }

  // Returns the cost of a finding that is there already, or else `otherwise`.
  double cost_of(std::string_view topic, double otherwise) const {
    const auto found = std::find_if(found_.begin(), found_.end(),
                                    [&](const Finding& each) { return each.topic == topic; });
    return found == found_.end() ? otherwise : found->cost_ns;
  }

  const char* how_to_see_functions() const {
    return profile_.code.cpu_ns > 0 ? "`ranklap report --functions` shows its functions."
                                    : "profile.samples would show its functions.";
  }

  const Region& at(int index) const { return region_at(profile_, index); }
  std::string path_of(int index) const { return quoted_path(profile_.regions, index); }

  const Profile& profile_;
  const Causes& causes_;
  std::vector<Finding>& found_;
};

}  // namespace ranklap::command
