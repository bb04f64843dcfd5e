// The `ranklap` command: picks the verb, parses its arguments, and turns any failure
// into one line on stderr and an exit status.
#include <cstdio>
#include <exception>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/config/suggest.hpp>

#include "text.hpp"
#include "verbs/verb.hpp"

namespace ranklap::command {
namespace {

std::string usage() {
  std::set<std::string> lines;
  for (const VerbEntry& verb : all_verbs()) {
    std::string name = verb.name;
    name.resize(8, ' ');
    lines.insert(concat({"  ", name, verb.summary, "\n"}));
  }
  return concat({"Usage: ranklap VERB [OPTIONS] ...\n\n", joined(lines, ""),
                 "\n`ranklap VERB --help` lists a verb's options.\n"});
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
  std::vector<std::string_view> names;
  for (const VerbEntry& entry : all_verbs()) {
    names.emplace_back(entry.name);
    if (first != entry.name) continue;
    const std::unique_ptr<Verb> verb = entry.make();
    Arguments arguments{entry.name, entry.summary};
    verb->declare(arguments);
    return arguments.parse(count - 1, words + 1) ? verb->run() : exit_success;
  }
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
