// Compiles a POSIX extended regular expression. It also takes GNU's \w, \W, \s, \S, \b, \B, \< and
// \>, and the \d, \D and (?: ) that people bring from other dialects.
#pragma once

#include <algorithm>
#include <array>
#include <cwctype>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/profile/regex/program.hpp>

namespace ranklap::detail::regex {

inline constexpr std::size_t max_length = 1000;
inline constexpr std::size_t max_steps = 10'000;  // A counted repeat copies the steps it repeats.

struct Compiled {
  Program program;
  std::string error;  // empty if the expression is valid
};

class Compiler {
 public:
  explicit Compiler(std::string_view text) : rest_(text) {}

  Compiled compile() && {
    if (rest_.size() > max_length)
      fail(concat({"it is longer than ", max_length, " bytes; write several shorter ones"}));
    while (!rest_.empty()) read_item();
    if (groups_.size() > 1) fail("a parenthesis is not closed");
    close_group();
    check_size(steps_.size());
    return {{std::move(steps_), std::move(sets_)}, std::move(error_)};
  }

 private:
  using Kind = Step::Kind;
  static constexpr std::size_t unlimited = SIZE_MAX;

  // This is an open parenthesis, or the whole expression. Its numbers are indices of steps.
  struct Group {
    std::size_t start = 0;
    std::size_t last_alternative = 0;
    std::vector<std::size_t> exits{};  // These jumps end the earlier alternatives.
  };

  // Keeps the first error, and ends the reading.
  void fail(std::string_view error) {
    if (error_.empty()) error_ = error;
    rest_ = {};
  }

  bool check_size(std::size_t steps) {
    if (steps > max_steps) fail("it repeats too much; write * or + in place of large counts");
    return steps <= max_steps;
  }

  bool accept(std::string_view text) {
    const bool found = starts_with(rest_, text);
    if (found) rest_.remove_prefix(text.size());
    return found;
  }

  void read_item() {
    const Character c = take_character(rest_);
    if (c == '*' || c == '+') return repeat(c == '+' ? 1 : 0, unlimited);
    if (c == '?') return repeat(0, 1);
    if (c == '{') return read_counted_repeat();
    if (c == '|') return begin_alternative();
    if (c == '(') return open_group();
    if (c == ')' && groups_.size() > 1) return close_group();
    if (c == '^' || c == '$') return add_anchor(c);
    if (c == '\\') return read_escape();
    if (c == '[') return read_brackets();
    add_set(c == '.' ? CharacterSet{{}, {}, true} : CharacterSet{{{c, c}}, {}});
  }

  void add_set(CharacterSet set) {
    repeatable_ = steps_.size();
    steps_.push_back({Kind::character, static_cast<int>(sets_.size())});
    sets_.push_back(std::move(set));
  }

  void add_anchor(Character anchor) {
    repeatable_.reset();
    steps_.push_back({Kind::anchor, static_cast<int>(anchor)});
  }

  void open_group() {
    accept("?:");
    repeatable_.reset();
    groups_.push_back({steps_.size(), steps_.size()});
  }

  void begin_alternative() {
    Group& group = groups_.back();
    steps_.insert(steps_.begin() + static_cast<std::ptrdiff_t>(group.last_alternative),
                  {Kind::branch, static_cast<int>(steps_.size() - group.last_alternative) + 2});
    group.exits.push_back(steps_.size());
    steps_.push_back({Kind::jump, 0});
    group.last_alternative = steps_.size();
    repeatable_.reset();
  }

  void close_group() {
    for (const std::size_t exit : groups_.back().exits)
      steps_[exit].value = static_cast<int>(steps_.size() - exit);
    repeatable_ = groups_.back().start;
    groups_.pop_back();
  }

  std::optional<std::size_t> read_count() {
    std::optional<std::size_t> count;
    for (; !rest_.empty() && is_digit(rest_[0]); rest_.remove_prefix(1)) {
      const auto digit = static_cast<std::size_t>(rest_[0] - '0');
      count = std::min(count.value_or(0) * 10 + digit, max_steps + 1);
    }
    return count;
  }

  void read_counted_repeat() {
    const std::optional<std::size_t> least = read_count();
    const std::optional<std::size_t> most = accept(",") ? read_count().value_or(unlimited) : least;
    if (!most || *most < least.value_or(0) || !accept("}"))
      return fail("a count must look like {3}, {3,} or {3,5}");
    repeat(least.value_or(0), *most);
  }

