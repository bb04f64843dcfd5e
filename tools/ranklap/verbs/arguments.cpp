#include "verbs/arguments.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cstdio>

#include "failure.hpp"
#include "output/result_file.hpp"
#include "text.hpp"

namespace ranklap::command {

Arguments::Arguments(const char* verb, const char* summary)
    : app_(std::make_unique<CLI::App>(summary, concat({"ranklap ", verb}))) {
  app_->get_formatter()->column_width(32);
}

Arguments::~Arguments() = default;

void Arguments::flag(const char* names, bool& target, const char* help) {
  app_->add_flag_callback(
      names, [&target] { target = true; }, help);
}

void Arguments::option(const char* names, const char* value_name, std::string& target,
                       const char* help) {
  app_->add_option(names, target, help)->type_name(value_name);
}

void Arguments::number(const char* names, std::size_t& target, const char* help) {
  const auto store = [names, &target](const std::string& text) {
    const char* const end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data(), end, target);
    if (parsed.ec != std::errc{} || parsed.ptr != end) {
      throw CLI::ValidationError{concat({names, " takes a whole number, not ", in_quotes(text)})};
    }
  };
  app_->add_option_function<std::string>(names, store, help)->type_name("N");
}

void Arguments::choice(const char* names, const std::vector<std::string>& choices,
                       std::string& target, const char* help) {
  const auto store = [choices, &target](const std::string& text) {
    target = detail::lower_case(text);
    if (std::find(choices.begin(), choices.end(), target) == choices.end()) {
      throw CLI::ValidationError{in_quotes(text) + " is not one of " + joined(choices, ", ")};
    }
  };
  app_->add_option_function<std::string>(names, store, help)->type_name(joined(choices, "|"));
}

void Arguments::repeated(const char* names, const char* value_name,
                         std::vector<std::string>& target, const char* help) {
  app_->add_option(names, target, help)->type_name(value_name)->allow_extra_args(false);
}

void Arguments::words(const char* name, std::vector<std::string>& target, const char* help,
                      Need need) {
  app_->add_option(name, target, help)->type_name(" ")->required(need == Need::required);
}

void Arguments::output(OutputOptions& target, const char* help, Need need) {
  app_->add_option("-o,--output", target.path, help)
      ->type_name("FILE")
      ->required(need == Need::required);
  flag("--overwrite", target.overwrite, "Replace FILE, and do not keep the old one as FILE.~1~");
}

void Arguments::output(OutputOptions& target, const std::vector<std::string>& formats) {
  const std::string help =
      concat({"The format; by default ", formats.front() == "table" ? "a " : "", formats.front(),
              ", or what FILE's extension implies"});
  choice("-f,--format", formats, target.format, help.c_str());
  output(target, "Write to FILE, not stdout", Need::optional);
}

void Arguments::command_line(std::vector<std::string>& target) {
  app_->prefix_command();
  command_line_ = &target;
}

void Arguments::footer(const char* text) { app_->footer(text); }

bool Arguments::parse(int count, const char* const* words) {
  try {
    app_->parse(count, words);
    if (command_line_ != nullptr) take_command_line();
    return true;
  } catch (const CLI::CallForHelp&) {
    std::fputs(app_->help().c_str(), stdout);
    return false;
  } catch (const CLI::ParseError& error) {
    throw Failure{concat({printable(error.what()), ". See `", app_->get_name(), " --help`."})};
  }
}

void Arguments::take_command_line() {
  std::vector<std::string>& words = *command_line_;
  words = app_->remaining();
  if (words.empty() || !starts_with(words.front(), "-")) return;
  if (words.front() != "--") throw CLI::ExtrasError{std::vector<std::string>{words.front()}};
  words.erase(words.begin());
}

}  // namespace ranklap::command
