// Treats a profile's flat list of regions as a tree, for look-up by path and depth-first order.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/base/buffers.hpp>
#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

// Finds regions by parent and full name, in a list that grows at its end.
class PathIndex {
 public:
  explicit PathIndex(const std::vector<Region>& regions) : regions_(regions) {
    reserve(regions.size());
  }

  // Makes room for that many regions.
  void reserve(std::size_t capacity) {
    std::size_t size = 16;
    while (size <= 2 * capacity) size *= 2;
    slots_.clear();
    resize_mapped(slots_, size);
    for (std::size_t i = 0; i < regions_.size(); ++i) {
      slot_of(regions_[i].parent, regions_[i].full_name()).region = static_cast<int>(i);
    }
  }

  // Returns the region's index. If it is new, that is regions.size(), and the caller appends it.
  int find_or_reserve(int parent, std::string_view name) {
    if (2 * regions_.size() >= slots_.size()) reserve(2 * regions_.size());
    Slot& slot = slot_of(parent, name);
    if (slot.region == no_parent) slot.region = static_cast<int>(regions_.size());
    return slot.region;
  }

  // Returns the index of that region, or no_parent.
  int find(int parent, std::string_view name) { return slot_of(parent, name).region; }

 private:
  struct Slot {
    int region = no_parent;
    std::uint32_t hash = 0;  // Comparing it first avoids reading the region, a likely cache miss.
  };

  Slot& slot_of(int parent, std::string_view name) {
    const std::uint32_t hash = static_cast<std::uint32_t>(std::hash<std::string_view>{}(name)) +
                               static_cast<std::uint32_t>(parent) * 0x9e3779b9U;
    for (std::size_t at = hash;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.region == no_parent) {
        slot.hash = hash;
        return slot;
      }
      if (slot.hash != hash) continue;
      const Region& region = regions_[static_cast<std::size_t>(slot.region)];
      if (region.parent == parent && region.full_name() == name) return slot;
    }
  }

  const std::vector<Region>& regions_;
  std::vector<Slot> slots_;
};

enum class SiblingOrder { as_visited, by_time };

struct TreeRow {
  std::size_t region;
  std::size_t depth;
};

// Fills `rows` and returns true if the regions are in depth-first order already, as they mostly
// are.
template <class Before>
bool fill_if_in_order(std::vector<TreeRow>& rows, const std::vector<Region>& regions,
                      const Before& before) {
  const auto at = [](int index) { return static_cast<std::size_t>(index); };
  for (std::size_t i = 0; i < regions.size(); ++i) {
    const int parent = regions[i].parent;
    int above = static_cast<int>(i) - 1;
    int sibling = no_parent;
    while (above != parent && above != no_parent)
      sibling = std::exchange(above, regions[at(above)].parent);
    if (above != parent || (sibling != no_parent && before(i, at(sibling)))) return false;
    rows[i] = {i, parent == no_parent ? 0 : rows[at(parent)].depth + 1};
  }
  return true;
}

// Lists every region once, with each parent directly before its descendants.
inline std::vector<TreeRow> depth_first(const std::vector<Region>& regions, SiblingOrder order) {
  const auto before = [&](std::size_t left, std::size_t right) {
    const Region& a = regions[left];
    const Region& b = regions[right];
    if (order == SiblingOrder::by_time && a.inclusive_ns.max != b.inclusive_ns.max) {
      return a.inclusive_ns.max > b.inclusive_ns.max;
    }
    if (a.first_rank != b.first_rank) return a.first_rank < b.first_rank;
    return a.first_visit != b.first_visit ? a.first_visit < b.first_visit : left < right;
  };
  std::vector<TreeRow> rows(regions.size());
  if (fill_if_in_order(rows, regions, before)) return rows;

  // Group g holds the children of region g - 1, from children[begin[g]] to children[begin[g + 1]].
  const auto group_of = [&](std::size_t i) {
    return static_cast<std::size_t>(regions[i].parent) + 1;
  };
  std::vector<std::size_t> begin(regions.size() + 3);
  for (std::size_t i = 0; i < regions.size(); ++i) ++begin[group_of(i) + 2];
  std::partial_sum(begin.begin(), begin.end(), begin.begin());
  std::vector<std::size_t> children(regions.size());
  for (std::size_t i = 0; i < regions.size(); ++i) children[begin[group_of(i) + 1]++] = i;

  // The unfilled end of `rows` serves as the stack of rows that are still to be visited.
  std::size_t stack_top = rows.size();
  for (std::size_t placed = 0, g = 0, depth = 0; placed < rows.size(); ++placed) {
    std::size_t* const first = children.data() + begin[g];
    std::size_t size = begin[g + 1] - begin[g];
    if (!std::is_sorted(first, first + size, before)) std::sort(first, first + size, before);
    while (size > 0) rows[--stack_top] = {first[--size], depth};
    const TreeRow row = rows[stack_top++];
    rows[placed] = row;
    g = row.region + 1;
    depth = row.depth + 1;
  }
  return rows;
}

// Puts the regions in depth-first order of first visit, which does not depend on the merge order.
inline void sort_regions(Profile& profile) {
  std::vector<Region>& regions = profile.regions;
  const std::vector<TreeRow> rows = depth_first(regions, SiblingOrder::as_visited);
  std::vector<std::size_t> new_index(regions.size());
  bool in_order = true;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    new_index[rows[i].region] = i;
    in_order = in_order && rows[i].region == i;
  }
  if (in_order) return;
  for (Region& region : regions) {
    if (region.parent == no_parent) continue;
    region.parent = static_cast<int>(new_index[static_cast<std::size_t>(region.parent)]);
  }
  for (std::size_t i = 0; i < regions.size(); ++i) {
    while (new_index[i] != i) {
      std::swap(regions[i], regions[new_index[i]]);
      std::swap(new_index[i], new_index[new_index[i]]);
    }
  }
}

}  // namespace ranklap::detail
