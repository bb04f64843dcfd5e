// Caliper's ConfigManager: ranklap's channels, chosen by the program.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <ranklap/base/release.hpp>

#pragma GCC visibility push(default)
namespace ranklap {  // NOLINT(modernize-concat-nested-namespaces): Caliper's users may have C++11
namespace detail {
class CaliperChannels;
}
}  // namespace ranklap

namespace cali {

// Copies share their channels. One thread at a time may use them.
class ConfigManager {
 public:
  using argmap_t = std::map<std::string, std::string>;

  ConfigManager() noexcept;
  explicit ConfigManager(const char* config) noexcept;

  // Returns !error(). The valid part of a string runs whatever else it holds. What Caliper has and
  // ranklap lacks is named on stderr, and is no error.
  bool add(const char* config) noexcept;

  // The same, but unknown keys outside parentheses are the program's own, and go to `extra`.
  bool add(const char* config, argmap_t& extra) noexcept;

  // Whether any string so far had a mistake. Those that error_msg() was not asked for are printed.
  bool error() const noexcept;
  std::string error_msg() const noexcept;

  // For channels added later, where their string does not set the option.
  void set_default_parameter(const char* key, const char* value) noexcept;
  void set_default_parameter_for_config(const char* channel, const char* key,
                                        const char* value) noexcept;

  // These two never communicate.
  void start() noexcept;
  void stop() noexcept;

  // Writes one report for MPI_COMM_WORLD, all of whose ranks should call this. Those that have not
  // within flush.timeout are named as missing. comm= in the environment narrows it to those ranks.
  void flush() noexcept;

  // The mistakes in a string, which is not added; empty if it has none.
  std::string check(const char* config, bool allow_extra = false) const noexcept {
    return check_config_string(config, allow_extra);
  }
  static std::string check_config_string(const char* config, bool allow_extra = false) noexcept;

  // Help: the channels' names, and for one of them a line, or that and its options.
  std::vector<std::string> available_config_specs() const noexcept { return available_configs(); }
  std::string get_description_for_spec(const char* channel) const noexcept;
  std::string get_documentation_for_spec(const char* channel) const noexcept;
  static std::vector<std::string> available_configs() noexcept;
  static std::vector<std::string> get_config_docstrings() noexcept;

 private:
  friend class MpiChannelManager;

  std::shared_ptr<ranklap::detail::CaliperChannels> channels_;
};

}  // namespace cali
#pragma GCC visibility pop
