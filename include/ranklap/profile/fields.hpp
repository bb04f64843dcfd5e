// Each structure of a profile has one list of its fields, beside its definition:
//
//   template <class Field>
//   void list_fields(const Field& field, Type<Problem>) {
//     field(&Problem::count, {"count", as::required}, by::sum);
//   }
//
// A line gives the member, its name and form in JSON, and the rule by which two ranks' values are
// merged. The encoding, the JSON writer and reader, the checks, the size and the merge all follow
// the list. A list is a template, so that a program compiles only the uses that it makes of it.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

// The forms of a field in JSON. By default it is always written, a reader does not insist on it,
// and a number is not negative. The form of a list or map also applies to its elements.
namespace as {
inline constexpr unsigned required = 1U << 0U;          // a file without it is damaged
inline constexpr unsigned sparse = 1U << 1U;            // left out if zero, false or empty
inline constexpr unsigned with_previous = 1U << 2U;     // left out if the previous field is empty
inline constexpr unsigned without_previous = 1U << 3U;  // left out unless that is empty
inline constexpr unsigned inlined = 1U << 4U;           // its fields join the enclosing object
inline constexpr unsigned custom = 1U << 5U;  // the structure's overloads write and read it
inline constexpr unsigned line = 1U << 6U;    // starts a line
inline constexpr unsigned lines = 1U << 7U;   // each element starts a line
inline constexpr unsigned hex = 1U << 8U;     // hexadecimal text
inline constexpr unsigned any_sign = 1U << 9U;
inline constexpr unsigned or_none = 1U << 10U;  // -1 is its empty value, written as null
inline constexpr unsigned id = 1U << 11U;       // an int that may exceed the highest rank
inline constexpr unsigned positive = 1U << 12U;
inline constexpr unsigned rank = 1U << 13U;        // one of Profile::ranks
inline constexpr unsigned rank_count = 1U << 14U;  // from 1 to the number of those
}  // namespace as

// How two ranks' values of a field are merged. A structure that is never merged needs no rules.
enum class MergeRule { sum, min, max, parts, key, hand, dropping };

template <MergeRule rule>
using By = std::integral_constant<MergeRule, rule>;

namespace by {
inline constexpr By<MergeRule::sum> sum{};
inline constexpr By<MergeRule::min> min{};
inline constexpr By<MergeRule::max> max{};
inline constexpr By<MergeRule::parts> parts{};        // field by field, or element by element
inline constexpr By<MergeRule::key> key{};            // equal on both sides
inline constexpr By<MergeRule::hand> hand{};          // depends on other fields
inline constexpr By<MergeRule::dropping> dropping{};  // of one rank only, and so not encoded
}  // namespace by

template <class... Rule>
inline constexpr bool is_dropped = ((Rule::value == MergeRule::dropping) || ...);

// Words names the values of an enum or a bool. A reader takes an unknown word for the first.
struct Words {
  constexpr Words() = default;
  template <std::size_t count>
  constexpr Words(const std::array<std::string_view, count>& all)
      : first(all.data()), size(count) {}

  const std::string_view* first = nullptr;
  std::size_t size = 0;
};

struct JsonField {
  const char* name = "";
  unsigned form = 0;
  Words words{};

  bool is(unsigned any_of) const { return (form & any_of) != 0; }
};

template <class T>
struct Type {};

// Calls field(member pointer, JsonField, rule if any) for each field of T. The callers that run for
// each region of a flush are flattened, so that a list becomes straight code even at -Og.
template <class T, class Field>
void for_each_field(const Field& field) {
  list_fields(field, Type<T>{});
}

// Strings, lists and maps are containers.
template <class T, class = void>
inline constexpr bool is_container = false;
template <class T>
inline constexpr bool is_container<T, std::void_t<typename T::allocator_type>> = true;

template <class T>
bool is_empty(const T& value, const JsonField& field) {
  if constexpr (std::is_signed_v<T>) return value == (field.is(as::or_none) ? -1 : 0);
  if constexpr (std::is_scalar_v<T>) return value == T{};
  if constexpr (is_container<T>) return value.empty();
  return false;
}

// Follows the fields of one object in their order, for those that depend on the previous one.
class FieldPresence {
 public:
  bool applies(const JsonField& field) const {
    return !field.is(was_empty_ ? as::with_previous : as::without_previous);
  }

  template <class T>
  void note(const T& value, const JsonField& field) {
    if (!field.is(as::with_previous | as::without_previous)) was_empty_ = is_empty(value, field);
  }

 private:
  bool was_empty_ = false;
};

// In JSON, a row is a list of its fields' values, and any other structure is an object.
template <class T>
inline constexpr bool is_row = false;

// A list is sorted, and has each key once, if key_of(element, Key{}) gives its elements a key.
struct Key {};

template <class T>
void key_of(const T&, Key) = delete;
inline int key_of(int rank, Key) { return rank; }  // A list of ints is one of ranks.

template <class T, class = void>
inline constexpr bool has_key = false;
template <class T>
inline constexpr bool has_key<T, std::void_t<decltype(key_of(std::declval<T>(), Key{}))>> = true;

struct KeyLess {
  template <class T>
  bool operator()(const T& a, const T& b) const {
    return key_of(a, Key{}) < key_of(b, Key{});
  }
};

}  // namespace ranklap::detail
