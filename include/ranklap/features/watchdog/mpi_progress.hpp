// Asks the MPI wrappers, if the process has them, what the watchdog needs to know about MPI calls.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include <ranklap/config/settings.hpp>
#include <ranklap/features/watchdog/heartbeat_requests.hpp>
#include <ranklap/features/watchdog/options.hpp>
#include <ranklap/profile/codec.hpp>
#include <ranklap/profile/snapshot.hpp>
#include <ranklap/runtime/sources.hpp>
#include <ranklap/system/text_conversion.hpp>

namespace ranklap::detail {

class MpiProgressCheck {
 public:
  explicit MpiProgressCheck(const Settings& settings) : stall_(settings[option::stall]) {
    constexpr std::int64_t most = 1 << 24;
    max_peers = static_cast<std::uint32_t>(std::min(settings[option::mpi_max_peers], most));
  }

  // The wrappers call this when a watchdog starts, which may be during the runtime's start-up.
  static std::uint32_t accept(const MpiWatch* offered) noexcept {
    watch = offered;
    return max_peers;
  }

  // This is cheap, so it is done more often than the check for a stall. A save can then say that a
  // call has lasted for seconds, however long `stall` is.
  void check() {
    if (const MpiWatch* const wrappers = watch) wrappers->check(steady_ns(), stall_, &last_);
  }

  // Returns a value that changes whenever a thread enters or leaves a region or an MPI call. Polls
  // that complete nothing do not count, nor do the regions of a thread that spins on such polls.
  // While the thread that initialised MPI is in a call, others may only be writing a log, so their
  // regions do not count either.
  Progress progress(const Recorder& recorder) {
    check();
    if (!has_called_mpi()) return progress_of(recorder);
    const long only_thread = counts().is_pending ? mpi_thread() : 0;
    Progress progress = progress_of(recorder, [&](const ThreadLane& lane, const Node& node) {
      return node.name->kind != RegionKind::mpi &&
             (only_thread == 0 || relaxed(lane.os_thread) == only_thread) &&
             (last_.spinning_thread == 0 || relaxed(lane.os_thread) != last_.spinning_thread);
    });
    progress.entered += last_.steps;
    return progress;
  }

  bool has_called_mpi() const { return last_.steps > 0; }

  // A loop of polls is seen a few checks after the last progress. Its stall is reported that much
  // later, so that the save can say that it has lasted for all of `stall`.
  bool delays_stall(Nanoseconds idle) const {
    return last_.polled_ns >= 0 && last_.polled_ns < stall_ && idle - stall_ < stall_ / 2;
  }

  // Only frequent checks can tell whether a rank computes between its calls on files.
  Nanoseconds longest_between_checks() const {
    return last_.only_does_io && stall_ > 0 ? stall_ / 100 : INT64_MAX;
  }

  static WrapperFrame frame_of(int thread) {
    WrapperFrame frame{};
    if (const MpiWatch* const wrappers = watch) wrappers->find_frame(thread, &frame);
    return frame;
  }

  static bool hold_next_poll(int thread, bool is_wanted) {
    const MpiWatch* const wrappers = watch;
    return wrappers != nullptr && wrappers->hold_next_poll(thread, is_wanted);
  }

  bool is_polling() const { return last_.polled_ns >= 0; }

  // Any thread may call this. The call is that of the thread that initialised MPI.
  static MpiCounts counts() {
    MpiCounts found{};
    if (const MpiWatch* const wrappers = watch) wrappers->count(mpi_thread(), &found);
    const HeartbeatPhase phase = HeartbeatRequests::get().phase;
    if (phase == HeartbeatPhase::starting || phase == HeartbeatPhase::finalising)
      found.is_pending = true;
    if (phase >= HeartbeatPhase::finalising) found.last_call = "MPI_Finalize";
    if (phase != HeartbeatPhase::none && found.last_call == nullptr) found.last_call = "MPI_Init";
    return found;
  }

  // With MPI's sessions, no one thread initialises it.
  static long mpi_thread() {
    const int known = HeartbeatRequests::get().mpi_thread;
    return known != 0 ? known : ::getpid();
  }

  // Returns an empty text if there is nothing to say.
  static std::string call_text() { return text_from(&MpiWatch::describe); }

  static std::optional<MpiActivity> activity() {
    MpiActivity mpi;
    if (!decode(text_from(&MpiWatch::encode_activity), mpi)) return std::nullopt;
    return mpi;
  }

  static void add_to_save(Report report) {
    if (const MpiWatch* const wrappers = watch) wrappers->add_to_save(&report);
  }

 private:
  static std::string text_from(void (*MpiWatch::*function)(TextSink) noexcept) {
    std::string text;
    if (const MpiWatch* const wrappers = watch) (wrappers->*function)(sink_into(text));
    return text;
  }

  // These two are used rarely, so every access is sequentially consistent.
  static inline std::atomic<const MpiWatch*> watch{nullptr};
  static inline std::atomic<std::uint32_t> max_peers{0};

  const Nanoseconds stall_;
  MpiProgress last_{0, -1, 0, false};
};

}  // namespace ranklap::detail
