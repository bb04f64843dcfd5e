// Chooses the file for a trace that the user has not named. Several traces of one launch may have
// the same default name: those of two channels or managers, or of two communicators with one name.
// The first keeps NAME.trace.json, and the others get NAME.trace2.json and so on.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <string_view>

#include <ranklap/base/run_id.hpp>
#include <ranklap/features/trace/json.hpp>
#include <ranklap/system/file_systems.hpp>

namespace ranklap::detail {

// While this object exists, no other trace of the launch gets the same path.
class TraceFileName {
 public:
  // `usual_path` holds ".trace". If it is taken, numbers are tried from `first_number` on.
  TraceFileName(const std::string& usual_path, const TraceId& trace, int first_number)
      : path_(usual_path) {
    constexpr std::string_view word = ".trace";
    const std::size_t number_at = usual_path.rfind(word) + word.size();
    if (!file_system_answers(usual_path)) return;
    make_folders(folder_of(usual_path));
    for (int number = std::max(first_number, 2); !try_reserve(trace); ++number)
      path_ = std::string{usual_path}.insert(number_at, std::to_string(number));
  }
  TraceFileName(const TraceFileName&) = delete;
  TraceFileName& operator=(const TraceFileName&) = delete;
  ~TraceFileName() { unlock(); }

  const std::string& path() const { return path_; }

 private:
  bool try_reserve(const TraceId& trace) {
    const std::string launch_ending = trace_run_id_ending(trace.run_id);
    const std::string own_ending = trace_ending(trace);
    if (end_of_file(path_, own_ending.size()) == own_ending) return true;
    // A hidden file keeps other writers off until the trace itself is in place.
    const std::size_t name_at = path_.rfind('/') + 1;
    const std::string lock = concat({path_.substr(0, name_at), ".ranklap-",
                                     short_hash(trace.run_id + path_.substr(name_at)), ".lock"});
    const Errno error = create_new_file(lock);
    if (error == EEXIST) return false;
    if (error == 0) lock_ = lock;
    if (end_of_file(path_, launch_ending.size()) != launch_ending) return true;
    unlock();
    return false;
  }

  void unlock() {
    if (!lock_.empty()) ::unlink(lock_.c_str());
    lock_.clear();
  }

  std::string path_;
  std::string lock_;
};

}  // namespace ranklap::detail
