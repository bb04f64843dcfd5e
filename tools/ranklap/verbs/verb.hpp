// What a verb of the `ranklap` command is made of. A new verb is one file, verbs/NAME.cpp, that
// defines a Verb and a Registration of it. CLI11 is slow to compile, so only main.cpp includes it,
// and verbs describe their arguments through the Arguments below.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace ranklap::command {

inline constexpr int exit_success = 0;
inline constexpr int exit_failed_gate = 1;
inline constexpr int exit_error = 2;

// Ends the command with "ranklap: " and this message on stderr, and exit_error.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

enum class Need { optional, required };

// `names` is as in "-o,--output", and `value_name` stands for the value in the help, as in "FILE".
// What a target holds beforehand is its default.
class Arguments {
 public:
  virtual ~Arguments() = default;

  virtual void flag(const char* names, bool& target, const char* help) = 0;
  virtual void option(const char* names, const char* value_name, std::string& target,
                      const char* help, Need need) = 0;
  // A whole number, not negative.
  virtual void number(const char* names, int& target, const char* help) = 0;
  virtual void choice(const char* names, const std::vector<std::string>& choices,
                      std::string& target, const char* help) = 0;
  // An option that may be given many times, with one value each.
  virtual void repeated(const char* names, const char* value_name, std::vector<std::string>& target,
                        const char* help) = 0;
  // All the words that are not options. With a name such as "--vs", all those that follow it.
  virtual void words(const char* name, std::vector<std::string>& target, const char* help,
                     Need need) = 0;
  // Everything after "--", or from the first word that is not an option, exactly as given.
  virtual void command_line(std::vector<std::string>& target) = 0;
  // Text for the end of the verb's --help.
  virtual void footer(const char* text) = 0;
};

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

// At namespace scope: const Registration<Report> registration{"report", "One line on it"};
template <class SomeVerb>
struct Registration {
  Registration(const char* name, const char* summary) noexcept {
    all_verbs().push_back(
        {name, summary, []() -> std::unique_ptr<Verb> { return std::make_unique<SomeVerb>(); }});
  }
};

}  // namespace ranklap::command
