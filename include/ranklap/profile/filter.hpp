// Decides which regions a channel shows. A hidden region's time stays with its parent, and its
// children move up.
#pragma once

#include <regex.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/record/kind.hpp>

namespace ranklap::detail {

class Pattern {
 public:
  enum class Form { whole, prefix, regex };

  Pattern(Form form, std::string text) : form_(form), text_(std::move(text)) {
    if (form_ == Form::regex) compile();
  }

  // Returns why the pattern cannot be used, or an empty string if it can.
  const std::string& error() const { return error_; }

  // A prefix or an expression would match many a class or namespace by accident. So it is compared
  // with a region's full name only if it has "::" in it.
  bool matches(std::string_view name, std::string_view full_name) const {
    if (matches(name)) return true;
    return !full_name.empty() && (form_ == Form::whole || text_.find("::") != std::string::npos) &&
           matches(full_name);
  }

  bool matches(std::string_view name) const {
    if (form_ == Form::whole) return name == text_;
    if (form_ == Form::prefix) return starts_with(name, text_);
    regmatch_t match{};
    // A POSIX match is the longest one, so it covers the whole name if any can.
    return regex_ != nullptr &&
           regexec(regex_.get(), std::string{name}.c_str(), 1, &match, 0) == 0 &&
           match.rm_so == 0 && static_cast<std::size_t>(match.rm_eo) == name.size();
  }

 private:
  // POSIX expressions lack the \d, \w, \s and (?: ) that people bring from other dialects.
  static std::string to_posix(std::string_view text) {
    std::string posix;
    bool in_brackets = false;
    for (std::size_t i = 0; i < text.size(); ++i) {
      if (text[i] == '\\' && i + 1 < text.size()) {
        const char c = text[++i];
        const std::string_view set = c == 'd'   ? "0-9"
                                     : c == 'w' ? "[:alnum:]_"
                                     : c == 's' ? "[:space:]"
                                                : "";
        if (!set.empty()) {
          posix += in_brackets ? std::string{set} : concat({"[", set, "]"});
        } else {
          posix += c == 'D' && !in_brackets ? "[^0-9]" : text.substr(i - 1, 2);
        }
        continue;
      }
      if (text[i] == '[' || text[i] == ']') in_brackets = text[i] == '[';
      posix += text[i];
      if (!in_brackets && starts_with(text.substr(i), "(?:")) i += 2;
    }
    return posix;
  }

  // regcomp copies out each repetition, so nested ones need time and memory beyond any bound.
  static bool repeats_too_much(std::string_view text) {
    double copies = 1;
    for (std::size_t i = 0; i < text.size(); ++i) {
      if (text[i] == '*' || text[i] == '+' || text[i] == '?') copies *= 1.5;
      if (text[i] != '{') continue;
      double count = 0;
      double most = 2;
      for (++i; i < text.size() && text[i] != '}'; ++i) {
        count = text[i] == ',' ? 0 : count * 10 + (text[i] >= '0' ? text[i] - '0' : 0);
        most = std::max(most, count);
      }
      copies *= most;
    }
    return copies > 1000;
  }

  void compile() {
    if (text_.size() > 1000 || repeats_too_much(text_)) {
      error_ = "it is too long or repeats too much; write several simpler ones";
      return;
    }
    regex_t compiled{};
    if (const int code = regcomp(&compiled, to_posix(text_).c_str(), REG_EXTENDED); code != 0) {
      std::array<char, 128> cause{};
      regerror(code, &compiled, cause.data(), cause.size());
      error_ = cause.data();
      return;
    }
    regex_.reset(new regex_t{compiled}, [](regex_t* regex) {
      regfree(regex);
      delete regex;
    });
  }

  Form form_;
  std::string text_;
  std::string error_;
  std::shared_ptr<regex_t> regex_;
};

using Patterns = std::vector<Pattern>;

inline bool any_matches(const Patterns& patterns, std::string_view name,
                        std::string_view full_name = {}) {
  return std::any_of(patterns.begin(), patterns.end(),
                     [&](const Pattern& pattern) { return pattern.matches(name, full_name); });
}

struct Filter {
  Patterns include_regions;
  Patterns exclude_regions;
  Patterns include_branches;
  Patterns include_mpi;  // These two apply only to MPI calls.
  Patterns exclude_mpi;
  unsigned hidden_kinds = 0;  // It has one bit for each RegionKind.
  bool main_thread_only = false;

  void hide(RegionKind kind) { hidden_kinds |= 1U << static_cast<unsigned>(kind); }

  bool hides(RegionKind kind) const {
    return (hidden_kinds >> static_cast<unsigned>(kind) & 1U) != 0;
  }

  // Returns whether a region is in an included branch, given whether its parent is (false at a
  // root).
  bool in_branch(std::string_view name, std::string_view full_name, bool parent_in_branch) const {
    return parent_in_branch || include_branches.empty() ||
           any_matches(include_branches, name, full_name);
  }

  // A region is shown if it is in an included branch and passes this. Exclusion beats inclusion.
  bool shows(std::string_view name, std::string_view full_name, RegionKind kind) const {
    const auto passes = [&](const Patterns& include, const Patterns& exclude) {
      return (include.empty() || any_matches(include, name, full_name)) &&
             !any_matches(exclude, name, full_name);
    };
    return !hides(kind) && passes(include_regions, exclude_regions) &&
           (kind != RegionKind::mpi || passes(include_mpi, exclude_mpi));
  }
};

}  // namespace ranklap::detail
