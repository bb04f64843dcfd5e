// Reads from a thread's native frames what a verdict says about it: which line of the program it is
// on, what it has called there, what it waits in, and whether it is the program's thread at all.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "symbols/native_frames.hpp"

namespace ranklap::command {

inline LibraryRole role_of(const NativeFrame& frame) {
  return frame.binary != nullptr ? frame.binary->role() : LibraryRole::none;
}

// Returns the role of a library that is linked statically, given the name of one of its functions.
inline LibraryRole role_of_function(std::string_view name) {
  if (starts_with_any(name, "GOMP_ gomp_ __kmp")) return LibraryRole::openmp;
  if (starts_with_any(name,
                      "cudaDeviceSynchronize cudaStreamSynchronize cudaEventSynchronize cudaMemcpy "
                      "cudaLaunch cudaMalloc cudaFree"))
    return LibraryRole::gpu;
  const bool is_hdf5 = starts_with_any(name, "H5D H5F H5A H5G") && name.find(':') == name.npos;
  return is_hdf5 ||
                 starts_with_any(name,
                                 "ncmpi_ nfmpi_ nf90mpi_ pnetcdf:: netcdf:: nf90_ nf_put_ nf_get_ "
                                 "nc_put_ nc_get_ nc_enddef nc__enddef nc_sync PIOc_")
             ? LibraryRole::toolkit
             : LibraryRole::none;
}

inline bool has_name(const NativeFrame& frame) {
  return frame.binary != nullptr && !frame.binary->is_in_kernel() &&
         frame.name().find("+0x") == std::string::npos;
}

// Returns the positions of the program's own frames before `end`. What a library that is linked
// statically has called is that library's too, unless the program's sources or OpenMP lead back.
inline std::vector<std::size_t> own_frames(const NativeFrames& frames, std::size_t end) {
  std::vector<std::size_t> own;
  const Binary* with_library = nullptr;
  for (std::size_t i = 0; i < end; ++i) {
    const NativeFrame& frame = frames[i];
    if (frame.vendor != Vendor::program || role_of(frame) != LibraryRole::none) continue;
    const std::string& file = frame.source->file;
    const LibraryRole role = role_of_function(frame.name());
    const auto has_same_source = [&](std::size_t at) { return frames[at].source->file == file; };
    const bool is_tool = file.empty() && !mpi_call_of(frame.name()).empty();
    if ((role != LibraryRole::none || is_tool || frame.binary == with_library) &&
        (file.empty() || std::none_of(own.begin(), own.end(), has_same_source))) {
      if (role != LibraryRole::openmp) with_library = frame.binary;
      continue;
    }
    with_library = nullptr;
    if (!starts_with_any(file, "/usr/include/ /usr/lib/") &&
        !starts_with_any(frame.name(), "std:: __ Kokkos::"))
      own.push_back(i);
  }
  return own;
}

// Returns the function that a frame has called, or an empty text. The instruction knows best, since
// that function may have ended in a tail call, or be known inside its library by another name.
inline std::string callee_of(const NativeFrames& frames, std::size_t caller) {
  if (caller + 1 == frames.size()) return {};
  const NativeFrame& frame = frames[caller];
  const NativeFrame& next = frames[caller + 1];
  if (next.source == &handler_call) return {};
  if (!next.source->is_inlined && frame.binary != nullptr && frame.binary->is_usable()) {
    const CallInstruction call = frame.binary->call_before(frame.address + 1);
    if (call.kind == CallInstruction::Kind::imported)
      return function_name(std::string{call.symbol});
  }
  return has_name(next) ? next.name() : "";
}

// Returns a text such as "setup (io.c:18), which called ncmpi_enddef". That is the program's
// innermost frame with a source line, or else with a name. Only the frames before `end` count.
inline std::string place_text(const NativeFrames& frames, std::size_t end,
                              const ThreadActivity& thread) {
  const auto worth = [&](std::size_t at) {
    return !frames[at].source->file.empty() ? 2 : has_name(frames[at]) ? 1 : 0;
  };
  std::vector<std::size_t> own = own_frames(frames, end);
  // A library's worker thread has no frame of the program's.
  for (std::size_t i = 0, size = own.empty() ? end : 0; i < size; ++i) {
    if (frames[i].vendor == Vendor::program) own.push_back(i);
  }
  if (own.empty()) return {};
  const std::size_t at = *std::max_element(own.rbegin(), own.rend(),
                                           [&](auto a, auto b) { return worth(a) < worth(b); });
  const SourceFrame& source = *frames[at].source;
  std::string text = source.function;
  if (!source.file.empty()) append(text, {" (", line_text(source.file, source.line), ")"});
  // A verdict names the MPI call and the system call by itself.
  const std::string callee = callee_of(frames, at);
  if (!callee.empty() && !is_in_library(frames[at + 1]) && callee != thread.system_call)
    append(text, {", which called ", callee});
  return text;
}

// Returns the runtime in which the thread waits, if it does.
inline RuntimeWait runtime_wait_of(const NativeFrames& frames) {
  std::size_t first = frames.size();
  std::size_t after_openmp = 0;
  for (; first > 0 && frames[first - 1].source != &handler_call; --first) {
    const NativeFrame& frame = frames[first - 1];
    LibraryRole role = role_of(frame);
    if (role == LibraryRole::none && frame.source->file.empty())
      role = role_of_function(frame.name());
    if (role == LibraryRole::gpu) return RuntimeWait::gpu;
    if (role == LibraryRole::openmp && after_openmp == 0) after_openmp = first;
    if (role != LibraryRole::openmp && frame.vendor != Vendor::system) break;
  }
  if (after_openmp == 0) return RuntimeWait::none;
  // A parallel region that ends in a call leaves no frame between OpenMP's and that call's.
  if (after_openmp < frames.size() && has_name(frames[after_openmp]) &&
      !starts_with_any(frames[after_openmp].name(),
                       "pthread_ __pthread sched_yield __sched_yield syscall"))
    return RuntimeWait::none;
  const std::string call = first > 0 ? callee_of(frames, first - 1) : "";
  const auto has = [&](const char* part) { return call.find(part) != std::string::npos; };
  if (has("omp_get_") || has("_next") || has("dispatch")) return RuntimeWait::none;
  return first == 0 || has("barrier") || has("GOMP_loop_end") ? RuntimeWait::openmp_team
                                                              : RuntimeWait::openmp;
}

// Returns the role of the runtime that has started a thread, or `none` if other code has.
inline LibraryRole starter_of(const NativeFrames& frames) {
  for (const NativeFrame& frame : frames) {
    if (frame.vendor != Vendor::system || frame.binary == nullptr) break;
    if (role_of(frame) != LibraryRole::none) return role_of(frame);
  }
  return LibraryRole::none;
}

// Returns whether a thread is a driver's own, or an OpenMP worker that waits for its team. Neither
// runs the program's code or calls MPI unless another thread goes on first.
inline bool serves_runtime(const ThreadActivity& thread, const NativeFrames& frames) {
  if (thread.is_openmp_worker) return thread.waits_in == RuntimeWait::openmp_team;
  return starter_of(frames) != LibraryRole::none &&
         std::all_of(frames.begin(), frames.end(), [](const NativeFrame& frame) {
           return frame.vendor == Vendor::system && frame.binary != nullptr;
         });
}

// Fills in the members of a thread that only its stack can tell.
inline void describe(ThreadActivity& thread, bool is_main_thread, const NativeFrames& frames) {
  const auto starter = std::find_if(frames.begin(), frames.end(), [](const NativeFrame& frame) {
    return frame.vendor != Vendor::system && !starts_with_any(frame.name(), "__asan __tsan");
  });
  if (thread.owner == ThreadOwner::unknown && !frames.empty() && !frames.front().is_note) {
    const bool was_started_by_mpi = starter != frames.end() && starter->vendor == Vendor::mpi &&
                                    mpi_call_of(starter->name()).empty();
    thread.owner = was_started_by_mpi ? ThreadOwner::mpi : ThreadOwner::program;
  }
  if (thread.owner == ThreadOwner::mpi) return;
  std::size_t end = 0;
  for (; end < frames.size() && thread.mpi_call.empty(); ++end) {
    if (is_in_library(frames[end]))
      thread.mpi_call = mpi_call_among(frames, end, end_of_call(frames, end));
  }
  // What MPI has called, such as a reduction of the program's, matters only if it has crashed.
  thread.place = place_text(frames, has_crashed(thread) ? frames.size() : end, thread);
  if (thread.mpi_call.empty()) thread.waits_in = runtime_wait_of(frames);
  if (is_main_thread) return;
  thread.is_openmp_worker = starter_of(frames) == LibraryRole::openmp;
  if (thread.signal.empty() && serves_runtime(thread, frames)) thread.owner = ThreadOwner::runtime;
}

}  // namespace ranklap::command
