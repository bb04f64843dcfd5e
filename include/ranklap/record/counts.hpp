// A count is an amount of work that the program gives to a region, such as the cells that it has
// updated. An annotated operator new may be the caller, so only the printing of a mistake uses it.
#pragma once

#include <algorithm>
#include <cstdint>

#include <ranklap/base/floating_point.hpp>
#include <ranklap/base/metric_names.hpp>
#include <ranklap/record/limits.hpp>

namespace ranklap::detail {

// A report cuts totals to half of this, so cutting an amount to it is no further loss.
inline constexpr double largest_amount = 0x1p63;

// Returns whether the amount is from +0 to largest_amount.
inline bool is_usual_amount(double amount) noexcept {
  return bits_of(amount) <= bits_of(largest_amount);
}

inline Label label_of_count(const Site& site) noexcept { return site.label; }
inline Label label_of_count(const Label& label) noexcept { return label; }

inline bool has_name(const CountTotal& total, const Site& site) noexcept {
  return total.name == relaxed(site.name);  // The pointer is only compared.
}

inline bool has_name(const CountTotal& total, const Label& label) noexcept {
  return same_text(*total.name, label);
}

// Adds to a count that the node has already. Returns false if it has none of that name. The loads
// are relaxed, since only the calling thread writes to the node.
template <class SiteOrLabel>
[[gnu::always_inline]] inline bool add_to_known_count(PathNode& node, const SiteOrLabel& name,
                                                      double amount) noexcept {
  const NodeExtra* extra = node.extra.load(std::memory_order_relaxed);
  CountTotal* total = extra == nullptr ? nullptr : extra->counts.load(std::memory_order_relaxed);
  while (total != nullptr && !has_name(*total, name)) total = total->next;
  if (total == nullptr) return false;
  total->amount.add(amount);
  return true;
}

// Counts holds the names of a process's counts, and handles all but the usual case of adding one.
class Counts {
 public:
  Counts(const Limits& limits, const ProblemLog& log) : limits_(limits), log_(log) {}

  // A count that the node has already takes no lock, since OpenMP's workers may all come here.
  template <class SiteOrLabel>
  void add(ThreadLane& lane, PathNode& node, SiteOrLabel& given, double amount) noexcept {
    // Even a comparison of doubles can raise a flag, so this looks at the bits.
    constexpr std::uint64_t sign = std::uint64_t{1} << 63U;
    if (!is_finite(amount) || bits_of(amount) > sign) {
      return log_.note_bad_amount(name_in_message(label_of_count(given)),
                                  is_finite(amount) ? "negative" : "infinite or not a number");
    }
    amount = from_bits(std::min(bits_of(amount) & ~sign, bits_of(largest_amount)));
    if (add_to_known_count(node, given, amount)) return;
    const Name* name = stored_name(given);
    if (name == nullptr || add_to_known_count(node, *name, amount)) return;
    if (!has_room_for_path(0) || !lane.add_count(node, *name, amount))
      log_.note_dropped(Dropped::count);
  }

 private:
  // These three return null after reporting why the count is left out.
  const Name* stored_name(Site& site) noexcept {
    // This needs acquire and release, since another thread may have made the name.
    const Name* name = acquire(site.name);
    // A program has only so many literal names, and a flood of others must not crowd them out.
    if (name == nullptr) name = intern(site.label, SIZE_MAX);
    if (name != nullptr && relaxed(site.name) == nullptr) release(site.name, name);
    return name;
  }

  const Name* stored_name(const Label& given) noexcept {
    return intern(given, limits_.counts.load(std::memory_order_relaxed));
  }

  const Name* intern(const Label& given, std::size_t most) noexcept {
    const Label label = cut_to(given, limits_.name.load(std::memory_order_relaxed));
    if (label.size < given.size) log_.note_long_name(given);
    if (label.size == 0 || is_metric(text_of(label))) {
      log_.note(problem::bad_count_name,
                {"the count \"", name_in_message(label), "\" has ",
                 label.size == 0 ? "an empty name" : "the name of one of ranklap's own metrics",
                 "; left it out. Give it another name."});
      return nullptr;
    }
    const bool has_room = has_room_for_path(label.size);
    const Name* name = names_.intern(label, has_room ? most : 0);
    if (name != nullptr) return name;
    if (names_.size() < most) {
      log_.note_dropped(Dropped::count);
    } else {
      log_.note(problem::max_counts,
                {"the count \"", name_in_message(label),
                 "\" is past the limit max_counts; left out counts with new names. Keep indices "
                 "out of names, or raise max_counts."});
    }
    return nullptr;
  }

  static bool is_metric(std::string_view name) noexcept {
    return known_metrics.find(name) != nullptr || is_built_in_metric(name);
  }

  const Limits& limits_;
  const ProblemLog& log_;
  Names names_;
};

}  // namespace ranklap::detail
