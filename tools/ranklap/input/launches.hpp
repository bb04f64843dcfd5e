// Identifies the input files, and sorts them into launches, since a job's folder holds all the
// launches of the job.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <ranklap/base/run_id.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/system/files.hpp>

namespace ranklap::command {

// The rank files of one run share one identity, so that it is stored only once.
struct FileIdentity {
  std::string folder;  // empty for a file that the user named
  std::string name;
  std::string run_id;
  std::vector<int> ranks;        // set only if the file has several ranks
  std::optional<Profile> piped;  // kept here because a pipe cannot be read twice
  int world_size = 0;            // 0 if the file does not give it
};

struct InputFile {
  std::string file;
  std::shared_ptr<const FileIdentity> identity;
  std::int64_t taken_unix_ns = 0;
  std::int64_t flush = 0;
  int first_rank = 0;

  std::string path() const { return detail::path_in(identity->folder, file); }
  bool is_one_rank() const { return identity->ranks.empty(); }
};

// The files are sorted by their ranks. Versions of one run's profile of the same ranks are
// adjacent, latest first.
using InputFiles = std::vector<const InputFile*>;

inline std::vector<int> ranks_of(const InputFile& source) {
  return source.is_one_rank() ? std::vector<int>{source.first_rank} : source.identity->ranks;
}

bool comes_before(const InputFile* a, const InputFile* b);

struct LaunchFiles {
  InputFiles files;
  std::string run_id;  // the file's path, for a profile that has none
  std::vector<int> ranks;
  int world_size = 0;
  std::int64_t taken_unix_ns = 0;  // of the last file

  std::string tag() const { return detail::launch_tag(run_id); }
  std::string folder() const { return detail::folder_of(files.front()->path()); }
};

// The launch that saved its last file earliest comes first.
std::vector<LaunchFiles> split_into_launches(const InputFiles& sources);

// `choice` is the value of --launch: a tag, or a whole run_id.
InputFiles files_of_launch(const InputFiles& sources, const std::string& choice);

struct LatestLaunches {
  InputFiles files;
  std::vector<std::string> notes;  // for each component, the launches that were left out
};

// Keeps only the latest launch of each component in each folder that the user gave, and all the
// files that the user named.
LatestLaunches latest_launches(const InputFiles& sources);

}  // namespace ranklap::command
