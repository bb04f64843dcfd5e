// Defines Status, which is the result of ChannelManager::add.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include <ranklap/base/utf8.hpp>
#include <ranklap/runtime/client/calls.hpp>

namespace ranklap {
inline namespace RANKLAP_DETAIL_ABI {

// A status converts to true if there was no mistake. If the program never reads a failed status,
// the destructor prints it on stderr, so that ignoring the result hides nothing.
class Status {
 public:
  Status() = default;
  Status(const std::vector<std::string>& errors, bool is_reporting_rank)
      : is_reporting_rank_(is_reporting_rank) {
    for (const std::string& error : errors)
      message_ += detail::concat({prefix, detail::printable(error), "\n"});
  }
  Status(const Status& other)
      : message_(other.message()), is_reporting_rank_(other.is_reporting_rank_) {}
  Status& operator=(Status other) noexcept {
    message_.swap(other.message_);
    std::swap(is_reporting_rank_, other.is_reporting_rank_);
    std::swap(was_read_, other.was_read_);
    return *this;
  }
  ~Status() {
    if (was_read_ || message_.empty()) return;
    detail::client::run_guarded([&] {
      for (const std::string_view line : detail::split(message_, '\n')) {
        if (!line.empty())
          detail::client::call(&detail::RuntimeTable::warn_once,
                               detail::to_text(line.substr(prefix.size())), is_reporting_rank_);
      }
    });
  }

  explicit operator bool() const noexcept { return message().empty(); }

  // Returns one whole line for each mistake, or an empty string if there was none.
  const std::string& message() const noexcept {
    was_read_ = true;
    return message_;
  }

 private:
  static constexpr std::string_view prefix = "ranklap: ";

  std::string message_;
  bool is_reporting_rank_ = true;
  mutable bool was_read_ = false;
};

}  // namespace RANKLAP_DETAIL_ABI
}  // namespace ranklap
