// Parses a verb's arguments with CLI11, so that all verbs check and report them in the same way.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace ranklap::command {

struct OutputOptions;

enum class Need { optional, required };

// A verb declares its arguments through this class. `names` is a list such as "-o,--output", and
// `value_name` stands for the value in the help, as "FILE" does. The value that a target holds
// before parsing is its default.
class Arguments {
 public:
  Arguments(const char* verb, const char* summary);
  ~Arguments();

  void flag(const char* names, bool& target, const char* help);
  void option(const char* names, const char* value_name, std::string& target, const char* help);
  // Declares an option whose value is a whole number that is not negative.
  void number(const char* names, std::size_t& target, const char* help);
  void choice(const char* names, const std::vector<std::string>& choices, std::string& target,
              const char* help);
  // Declares an option that may be given many times, with one value each.
  void repeated(const char* names, const char* value_name, std::vector<std::string>& target,
                const char* help);
  // Collects the words that are not options or, with a name such as "--vs", those that follow it.
  void words(const char* name, std::vector<std::string>& target, const char* help, Need need);
  // Declares --output and --overwrite.
  void output(OutputOptions& target, const char* help, Need need);
  // Declares those and --format, for a verb that writes to stdout by default.
  void output(OutputOptions& target, const std::vector<std::string>& formats);
  // Collects everything after "--", or from the first word that is not an option, unchanged.
  void command_line(std::vector<std::string>& target);
  // Sets the text at the end of the verb's --help.
  void footer(const char* text);

  // Returns false if the words only asked for help, which it has then printed. Throws a Failure.
  bool parse(int count, const char* const* words);

 private:
  void take_command_line();

  std::unique_ptr<CLI::App> app_;
  std::vector<std::string>* command_line_ = nullptr;
};

}  // namespace ranklap::command
