// Different regions can have the same short name: functions of different classes, lambdas, and long
// names that were cut. Each is recorded under a full name, which tells them apart on every rank.
// An annotated operator new may be the caller, so nothing here uses it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include <ranklap/base/text.hpp>
#include <ranklap/record/call_tree.hpp>

namespace ranklap::detail {

// A function's full name is stored with this kind, so that no label from the program equals it.
// It never leaves the recorder: short_label() turns it into RegionKind::region.
inline constexpr auto function_kind = static_cast<RegionKind>(255);

inline constexpr std::string_view lambda_prefix = "lambda at ";

inline bool is_identifier_part(char c) noexcept {
  const auto in = [c](char first, char last) { return c >= first && c <= last; };
  return in('a', 'z') || in('A', 'Z') || in('0', '9') || c == '_' || c == '$' || (c & 0x80) != 0;
}

inline std::size_t identifier_size(std::string_view text) noexcept {
  return static_cast<std::size_t>(std::find_if_not(text.begin(), text.end(), is_identifier_part) -
                                  text.begin());
}

// FunctionName makes a function's full name, such as "ocean::Grid::step" or "lambda at io.cpp:12".
// It leaves out parameters and template arguments, so overloads and instances get the same name.
class FunctionName {
 public:
  explicit FunctionName(const FunctionSite& site) noexcept {
    const std::string_view name{site.label.text, site.label.size};
    const std::string_view signature = site.signature;
    // GCC's signature of a lambda lacks the name "operator()".
    const bool is_found = read_scopes(signature, name);
    if (name == "operator()" && (!is_found || is_unnamed_)) {
      const std::string_view place = site.place;
      size_ = 0;
      append(lambda_prefix);
      append(place.substr(place.rfind('/') + 1));
    } else if (!is_found || size_ == 0 || !append(name)) {
      size_ = 0;
    }
  }

  // Returns an empty text if the function is in no class and no named namespace.
  std::string_view text() const noexcept { return {text_.data(), size_}; }

 private:
  bool append(std::string_view piece) noexcept {
    if (piece.size() > text_.size() - size_) return false;
    size_ += piece.copy(text_.data() + size_, piece.size());
    return true;
  }

  // Returns the size of the text up to and including the bracket that closes its first character.
  // Inside parentheses, "<" and ">" may be operators.
  static std::size_t bracketed_size(std::string_view text) noexcept {
    int round = 0;
    int angle = 0;
    for (std::size_t i = 0; i < text.size(); ++i) {
      const char c = text[i];
      if (c == '\'' && i + 2 < text.size() && text[i + 2] == '\'') i += 2;
      if (c == '(' || c == '{') ++round;
      if (c == ')' || c == '}') --round;
      if (round == 0 && c == '<') ++angle;
      if (round == 0 && c == '>' && text[i - 1] != '-') --angle;
      if (round <= 0 && angle <= 0) return i + 1;
    }
    return text.size();
  }

  // Returns the size of the function's name and parameters if `text` starts with them, or else 0.
  static std::size_t declarator_size(std::string_view text, std::string_view name) noexcept {
    // Compilers spell a conversion or a template's operator differently in the two names.
    const bool is_operator = name.substr(0, identifier_size(name)) == "operator";
    if (is_operator) name = "operator";
    if (!starts_with(text, name) || identifier_size(text.substr(name.size())) > 0) return 0;
    std::size_t size = name.size();
    if (is_operator) {
      size = std::min(text.find('(', size + 1), text.size());
    } else if (text.substr(size, 1) == "<") {
      size += bracketed_size(text.substr(size));
    }
    return text.substr(size, 1) == "(" ? size + bracketed_size(text.substr(size)) : 0;
  }

  // Returns `text` without the qualifiers that may follow a member function's parameters.
  static std::string_view after_qualifiers(std::string_view text) noexcept {
    for (const std::string_view word : {" const", " volatile", " mutable", " &&", " &"}) {
      if (starts_with(text, word)) text.remove_prefix(word.size());
    }
    return text;
  }

