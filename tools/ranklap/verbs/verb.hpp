// The interface of a verb of the `ranklap` command. A new verb is one file, verbs/NAME.cpp, that
// defines a Verb and a Registration of it.
#pragma once

#include <memory>
#include <vector>

#include "failure.hpp"
#include "verbs/arguments.hpp"

namespace ranklap::command {

inline constexpr int exit_success = 0;
inline constexpr int exit_failed_gate = 1;
inline constexpr int exit_error = 2;

class Verb {
 public:
  virtual ~Verb() = default;
  virtual void declare(Arguments& arguments) = 0;
  // Returns the exit status, or throws a Failure.
  virtual int run() = 0;
};

struct VerbEntry {
  const char* name;
  const char* summary;
  std::unique_ptr<Verb> (*make)();
};

inline std::vector<VerbEntry>& all_verbs() {
  static std::vector<VerbEntry> verbs;
  return verbs;
}

// A verb's file registers it by defining one of these at namespace scope:
//   const Registration<Report> report_verb{"report", "A summary of one line"};
template <class SomeVerb>
struct Registration {
  Registration(const char* name, const char* summary) noexcept {
    all_verbs().push_back(
        {name, summary, []() -> std::unique_ptr<Verb> { return std::make_unique<SomeVerb>(); }});
  }
};

}  // namespace ranklap::command
