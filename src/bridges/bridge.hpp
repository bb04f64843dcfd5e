// A bridge stands between a program and another library's timers, and makes a region of each. Its
// one source file serves in two ways. In a library that `ranklap run` preloads, it defines that
// library's own symbols. In a program, it defines those to which the linker's --wrap sends calls.
// A preloaded bridge has no exceptions, and must not need the C++ library.
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <string_view>

#include <ranklap/base/problems.hpp>
#include <ranklap/record/hot_path.hpp>
#include <ranklap/sources/linkage.hpp>

#include "symbols.hpp"

namespace ranklap::detail::bridge {

// Returns a text without the blanks that Fortran pads it with. A NUL ends it too.
inline std::string_view fortran_text(const char* text, std::size_t size = SIZE_MAX / 2) noexcept {
  size = text == nullptr ? 0 : ::strnlen(text, size);
  while (size > 0 && text[size - 1] == ' ') --size;
  return {text, size};
}

// A Decimal is a number as a piece of a JoinedName.
class Decimal {
 public:
  explicit Decimal(long number) noexcept {
    std::snprintf(text_.data(), text_.size(), "%ld", number);
  }

  operator std::string_view() const noexcept { return text_.data(); }

 private:
  std::array<char, 24> text_{};
};

// A JoinedName holds as much of its pieces as fits.
class JoinedName {
 public:
  JoinedName(std::initializer_list<std::string_view> pieces) noexcept {
    for (const std::string_view piece : pieces) {
      const std::size_t size = std::min(piece.size(), text_.size() - size_);
      std::copy_n(piece.data(), size, text_.data() + size_);
      size_ += size;
    }
  }

  operator std::string_view() const noexcept { return {text_.data(), size_}; }

 private:
  std::array<char, 512> text_;
  std::size_t size_ = 0;
};

// This is not client::process_info, whose header needs the C++ library.
inline ProcessInfo process_info() noexcept {
  ProcessInfo info{};
  client::call(&RuntimeTable::describe_process, &info);
  return info;
}

inline void print_on_first_rank(std::string_view message) noexcept {
  if (process_info().rank == 0) client::call(&RuntimeTable::warn_once, to_text(message), true);
}

// A program may call a function that its library lacks, if it has asked only whether it exists.
template <class Result, class... Parameter>
static auto or_stand_in(Result (*function)(Parameter...), const char* if_linked) noexcept {
  if (function != nullptr) return function;
  static std::atomic<bool> is_said{false};
  if (!is_preloaded && !is_said.exchange(true)) print_on_first_rank(if_linked);
  return +[](Parameter...) { return Result(); };
}

// Timers is constant-initialised, since the runtime may start before any constructor here has run.
// Its flags are read with relaxed order: a thread that sees a change late only applies it late.
class Timers {
 public:
  // `advice` is for a run in which the bridge has seen no timer.
  constexpr Timers(RegionKind kind, const char* option, const char* advice)
      : kind_(kind), option_(option), advice_(advice) {}

  bool are_wanted() const noexcept { return relaxed(are_wanted_); }

  // Returns ranklap's own copy of the name, or null if the timer has no region under that name.
  const Name* start(std::string_view name) noexcept {
    if (!are_wanted()) return nullptr;
    if (!relaxed(has_seen_one_)) set_relaxed(has_seen_one_, true);
    const Label label{name.empty() ? "" : name.data(), name.size(), kind_};
    // ESMF and GPTL can wrap MPI too, and each call would then have two rows.
    const Lane* const lane = ranklap_thread_state_v1.lane;
    if (lane != nullptr && is_for(*lane->current, Label{label.text, label.size, RegionKind::mpi}))
      return nullptr;
    const Node* node = enter(label);
    return node != nullptr && node->name->kind == kind_ ? node->name : nullptr;
  }

  // This works even if the timers are no longer wanted, since some may still be running.
  void stop(std::string_view name) const noexcept {
    if (!relaxed(has_seen_one_)) return;
    const Label label{name.empty() ? "" : name.data(), name.size(), kind_};
    Lane* const lane = ranklap_thread_state_v1.lane;
    if (lane == nullptr || !is_for(*lane->current, label) || !close_quickly(*lane, *lane->current))
      end_slowly(label);
  }

  // Switches the bridge off for good, and says why if it was wanted.
  void refuse(std::string_view reason) noexcept {
    if (is_refused_.exchange(true) || !are_wanted()) return;
    set_relaxed(are_wanted_, false);
    const JoinedName message{reason, ", so ", option_, " shows nothing."};
    client::call(&RuntimeTable::note_problem, problem::timers_unseen, to_text(message));
    print_on_first_rank(message);
  }

  void apply_options(const ChannelOptions& options) noexcept {
    set_relaxed(are_wanted_, options.has(option_) && !is_refused_);
    set_relaxed(has_table_, options.has("runtime-report"));
  }

  void add_to_report(Report* report, const ChannelOptions& options) const noexcept {
    if (!options.has(option_) || relaxed(has_seen_one_) || is_refused_) return;
    client::call(&RuntimeTable::report_problem, report, problem::timers_unseen, 1U,
                 to_text(unseen_message()));
  }

  // Says at exit that no timer was seen, unless a table has said so.
  void on_unload() const noexcept {
    if (!are_wanted() || relaxed(has_seen_one_) || !is_the_program()) return;
    if (!relaxed(has_table_) || !process_info().has_recorded) print_on_first_rank(unseen_message());
  }

 private:
  // A wrapper script, and each tool that it runs, has a preloaded bridge too.
  static bool is_the_program() noexcept {
    if (!is_preloaded || global_symbol("PMPI_Init") != nullptr) return true;
    const char* const pid = std::getenv("RANKLAP_RUN_PID");  // NOLINT(concurrency-mt-unsafe)
    rusage children{};
    ::getrusage(RUSAGE_CHILDREN, &children);
    return pid != nullptr && std::strtol(pid, nullptr, 10) == ::getpid() && children.ru_maxrss == 0;
  }

  JoinedName unseen_message() const noexcept { return {option_, " saw no timer. ", advice_}; }

  RegionKind kind_;
  const char* option_;
  const char* advice_;
  bool are_wanted_ = false;
  bool has_table_ = false;
  bool has_seen_one_ = false;
  std::atomic<bool> is_refused_{false};
};

}  // namespace ranklap::detail::bridge

// Gives a wrapper the library's own function.
#define RANKLAP_DETAIL_NEXT(symbol)              \
  or_stand_in(RANKLAP_DETAIL_FIND(symbol),       \
              "the linker has left out " #symbol \
              ", so its calls do nothing. Link with -Wl,-u," #symbol ".")

// Makes `timers` the source that features/library_timers.hpp has registered under that name.
#define RANKLAP_DETAIL_BRIDGE(name, timers)                                                \
  static void apply_options(const ChannelOptions* options) noexcept {                      \
    (timers).apply_options(*options);                                                      \
  }                                                                                        \
  static void add_to_report(Report* report, const ChannelOptions* options) noexcept {      \
    (timers).add_to_report(report, *options);                                              \
  }                                                                                        \
  [[gnu::destructor]] static void on_unload() noexcept { (timers).on_unload(); }           \
  RANKLAP_DETAIL_SOURCE(ranklap_##name##_source_v1, apply_options, add_to_report, nullptr) \
  RANKLAP_DETAIL_LINK_ANCHOR(ranklap_##name##_v1)
