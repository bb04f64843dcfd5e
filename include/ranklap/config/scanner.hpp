// Splits a configuration string into words, quotes and parentheses.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include <ranklap/base/text.hpp>

namespace ranklap::detail {

class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  std::size_t position() const { return at_; }

  // Returns whether a quote or parenthesis was still open at the end of the text.
  bool is_unterminated() const { return unterminated_; }

  // Returns the next character after any spaces, or NUL at the end.
  char peek() {
    while (const std::size_t size = space_size()) at_ += size;
    return at_ < text_.size() ? text_[at_] : '\0';
  }

  bool at_end() {
    peek();
    return at_ >= text_.size();
  }

  bool accept(char c) {
    if (at_end() || text_[at_] != c) return false;
    ++at_;
    return true;
  }

  // Reads up to a space or one of ,=() that is neither quoted nor escaped.
  std::string word() {
    peek();
    std::string out;
    const std::size_t first = at_;
    while (at_ < text_.size() && space_size() == 0 && !is_delimiter(text_[at_])) {
      // An apostrophe inside a word is part of it.
      if (!((at_ == first || text_[at_] != '\'') && take_quoted(out)))
        take_character(out, ",=() \t\"'\\");
    }
    return out;
  }

  // Reads the text from just after an opening parenthesis up to the one that closes it.
  std::string balanced() {
    const std::size_t first = at_;
    for (int depth = 1; at_ < text_.size();) {
      std::string ignored;
      const bool starts_word =
          at_ == first || is_delimiter(text_[at_ - 1]) || text_[at_ - 1] == ' ';
      if (starts_word && take_quoted(ignored)) continue;
      const char c = text_[at_++];
      if (c == '\\' && at_ < text_.size()) ++at_;
      depth += c == '(' ? 1 : c == ')' ? -1 : 0;
      if (depth == 0) return std::string{text_.substr(first, at_ - 1 - first)};
    }
    unterminated_ = true;
    return std::string{text_.substr(first)};
  }

  // Reads words and the spaces between them, up to one of ,=().
  std::string phrase() {
    std::string out = word();
    for (std::size_t gap = at_; !at_end() && !is_delimiter(text_[at_]); gap = at_) {
      out += text_.substr(gap, at_ - gap);
      out += word();
    }
    return out;
  }

  // Returns the text, without the quotes if it is one quoted word.
  static std::string unquoted(std::string_view text) {
    Scanner scanner{text};
    std::string inside;
    const bool quoted =
        !scanner.at_end() && scanner.take_quoted(inside) && !scanner.is_unterminated();
    return quoted && scanner.at_end() ? inside : std::string{text};
  }

 private:
  static bool is_delimiter(char c) { return c == ',' || c == '=' || c == '(' || c == ')'; }

  bool looking_at(std::string_view what) const { return starts_with(text_.substr(at_), what); }

  // Returns the size of the space that comes next, or 0. Pasted text brings no-break spaces and
  // BOMs.
  std::size_t space_size() const {
    for (const std::string_view space :
         {" ", "\t", "\n", "\r", "\\\n", "\\\r\n", "\xc2\xa0", "\xef\xbb\xbf"}) {
      if (looking_at(space)) return space.size();
    }
    return 0;
  }

  // Copies one character. A backslash stays unless `escapable` follows, as regular expressions
  // need.
  void take_character(std::string& out, std::string_view escapable) {
    if (text_[at_] == '\\' && at_ + 1 < text_.size() &&
        escapable.find(text_[at_ + 1]) != std::string_view::npos) {
      ++at_;
    }
    out += text_[at_++];
  }

  bool take_quoted(std::string& out) {
    constexpr std::array<std::array<std::string_view, 2>, 4> quotes = {
        {{"\"", "\""},
         {"'", "'"},
         {"\xe2\x80\x9c", "\xe2\x80\x9d"},
         {"\xe2\x80\x98", "\xe2\x80\x99"}}};
    for (const auto& [opening, closing] : quotes) {
      if (!looking_at(opening)) continue;
      at_ += opening.size();
      while (at_ < text_.size() && !looking_at(closing)) take_character(out, "\"'\\");
      unterminated_ = unterminated_ || at_ >= text_.size();
      at_ = std::min(at_ + closing.size(), text_.size());
      return true;
    }
    return false;
  }

  std::string_view text_;
  std::size_t at_ = 0;
  bool unterminated_ = false;
};

}  // namespace ranklap::detail
