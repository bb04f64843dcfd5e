// The functions of the runtime's table that a source may call for each of its regions.
#pragma once

#include <atomic>

#include <ranklap/channels/process.hpp>

namespace ranklap::detail {

// Runtime::start sets this, so that src/hot_code.cpp need not compile the rest of the runtime.
inline std::atomic<Process*> started_process{nullptr};

inline Recorder* own_recorder() noexcept {
  Process* const process = started_process;
  return process == nullptr ? nullptr : &process->recorder;
}

RANKLAP_DETAIL_HOT_ENTRY inline void add_to_metrics(ThreadState* thread,
                                                    const MetricAmount* amounts,
                                                    std::size_t count) noexcept {
  if (Recorder* recorder = own_recorder()) recorder->add_to_metrics(*thread, amounts, count);
}

RANKLAP_DETAIL_HOT_ENTRY inline void set_pending_call(ThreadState* thread,
                                                      const PendingCall* pending) noexcept {
  Recorder* recorder = own_recorder();
  ThreadLane* lane = recorder == nullptr ? nullptr : recorder->recording_lane(*thread);
  if (lane != nullptr) lane->pending_call.set(lane->top(), *pending);
}

RANKLAP_DETAIL_HOT_ENTRY inline void mark_as_recorded(ThreadState* thread) noexcept {
  if (Recorder* recorder = own_recorder()) recorder->recording_lane(*thread);
}

RANKLAP_DETAIL_HOT_ENTRY inline Site* find_call_site(Site* of_wrapper,
                                                     const void* return_address) noexcept {
  Process& process = *started_process;
  // A forked child must wait for no lock.
  if (process.recorder.control.is_closed()) return of_wrapper;
  if (Site* site = process.call_sites.find(*of_wrapper, return_address)) return site;
  process.note_problem(problem::max_memory,
                       "ranklap is at the limit max_memory; mpi.sites counts calls from further "
                       "lines without their lines. Raise max_memory to see them.");
  return of_wrapper;
}

}  // namespace ranklap::detail
