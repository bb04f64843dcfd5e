// Decides which regions a channel shows. A hidden region's time stays with its parent, and its
// children move up.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/profile/regex/compiler.hpp>
#include <ranklap/record/kind.hpp>

namespace ranklap::detail {

class Pattern {
 public:
  enum class Form { whole, prefix, regex };

  Pattern(Form form, std::string text) : form_(form), text_(std::move(text)) {
    if (form_ != Form::regex) return;
    regex::Compiled compiled = regex::Compiler{text_}.compile();
    error_ = std::move(compiled.error);
    if (error_.empty()) program_ = std::make_shared<regex::Program>(std::move(compiled.program));
  }

  // Returns why the pattern cannot be used, or an empty string if it can.
  const std::string& error() const { return error_; }

  // Returns the size of a regular expression, on which its memory and its time for a name depend.
  std::size_t steps() const { return program_ != nullptr ? program_->steps.size() : 0; }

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
    return program_ != nullptr && program_->matches(name);
  }

 private:
  Form form_;
  std::string text_;
  std::string error_;
  std::shared_ptr<const regex::Program> program_;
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
  unsigned hidden_kinds = 0;  // one bit for each RegionKind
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
