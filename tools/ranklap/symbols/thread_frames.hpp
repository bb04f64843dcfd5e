// Describes where one thread is, as one list of its native frames and its open regions.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/profile/profile.hpp>

#include "symbols/binaries.hpp"

namespace ranklap::command {

struct ThreadFrame {
  // An `mpi` frame is a call of MPI, and stands for the frames that are folded into it. A `note`
  // says that frames are missing at its place, and why.
  enum class Kind { function, mpi, region, note };

  Kind kind = Kind::function;
  std::string name;
  std::string full_name{};  // a region's, if it differs from `name`
  std::string file{};       // the source file
  int line = 0;
  bool is_inlined = false;
  const Binary* binary = nullptr;
  Nanoseconds open_ns = -1;  // only for a region, or an MPI call that is recorded as one
  std::string detail{};      // such as an MPI call's peer and tag
};

inline std::string_view name_of(ThreadFrame::Kind kind) {
  constexpr std::array<std::string_view, 4> names = {"function", "mpi", "region", "note"};
  return names[static_cast<std::size_t>(kind)];
}

inline bool has_crashed(const ThreadActivity& thread) {
  const std::string& signal = thread.signal;
  return signal == "SIGSEGV" || signal == "SIGBUS" || signal == "SIGFPE" || signal == "SIGABRT";
}

struct ThreadFrames {
  ThreadActivity* activity = nullptr;  // null if the save has regions only
  bool is_main_thread = false;
  std::vector<ThreadFrame> frames;  // outermost first
};

// Returns the threads of a one-rank profile, the main thread first. It also fills in the owner, the
// place and the MPI call of each ThreadActivity.
std::vector<ThreadFrames> frames_of_threads(Profile& profile, Binaries& binaries,
                                            bool shows_mpi_frames);

// Returns "io.f90:16", or else the name of the binary, or else an empty text.
std::string source_text(const ThreadFrame& frame);

}  // namespace ranklap::command
