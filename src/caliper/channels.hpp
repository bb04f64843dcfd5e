// Holds the channels behind a cali::ConfigManager, with its default parameters and its errors.
#pragma once

#include <ranklap/compat/caliper/ChannelController.h>

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/config/scanner.hpp>
#include <ranklap/runtime/client/channel_manager.hpp>
#include <ranklap/runtime/client/process.hpp>

#include "unsupported_config.hpp"

namespace ranklap::detail {

// Moves the keys that neither ranklap nor Caliper knows from `text` to `extra`. Spaces take their
// place, so that messages about the rest still name the right column.
inline std::string without_extra_keys(std::string_view text,
                                      std::map<std::string, std::string>& extra) {
  std::string rest{text};
  for (Scanner scanner{text}; !scanner.at_end();) {
    const std::size_t first = scanner.position();
    const std::string key = scanner.word();
    if (scanner.position() == first) {
      scanner.accept(text[first]);
      continue;
    }
    const std::string value = scanner.accept('=') ? scanner.word() : "";
    const bool has_arguments = scanner.accept('(');
    if (has_arguments) scanner.balanced();
    const std::string name = lower_case(key);
    const bool known = name == "help" || client::call(&RuntimeTable::knows_word, to_text(name)) ||
                       !explain_caliper_word(name).empty();
    if (known || has_arguments || key.empty() || scanner.is_unterminated()) continue;
    extra.emplace(key, value);
    rest.replace(first, scanner.position() - first, scanner.position() - first, ' ');
  }
  return rest;
}

inline std::string joined_lines(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) append(text, {text.empty() ? "" : "\n", printable(line)});
  return text;
}

// The program has asked for all threads to share one stack of regions. openmp.nest comes closest.
inline std::atomic<bool> has_process_scope{false};

class CaliperChannels : public ChannelManager {
 public:
  using ChannelManager::call;

  // The empty string turns recording off. A manager that was never given a string would record, for
  // the sake of profile().
  CaliperChannels() { add(""); }
  explicit CaliperChannels(ManagerHandle handle) : ChannelManager(handle) {}
  CaliperChannels(const CaliperChannels&) = delete;
  CaliperChannels& operator=(const CaliperChannels&) = delete;
  ~CaliperChannels() { print_unread_errors(); }

  // Programs abort if error() is true, so only mistakes that Caliper would also reject count as
  // errors. The rest are printed as warnings.
  void add_with_defaults(std::string_view text) noexcept {
    std::vector<std::string> warnings;
    if (has_process_scope && !text.empty())
      guarded([&] { set_default("", "openmp.nest", "true"); });
    call(&Table::add_channels, to_text(text), to_text("ConfigManager"), sink_into(errors_),
         sink_into(warnings));
    for (const std::string& warning : warnings) client::warn_once(warning);
    guarded([&] { warn_if_comm_is_unused(); });
  }

  // An empty `channel` stands for all.
  void set_default(std::string_view channel, std::string_view key, std::string_view value) {
    std::string mistake;
    call(&Table::set_default, to_text(channel), to_text(key), to_text(value), sink_into(mistake));
    if (!mistake.empty()) client::warn_once(concat({"set_default_parameter: ", mistake}));
  }

  // Returns nothing in a forked child.
  std::optional<ManagerInfo> info() const {
    ManagerInfo found{};
    return call(&Table::describe_manager, &found) ? std::optional{found} : std::nullopt;
  }

  void set_active(bool is_active) noexcept {
    if (is_active) print_unread_errors();
    is_active_ = is_active;
    is_active ? start() : stop();
  }

  bool is_active() const { return is_active_; }

  // Drops all that has been recorded, and goes on with another manager.
  void replace_manager(ManagerHandle handle) noexcept {
    ChannelManager::operator=(ChannelManager{handle});
    set_active(is_active_);
  }

  bool has_errors() const { return !errors_.empty(); }

  std::string read_errors() {
    errors_read_ = errors_.size();
    return joined_lines(errors_);
  }

  // Prints the errors that the program has not read, so that they are not lost.
  void print_unread_errors() noexcept {
    for (; errors_read_ < errors_.size(); ++errors_read_) client::warn_once(errors_[errors_read_]);
  }

 private:
  // A communicator of only some ranks can be made safely only inside MPI_Init.
  void warn_if_comm_is_unused() {
    const std::optional<ManagerInfo> manager = info();
    const std::string_view ranks = manager ? to_view(manager->comm_option) : "";
    if (ranks.empty() || ranks == "world" || ranks == to_view(manager->environment_comm_option))
      return;
    if (std::exchange(warned_of_comm_, true)) return;
    client::warn_once(concat({"ConfigManager: ignored comm=", ranks,
                              ", which works only in the environment. Put it in ",
                              client::process_info()->config_variable, "."}));
  }

  std::vector<std::string> errors_;
  std::size_t errors_read_ = 0;
  bool is_active_ = false;
  bool warned_of_comm_ = false;
};

}  // namespace ranklap::detail

// Caliper's headers know the channels by this name, and so need none of ranklap's headers.
class cali::detail::Channels : public ranklap::detail::CaliperChannels {
 public:
  using CaliperChannels::CaliperChannels;

  // Returns the channels for a manager that has a communicator. The first caller gets the original
  // channels, so that it reports what they have recorded and they write no second report. Later
  // callers get copies.
  static std::shared_ptr<Channels> hand_over(const std::shared_ptr<Channels>& source) {
    if (!std::exchange(source->handed_over_, true)) return source;
    return std::make_shared<Channels>(
        ranklap::detail::ManagerHandle{source->call(&Table::copy_manager)});
  }

 private:
  bool handed_over_ = false;
};
