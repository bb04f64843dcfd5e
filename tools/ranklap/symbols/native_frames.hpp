// Turns a thread's unwound calls into frames with names and lines, and says whose code each is.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "symbols/binaries.hpp"
#include "symbols/mpi_call_names.hpp"
#include "symbols/unwind.hpp"
#include "text.hpp"

namespace ranklap::command {

// A native frame's texts belong to its binary.
struct NativeFrame {
  const SourceFrame* source;
  Binary* binary;  // null for a note, and for code that is in no file
  Vendor vendor;
  bool is_note = false;
  Address address = 0;  // the binary's own

  const std::string& name() const { return source->function; }
};
using NativeFrames = std::vector<NativeFrame>;  // outermost first

inline const SourceFrame code_in_no_file{"(code that is in no file)"};
inline const SourceFrame handler_call{"(a signal handler was called)"};
inline const SourceFrame gap_note{
    "(frames are missing here; those above were found by searching the stack)"};
inline const SourceFrame cut_note{
    "(the outer frames were not saved; raise stack.bytes or stack.depth)"};
inline const SourceFrame lost_note{"(the outer frames could not be found)"};

inline NativeFrame note(const SourceFrame& text) { return {&text, nullptr, Vendor::system, true}; }

inline Vendor vendor_of(const SourceFrame& source, const Binary& binary) {
  if (binary.vendor() != Vendor::program) return binary.vendor();
  if (starts_with(source.function, "ranklap::")) return Vendor::ranklap;
  return mpi_call_of(source.function).empty() ? Vendor::program : Vendor::mpi;
}

inline bool is_in_ranklap(const NativeCall& call) {
  Binary* const binary = call.place.binary;
  return binary != nullptr &&
         vendor_of(binary->frames_at(call.place.address).front(), *binary) == Vendor::ranklap;
}

// After a signal, the stack is that of the interrupted code, and never that of ranklap's handler.
inline void remove_own_handler(std::vector<NativeCall>& calls) {
  for (std::size_t i = calls.size(); i-- > 1;) {
    if (!calls[i].is_signal_frame || !is_in_ranklap(calls[i - 1])) continue;
    // If it has called the program's handler, those frames stay.
    std::size_t first = i - 1;
    while (first > 0 && calls[first - 1].place.binary != nullptr &&
           (is_in_ranklap(calls[first - 1]) ||
            calls[first - 1].place.binary->vendor() == Vendor::system))
      --first;
    const auto at = [&](std::size_t index) { return calls.begin() + static_cast<long>(index); };
    calls.erase(at(first), at(first == 0 ? i + 1 : i));
    return;
  }
}

// In a binary that has MPI linked statically, all that an MPI call has called is MPI's.
inline void mark_static_mpi(NativeFrames& frames) {
  const Binary* with_mpi = nullptr;
  for (NativeFrame& frame : frames) {
    if (frame.binary != nullptr && frame.binary == with_mpi) frame.vendor = Vendor::mpi;
    if (frame.vendor == Vendor::mpi && frame.binary->vendor() == Vendor::program &&
        frame.binary->has_mpi_inside())
      with_mpi = frame.binary;
  }
}

// Another tool, or the program, may have a function with the name of an MPI call. That call is in
// progress only once the function has passed it on.
inline void mark_other_tools(NativeFrames& frames) {
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    if (frame->vendor == Vendor::ranklap) return;
    if (frame->vendor != Vendor::mpi) continue;
    if (frame->binary->vendor() != Vendor::program || frame->binary->has_mpi_inside()) return;
    frame->vendor = Vendor::program;
  }
}

inline NativeFrames native_frames(NativeStack stack) {
  remove_own_handler(stack.calls);
  NativeFrames frames;
  if (stack.end != NativeStack::End::whole) {
    frames.push_back(note(stack.end == NativeStack::End::cut ? cut_note : lost_note));
  } else if (stack.calls.size() > 1) {
    stack.calls.pop_back();  // _start or clone, which the C library's frames follow
    while (stack.calls.size() > 1 && stack.calls.back().place.binary != nullptr &&
           starts_with_any(stack.calls.back().place.binary->name(), "libc. libc-2. libpthread") &&
           !stack.calls.back().precedes_gap)
      stack.calls.pop_back();
    // The preload library starts the threads that it prepares.
    if (stack.calls.size() > 1 && is_in_ranklap(stack.calls.back())) stack.calls.pop_back();
  }
  for (auto call = stack.calls.rbegin(); call != stack.calls.rend(); ++call) {
    Binary* const binary = call->place.binary;
    if (call->precedes_gap) frames.push_back(note(frames.empty() ? lost_note : gap_note));
    if (call->is_signal_frame) {
      frames.push_back(note(handler_call));
    } else if (binary == nullptr) {
      frames.push_back({&code_in_no_file, nullptr, Vendor::system});
    } else {
      for (const SourceFrame& source : binary->frames_at(call->place.address))
        frames.push_back({&source, binary, vendor_of(source, *binary), false, call->place.address});
    }
  }
  mark_static_mpi(frames);
  mark_other_tools(frames);
  return frames;
}

inline bool is_in_library(const NativeFrame& frame) {
  return frame.vendor == Vendor::mpi || frame.vendor == Vendor::ranklap;
}

// Returns the end of the frames from `first` on that are inside one call of MPI or of ranklap.
inline std::size_t end_of_call(const NativeFrames& frames, std::size_t first) {
  std::size_t end = first + 1;
  for (std::size_t i = end; i < frames.size() && frames[i].source != &handler_call; ++i) {
    // The standard containers that ranklap uses are compiled into the program.
    const bool is_standard = starts_with(frames[i].name(), "std::");
    if (frames[i].vendor == Vendor::program && !is_standard) break;
    if (is_in_library(frames[i]) || frames[i].vendor == Vendor::program) end = i + 1;
  }
  return end;
}

inline std::string_view mpi_call_among(const NativeFrames& frames, std::size_t first,
                                       std::size_t end) {
  for (std::size_t i = first; i < end; ++i) {
    if (const std::string_view call = mpi_call_of(frames[i].name()); !call.empty()) return call;
  }
  // The wrappers' list leaves out the calls that never wait.
  for (std::size_t i = first; i < end; ++i) {
    const std::string_view name = frames[i].name();
    if (starts_with(name, "MPI_") || starts_with(name, "PMPI_")) return name.substr(name.find('M'));
  }
  return {};
}

}  // namespace ranklap::command
