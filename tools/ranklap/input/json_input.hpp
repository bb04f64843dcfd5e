// Reads a JSON file piece by piece, so that memory does not follow the size of the file. Only
// json_input.cpp includes nlohmann/json, which is slow to compile.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace ranklap::command {

inline constexpr std::size_t most_json_nesting = 64;
inline constexpr std::size_t most_values_in_a_piece = 8'000'000;

// Why a file cannot be used, as words that follow its name: "is empty".
struct BadFile : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A value within a piece. A piece is one array of these, each followed by all that it contains.
// The accessors throw a BadFile that names the value's place.
struct JsonValue {
  enum class Type : unsigned char { null, truth, integer, real, text, object, array };

  class Iterator {
   public:
    explicit Iterator(const JsonValue* at) : at_(at) {}
    const JsonValue& operator*() const { return *at_; }
    void operator++() { at_ += at_->extent; }
    bool operator!=(const Iterator& other) const { return at_ != other.at_; }

   private:
    const JsonValue* at_;
  };

  struct Children {
    const JsonValue& parent;
    Iterator begin() const { return Iterator{&parent + 1}; }
    Iterator end() const { return Iterator{&parent + parent.extent}; }
  };

  Children members() const;
  Children elements() const;
  // A member that is null counts as absent.
  const JsonValue* find(std::string_view name) const;
  const JsonValue& at(std::string_view name) const;

  bool truth() const;
  const std::string& text() const;
  double real() const;
  // Also takes 9000.0 and 9e3, which is how some editors save a whole number.
  std::int64_t integer(std::int64_t least, std::int64_t most) const;

  // Throws: `complaint` follows the place, as in "regions[3].calls must be an object".
  [[noreturn]] void reject(std::string_view complaint) const;

  Type type = Type::null;
  std::size_t extent = 1;  // itself and all within it
  std::size_t up = 0;      // how far before it its parent is; 0 for the piece itself
  std::int64_t whole = 0;
  double number = 0;
  std::string key;
  std::string characters;  // of a text, or of a real as it was written
};

enum class Take { nothing, whole, each_element, stop };

// For each member of the file's outermost object, asks `wanted` what to do with it, and hands the
// pieces to `take`. A file that holds no object has no members. Throws BadFile.
void read_json_file(const std::string& path, const std::function<Take(std::string_view)>& wanted,
                    const std::function<void(const JsonValue&)>& take);

}  // namespace ranklap::command