  void repeat(std::size_t least, std::size_t most) {
    if (!repeatable_) return fail("*, +, ? or { has nothing before it to repeat");
    const std::vector<Step> body(steps_.begin() + static_cast<std::ptrdiff_t>(*repeatable_),
                                 steps_.end());
    const std::size_t copies = most == unlimited ? std::max<std::size_t>(least, 1) : most;
    if (!check_size(*repeatable_ + copies * (body.size() + 1))) return;
    const auto size = static_cast<int>(body.size());
    steps_.resize(*repeatable_);
    for (std::size_t copy = 0; copy < copies; ++copy) {
      if (copy >= least) steps_.push_back({Kind::branch, size + 1});
      steps_.insert(steps_.end(), body.begin(), body.end());
    }
    if (most == unlimited) steps_.push_back({Kind::branch, -size});
  }

  // Returns the class that a backslash and this letter stand for, or null.
  static CharacterClass class_of_letter(Character c) {
    if (c == 'd') return iswdigit;
    if (c == 's') return iswspace;
    return c == 'w' ? is_word_character : nullptr;
  }

  void read_escape() {
    const Character c = take_character(rest_);
    if (c == no_character) return fail("it ends with a backslash");
    if (c >= '1' && c <= '9') {
      return fail(concat({"a back-reference such as \\", c - '0',
                          " can take unbounded time to match; list the alternatives with |"}));
    }
    if (c == '<' || c == '>' || c == 'b' || c == 'B') return add_anchor(c);
    if (c == '`' || c == '\'') return add_anchor(c == '`' ? '^' : '$');
    const bool is_negated = c == 'D' || c == 'S' || c == 'W';
    if (const CharacterClass found = class_of_letter(is_negated ? c - 'A' + 'a' : c))
      return add_set({{}, {found}, is_negated});
    add_set({{{c, c}}, {}});
  }

  // Reads the rest of a class such as [:alpha:].
  void read_named_class(CharacterSet& set) {
    const std::array<std::pair<std::string_view, CharacterClass>, 12> classes{{
        {"alnum:]", iswalnum},
        {"alpha:]", iswalpha},
        {"blank:]", iswblank},
        {"cntrl:]", iswcntrl},
        {"digit:]", iswdigit},
        {"graph:]", iswgraph},
        {"lower:]", iswlower},
        {"print:]", iswprint},
        {"punct:]", iswpunct},
        {"space:]", iswspace},
        {"upper:]", iswupper},
        {"xdigit:]", iswxdigit},
    }};
    for (const auto& [name, has] : classes) {
      if (accept(name)) return set.classes.push_back(has);
    }
    fail("[: must begin a class such as [:alpha:] or [:digit:]");
  }

  // Reads one character inside brackets. POSIX also lets it be written as [.c.] or [=c=].
  Character read_listed_character() {
    const std::string_view closing = accept("[.") ? ".]" : accept("[=") ? "=]" : "";
    const Character c = take_character(rest_);
    if (!accept(closing)) fail("[. .] and [= =] must hold one character");
    return c;
  }

  void read_brackets() {
    CharacterSet set;
    set.is_negated = accept("^");
    do {
      if (rest_.empty()) return fail("a bracket is not closed");
      if (accept("[:")) {
        read_named_class(set);
      } else if (rest_.size() > 1 && rest_[0] == '\\' &&
                 class_of_letter(static_cast<unsigned char>(rest_[1])) != nullptr) {
        rest_.remove_prefix(1);
        set.classes.push_back(class_of_letter(take_character(rest_)));
      } else {
        const Character first = accept("\\\\") ? '\\' : read_listed_character();
        const bool is_range = !starts_with(rest_, "-]") && accept("-");
        set.ranges.emplace_back(first, is_range ? read_listed_character() : first);
        if (set.ranges.back().second < first) fail("a range in brackets runs backwards");
      }
    } while (!accept("]"));
    add_set(std::move(set));
  }

  std::string_view rest_;
  std::vector<Step> steps_;
  std::vector<CharacterSet> sets_;
  std::vector<Group> groups_{Group{}};
  std::optional<std::size_t> repeatable_;  // the first step of what a repeat applies to
  std::string error_;
};

}  // namespace ranklap::detail::regex