  // Collects the names of the scopes that stand before `name` in a __PRETTY_FUNCTION__, each with
  // its "::". Returns false if the signature does not have the name.
  bool read_scopes(std::string_view rest, std::string_view name) noexcept {
    std::string_view scope;
    while (!rest.empty() && !starts_with(rest, " [")) {
      std::size_t size = declarator_size(rest, name);
      if (size > 0) {
        // If "::" follows, this is a function of the same name around a local class or a lambda.
        if (!starts_with(after_qualifiers(rest.substr(size)), "::")) return true;
        scope = rest.substr(0, identifier_size(rest));
        rest = after_qualifiers(rest.substr(size));
        continue;
      }
      if (size = identifier_size(rest); size > 0) {
        scope = rest.substr(0, size);
      } else if (starts_with(rest, "::")) {
        is_unnamed_ = scope.empty();
        if (!scope.empty() && size_ + scope.size() + 2 <= text_.size() / 2) {
          append(scope);
          append("::");
        }
        scope = {};
        size = 2;
      } else if (rest[0] == '(' || rest[0] == '<' || rest[0] == '{') {
        size = bracketed_size(rest);
        // A function that returns a pointer to a function or array is declared inside parentheses.
        if (scope.empty() && (starts_with(rest, "(*") || starts_with(rest, "(&"))) size = 1;
        size = rest.size() - after_qualifiers(rest.substr(size)).size();
        if (rest.substr(size, 2) != "::") size = std::min(size, bracketed_size(rest));
      } else {  // What came so far was the return type.
        scope = {};
        size_ = 0;
        is_unnamed_ = false;
        size = 1;
      }
      rest.remove_prefix(size);
    }
    return false;
  }

  std::array<char, 512> text_{};
  std::size_t size_ = 0;
  bool is_unnamed_ = false;  // of the innermost scope, such as a lambda's class
};

// Returns the label with at most `limit` bytes. The cut does not split a UTF-8 character.
inline Label cut_to(Label label, std::size_t limit) noexcept {
  if (label.size <= limit) return label;
  for (label.size = limit;
       label.size > 0 && limit - label.size < 3 && (label.text[label.size] & 0xc0) == 0x80;)
    --label.size;
  return label;
}

// The stored text of a cut name ends with this mark and a hash of the whole name.
inline constexpr std::string_view hash_mark{"\0#", 2};
inline constexpr std::size_t hash_digits = 12;

// CutName holds the label under which a name that may be too long is recorded.
class CutName {
 public:
  CutName(const Label& whole, std::size_t limit) noexcept : label_(cut_to(whole, limit)) {
    // Loops are found by their names alone, in reports and in the option iterations.
    if (label_.size == whole.size || whole.kind == RegionKind::iteration ||
        whole.kind == RegionKind::loop)
      return;
    memory_ = static_cast<char*>(std::malloc(label_.size + hash_mark.size() + hash_digits));
    if (memory_ == nullptr) return;
    char* end = std::copy_n(whole.text, label_.size, memory_);
    end += hash_mark.copy(end, hash_mark.size());
    std::uint64_t hash = portable_hash({whole.text, whole.size});
    for (std::size_t i = 0; i < hash_digits; ++i, hash >>= 4U)
      *end++ = "0123456789abcdef"[hash & 15U];
    label_ = {memory_, static_cast<std::size_t>(end - memory_), whole.kind};
  }
  CutName(const CutName&) = delete;
  CutName& operator=(const CutName&) = delete;
  ~CutName() { std::free(memory_); }

  const Label& label() const noexcept { return label_; }

 private:
  Label label_;
  char* memory_ = nullptr;
};

// Returns the short name and the public kind of a stored name. A NUL follows its text.
inline Label short_label(const Label& name) noexcept {
  std::string_view text{name.text, name.size};
  if (name.kind != function_kind) {
    const std::size_t suffix = hash_mark.size() + hash_digits;
    const bool is_cut =
        text.size() >= suffix && text.substr(text.size() - suffix, hash_mark.size()) == hash_mark;
    return {name.text, is_cut ? name.size - suffix : name.size, name.kind};
  }
  if (starts_with(text, lambda_prefix)) text = "operator()";
  while (text.substr(identifier_size(text), 2) == "::")
    text.remove_prefix(identifier_size(text) + 2);
  return {text.data(), text.size(), RegionKind::region};
}

}  // namespace ranklap::detail
