// Asks the MPI wrappers, if the process has them, what the watchdog needs to know about MPI calls.
#pragma once

#include <atomic>
#include <string>

#include <ranklap/channels/process.hpp>
#include <ranklap/system/table_text.hpp>

namespace ranklap::detail {

class MpiProgressCheck {
 public:
  explicit MpiProgressCheck(const Process& process) : process_(process) {}

  // Returns a value that changes whenever a thread enters or leaves a region or an MPI call. Polls
  // that complete nothing do not count, nor do the regions of a thread that spins on such polls.
  Progress progress(Nanoseconds stall) {
    if (watch() == nullptr) return progress_of(process_.recorder);
    watch()->check(steady_ns(), stall, &last_);
    Progress progress = progress_of(process_.recorder, [&](const ThreadLane& lane, const Node& node) {
      return node.name->kind != RegionKind::mpi && relaxed(lane.os_thread) != last_.spinning_thread;
    });
    progress.entered += last_.steps;
    return progress;
  }

  bool has_called_mpi() const { return last_.steps > 0; }

  // A loop of polls is seen a few checks after the last progress. Its stall is reported that much
  // later, so that the save can say that it has lasted for all of `stall`.
  bool delays_stall(Nanoseconds idle, Nanoseconds stall) const {
    return last_.polled_ns >= 0 && last_.polled_ns < stall && idle - stall < stall / 2;
  }

  // These two return an empty text if there is nothing to say.
  std::string call_text() const { return text_from(&MpiWatch::describe); }
  std::string json() const { return has_called_mpi() ? text_from(&MpiWatch::write_json) : ""; }

 private:
  const MpiWatch* watch() const { return process_.mpi_watch.load(std::memory_order_acquire); }

  std::string text_from(void (*MpiWatch::*function)(TextSink) noexcept) const {
    std::string text;
    if (watch() != nullptr) (watch()->*function)(sink_into(text));
    return text;
  }

  const Process& process_;
  MpiProgress last_{0, -1, 0};
};

}  // namespace ranklap::detail
