// Gives regions their short and full names, and chooses which of the two each one shows.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/record/full_names.hpp>

namespace ranklap::detail {

// RegionNames is a recorded name as the text of a report.
struct RegionNames {
  explicit RegionNames(const Label& stored_name)
      : RegionNames(stored_name, short_label(stored_name)) {}

  std::string_view key() const { return full_name.empty() ? short_name : full_name; }

  RegionKind kind;
  std::string short_name;
  std::string full_name;  // empty if the short name says all

 private:
  RegionNames(const Label& name, const Label& brief)
      : kind(brief.kind), short_name(valid_utf8({brief.text, brief.size})) {
    if (name.kind == function_kind) {
      full_name = valid_utf8({name.text, name.size});
    } else if (brief.size < name.size) {
      // The hash takes the place of the name's end, so that max_name holds unless it is tiny.
      const std::size_t room = hash_digits + 1;
      const Label start = brief.size >= 2 * room ? cut_to(brief, brief.size - room) : brief;
      full_name = concat({valid_utf8({start.text, start.size}), "#",
                          valid_utf8({name.text + name.size - hash_digits, hash_digits})});
    }
  }
};

inline void set_names(Region& region, RegionNames names) {
  region.name = std::move(names.short_name);
  region.other_name = std::move(names.full_name);
  region.shows_full_name = false;
}

inline void copy_names(Region& into, const Region& from) {
  into.name = from.name;
  into.other_name = from.other_name;
  into.shows_full_name = from.shows_full_name;
}

inline bool has_two_names(const Region& region) { return !region.other_name.empty(); }

// With mpi.sites, the full name of an MPI call's region says where the call was made.
inline std::string call_site_name(std::string_view call, std::string_view place) {
  return concat({call, " (", place, ")"});
}

inline bool is_call_site(const Region& region) {
  return region.kind == RegionKind::mpi && has_two_names(region) && !region.full_name().empty() &&
         region.full_name().back() == ')';
}

// Makes each region show its short name, unless a sibling has that name too or it is a call site.
inline void choose_names(std::vector<Region>& regions) {
  std::map<std::pair<int, std::string_view>, int> uses;
  for (const Region& region : regions) {
    if (has_two_names(region)) ++uses[{region.parent, region.short_name()}];
  }
  if (uses.empty()) return;
  for (const Region& region : regions) {
    const auto found = uses.find({region.parent, region.full_name()});
    if (found != uses.end()) ++found->second;
  }
  std::vector<Region*> to_change;  // The keys of `uses` point into the names.
  for (Region& region : regions) {
    if (!has_two_names(region)) continue;
    const bool is_shared = uses.at({region.parent, region.short_name()}) > 1;
    if ((is_shared || is_call_site(region)) != region.shows_full_name) to_change.push_back(&region);
  }
  for (Region* region : to_change) {
    region->name.swap(region->other_name);
    region->shows_full_name = !region->shows_full_name;
  }
}

// Returns whether two regions with one short name, from different runs, may be the same code.
// Release 0.1 saved no full names, and a lambda's line changes whenever its file is edited.
inline bool may_be_the_same(const Region& a, const Region& b) {
  const auto is_lambda = [](const Region& region) {
    return starts_with(region.full_name(), lambda_prefix);
  };
  const auto file_of = [](const Region& lambda) {
    return std::string_view{lambda.full_name()}.substr(0, lambda.full_name().rfind(':'));
  };
  return !has_two_names(a) || !has_two_names(b) ||
         (is_lambda(a) && is_lambda(b) && file_of(a) == file_of(b));
}

}  // namespace ranklap::detail
