// Any text is a configuration string: parsing it ends, and what it accepts can be read.
#include <cstdlib>

#include <ranklap/config/parse.hpp>
#include <ranklap/features/watchdog/options.hpp>

using namespace ranklap::detail;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // Two stand in for the list of features, which would bring in the whole runtime.
  static const ChannelInfo everything{"runtime-report", "file|filter|profile|window|watchdog"};
  static const ChannelInfo little{"watchdog", "watchdog"};
  Vocabulary vocabulary{{&everything, &little}, {std::begin(core_options), std::end(core_options)}};
  vocabulary.options.push_back(&option::stall);
  const Config config = parse_config({reinterpret_cast<const char*>(data), size}, vocabulary);
  for (const std::string& error : config.errors) {
    if (!starts_with(error, "column ") && !starts_with(error, "line ") &&
        &error != &config.errors.back())
      std::abort();
  }
  if (config.errors.size() > 6) std::abort();
  for (const ChannelSpec& spec : config.channels) {
    if (spec.settings[option::stall] < 0 || spec.settings[option::max_depth] < 1) std::abort();
    any_matches(spec.settings[option::include_regions], "main loop 12");
  }
  return 0;
}
