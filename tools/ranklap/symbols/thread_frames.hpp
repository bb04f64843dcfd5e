// Describes where one thread is, as one list of its native frames and its open regions.
#pragma once

#include <algorithm>
#include <iterator>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/profile/profile.hpp>

#include "symbols/binaries.hpp"
#include "symbols/function_names.hpp"
#include "symbols/mpi_call_names.hpp"
#include "symbols/thread_place.hpp"
#include "text.hpp"

namespace ranklap::command {

inline const BinaryInfo* info_of(const Binary* binary) {
  return binary == nullptr ? nullptr : &binary->info();
}

inline ThreadFrame shown_frame(const NativeFrame& frame) {
  return {frame.is_note ? FrameKind::note : FrameKind::function,
          frame.name(),
          {},
          frame.source->file,
          frame.source->line,
          frame.source->is_inlined,
          info_of(frame.binary)};
}

// A rank that waits in MPI is in one of many polling calls at any moment, which would split the
// waiting ranks into groups for no reason. A crash, a file or a real sleep does tell something.
inline bool inner_frames_matter(const ThreadActivity& thread) {
  return has_crashed(thread) || thread.is_regular_file ||
         (thread.status == ThreadStatus::blocked && !thread.file.empty());
}

// Replaces the frames inside each call of MPI by one frame, and likewise those inside ranklap.
inline std::vector<ThreadFrame> folded(const NativeFrames& frames, const ThreadActivity& thread) {
  std::vector<ThreadFrame> shown;
  for (std::size_t i = 0; i < frames.size();) {
    if (!is_in_library(frames[i])) {
      shown.push_back(shown_frame(frames[i++]));
      continue;
    }
    std::size_t end = end_of_call(frames, i);
    const auto at = [&](std::size_t index) { return frames.begin() + static_cast<long>(index); };
    const auto library = std::find_if(
        at(i), at(end), [](const NativeFrame& frame) { return frame.vendor == Vendor::mpi; });
    if (const std::string_view call = mpi_call_among(frames, i, end); !call.empty()) {
      shown.push_back({FrameKind::mpi, std::string{call}});
    } else if (library == at(end)) {
      shown.push_back({FrameKind::note, "(inside ranklap)"});
    } else {
      shown.push_back(
          {FrameKind::mpi, library->name(), {}, {}, 0, false, info_of(library->binary)});
    }
    const auto is_system_frame = [](const NativeFrame& frame) {
      return frame.vendor == Vendor::system && frame.source != &handler_call;
    };
    if (!inner_frames_matter(thread) && std::all_of(at(end), frames.end(), is_system_frame))
      end = frames.size();
    i = end;
  }
  return shown;
}

inline ThreadFrame region_frame(const Frame& region) {
  const bool is_call = !region.name.empty() && mpi_call_of(region.name) == region.name;
  ThreadFrame frame{is_call ? FrameKind::mpi : FrameKind::region, region.name, region.full_name};
  frame.open_ns = region.open_ns;
  frame.detail = region.detail;
  return frame;
}

// Puts each region below the function that opened it. That is the function that has the region's
// annotation, or else the region's name. Any other region goes as far out as it can be.
inline std::vector<ThreadFrame> with_regions(std::vector<ThreadFrame> native,
                                             const std::vector<Frame>& regions,
                                             const std::vector<std::string>& functions) {
  std::vector<ThreadFrame> frames;
  auto next = native.begin();
  for (std::size_t i = 0; i < regions.size(); ++i) {
    ThreadFrame region = region_frame(regions[i]);
    const std::string& function = functions[i].empty() ? region.name : functions[i];
    const auto has_opened = [&](const ThreadFrame& frame) {
      if (region.kind == FrameKind::mpi) return frame.name == region.name;
      return frame.kind == FrameKind::function && unqualified(frame.name) == function;
    };
    // One function may open several regions. Only recursion opens the same one again.
    const bool is_in_last =
        next != native.begin() && has_opened(next[-1]) &&
        std::none_of(frames.rbegin(), std::find_if(frames.rbegin(), frames.rend(), has_opened),
                     [&](const ThreadFrame& open) { return open.name == region.name; });
    const auto opener = is_in_last ? native.end() : std::find_if(next, native.end(), has_opened);
    if (opener != native.end()) {
      frames.insert(frames.end(), next, opener + (region.kind == FrameKind::mpi ? 0 : 1));
      next = opener + 1;
    } else if (region.kind == FrameKind::mpi) {
      // The thread has moved on, or the call's frame is missing. It is below the program's frames.
      const auto last = std::find_if(next, native.end(), [](const ThreadFrame& frame) {
        return frame.kind == FrameKind::mpi || frame.kind == FrameKind::note;
      });
      frames.insert(frames.end(), next, last);
      next = last;
    }
    frames.push_back(std::move(region));
  }
  frames.insert(frames.end(), next, native.end());
  return frames;
}

// Returns what a pending call waits for, as in "from 3, tag 7".
inline std::string peers_text(const MpiCall& call) {
  constexpr std::size_t most = 3;
  std::string text;
  std::size_t count = 0;
  for (const MpiOperation& operation : call.operations) {
    const bool is_receive = operation.kind == MpiOperation::Kind::receive;
    if ((!is_receive && operation.kind != MpiOperation::Kind::send) || ++count > most) continue;
    const auto number = [](int value) { return value == mpi_any ? "any" : std::to_string(value); };
    append(text, {text.empty() ? "" : "; ", is_receive ? "from " : "to ", number(operation.peer),
                  ", tag ", number(operation.tag)});
  }
  return count > most ? concat({text, "; and ", count - most, " more"}) : text;
}

inline void add_peers(std::vector<ThreadFrame>& frames, const Profile& profile, int thread_id) {
  if (!profile.mpi) return;
  for (const MpiCall& call : profile.mpi->calls) {
    const auto frame = std::find_if(frames.begin(), frames.end(), [&](const ThreadFrame& one) {
      return call.thread_id == thread_id && one.name == call.call;
    });
    if (frame != frames.end() && frame->detail.empty()) frame->detail = peers_text(call);
  }
}

inline ThreadFrames frames_of(ThreadActivity& thread, const Profile& profile,
                              const std::vector<Frame>& regions, AddressSpace& space,
                              bool shows_mpi_frames) {
  std::vector<ThreadFrame> shown;
  std::vector<std::string> functions(regions.size());
  if (thread.stack) {
    const NativeFrames frames =
        native_frames(unwind(*thread.stack, profile.process->machine, space));
    describe(thread, thread.id == profile.process->pid, frames);
    if (shows_mpi_frames) {
      std::transform(frames.begin(), frames.end(), std::back_inserter(shown), shown_frame);
    } else {
      shown = folded(frames, thread);
    }
    for (const auto& [depth, site] : thread.stack->sites) {
      const CodePlace place = space.place_of(site);
      if (static_cast<std::size_t>(depth) < regions.size() && place.binary != nullptr)
        functions[static_cast<std::size_t>(depth)] =
            place.binary->function_with_site(place.address);
    }
  }
  if (!regions.empty()) shown = with_regions(std::move(shown), regions, functions);
  add_peers(shown, profile, thread.id);
  return {&thread, thread.id == profile.process->pid, std::move(shown)};
}

// Returns the threads of a one-rank profile, the main thread first. It also fills in the owner, the
// place and the MPI call of each ThreadActivity.
inline std::vector<ThreadFrames> frames_of_threads(Profile& profile, Binaries& binaries,
                                                   bool shows_mpi_frames) {
  std::multimap<int, const Stack*> unclaimed;
  for (const Stack& stack : profile.stacks) unclaimed.emplace(stack.thread, &stack);
  std::vector<ThreadFrames> threads;
  if (profile.process) {
    AddressSpace space{binaries, profile.process->modules};
    const std::vector<Frame> none;
    for (ThreadActivity& thread : profile.process->threads) {
      const auto own = unclaimed.find(thread.lane.value_or(-1));
      threads.push_back(frames_of(thread, profile,
                                  own != unclaimed.end() ? own->second->frames : none, space,
                                  shows_mpi_frames));
      if (own != unclaimed.end()) unclaimed.erase(own);
    }
  }
  const auto is_main = [](const ThreadFrames& thread) { return thread.is_main_thread; };
  for (const auto& [lane, stack] : unclaimed) {
    if (stack->frames.empty()) continue;
    const bool is_main_thread = lane == 0 && std::none_of(threads.begin(), threads.end(), is_main);
    threads.push_back({nullptr, is_main_thread, {}});
    for (const Frame& region : stack->frames) threads.back().frames.push_back(region_frame(region));
  }
  if (std::none_of(threads.begin(), threads.end(), is_main)) threads.push_back({nullptr, true, {}});
  std::stable_partition(threads.begin(), threads.end(), is_main);
  return threads;
}

}  // namespace ranklap::command
