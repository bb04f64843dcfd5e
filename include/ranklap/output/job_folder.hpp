// The job's folder, ranklap-%job%, holds the files that the user did not name. All ranks see it, so
// it also lets ranks that cannot communicate agree on which of them prints a warning.
//
// Several launches may share the folder. The first to write there has plain file names, and the
// others have their tags in theirs.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <optional>
#include <string>
#include <string_view>

#include <ranklap/base/run_id.hpp>
#include <ranklap/output/destination.hpp>

namespace ranklap::detail {

class JobFolder {
 public:
  JobFolder(const Settings& settings, const Naming& naming)
      : self_(naming.self),
        name_(file_safe(naming.name)),
        path_(path_in(output_folder(settings, naming),
                      concat({"ranklap-", file_safe(self_.launch.job)}))) {}

  const std::string& path() const { return path_; }

  // Returns false if its file system does not answer.
  bool make() const {
    if (!file_system_answers(path_)) return false;
    make_folders(folder_of(path_));
    if (::mkdir(path_.c_str(), 0777) == 0) self_.made_job_folder = true;
    return true;
  }

  // Makes the folder, and returns the path of the file NAME[.launch-TAG]<before>.rankN<after>.
  std::string file(std::string_view before, std::string_view after) const {
    if (is_first_launch()) return plain_file(before, after);
    return plain_file(concat({".launch-", launch_tag(self_.launch.run_id), before}), after);
  }

  // Returns the path that the file has for the first launch, and makes nothing.
  std::string plain_file(std::string_view before, std::string_view after) const {
    return path_in(path_, concat({name_, before, ".rank", self_.rank(), after}));
  }

  // Returns the arguments with which `ranklap report` and `ranklap merge` read this launch's files.
  std::string command_arguments() const {
    // A batch script may start more launches here, and the command would then take the latest.
    const Launch& launch = self_.launch;
    const bool others_may_follow = launch.order == LaunchOrder::unknown &&
                                   is_exact_run_id(launch.run_id) && !batch_job_id().empty();
    if (is_first_launch() && !others_may_follow) return shell_word(path_);
    return concat({shell_word(path_), " --launch ", launch_tag(launch.run_id)});
  }

  // Returns the path of a hidden file by which the ranks of this run can agree on `topic`.
  std::string marker(std::string_view topic) const {
    return path_in(path_, ".said-" + short_hash(concat({self_.launch.run_id, "/", topic})));
  }

  // Returns true to the first `max_reporters` processes of this run that ask about `topic`, each of
  // which leaves an empty hidden file. It also does so to any process that cannot write here.
  bool try_become_reporter(std::string_view topic, int max_reporters = 1) const {
    if (!make()) return true;
    const std::string stem = marker(topic);
    for (int reporter = 0; reporter < max_reporters; ++reporter) {
      if (create_new_file(concat({stem, "-", reporter})) != EEXIST) return true;
    }
    return false;
  }

  // Returns true to one of the ranks that have saved a file here, which is to say where they are.
  // That is the rank that made the folder, unless another launch or channel may have made it.
  bool try_become_announcer(std::string_view topic, bool folder_is_old) const {
    if (self_.has_early_job_folder ||
        (self_.launch.order != LaunchOrder::first && is_exact_run_id(self_.launch.run_id)))
      return try_become_reporter(topic);
    return self_.made_job_folder || (folder_is_old && try_become_reporter(topic));
  }

  // Removes a job's folder if no launch has a file in it.
  static void remove_if_unused(const std::string& folder) {
    if (!file_system_answers(folder) || ::rmdir(folder.c_str()) == 0 ||
        !holds_only_first_launch(folder))
      return;
    const std::string marker = path_in(folder, first_launch_file);
    const std::string tag = start_of_file(marker, tag_digits);
    // A rank that has just begun to write relies on the marker, so then it is put back.
    if (::unlink(marker.c_str()) == 0 && ::rmdir(folder.c_str()) != 0 && errno != ENOENT)
      claim(folder, tag, tag);
  }

 private:
  // This file holds the tag of the launch that has the plain file names.
  static constexpr std::string_view first_launch_file = ".first-launch";

  bool is_first_launch() const {
    if (is_first_launch_) return *is_first_launch_;
    if (!make()) return is_first_launch_.emplace(true);
    const Launch& launch = self_.launch;
    // Under a launcher that ranklap does not know, each rank took itself for a serial run.
    const bool is_misjudged = launch.size == 1 && self_.world_size() > 1;
    if (launch.order != LaunchOrder::unknown || is_misjudged)
      return is_first_launch_.emplace(launch.order != LaunchOrder::later);
    const std::string tag = launch_tag(launch.run_id);
    const std::string marker = path_in(path_, first_launch_file);
    std::string first = start_of_file(marker, tag_digits);
    if (first.empty()) {
      if (!claim(path_, tag, concat({tag, "-", self_.rank()})))
        return is_first_launch_.emplace(true);
      first = start_of_file(marker, tag_digits);
    }
    return is_first_launch_.emplace(first == tag);
  }

  // Writes the marker unless another process is first. A link appears whole and only once, also on
  // NFS. Returns false if the folder cannot be written.
  static bool claim(const std::string& folder, std::string_view tag, std::string_view writer) {
    const std::string draft = path_in(folder, concat({".launch-", writer}));
    FileWriter file{draft, IfExists::overwrite};
    file.write(tag);
    if (file.finish() != 0) return false;
    [[maybe_unused]] const int status =
        ::link(draft.c_str(), path_in(folder, first_launch_file).c_str());
    ::unlink(draft.c_str());
    return true;
  }

  static bool holds_only_first_launch(const std::string& folder) {
    const Descriptor listing = open_folder(folder);
    return listing.is_open() && visit_names_in(listing, [](std::string_view name) {
             return name == "." || name == ".." || name == first_launch_file;
           });
  }

  const Identity& self_;
  std::string name_;
  std::string path_;
  mutable std::optional<bool> is_first_launch_;
};

}  // namespace ranklap::detail
