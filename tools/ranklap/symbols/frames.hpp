// A thread's native frames and open regions as plain values, which is all that a verdict needs.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/profile/profile.hpp>

#include "text.hpp"

namespace ranklap::command {

struct BinaryInfo {
  std::string path;
  std::string name;
  std::string why_unusable;  // a clause such as "/home/ann/model is missing", or empty
};

// Returns "heat.cpp:42", or an empty text without debug information.
inline std::string line_text(const std::string& file, int line) {
  const std::string name = file.substr(file.rfind('/') + 1);
  return line > 0 && !name.empty() ? concat({name, ":", line}) : name;
}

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
  const BinaryInfo* binary = nullptr;
  Nanoseconds open_ns = -1;  // only for a region, or an MPI call that is recorded as one
  std::string detail{};      // such as an MPI call's peer and tag
};

inline std::string_view name_of(ThreadFrame::Kind kind) {
  constexpr std::array<std::string_view, 4> names = {"function", "mpi", "region", "note"};
  return names[static_cast<std::size_t>(kind)];
}

// Returns "io.f90:16", or else the name of the binary, or else an empty text.
inline std::string source_text(const ThreadFrame& frame) {
  if (frame.file.empty()) return frame.binary != nullptr ? frame.binary->name : "";
  return line_text(frame.file, frame.line);
}

inline bool is_crash(std::string_view signal) {
  return detail::is_one_of(signal,
                           "SIGSEGV|SIGBUS|SIGFPE|SIGABRT|SIGILL|SIGTRAP|SIGSYS|SIGXFSZ|SIGPIPE");
}

inline bool has_crashed(const ThreadActivity& thread) { return is_crash(thread.signal); }

struct ThreadFrames {
  ThreadActivity* activity = nullptr;  // null if the save has regions only
  bool is_main_thread = false;
  std::vector<ThreadFrame> frames;  // outermost first
};

using FrameKind = ThreadFrame::Kind;

}  // namespace ranklap::command
