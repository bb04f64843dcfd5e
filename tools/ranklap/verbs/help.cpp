// ranklap help: the channels and options of a configuration string, all or one at a time.
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/config/help.hpp>

#include "text.hpp"
#include "verbs/verb.hpp"
#include "vocabulary.hpp"

namespace ranklap::command {
namespace {

std::string help_on_option(const detail::OptionInfo& option) {
  std::string text;
  detail::append_help_entry(text, option.name, option.help);
  detail::append_help_entry(text, "  takes", detail::example_of(option));
  if (!option.default_value.empty())
    detail::append_help_entry(text, "  default", option.default_value);
  detail::append_help_entry(text, "  is for", detail::channels_with(option, vocabulary()));
  return text;
}

std::string help_on(const std::string& word) {
  const std::string name = detail::lower_case(word);
  std::vector<std::string_view> known;
  for (const detail::ChannelInfo* channel : vocabulary().channels) {
    if (channel->name == name) return detail::help_text({{channel}, vocabulary().options});
    known.push_back(channel->name);
  }
  for (const detail::OptionInfo* option : vocabulary().options) {
    if (option->name == name) return help_on_option(*option);
    known.push_back(option->name);
  }
  for (const VerbEntry& verb : all_verbs()) {
    if (name == verb.name)
      return concat({verb.summary, ". `ranklap ", name, " --help` lists its options.\n"});
  }
  throw Failure{concat({"no channel or option is called ", in_quotes(word), ".",
                        detail::did_you_mean(detail::nearest_word(name, known))})};
}

class Help final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.words("NAME", names_, "A channel or an option. By default, all.", Need::optional);
  }

  int run() override {
    std::string text;
    for (const std::string& name : names_) text += help_on(name);
    if (names_.empty())
      text = detail::help_text(vocabulary()) + "\n`ranklap --help` lists the command's verbs.\n";
    std::fputs(text.c_str(), stdout);
    return exit_success;
  }

 private:
  std::vector<std::string> names_;
};

const Registration<Help> help_verb{"help", "List the channels and options"};

}  // namespace
}  // namespace ranklap::command
