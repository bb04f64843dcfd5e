// Defines ChannelManager, which runs the program's own channels or those of the environment.
#pragma once

#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/annotate.hpp>
#include <ranklap/profile/codec.hpp>
#include <ranklap/runtime/client/status.hpp>

namespace ranklap {
namespace detail {

// This is a string from the program. A null pointer counts as an empty string.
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

// This is a class so that `ChannelManager{nullptr}` still means a manager with no name.
struct ManagerHandle {
  explicit ManagerHandle(Manager* from_table) : manager(from_table) {}
  Manager* manager;
};

// Returns the one object of type `Wrapper` that stands for a permanent manager in all parts of the
// process, or one that does nothing if `manager` is null. A wrapper is only a pointer, so parts can
// share it.
template <class Wrapper>
Wrapper& permanent_wrapper(Manager* manager) noexcept {
  static_assert(sizeof(Wrapper) == sizeof(void*));
  static Wrapper null_wrapper{ManagerHandle{nullptr}};
  auto* offered = manager == nullptr ? nullptr : new (std::nothrow) Wrapper{ManagerHandle{manager}};
  if (offered == nullptr) return null_wrapper;
  auto* kept = static_cast<Wrapper*>(client::call(&RuntimeTable::keep_wrapper, manager, offered));
  if (kept != offered) delete offered;
  return *kept;
}

// Gives a manager its profile(). As a member of a template, the decoder is compiled only into the
// programs that call it.
template <class Derived, class Result = Profile>
class WithProfile {
 public:
  // Returns this rank's numbers so far, before any channel's filter.
  Result profile() const noexcept {
    std::string bytes;
    auto append = [&](std::string_view piece) { bytes += piece; };
    static_cast<const Derived&>(*this).call(&RuntimeTable::encode_profile,
                                            client::sink_for(append));
    Result result;
    bool is_decoded = false;
    client::run_guarded([&] { is_decoded = decode(bytes, result, result.stacks); });
    if (!is_decoded) result = Result{};
    return result;
  }

 private:
  WithProfile() = default;
  friend Derived;
};

}  // namespace detail

// One thread at a time may use a manager, while any thread may annotate. In a forked child, and
// after being moved from, a manager does nothing.
class ChannelManager : public detail::WithProfile<ChannelManager> {
 public:
  RANKLAP_DETAIL_TAGGED ChannelManager() noexcept : ChannelManager(detail::OptionalName{}) {}

  // The name labels the manager's reports. By default it is the program's.
  explicit ChannelManager(detail::OptionalName name) noexcept
      : manager_(detail::client::call(&Table::new_manager, detail::to_text(name.text()))) {}

  explicit ChannelManager(detail::ManagerHandle handle) noexcept : manager_(handle.manager) {}

  RANKLAP_DETAIL_TAGGED ChannelManager(ChannelManager&& other) noexcept
      : manager_(std::exchange(other.manager_, nullptr)) {}
  RANKLAP_DETAIL_TAGGED ChannelManager& operator=(ChannelManager&& other) noexcept {
    ChannelManager old{std::move(other)};
    std::swap(manager_, old.manager_);
    return *this;
  }

  // A manager that was started and never flushed writes this rank's own output.
  RANKLAP_DETAIL_TAGGED ~ChannelManager() { call(&Table::delete_manager); }

  // Adds the channels of a configuration string. The valid ones run even if others are not.
  Status add(detail::OptionalName config) noexcept {
    std::vector<std::string> messages;
    auto keep = [&](std::string_view message) { messages.emplace_back(message); };
    const detail::TextSink sink = detail::client::sink_for(keep);
    call(&Table::add_channels, detail::to_text(config.text()), detail::to_text("configuration"),
         sink, sink);
    Status status;
    detail::client::run_guarded([&] {
      status = Status{messages, call(&Table::is_reporting_rank)};
    });
    return status;
  }

  // The manager counts what runs between a start and a stop, however many of them there are.
  RANKLAP_DETAIL_TAGGED void start() noexcept { call(&Table::start); }
  RANKLAP_DETAIL_TAGGED void stop() noexcept { call(&Table::stop); }

  // Writes this rank's own output, with no communication. It resets nothing.
  RANKLAP_DETAIL_TAGGED void flush() noexcept { call(&Table::flush); }

  // Returns whether it has no channels.
  RANKLAP_DETAIL_TAGGED bool empty() const noexcept { return !call(&Table::has_channels); }

 protected:
  using Table = detail::RuntimeTable;

  // Calls a function of the runtime's table for this manager, if there is one.
  template <class Result, class... Parameter, class... Argument>
  Result call(Result (*Table::*function)(detail::Manager*, Parameter...) noexcept,
              const Argument&... arguments) const noexcept {
    return manager_ == nullptr ? Result() : detail::client::call(function, manager_, arguments...);
  }

 private:
  friend WithProfile;
  detail::Manager* manager_;
};

// Returns the manager of the channels in RANKLAP_CONFIG, which may be empty. It is started already.
RANKLAP_DETAIL_TAGGED inline ChannelManager& environment() noexcept {
  return detail::permanent_wrapper<ChannelManager>(
      detail::client::call(&detail::RuntimeTable::environment));
}

}  // namespace ranklap
