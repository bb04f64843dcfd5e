// Caliper's ConfigManager runs the ranklap channels that the program chooses.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ChannelController.h"

#pragma GCC visibility push(default)
namespace cali {

// Copies share their channels. One thread at a time may use them.
class ConfigManager {
 public:
  using argmap_t = std::map<std::string, std::string>;
  using ChannelPtr = std::shared_ptr<ChannelController>;
  using ChannelList = std::vector<ChannelPtr>;

  ConfigManager() noexcept;
  explicit ConfigManager(const char* config) noexcept;

  // Adds channels and returns !error(). The valid part of a string runs even if the rest is wrong.
  // A Caliper feature that ranklap lacks is named on stderr, and is not an error.
  bool add(const char* config) noexcept;

  // This overload takes unknown keys outside parentheses as the program's, and puts them in
  // `extra`.
  bool add(const char* config, argmap_t& extra) noexcept;

  // ranklap cannot run channels and options that are defined in JSON. A string that names one is
  // treated as one that names any other feature that ranklap lacks. load() does not read its file.
  void add_config_spec(const char* json) noexcept;
  void add_option_spec(const char* json) noexcept { add_config_spec(json); }
  void load(const char* filename) noexcept;

  // Returns one controller, which stands for all of this manager's channels.
  ChannelList get_all_channels() const noexcept;

  // Returns whether any string had a mistake. Mistakes that error_msg() never returns are printed.
  bool error() const noexcept;
  std::string error_msg() const noexcept;

  // These set an option for channels that are added later, unless their string sets it.
  void set_default_parameter(const char* key, const char* value) noexcept;
  void set_default_parameter_for_config(const char* channel, const char* key,
                                        const char* value) noexcept;

  // These two never communicate.
  void start() noexcept;
  void stop() noexcept;

  // Writes one report for MPI_COMM_WORLD, all of whose ranks should call this. Those that have not
  // within flush.timeout are named as missing. comm= in the environment narrows it to those ranks.
  void flush() noexcept;

  // Returns the mistakes in a string without adding it, or an empty string if it has none.
  std::string check(const char* config, bool allow_extra = false) const noexcept {
    return check_config_string(config, allow_extra);
  }
  static std::string check_config_string(const char* config, bool allow_extra = false) noexcept;

  // These give help: the channels' names, a channel's summary, or its summary and options.
  std::vector<std::string> available_config_specs() const noexcept { return available_configs(); }
  std::string get_description_for_spec(const char* channel) const noexcept;
  std::string get_documentation_for_spec(const char* channel) const noexcept;
  static std::vector<std::string> available_configs() noexcept;
  static std::vector<std::string> get_config_docstrings() noexcept;

 private:
  friend class MpiChannelManager;

  std::shared_ptr<detail::Channels> channels_;
};

}  // namespace cali
#pragma GCC visibility pop
