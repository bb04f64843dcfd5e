// Combines the values of different ranks, by the rules in their lists of fields. Neither order nor
// grouping changes a result.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <ranklap/profile/profile.hpp>

namespace ranklap::detail {

// Adds without undefined overflow, because numbers from a file may be anything.
template <class Integer>
void add_wrapping(Integer& into, Integer amount) {
  static_cast<void>(__builtin_add_overflow(into, amount, &into));
}

// Merges every field but those that are merged by hand.
template <class T>
void merge_fields(T& into, const T& from);

template <class T>
void combine(T& into, const T& from) {
  if constexpr (!std::is_same_v<T, int>) merge_fields(into, from);  // A rank is its own key.
}

// Ties go to the lowest rank.
inline void combine(Spread& into, const Spread& from) {
  if (from.min < into.min || (from.min == into.min && from.min_rank < into.min_rank)) {
    into.min = from.min;
    into.min_rank = from.min_rank;
  }
  if (from.max > into.max || (from.max == into.max && from.max_rank < into.max_rank)) {
    into.max = from.max;
    into.max_rank = from.max_rank;
  }
  merge_fields(into, from);
}

inline void combine(Measure& into, const Measure& from) {
  if (into.rank_count == 0) {
    into = from;
  } else {
    merge_fields(into, from);
  }
}

inline void combine(Problem& into, const Problem& from) {
  if (from.rank < into.rank) into.message = from.message;
  merge_fields(into, from);
}

// Hosts may have one file under different paths. The first in the alphabet is kept.
inline void combine(CodeFile& into, const CodeFile& from) {
  if (from.path < into.path) into = from;
}

// The result is known only if both sides are.
template <class T>
void combine(std::optional<T>& into, const std::optional<T>& from) {
  if (!into || !from) return into.reset();
  combine(*into, *from);
}

// Unites two sorted lists, and combines elements that have the same key.
template <class T>
[[gnu::noinline]] void combine(std::vector<T>& into, const std::vector<T>& from) {
  if (from.empty()) return;
  constexpr KeyLess less;
  std::vector<T> added;
  auto mine = into.begin();
  for (const T& theirs : from) {
    mine = std::lower_bound(mine, into.end(), theirs, less);
    if (mine == into.end() || less(theirs, *mine)) {
      added.push_back(theirs);
    } else {
      combine(*mine, theirs);
    }
  }
  // Filling from the end moves no old element if the new ones come last, as they mostly do.
  std::size_t old = into.size();
  into.resize(old + added.size());
  for (std::size_t left = added.size(); left > 0;) {
    T& last = into[old + left - 1];
    last = std::move(old > 0 && less(added[left - 1], into[old - 1]) ? into[--old] : added[--left]);
  }
}

template <class T>
[[gnu::noinline]] void drop(T& value) {
  value = T{};
}

template <class T, MergeRule rule>
void merge_value(T& into, const T& from, By<rule> /*unused*/) {
  if constexpr (rule == MergeRule::sum && std::is_integral_v<T>) {
    add_wrapping(into, from);
  } else if constexpr (rule == MergeRule::sum) {
    into += from;
  } else if constexpr (rule == MergeRule::min) {
    if (from < into) into = from;
  } else if constexpr (rule == MergeRule::max) {
    if (into < from) into = from;
  } else if constexpr (rule == MergeRule::parts) {
    combine(into, from);
  } else if constexpr (rule == MergeRule::dropping) {
    drop(into);
  }
}

// The rule of a map is that of its values.
template <class T, MergeRule rule, class = std::enable_if_t<rule != MergeRule::hand>>
[[gnu::noinline]] void merge_value(std::map<std::string, T>& into,
                                   const std::map<std::string, T>& from, By<rule> by) {
  for (const auto& [key, value] : from) {
    const auto [mine, is_new] = into.try_emplace(key, value);
    if (!is_new) merge_value(mine->second, value, by);
  }
}

template <class T>
[[gnu::flatten]] void merge_fields(T& into, const T& from) {
  for_each_field<T>([&](auto member, const JsonField& /*unused*/, auto rule) {
    merge_value(into.*member, from.*member, rule);
  });
}

inline void merge_ranks(std::vector<int>& into, const std::vector<int>& from) {
  combine(into, from);
}

inline void add_problem(std::vector<Problem>& problems, const Problem& problem) {
  combine(problems, {problem});
}

}  // namespace ranklap::detail
