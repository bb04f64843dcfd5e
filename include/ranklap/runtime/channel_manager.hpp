// Channels of the program's own, and the environment's.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <ranklap/annotate.hpp>
#include <ranklap/runtime/start.hpp>
#include <ranklap/runtime/status.hpp>

namespace ranklap {
namespace detail {

// A name from the program, where a null pointer is no name.
class OptionalName {
 public:
  OptionalName() = default;
  OptionalName(const char* name)
      : text_(name == nullptr ? "" : name) {}             // NOLINT(google-explicit-constructor)
  OptionalName(std::string_view name) : text_(name) {}    // NOLINT(google-explicit-constructor)
  OptionalName(const std::string& name) : text_(name) {}  // NOLINT(google-explicit-constructor)

  std::string_view text() const { return text_; }

 private:
  std::string_view text_;
};

}  // namespace detail

// One thread at a time may use a manager; any thread may annotate meanwhile. In a forked child,
// and after being moved from, a manager does nothing.
class ChannelManager {
 public:
  ChannelManager() noexcept : ChannelManager(detail::OptionalName{}) {}

  // The name labels the manager's reports; by default it is the program's.
  explicit ChannelManager(detail::OptionalName name) noexcept {
    detail::guarded([&] {
      detail::Runtime& runtime = detail::runtime();
      if (runtime.process.self.is_forked_child()) return;
      detail::pin_module_of(&detail::this_module);
      const std::string label = detail::valid_utf8(name.text());
      reporter_ = std::make_shared<detail::Reporter>(
          runtime.process.self, std::make_shared<detail::Session>(runtime.sessions, label), label);
      is_reporting_rank_ = runtime.is_first_rank();
      runtime.enlist(reporter_);
    });
  }

  ChannelManager(ChannelManager&&) noexcept = default;
  ChannelManager& operator=(ChannelManager&& other) noexcept {
    ChannelManager old{std::move(other)};
    reporter_.swap(old.reporter_);
    is_reporting_rank_ = old.is_reporting_rank_;
    return *this;
  }

  // A manager that was started and never flushed writes this rank's own output.
  ~ChannelManager() {
    with_reporter([&](detail::Reporter& /*reporter*/) { detail::runtime().retire(reporter_, 0); });
  }

  // Adds the channels of a configuration string. The valid ones run even if others are not.
  Status add(detail::OptionalName config) noexcept {
    Status status;
    with_reporter([&](detail::Reporter& reporter) {
      status = Status{
          detail::runtime().configure(reporter, config.text(), "configuration", is_reporting_rank_),
          is_reporting_rank_};
    });
    return status;
  }

  // The manager counts what runs between these two, over any number of stretches.
  void start() noexcept {
    with_reporter([](detail::Reporter& reporter) { reporter.session->start(); });
  }
  void stop() noexcept {
    with_reporter([](detail::Reporter& reporter) { reporter.session->stop(); });
  }

  // Writes this rank's own output, with no communication. It resets nothing.
  void flush() noexcept {
    with_reporter([](detail::Reporter& reporter) { reporter.flush_own(); });
  }

  // Whether it has no channels.
  bool empty() const noexcept {
    bool none = true;
    with_reporter([&](detail::Reporter& reporter) { none = reporter.session->channels().empty(); });
    return none;
  }

  // This rank's numbers so far, before any channel's filter.
  Profile profile() const noexcept {
    Profile result;
    with_reporter([&](detail::Reporter& reporter) {
      result = reporter.own_profile(reporter.session->recording(), nullptr);
    });
    return result;
  }

 protected:
  // Another face of an existing session, or with null an inert manager.
  ChannelManager(std::shared_ptr<detail::Reporter> reporter, bool is_reporting_rank) noexcept
      : reporter_(std::move(reporter)), is_reporting_rank_(is_reporting_rank) {}

  template <class Work>
  void with_reporter(const Work& work) const noexcept {
    if (reporter_ != nullptr && !reporter_->self.is_forked_child())
      detail::guarded([&] { work(*reporter_); });
  }

  // Whether this rank prints what every rank would print alike.
  void set_speaks(bool is_reporting_rank) noexcept { is_reporting_rank_ = is_reporting_rank; }

 private:
  friend ChannelManager& environment() noexcept;

  std::shared_ptr<detail::Reporter> reporter_;
  bool is_reporting_rank_ = true;
};

// The manager of the channels in RANKLAP_CONFIG, perhaps empty. It is started already.
inline ChannelManager& environment() noexcept {
  static ChannelManager inert{nullptr, false};
  ChannelManager* manager = &inert;
  detail::guarded([&] {
    detail::Runtime& runtime = detail::runtime();
    if (runtime.process.self.is_forked_child()) return;
    const std::lock_guard<std::recursive_mutex> lock{runtime.sessions.mutex};
    if (runtime.environment_manager == nullptr) {
      runtime.environment_manager =
          new ChannelManager{runtime.environment, runtime.is_first_rank()};
    }
    manager = runtime.environment_manager;
  });
  return *manager;
}

}  // namespace ranklap
