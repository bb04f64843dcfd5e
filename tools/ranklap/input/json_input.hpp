// Reads a JSON file one subtree at a time, so that memory does not grow with the size of the file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace ranklap::command {

inline constexpr std::size_t max_json_nesting = 64;
inline constexpr std::size_t max_values_in_subtree = 8'000'000;

// The message says why a file cannot be used, in words that follow its name, such as "is empty".
struct BadFile : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A JsonValue is one node of a subtree. A subtree is stored as an array in which each node is
// followed by its descendants. The accessors throw a BadFile that names the node's place.
struct JsonValue {
  enum class Type : unsigned char { null, boolean, integer, real, text, object, array };

  class Iterator {
   public:
    explicit Iterator(const JsonValue* at) : at_(at) {}
    const JsonValue& operator*() const { return *at_; }
    void operator++() { at_ += at_->size; }
    bool operator!=(const Iterator& other) const { return at_ != other.at_; }

   private:
    const JsonValue* at_;
  };

  struct Children {
    const JsonValue& parent;
    Iterator begin() const { return Iterator{&parent + 1}; }
    Iterator end() const { return Iterator{&parent + parent.size}; }
  };

  Children members() const;
  Children elements() const;
  // A member that is null counts as absent.
  const JsonValue* find(std::string_view name) const;
  const JsonValue& at(std::string_view name) const;

  bool boolean() const;
  const std::string& text() const;
  double real() const;
  // Also accepts 9000.0 and 9e3, which is how some editors save a whole number.
  std::int64_t integer(std::int64_t least, std::int64_t most) const;

  // Throws a BadFile in which `complaint` follows the place, as in "regions[3].calls must be an
  // object".
  [[noreturn]] void reject(std::string_view complaint) const;

  Type type = Type::null;
  std::size_t size = 1;           // the number of nodes in its subtree, itself included
  std::size_t parent_offset = 0;  // the distance back to its parent; 0 for the root
  std::int64_t whole = 0;
  double number = 0;
  std::string key;
  std::string characters;  // a string's text, or a real number as it was written
};

enum class Take { nothing, whole, each_element, stop };

// For each member of the file's outermost object, asks `wanted` what to do with it, and passes each
// subtree to `take`. A file that holds no object has no members. Throws BadFile.
void read_json_file(const std::string& path, const std::function<Take(std::string_view)>& wanted,
                    const std::function<void(const JsonValue&)>& take);

}  // namespace ranklap::command
