// Writes a trace to a file or a stream, a piece at a time.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include <ranklap/features/trace/json.hpp>
#include <ranklap/output/destination.hpp>

namespace ranklap::detail {

class TraceOutput {
 public:
  // Two traces in one file would be invalid, so output.append keeps the earlier one as a backup.
  explicit TraceOutput(const Destination& destination) : destination_(destination) {
    if (destination.stream == STDOUT_FILENO) {
      flush_programs_stdout();
    } else if (destination.stream < 0 && !file_system_answers(destination.path)) {
      error_ = ETIMEDOUT;
    } else if (destination.stream < 0) {
      file_.emplace(destination.path, destination.if_exists == IfExists::overwrite
                                          ? IfExists::overwrite
                                          : IfExists::keep_as_backup);
    }
    write(trace_head);
  }

  void write(std::string_view lines) {
    if (file_) {
      file_->write(lines);
    } else if (error_ == 0) {
      error_ = write_to_stream(destination_.stream, lines);
    }
  }

  Errno finish(const TraceMetadata& metadata, int writer_rank, OwnFiles& own) {
    write(trace_tail(metadata, writer_rank));
    if (!file_) return error_;
    const FileStamp replaced = stamp_of(destination_.path);
    if (const Errno error = file_->finish(own); error != 0) return error;
    own.erase(std::remove(own.begin(), own.end(), replaced), own.end());
    remember(own, file_->stamp());
    return 0;
  }

 private:
  const Destination destination_;
  std::optional<FileWriter> file_;
  Errno error_ = 0;
};

}  // namespace ranklap::detail
