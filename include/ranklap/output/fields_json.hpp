// Writes any structure that has a list of fields as JSON. An overload of write_value() gives a type
// a shape of its own.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <ranklap/output/json_writer.hpp>
#include <ranklap/profile/process_state.hpp>

namespace ranklap::detail {

template <class T>
void write_members(JsonWriter& json, const T& object);

template <class T>
void write_value(JsonWriter& json, const T& value, const JsonField& field) {
  if constexpr (std::is_same_v<T, std::string>) {
    json.value(value);
  } else if constexpr (std::is_same_v<T, double>) {
    json.whole(value);
  } else if constexpr (std::is_enum_v<T>) {
    json.value(field.words.first[static_cast<std::size_t>(value)]);
  } else if constexpr (std::is_same_v<T, bool>) {
    field.words.size == 0 ? json.value(value) : json.value(field.words.first[value ? 1 : 0]);
  } else if constexpr (std::is_signed_v<T>) {
    field.is(as::or_none) && value == -1 ? json.raw("null") : json.value(value);
  } else if constexpr (std::is_unsigned_v<T>) {
    field.is(as::hex) ? json.value(hexadecimal(value)) : json.value(value);
  } else if (field.is(as::inlined)) {
    write_members(json, value);
  } else {
    write_members(json.open(is_row<T> ? '[' : '{'), value);
    json.close(is_row<T> ? ']' : '}');
  }
}

template <class T>
void write_value(JsonWriter& json, const std::vector<T>& list, const JsonField& field) {
  json.open('[');
  for (const T& element : list)
    write_value(field.is(as::lines) ? json.line() : json, element, field);
  json.close(']');
}

template <class T>
void write_value(JsonWriter& json, const std::map<std::string, T>& map, const JsonField& field) {
  json.open('{');
  for (const auto& [key, value] : map)
    write_value((field.is(as::lines) ? json.line() : json).key(key), value, field);
  json.close('}');
}

template <class T>
void write_member(JsonWriter& json, const T& value, const JsonField& field, bool has_key) {
  if (field.is(as::sparse) && is_empty(value, field)) return;
  if (field.is(as::line)) json.line();
  if (has_key && !field.is(as::inlined)) json.key(field.name);
  write_value(json, value, field);
}

template <class T>
void write_member(JsonWriter& json, const std::optional<T>& value, const JsonField& field,
                  bool has_key) {
  if (value) write_member(json, *value, field, has_key);
}

// Writes the fields without the brackets around them.
template <class T>
void write_members(JsonWriter& json, const T& object) {
  FieldPresence presence;
  for_each_field<T>([&](auto member, const JsonField& field, auto... /*rule*/) {
    if (field.is(as::custom)) return;
    if (presence.applies(field)) write_member(json, object.*member, field, !is_row<T>);
    presence.note(object.*member, field);
  });
}

template <class T>
void write_field(JsonWriter& json, std::string_view name, const T& value) {
  write_value(json.key(name), value, {});
}

}  // namespace ranklap::detail
