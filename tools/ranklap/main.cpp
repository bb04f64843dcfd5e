// The `ranklap` command: picks the verb, parses its arguments with CLI11, and turns any failure
// into one line on stderr and an exit status.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cstdio>
#include <exception>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/config/suggest.hpp>

#include "text.hpp"
#include "verbs/verb.hpp"

namespace ranklap::command {
namespace {

class Parser final : public Arguments {
 public:
  explicit Parser(const VerbEntry& verb) : app_(verb.summary, concat({"ranklap ", verb.name})) {
    app_.get_formatter()->column_width(32);
  }

  void flag(const char* names, bool& target, const char* help) override {
    app_.add_flag_callback(
        names, [&target] { target = true; }, help);
  }

  void option(const char* names, const char* value_name, std::string& target, const char* help,
              Need need) override {
    app_.add_option(names, target, help)->type_name(value_name)->required(need == Need::required);
  }

  void number(const char* names, int& target, const char* help) override {
    const auto store = [names, &target](const std::string& text) {
      const char* const end = text.data() + text.size();
      const auto parsed = std::from_chars(text.data(), end, target);
      if (parsed.ec != std::errc{} || parsed.ptr != end || target < 0) {
        throw CLI::ValidationError{concat({names, " takes a whole number, not ", in_quotes(text)})};
      }
    };
    app_.add_option_function<std::string>(names, store, help)->type_name("N");
  }

  void choice(const char* names, const std::vector<std::string>& choices, std::string& target,
              const char* help) override {
    const auto store = [choices, &target](const std::string& text) {
      target = detail::lower_case(text);
      if (std::find(choices.begin(), choices.end(), target) == choices.end()) {
        throw CLI::ValidationError{in_quotes(text) + " is not one of " + joined(choices, ", ")};
      }
    };
    app_.add_option_function<std::string>(names, store, help)->type_name(joined(choices, "|"));
  }

  void repeated(const char* names, const char* value_name, std::vector<std::string>& target,
                const char* help) override {
    app_.add_option(names, target, help)->type_name(value_name)->allow_extra_args(false);
  }

  void words(const char* name, std::vector<std::string>& target, const char* help,
             Need need) override {
    app_.add_option(name, target, help)->type_name(" ")->required(need == Need::required);
  }

  void command_line(std::vector<std::string>& target) override {
    app_.prefix_command();
    command_line_ = &target;
  }

  void footer(const char* text) override { app_.footer(text); }

  // False if the words only asked for help, which has then been printed.
  bool parse(int count, const char* const* words) {
    try {
      app_.parse(count, words);
      if (command_line_ != nullptr) take_command_line();
      return true;
    } catch (const CLI::CallForHelp&) {
      std::fputs(app_.help().c_str(), stdout);
      return false;
    } catch (const CLI::ParseError& error) {
      throw Failure{concat({printable(error.what()), ". See `", app_.get_name(), " --help`."})};
    }
  }

 private:
  static std::string joined(const std::vector<std::string>& words, std::string_view separator) {
    std::string text;
    for (const std::string& word : words) text += concat({text.empty() ? "" : separator, word});
    return text;
  }

  void take_command_line() {
    std::vector<std::string>& words = *command_line_;
    words = app_.remaining();
    if (words.empty() || !detail::starts_with(words.front(), "-")) return;
    if (words.front() != "--") throw CLI::ExtrasError{std::vector<std::string>{words.front()}};
    words.erase(words.begin());
  }

  CLI::App app_;
  std::vector<std::string>* command_line_ = nullptr;
};

std::string usage() {
  std::vector<std::string> lines;
  for (const VerbEntry& verb : all_verbs()) {
    std::string name = verb.name;
    name.resize(8, ' ');
    lines.push_back(concat({"  ", name, verb.summary, "\n"}));
  }
  std::sort(lines.begin(), lines.end());
  std::string text = "Usage: ranklap VERB [OPTIONS] ...\n\n";
  for (const std::string& line : lines) text += line;
  return text + "\n`ranklap VERB --help` lists a verb's options.\n";
}

int dispatch(int count, const char* const* words) {
  if (count < 2) {
    std::fputs(usage().c_str(), stderr);
    return exit_error;
  }
  const std::string_view first = words[1];
  if (first == "--help" || first == "-h" || first == "--version") {
    std::fputs(first == "--version" ? "ranklap " RANKLAP_COMMAND_VERSION "\n" : usage().c_str(),
               stdout);
    return exit_success;
  }
  for (const VerbEntry& entry : all_verbs()) {
    if (first != entry.name) continue;
    const std::unique_ptr<Verb> verb = entry.make();
    Parser parser{entry};
    verb->declare(parser);
    return parser.parse(count - 1, words + 1) ? verb->run() : exit_success;
  }
  std::vector<std::string_view> names;
  for (const VerbEntry& entry : all_verbs()) names.emplace_back(entry.name);
  throw Failure{
      concat({"unknown verb ", in_quotes(first), ".",
              detail::did_you_mean(detail::nearest_word(first, names)), " See `ranklap --help`."})};
}

}  // namespace
}  // namespace ranklap::command

int main(int argc, char** argv) {
  try {
    return ranklap::command::dispatch(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("ranklap: out of memory.\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ranklap: %s\n", error.what());
  }
  return ranklap::command::exit_error;
}
