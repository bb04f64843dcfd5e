// Writes as much JSON as ranklap's formats need, so that the headers depend on no library.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include <ranklap/base/text.hpp>
#include <ranklap/base/utf8.hpp>

namespace ranklap::detail {

// Appends `text` as a JSON string. Invalid UTF-8 becomes the text \xNN.
inline void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  while (!text.empty()) {
    const CodePoint point = first_code_point(text);
    if (point.size == 0) {
      out += "\\\\x";
      append_hex(out, static_cast<unsigned char>(text.front()), 2);
    } else if (is_control(point.value)) {
      out += "\\u";
      append_hex(out, point.value, 4);
    } else {
      if (point.value == '"' || point.value == '\\') out += '\\';
      out.append(text.data(), point.size);
    }
    text.remove_prefix(point.size == 0 ? 1 : point.size);
  }
  out += '"';
}

// Appends to a string and places the commas: json.open('{').field("a", 1).close('}').
class JsonWriter {
 public:
  explicit JsonWriter(std::string& out) : out_(out) {}

  JsonWriter& open(char bracket) {
    separate();
    out_ += bracket;
    needs_comma_ = false;
    return *this;
  }

  JsonWriter& close(char bracket) {
    out_ += bracket;
    needs_comma_ = true;
    return *this;
  }

  JsonWriter& key(std::string_view name) {
    text(name);
    out_ += ": ";
    needs_comma_ = false;
    return *this;
  }

  // The next key or element starts a line.
  JsonWriter& line() {
    new_line_ = true;
    return *this;
  }

  // Writes text that is JSON already, such as "null".
  JsonWriter& raw(std::string_view json) {
    separate();
    out_ += json;
    return *this;
  }

  // Writes a number that may not fit an integer. Its ".0" makes readers take it for floating-point.
  JsonWriter& whole(double number) {
    raw(Numeral{number, 0}.text());
    out_ += ".0";
    return *this;
  }

  // Writes text, a bool or an integer. Write a fraction with raw(fixed(value, decimals)).
  template <class T>
  JsonWriter& value(const T& value) {
    static_assert(!std::is_floating_point_v<T>);
    if constexpr (std::is_same_v<T, bool>) {
      return raw(value ? "true" : "false");
    } else if constexpr (std::is_integral_v<T>) {
      return raw(Numeral{value}.text());
    } else {
      return text(value);
    }
  }

  template <class T>
  JsonWriter& field(std::string_view name, const T& content) {
    return key(name).value(content);
  }

 private:
  JsonWriter& text(std::string_view content) {
    separate();
    append_json_string(out_, content);
    return *this;
  }

  void separate() {
    if (needs_comma_) out_ += new_line_ ? "," : ", ";
    if (new_line_) out_ += "\n ";
    needs_comma_ = true;
    new_line_ = false;
  }

  std::string& out_;
  bool needs_comma_ = false;
  bool new_line_ = false;
};

}  // namespace ranklap::detail
