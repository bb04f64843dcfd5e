// Starts the runtime at first use, with no init call.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <string>
#include <type_traits>
#include <utility>

#include <ranklap/runtime/exit.hpp>
#include <ranklap/system/guarded.hpp>
#include <ranklap/system/mpi_run.hpp>

namespace ranklap::detail {

// The address of this variable identifies the executable or shared object that holds it.
RANKLAP_DETAIL_LOCAL inline const char this_module = 0;

// features/entry.hpp defines this.
const Registry& linked_features() noexcept;

// It is set only in the copy that owns the process, since all calls go through that copy's table.
inline std::atomic<Runtime*> the_runtime{nullptr};

// Returns the working folder at load time, before main can change it.
inline const std::string& start_folder() {
  static const std::string& folder = *new std::string{current_folder()};
  return folder;
}

inline void watch_process(Runtime& runtime) {
  runtime.process.recorder.on_new_lane = [](const ThreadLane& lane) noexcept {
    guarded([&] { the_runtime.load()->on_new_lane(lane); });
  };
  runtime.home_module = &this_module;
  pin_module_of(&this_module);
  ::on_exit(
      [](int status, void* /*argument*/) {
        the_runtime.load()->exit_status = status;
        note_exit(*the_runtime);
      },
      nullptr);
  pthread_atfork(nullptr, nullptr,
                 [] { the_runtime.load()->process.recorder.control.close_for_good(); });
}

inline void on_unload(const void* module) noexcept {
  static std::atomic<bool> seen{false};
  Runtime* const running = the_runtime;
  if (running == nullptr || running->home_module != module || seen.exchange(true)) return;
  // Another library's destructor may yet call MPI_Finalize. A new exit handler runs after them all.
  const auto last = [](int /*status*/, void* /*argument*/) { note_exit(*the_runtime); };
  const bool waits = running->process.before_exit != nullptr && MpiRun::is_under_way();
  if (!waits || ::on_exit(last, nullptr) != 0) note_exit(*running);
}

// Returns the runtime, and starts it if need be. Returns null if the program's operator new is
// annotated and has come back here while the runtime is being constructed.
inline Runtime* start_runtime() {
  static thread_local bool constructing = false;
  if (the_runtime == nullptr) {
    if (std::exchange(constructing, true)) return nullptr;
    auto* made = new Runtime{linked_features(), start_folder()};
    constructing = false;
    Runtime* none = nullptr;
    if (the_runtime.compare_exchange_strong(none, made)) {
      watch_process(*made);
    } else {
      delete made;
    }
  }
  the_runtime.load()->start();
  return the_runtime;
}

// Returns whether a preloaded runtime has work to do before the process enters MPI or a region.
inline bool has_work_from_the_start() {
  const Registry& features = linked_features();
  const Vocabulary vocabulary = features.vocabulary_of_process();
  const std::string_view text = env_variable(vocabulary.config_variable);
  if (text.empty()) return false;
  if (is_process_of_run_command()) return true;
  const Config config = parse_config(text, vocabulary);
  // A script under `ranklap run` may have set another string. A site's is reported only by ranks.
  if (!config.errors.empty() && !env_variable("RANKLAP_RUN_PID").empty()) return true;
  return std::any_of(config.channels.begin(), config.channels.end(), [&](const ChannelSpec& spec) {
    return !type_of(spec).has_trait(channel_trait::sleeps) ||
           std::any_of(features.early_flags.begin(), features.early_flags.end(),
                       [&](const auto* flag) { return spec.settings[*flag]; });
  });
}

// Returns the runtime to code inside a function of the table, which has started it already.
inline Runtime& runtime() { return *the_runtime; }

// Returns work(runtime), or an empty result in a forked child or if memory has run out.
template <class Work>
auto with_runtime(const Work& work) noexcept {
  using Result = decltype(work(runtime()));
  std::conditional_t<std::is_void_v<Result>, bool, Result> result{};
  guarded([&] {
    Runtime* const running = start_runtime();
    if (running == nullptr || running->process.self.is_forked_child()) return;
    if constexpr (std::is_void_v<Result>) {
      work(*running);
    } else {
      result = work(*running);
    }
  });
  return static_cast<Result>(result);
}

}  // namespace ranklap::detail
