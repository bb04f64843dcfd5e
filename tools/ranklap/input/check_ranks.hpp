// Checks that a profile speaks only of the ranks that it lists. Whatever shows or adds up profiles
// relies on that.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <ranklap/profile/merge.hpp>
#include <ranklap/profile/profile.hpp>

#include "input/read_fields.hpp"
#include "text.hpp"

namespace ranklap::command {

class RankChecker {
 public:
  // Throws a BadFile that names the first field that is wrong.
  static void check(Profile& profile) {
    for (const int rank : profile.missing_ranks) {
      if (detail::has_rank(profile.ranks, rank))
        throw BadFile{
            concat({"is damaged: rank ", rank, R"( is in both "ranks" and "missing_ranks")"})};
    }
    const RankChecker checker{profile.ranks};
    checker.check(profile, {}, {});
    checker.check(profile.regions, {}, {nullptr, "regions"});
  }

 private:
  struct Place {
    const Place* outer = nullptr;
    std::string_view name{};
    std::optional<std::size_t> index{};  // in a list of objects
    bool is_last = false;                // a list of ranks, whose elements are not named
  };

  explicit RankChecker(const std::vector<int>& ranks) : ranks_(ranks) {}

  [[noreturn]] static void reject(const Place& place, std::string_view verb, int number) {
    std::string object;
    std::string field;
    for (const Place* at = &place; at != nullptr; at = at->outer) {
      if (at->is_last) object = field = "";
      if (at->index) object.insert(0, concat({"[", *at->index, "]"}));
      if (!at->name.empty()) (object.empty() ? field : object).insert(0, concat({".", at->name}));
    }
    throw BadFile{
        concat({"is damaged: ", object.empty() ? "it" : printable(object.substr(1)),
                R"( has ranks that "ranks" lacks: )", printable(field.substr(1)), verb, number})};
  }

  template <class T>
  void check([[maybe_unused]] T& value, [[maybe_unused]] const JsonField& field,
             [[maybe_unused]] const Place& place) const {
    if constexpr (std::is_same_v<T, int>) {
      if (field.is(as::rank) && value >= 0 && !detail::has_rank(ranks_, value))
        reject(place, " names rank ", value);
      if (field.is(as::rank_count) && static_cast<std::size_t>(value) > ranks_.size())
        reject(place, " is ", value);
    } else if constexpr (std::is_class_v<T> && !std::is_same_v<T, std::string> &&
                         !std::is_same_v<T, ProcessState>) {
      if constexpr (std::is_same_v<T, Spread>) {
        // A spread that a file leaves out is all zeros, and a merge writes it so.
        if (value.min == 0 && value.min_rank == 0) value.min_rank = ranks_.front();
        if (value.max == 0 && value.max_rank == 0) value.max_rank = ranks_.front();
      }
      detail::for_each_field<T>([&](auto member, const JsonField& inner, auto... /*rule*/) {
        this->check(value.*member, inner, {&place, inner.is(as::inlined) ? "" : inner.name});
      });
    }
  }

  template <class T>
  void check(std::optional<T>& value, const JsonField& field, const Place& place) const {
    if (value) check(*value, field, place);
  }

  template <class T>
  void check(std::vector<T>& list, const JsonField& field, const Place& place) const {
    for (std::size_t i = 0; i < list.size(); ++i) {
      check(list[i], field,
            field.is(as::rank) ? Place{&place, {}, {}, true} : Place{&place, {}, i});
    }
  }

  template <class T>
  void check(std::map<std::string, T>& map, const JsonField& field, const Place& place) const {
    for (auto& [key, value] : map) check(value, field, {&place, key});
  }

  const std::vector<int>& ranks_;
};

}  // namespace ranklap::command
