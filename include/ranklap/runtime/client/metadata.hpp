// Defines ranklap::metadata, with which a program adds its own metadata to the reports.
#pragma once

#include <array>
#include <cstdio>
#include <string>
#include <type_traits>

#include <ranklap/runtime/client/channel_manager.hpp>

namespace ranklap {
namespace detail {

// Formats a number with `digits` significant digits, as printf's %g does in the C locale.
inline std::string significant_digits_text(double value, int digits) {
  std::array<char, 48> buffer{};
  std::snprintf(buffer.data(), buffer.size(), "%.*g", digits, value);
  std::string text = buffer.data();
  const std::size_t point = text.find_first_not_of("0123456789+-einfa");
  if (point != std::string::npos)
    text.replace(point, text.find_first_of("0123456789", point) - point, ".");
  return text;
}

template <class Value>
std::string metadata_text(const Value& value) {
  if constexpr (std::is_same_v<Value, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::is_same_v<Value, char>) {
    return {value};
  } else if constexpr (std::is_integral_v<Value>) {
    return std::to_string(value);
  } else if constexpr (std::is_floating_point_v<Value>) {
    return significant_digits_text(static_cast<double>(value),
                                   std::is_same_v<Value, float> ? 7 : 15);
  } else {
    return std::string{label_of(value).text, label_of(value).size};
  }
}

}  // namespace detail

// Adds a string, number or bool to the metadata of every later report. Setting a key again replaces
// its value.
template <class Value>
void metadata(detail::OptionalName key, const Value& value) noexcept {
  detail::client::run_guarded([&] {
    const std::string text = detail::metadata_text(value);
    detail::client::call(&detail::RuntimeTable::set_metadata, detail::to_text(key.text()),
                         detail::to_text(text));
  });
}

}  // namespace ranklap
