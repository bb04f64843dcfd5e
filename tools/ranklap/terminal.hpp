// The command's output on stderr: messages and a progress bar.
#pragma once

#include <unistd.h>

#include <cstddef>
#include <string>
#include <string_view>

#include <ranklap/system/files.hpp>

#include "notes.hpp"
#include "text.hpp"

namespace ranklap::command {

inline void print_message(std::string_view message) {
  detail::write_all(STDERR_FILENO, concat({"ranklap: ", message, "\n"}));
}

inline void print_notes(const Notes& notes) {
  for (const Problem& note : notes) print_message(note.message);
}

// The bar appears only on a terminal and for a long task. The destructor erases it.
class ProgressBar {
 public:
  ProgressBar(std::string_view activity, std::size_t files, std::size_t worth_showing = 100)
      : activity_(activity),
        files_(files),
        shown_(files >= worth_showing && ::isatty(STDERR_FILENO) != 0) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() {
    if (shown_) detail::write_all(STDERR_FILENO, "\r" + std::string(line_width_, ' ') + "\r");
  }

  void advance() {
    constexpr std::size_t width = 30;
    ++done_;
    if (!shown_ || (done_ > 1 && 100 * done_ / files_ == 100 * (done_ - 1) / files_)) return;
    std::string bar(width * done_ / files_, '#');
    bar.resize(width, '.');
    const std::string line =
        concat({"\r", activity_, " [", bar, "] ", done_, " of ", files_, " files"});
    line_width_ = line.size();
    detail::write_all(STDERR_FILENO, line);
  }

 private:
  std::string_view activity_;
  std::size_t files_;
  bool shown_;
  std::size_t done_ = 0;
  std::size_t line_width_ = 0;
};

}  // namespace ranklap::command
