// Turns the addresses of one sampled stack into the functions that a call tree shows.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "input/call_tree.hpp"
#include "input/functions.hpp"
#include "symbols/native_frames.hpp"

namespace ranklap::command {

struct SampledFrame {
  CallNode node;
  // Tells the places in the previous frame apart. It is a line if this frame was inlined there.
  std::uintptr_t call_site = 0;
};

inline NativeStack native_stack_of(const StackSamples& stack, const ProfiledCode& code,
                                   FunctionFinder& finder) {
  constexpr std::size_t most_calls = 1024;  // The callers of a damaged file may form a ring.
  NativeStack native{{{finder.function_place_of(stack.address)}}};
  std::uint64_t id = stack.caller;
  while (const Caller* const caller = detail::find_caller(code.callers, id)) {
    if (native.calls.size() == most_calls) break;
    native.calls.push_back({finder.function_place_of(caller->address)});
    id = caller->caller;
  }
  if (id == detail::thread_start) native.end = NativeStack::End::whole;
  return native;
}

inline CallNode call_node_of(const NativeFrame& frame) {
  using Kind = CallNode::Kind;
  if (frame.binary == nullptr) return {Kind::function, frame.name()};
  const std::string& library = frame.binary->name();
  if (!frame.binary->is_usable() && !frame.binary->is_in_kernel())
    return {Kind::cut, concat({"(cut: in ", library, ")"}), library};
  CallNode node{Kind::function, frame.name(), library};
  node.is_system = frame.vendor != Vendor::program;
  return node;
}

// Returns the frames with the outermost first. The first is a cut if the outer ones are not known.
inline std::vector<SampledFrame> sampled_frames(const StackSamples& stack, const ProfiledCode& code,
                                                FunctionFinder& finder) {
  using Kind = CallNode::Kind;
  const NativeFrames frames = native_frames(native_stack_of(stack, code, finder));
  std::vector<SampledFrame> shown;
  const auto is_programs = [](const NativeFrame& frame) { return frame.vendor == Vendor::program; };
  const auto is_started = [](const NativeFrame& frame) {
    return frame.is_note || frame.vendor == Vendor::program || frame.vendor == Vendor::mpi;
  };
  // A worker's stack does not say who began its team. Without this frame, the function that has the
  // parallel loop would seem to have no caller.
  if (!frames.empty() && frames.front().binary != nullptr &&
      role_of(frames.front().binary->name()) == LibraryRole::openmp)
    shown.push_back({{Kind::function, "(OpenMP workers)"}});
  // The frames that started the thread say nothing, unless they are all that there is.
  auto first = std::find_if(frames.begin(), frames.end(), is_started);
  for (auto frame = first == frames.end() ? frames.begin() : first; frame != frames.end();
       ++frame) {
    const auto index = static_cast<std::size_t>(frame - frames.begin());
    const SourceFrame* const outer = index > 0 ? frames[index - 1].source : nullptr;
    SampledFrame next{call_node_of(*frame), frame->source->is_inlined && outer != nullptr
                                                ? static_cast<std::uintptr_t>(outer->line)
                                                : reinterpret_cast<std::uintptr_t>(outer)};
    if (frame->is_note) {
      next.node = {Kind::cut, "(cut)"};
    } else if (is_in_library(*frame)) {
      const std::size_t end = end_of_call(frames, index);
      if (const std::string_view call = mpi_call_among(frames, index, end); !call.empty()) {
        shown.push_back({{Kind::mpi, std::string{call}}, next.call_site});
        break;
      }
      if (frame->vendor == Vendor::ranklap) {
        // If ranklap has called the program, the time is the program's.
        const auto last = frames.begin() + static_cast<std::ptrdiff_t>(end);
        if (std::any_of(last, frames.end(), is_programs)) continue;
        next.node.name = "(inside ranklap)";
        shown.push_back(std::move(next));
        break;
      }
    } else if (frame->source->is_inlined && !is_programs_own(*frame->source)) {
      continue;
    }
    // Such a repeat is recursion, or another frame in a binary that is missing.
    if (shown.empty() || shown.back().node.name != next.node.name) shown.push_back(std::move(next));
  }
  return shown;
}

}  // namespace ranklap::command
