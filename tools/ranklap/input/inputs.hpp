// Turns the paths on a command line into merged profiles. A first pass reads only enough of each
// file to learn its component, run and ranks. The second pass holds one file at a time, so memory
// grows with the number of paths in the profile, plus about a hundred bytes for each file.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "input/component.hpp"
#include "input/launches.hpp"
#include "input/rank_ranges.hpp"
#include "input/read_profile.hpp"
#include "symbols/binaries.hpp"

namespace ranklap::command {

// Whether the merged profile keeps each rank's own values.
enum class RankRows {
  none,
  as_saved,
  if_possible,  // also take them from one-rank files, unless there would be too many
  required,
};

struct ReadOptions {
  RankRows rows = RankRows::none;
  // The view is applied to each file before it is merged. It returns whether min and max are still
  // exact.
  std::function<bool(Profile&)> view = {};
  // The findings need the profile without the view, and the times of each host.
  bool for_findings = false;
  // The lines of mpi.sites are looked up here, before the view is applied.
  std::shared_ptr<Binaries> binaries = std::make_shared<Binaries>();

  bool keeps_whole() const { return for_findings && view; }
};

class Inputs {
 public:
  // The file `output` is skipped if it is in one of the folders. A file that cannot be used is left
  // out with a note. It is a Failure instead if the user named it or it does not exist.
  Inputs(const std::vector<std::string>& paths, const std::string& output);

  // Leaves out all launches but the one with this tag or run_id. An empty `choice` leaves all in.
  void choose_launch(const std::string& choice);
  std::vector<LaunchFiles> launches() const { return split_into_launches(sources_); }

  // Returns the files of each component, or only those of `only_name`. The result is never empty.
  std::map<std::string, InputFiles> components(const std::string& only_name) const;
  bool has_profiles() const { return !sources_.empty(); }
  const InputFiles& profiles() const { return sources_; }
  const InputFiles& timelines() const { return timelines_; }
  const std::vector<std::string>& heartbeat_paths() const { return heartbeat_paths_; }

  // Visits the latest usable version of each profile. It is a Failure if two share a rank.
  void for_each(const InputFiles& sources, ReadScope scope,
                const std::function<void(Profile&)>& visit);

  // The profile has no ranks if none of the files could be used.
  Component merge(const InputFiles& sources, const ReadOptions& options);
  // Merges or sums each component that has a usable file. The result is never empty. A merge leaves
  // out, with a note, the launches in each folder that a later one has followed.
  std::vector<Component> load(const std::string& only_name, bool as_segments,
                              const ReadOptions& options);

  void leave_out(const InputFile& source, const std::string& cause);
  // Returns the paths of the files that have been left out so far.
  std::vector<std::string> unusable_paths() const;
  // Returns the ranks of a launch that none of its usable files has, whatever their component.
  RankRanges ranks_without_file(const InputFiles& launch, int world_size) const;
  // Returns a note on those ranks, if the components were merged from the files of unbound ranks.
  Notes absent_ranks(const std::string& only_name, const std::vector<Component>& loaded) const;
  Notes notes() const;
  [[noreturn]] void fail_none_found(const std::string& what) const;

 private:
  using Versions = std::pair<InputFiles::const_iterator, InputFiles::const_iterator>;

  bool is_named_by_user(const InputFile& source) const;
  void list_folder(const std::string& folder, const std::string& output);
  void identify(InputFile& source, std::shared_ptr<const FileIdentity>& recent);
  std::optional<Profile> read_latest(Versions versions, ReadScope scope);
  Component sum(const InputFiles& sources, const ReadOptions& options);
  Component sum_rank_by_rank(const InputFiles& sources, const ReadOptions& options);

  std::vector<std::string> paths_;
  std::deque<InputFile> files_;
  InputFiles sources_;
  InputFiles timelines_;
  std::vector<std::string> heartbeat_paths_;
  std::vector<const InputFile*> unusable_;
  std::vector<std::string> causes_;  // why the first few of those files are unusable
  std::vector<std::string> launch_notes_;
  std::vector<std::string> subfolders_;
  std::size_t backups_ = 0;
  std::size_t superseded_ = 0;
};

}  // namespace ranklap::command
