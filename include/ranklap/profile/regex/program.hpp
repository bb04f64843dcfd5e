// A regular expression is compiled to a list of steps, and a name is matched by following all
// alternatives at once. That takes time in proportion to steps times characters, and memory in
// proportion to the steps. The C library's regcomp and regexec give no such bound.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cwctype>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/base/utf8.hpp>

namespace ranklap::detail::regex {

using Character = std::uint32_t;
using CharacterClass = int (*)(std::wint_t);

// It stands for the character before the first and after the last.
inline constexpr Character no_character = UINT32_MAX;

// Removes the first character from `text` and returns it. A byte that is not UTF-8 counts as one.
inline Character take_character(std::string_view& text) {
  if (text.empty()) return no_character;
  const CodePoint point = first_code_point(text);
  const Character character = point.size != 0 ? point.value : static_cast<unsigned char>(text[0]);
  text.remove_prefix(std::max<std::size_t>(point.size, 1));
  return character;
}

inline int is_word_character(std::wint_t c) { return c == '_' || std::iswalnum(c) != 0 ? 1 : 0; }

struct CharacterSet {
  std::vector<std::pair<Character, Character>> ranges;
  std::vector<CharacterClass> classes;
  bool is_negated = false;

  bool contains(Character c) const {
    const auto in_range = [&](const auto& range) { return range.first <= c && c <= range.second; };
    const auto in_class = [&](CharacterClass has) { return has(c) != 0; };
    return is_negated != (std::any_of(ranges.begin(), ranges.end(), in_range) ||
                          std::any_of(classes.begin(), classes.end(), in_class));
  }
};

struct Step {
  enum class Kind {
    character,  // It takes a character of the set with the index `value`.
    branch,     // It goes on both at the next step, and `value` steps further.
    jump,       // It goes on `value` steps further.
    anchor,     // It goes on at a position that fits the anchor `value`, one of ^$<>bB.
  };
  Kind kind;
  int value;
};

inline bool anchor_fits(int anchor, Character before, Character after) {
  if (anchor == '^') return before == no_character;
  if (anchor == '$') return after == no_character;
  const bool word_before = before != no_character && is_word_character(before) != 0;
  const bool word_after = after != no_character && is_word_character(after) != 0;
  if (word_before == word_after) return anchor == 'B';
  return anchor == 'b' || anchor == (word_after ? '<' : '>');
}

struct Program {
  std::vector<Step> steps;
  std::vector<CharacterSet> sets;

  // Returns whether the expression matches the whole name.
  bool matches(std::string_view name) const {
    std::vector<std::size_t> reached_at(steps.size() + 1, SIZE_MAX);
    std::vector<std::size_t> pending{0};
    std::vector<std::size_t> advanced;
    Character before = no_character;
    for (std::size_t position = 0; !pending.empty(); ++position) {
      const Character current = take_character(name);
      while (!pending.empty()) {
        const std::size_t index = pending.back();
        pending.pop_back();
        if (std::exchange(reached_at[index], position) == position) continue;
        if (index == steps.size()) {
          if (current == no_character) return true;
          continue;
        }
        const auto [kind, value] = steps[index];
        const auto number = static_cast<std::size_t>(value);  // Adding a negative one wraps back.
        if (kind == Step::Kind::character) {
          if (current != no_character && sets[number].contains(current))
            advanced.push_back(index + 1);
        } else if (kind == Step::Kind::anchor) {
          if (anchor_fits(value, before, current)) pending.push_back(index + 1);
        } else {
          if (kind == Step::Kind::branch) pending.push_back(index + 1);
          pending.push_back(index + number);
        }
      }
      pending.swap(advanced);
      before = current;
    }
    return false;
  }
};

}  // namespace ranklap::detail::regex
