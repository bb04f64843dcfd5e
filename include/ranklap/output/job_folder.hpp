// The job's folder, ranklap-%job%, holds the files that the user did not name. All ranks see it, so
// it also lets ranks that cannot communicate agree on which of them prints a warning.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <string>
#include <string_view>

#include <ranklap/output/destination.hpp>

namespace ranklap::detail {

class JobFolder {
 public:
  JobFolder(const Settings& settings, const Naming& naming)
      : self_(naming.self),
        name_(file_safe(naming.name)),
        path_(
            path_in(output_folder(settings, naming), concat({"ranklap-", file_safe(self_.job)}))) {}

  const std::string& path() const { return path_; }

  void make() const {
    make_folders(folder_of(path_));
    if (::mkdir(path_.c_str(), 0777) == 0) self_.made_job_folder = true;
  }

  // Returns the path of the file NAME<before>.rankN<after> in the folder.
  std::string file(std::string_view before, std::string_view after) const {
    return path_in(path_, concat({name_, before, ".rank", self_.rank(), after}));
  }

  // Returns true to the first `max_reporters` processes of this run that ask about `topic`, each of
  // which leaves an empty hidden file. It also does so to any process that cannot write here.
  bool try_become_reporter(std::string_view topic, int max_reporters = 1) const {
    make();
    std::string stem = path_in(path_, ".said-");
    append_hex(stem, std::hash<std::string>{}(concat({self_.run_id, "/", topic})), 16);
    for (int reporter = 0; reporter < max_reporters; ++reporter) {
      const int marker = ::open(concat({stem, "-", reporter}).c_str(),
                                O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
      if (marker < 0 && errno == EEXIST) continue;
      if (marker >= 0) ::close(marker);
      return true;
    }
    return false;
  }

 private:
  const Identity& self_;
  std::string name_;
  std::string path_;
};

}  // namespace ranklap::detail
