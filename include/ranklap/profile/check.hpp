// Checks that a decoded profile has the shape that the merge and the writers rely on.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

struct ShapeCheck {
  std::size_t ranks;  // how many the profile has

  template <class T>
  [[gnu::flatten]] bool accepts(const T& value, const JsonField& field = {}) const {
    if constexpr (std::is_same_v<T, int>) {
      if (field.is(as::rank_count)) return value > 0 && static_cast<std::size_t>(value) <= ranks;
      return value > 0 || !field.is(as::positive);
    } else if constexpr (std::is_enum_v<T>) {
      return static_cast<std::size_t>(value) < field.words.size;
    } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
      return true;
    } else {
      bool is_valid = true;
      for_each_field<T>([&]([[maybe_unused]] auto member, const JsonField& inner, auto... rule) {
        if constexpr (!is_dropped<decltype(rule)...>)
          is_valid = is_valid && this->accepts(value.*member, inner);
      });
      return is_valid;
    }
  }

  template <class T>
  bool accepts(const std::optional<T>& value, const JsonField& field) const {
    return !value || accepts(*value, field);
  }

  template <class T>
  [[gnu::noinline]] bool accepts(const std::vector<T>& list, const JsonField& field) const {
    for (std::size_t i = 0; i < list.size(); ++i) {
      if (!accepts(list[i], field)) return false;
      if constexpr (has_key<T>) {
        if (i > 0 && !KeyLess{}(list[i - 1], list[i])) return false;
      }
    }
    if constexpr (std::is_same_v<T, int>) return list.empty() || list.front() >= 0;
    return true;
  }

  template <class T>
  [[gnu::noinline]] bool accepts(const std::map<std::string, T>& map,
                                 const JsonField& field) const {
    bool is_valid = true;
    for (const auto& entry : map) is_valid = is_valid && accepts(entry.second, field);
    return is_valid;
  }
};

// Returns whether a region is valid at that index of that profile.
inline bool is_well_formed(const Profile& profile, const Region& region, int index) {
  return region.parent >= no_parent && region.parent < index &&
         (!region.shows_full_name || !region.other_name.empty()) &&
         ShapeCheck{profile.ranks.size()}.accepts(region);
}

inline bool is_well_formed(const Profile& profile) {
  bool is_valid = !profile.ranks.empty() && ShapeCheck{profile.ranks.size()}.accepts(profile);
  int index = 0;
  for (const Region& region : profile.regions)
    is_valid = is_valid && is_well_formed(profile, region, index++);
  return is_valid;
}

}  // namespace ranklap::detail
