// Reads any structure that has a list of fields from JSON, and throws a BadFile for a bad value. An
// overload of read_value() gives a type a shape of its own, or further checks.
#pragma once

#include <algorithm>
#include <charconv>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <ranklap/profile/fields.hpp>

#include "input/add_spreads.hpp"
#include "input/json_input.hpp"
#include "input/read_profile.hpp"
#include "text.hpp"

namespace ranklap::command {

using detail::JsonField;
namespace as = detail::as;

inline std::optional<std::uint64_t> parse_hex(std::string_view text) {
  std::uint64_t number = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number, 16);
  if (error != std::errc{} || stop != text.data() + text.size()) return std::nullopt;
  return number;
}

template <class Integer>
Integer integer_from(const JsonValue& json, const JsonField& field) {
  using Limits = std::numeric_limits<Integer>;
  if (field.is(as::hex)) {
    const std::optional<std::uint64_t> number = parse_hex(json.text());
    if (!number) json.reject("must be a hexadecimal number");
    return static_cast<Integer>(*number);
  }
  std::int64_t least = field.is(as::any_sign) ? static_cast<std::int64_t>(Limits::min()) : 0;
  auto most = static_cast<std::int64_t>(std::min<std::uint64_t>(Limits::max(), INT64_MAX));
  if (field.is(as::positive | as::rank_count)) least = 1;
  if (Limits::is_signed && !field.is(as::any_sign | as::id))
    most = std::is_same_v<Integer, int> ? highest_rank + least : std::min(most, max_amount);
  return static_cast<Integer>(json.integer(least, most));
}

inline std::ptrdiff_t word_from(const JsonValue& json, const detail::Words& words) {
  const std::string_view* const found =
      std::find(words.first, words.first + words.size, json.text());
  return found == words.first + words.size ? 0 : found - words.first;
}

template <class T>
void read_fields(const JsonValue& json, T& object);
template <class T>
void read_row(const JsonValue& json, T& row, std::size_t skipped = 0);

template <class T>
void read_value(const JsonValue& json, T& value, [[maybe_unused]] const JsonField& field) {
  if constexpr (std::is_same_v<T, std::string>) {
    value = json.text();
  } else if constexpr (std::is_same_v<T, double>) {
    value = json.real();
    if (value < 0 || value > 1e30) json.reject("must be a number from 0 to 1e30");
  } else if constexpr (std::is_enum_v<T>) {
    value = static_cast<T>(word_from(json, field.words));
  } else if constexpr (std::is_same_v<T, bool>) {
    value = field.words.size == 0 ? json.boolean() : word_from(json, field.words) != 0;
  } else if constexpr (std::is_integral_v<T>) {
    value = integer_from<T>(json, field);
  } else if constexpr (detail::is_row<T>) {
    read_row(json, value);
  } else {
    read_fields(json, value);
  }
}

template <class T>
T value_from(const JsonValue& json, const JsonField& field = {}) {
  T value{};
  read_value(json, value, field);
  return value;
}

template <class T>
void read_value(const JsonValue& json, std::optional<T>& value, const JsonField& field) {
  read_value(json, value.emplace(), field);
}

template <class T>
void read_value(const JsonValue& json, std::vector<T>& list, const JsonField& field) {
  for (const JsonValue& element : json.elements()) read_value(element, list.emplace_back(), field);
  if constexpr (detail::has_key<T>) {
    constexpr detail::KeyLess less;
    if (!std::is_sorted(list.begin(), list.end(), less)) std::sort(list.begin(), list.end(), less);
    for (std::size_t i = 1; i < list.size(); ++i) {
      if (!less(list[i - 1], list[i])) json.reject("has the same entry twice");
    }
  }
}

template <class T>
void read_value(const JsonValue& json, std::map<std::string, T>& map, const JsonField& field) {
  for (const JsonValue& member : json.members()) map[member.key] = value_from<T>(member, field);
}

// A field that the JSON lacks keeps its value.
template <class T>
void read_fields(const JsonValue& json, T& object) {
  detail::FieldPresence presence;
  detail::for_each_field<T>([&](auto member, const JsonField& field, auto... /*rule*/) {
    if (field.is(as::custom) || (field.is(as::required) && !presence.applies(field))) return;
    const JsonValue* const value = field.is(as::inlined)    ? &json
                                   : field.is(as::required) ? &json.at(field.name)
                                                            : json.find(field.name);
    if (value != nullptr) read_value(*value, object.*member, field);
    presence.note(object.*member, field);
  });
}

// The caller reads the first `skipped` elements. Any past the last field are of a later release.
template <class T>
void read_row(const JsonValue& json, T& row, std::size_t skipped) {
  std::size_t size = skipped;
  detail::for_each_field<T>([&](auto /*member*/, const JsonField& field, auto... /*rule*/) {
    if (!field.is(as::custom)) ++size;
  });
  JsonValue::Iterator next = json.elements().begin();
  for (std::size_t i = 0; i < size; ++i, ++next) {
    if (!(next != json.elements().end())) json.reject(concat({"must hold ", size, " numbers"}));
  }
  next = json.elements().begin();
  for (; skipped > 0; --skipped) ++next;
  detail::for_each_field<T>([&](auto member, const JsonField& field, auto... /*rule*/) {
    if (field.is(as::custom)) return;
    read_value(*next, row.*member, field);
    ++next;
  });
}

}  // namespace ranklap::command
