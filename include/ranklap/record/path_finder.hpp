// Finds the node of a call path when the lane's guess was wrong. It adds the node at the path's
// first visit, and applies the limits on names, depth, paths and memory.
#pragma once

#include <cstdint>
#include <string_view>

#include <ranklap/record/clock.hpp>
#include <ranklap/record/limits.hpp>
#include <ranklap/record/overlaps.hpp>

namespace ranklap::detail {

inline void give_name(Site& site, const Name& name) noexcept {
  set_relaxed<const Site*>(stored(name).site, &site);
  release(site.name, &name);  // This pairs with the acquire in PathFinder::look_up().
}

class PathFinder {
 public:
  PathFinder(Names& names, const Limits& limits, const Clock& clock, const ProblemLog& log)
      : names_(names), limits_(limits), clock_(clock), log_(log) {}

  std::size_t name_limit() const noexcept { return limits_.name.load(std::memory_order_relaxed); }

  // These two return a child of the lane's open region, or null if memory has run out. For a
  // timer, they may return the one to repeat.
  [[gnu::noinline]] PathNode* look_up(ThreadLane& lane, const Label& label) const noexcept {
    return label.size <= name_limit() ? look_up(lane, label, nullptr)
                                      : look_up(lane, cut_and_warn(label).label(), nullptr);
  }

  [[gnu::noinline]] PathNode* look_up(ThreadLane& lane, Site& site) const noexcept {
    const Name* name = acquire(site.name);  // Another thread may have made the name.
    if (name == nullptr) {
      name = names_.intern(cut_and_warn(site.label).label());
      if (name == nullptr) {
        log_.note_out_of_memory();
        return nullptr;
      }
      give_name(site, *name);
    }
    return look_up(lane, *name, &stored(*name));
  }

  // Finds or adds another lane's path, as far as the limits allow, without counting any call. The
  // lane must have no region open.
  [[gnu::noinline]] PathNode* same_path_in(ThreadLane& lane, const PathNode& other) const noexcept {
    for (std::uint32_t depth = 1; depth <= other.depth; ++depth) {
      const PathNode* step = &other;
      while (step->depth > depth) step = &step->up();
      if (step->name->kind == RegionKind::overflow) break;
      PathNode* node = look_up(lane, *step->name, &stored(*step->name));
      if (node == nullptr || node->name != step->name) break;
      lane.move_to(*node);
    }
    PathNode* const found = lane.innermost_open();
    lane.move_to_root();
    return found;
  }

 private:
  CutName cut_and_warn(const Label& label) const noexcept {
    if (label.size > name_limit()) log_.note_long_name(label);
    return {label, name_limit()};
  }

  // Returns the child of the open region with that label, and adds it if need be. `name` is the
  // stored copy of the label, or null if the caller does not have it.
  [[gnu::noinline]] PathNode* look_up(ThreadLane& lane, const Label& label,
                                      const StoredName* name) const noexcept {
    if (lane.top().name->kind == RegionKind::overflow) {
      PathNode* const same = timer_to_repeat(lane, label, true);
      return same != nullptr ? same : &lane.placeholder();
    }
    PathNode* node = lane.find(label, name != nullptr ? name->text_hash : hash_of(label));
    if (node == nullptr) {
      if (PathNode* same = timer_to_repeat(lane, label, false)) return same;
      if (lane.top().depth >= limits_.depth.load(std::memory_order_relaxed)) {
        return overflow(lane, label, problem::max_depth, "(past max_depth)", "max_depth");
      }
      if (lane.path_count() >= limits_.paths.load(std::memory_order_relaxed)) {
        return overflow(lane, label, problem::max_paths, "(past max_paths)", "max_paths");
      }
      if (!has_room_for_path(name != nullptr ? 0 : label.size)) {
        return overflow(lane, label, problem::max_memory, "(past max_memory)", "max_memory");
      }
      node = add(lane, name != nullptr ? name : names_.intern(label));
    }
    if (node != nullptr) *lane.guess = node;
    return node;
  }

  // Returns the overflow node that counts a region past a limit. It is a child of the open region,
  // so that self times still add up.
  PathNode* overflow(ThreadLane& lane, const Label& past_limit, const char* kind,
                     std::string_view marker, std::string_view option) const noexcept {
    if (PathNode* same = timer_to_repeat(lane, past_limit, true)) return same;
    log_.note(kind,
              {"\"", name_in_message(past_limit), "\" is past the limit ", option,
               "; such regions are counted as \"", marker, "\". Raise ", option, " to see them."});
    const Label label{marker.data(), marker.size(), RegionKind::overflow};
    PathNode* node = lane.find(label, hash_of(label));
    return node != nullptr ? node : add(lane, names_.intern(label));
  }

  PathNode* add(ThreadLane& lane, const StoredName* name) const noexcept {
    PathNode* node = name == nullptr ? nullptr : lane.add(*name, clock_.now());
    // Without room for a path, this was an overflow node, whose problem has been counted.
    if (node == nullptr && has_room_for_path(0)) log_.note_out_of_memory();
    return node;
  }

  Names& names_;
  const Limits& limits_;
  const Clock& clock_;
  const ProblemLog& log_;
};

}  // namespace ranklap::detail
