// ranklap check: finds the mistakes in a configuration string before a job has waited in a queue.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <string>
#include <vector>

#include <ranklap/sources/mpi_calls.hpp>

#include "terminal.hpp"
#include "text.hpp"
#include "verbs/verb.hpp"
#include "vocabulary.hpp"

namespace ranklap::command {
namespace {

// Each channel with the options that reach it, and what the program must have for them.
std::string meaning_of(const detail::Config& config) {
  std::string text;
  std::set<std::string> needs;
  const auto note_need = [&](std::string_view name, const detail::Need* need) {
    if (need != nullptr) needs.insert(concat({name, " needs ", need->provider, ".\n"}));
  };
  for (const detail::ChannelSpec& spec : config.channels) {
    text += concat({"  ", spec.channel->name, "\n"});
    note_need(spec.channel->name, spec.channel->needs);
    for (const detail::OptionInfo* option : vocabulary().options) {
      if (!spec.settings.has(*option)) continue;
      text += concat({"    ", option->name, " = ", printable(spec.settings.text(*option)), "\n"});
      if (spec.settings.is_on(*option)) note_need(option->name, option->needs);
    }
  }
  return text + joined(needs, "");
}

bool matches_a_wrapped_call(const detail::Pattern& pattern) {
#define RANKLAP_NAME(name, ...) "MPI_" #name,
#define RANKLAP_BOTH_NAMES(name, ...) "MPI_" #name, "MPI_" #name "_c",
  static const std::vector<const char*> calls{
      RANKLAP_DETAIL_MPI_3_CALLS(RANKLAP_NAME, RANKLAP_BOTH_NAMES)
          RANKLAP_DETAIL_MPI_4_CALLS(RANKLAP_NAME, RANKLAP_BOTH_NAMES)
              RANKLAP_DETAIL_MPI_4_1_CALLS(RANKLAP_NAME, RANKLAP_BOTH_NAMES)};
  return std::any_of(calls.begin(), calls.end(),
                     [&](const char* call) { return pattern.matches(call); });
}

// The grammar takes any name, so a misspelt call would show only as a gap in the report.
std::set<std::string> unknown_calls(const detail::Config& config) {
  std::set<std::string> warnings;
  for (const detail::ChannelSpec& spec : config.channels) {
    for (const char* name : {"mpi.include", "mpi.exclude"}) {
      const detail::OptionInfo& option = *vocabulary().find_option(name);
      if (!spec.settings.has(option)) continue;
      int entry = 0;
      for (const detail::Pattern& pattern :
           detail::parse_patterns(spec.settings.text(option)).items) {
        ++entry;
        if (matches_a_wrapped_call(pattern)) continue;
        warnings.insert(
            concat({"entry ", entry, " of ", option.name, "=", spec.settings.text(option),
                    " matches no call that ranklap wraps. Calls are spelt as in C, "
                    "such as MPI_Allreduce."}));
      }
    }
  }
  return warnings;
}

class Check final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.words("CONFIG", words_, "The string. By default, RANKLAP_CONFIG.", Need::optional);
    arguments.footer("Exits with 0 if the string is valid, and 1 if it is not.");
  }

  int run() override {
    detail::Config config = detail::parse_config(text(), vocabulary());
    for (const std::string& warning : unknown_calls(config)) config.warnings.push_back(warning);
    for (const std::string& error : config.errors) print_message(printable(error));
    for (const std::string& text : config.warnings) print_message("warning: " + printable(text));
    if (!config.errors.empty()) return exit_failed_gate;
    std::fputs(config.channels.empty() ? "Valid, but it names no channel, so nothing is recorded.\n"
                                       : concat({"Valid:\n", meaning_of(config)}).c_str(),
               stdout);
    return exit_success;
  }

 private:
  // The shell splits a string with spaces that was not quoted.
  std::string text() const {
    if (!words_.empty()) return joined(words_, " ");
    if (const char* set = std::getenv("RANKLAP_CONFIG")) return set;
    throw Failure{"give a string to check, or set RANKLAP_CONFIG."};
  }

  std::vector<std::string> words_;
};

const Registration<Check> check_verb{"check", "Find the mistakes in a configuration string"};

}  // namespace
}  // namespace ranklap::command
