// The folder ranklap-%job%, for profiles that nobody asked for by name. Since all ranks see it,
// it also lets ranks that cannot communicate agree on who is_reporting_rank.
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

  // NAME<before>.rankN<after>
  std::string file(std::string_view before, std::string_view after) const {
    return path_in(path_, concat({name_, before, ".rank", self_.rank(), after}));
  }

  // True for the first `max_reporters` processes of this run to ask about `topic`, and for any that
  // cannot write here: too many lines are better than none. Each leaves an empty hidden file.
  bool claim(std::string_view topic, int max_reporters = 1) const {
    make();
    std::string stem = path_in(path_, ".said-");
    append_hex(stem, std::hash<std::string>{}(concat({self_.run_id, "/", topic})), 16);
    for (int voice = 0; voice < max_reporters; ++voice) {
      const int mark =
          ::open(concat({stem, "-", voice}).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
      if (mark < 0 && errno == EEXIST) continue;
      if (mark >= 0) ::close(mark);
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
