// From the paths on a command line to merged profiles. A first pass reads only enough of each file
// to tell whose it is. The second holds one file at a time, so memory follows the number of paths
// in the profile, and about a hundred bytes a file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <ranklap/profile/profile.hpp>

#include "input/merger.hpp"
#include "input/read_profile.hpp"
#include "input/sources.hpp"
#include "output/result_file.hpp"

namespace ranklap::command {

class Inputs {
 public:
  // `output` is left alone if it turns up in a folder. A file that cannot be used is left out,
  // with a note, unless the user picked it or it does not exist: that is a Failure.
  Inputs(const std::vector<std::string>& paths, const std::string& output);

  // The profiles by the name of their component; with `only_name`, just that one's. Never empty.
  std::map<std::string, Sources> components(const std::string& only_name) const;
  bool has_profiles() const { return !sources_.empty(); }
  const Sources& timelines() const { return timelines_; }

  // Visits the latest usable version of each profile. Two that share a rank are a Failure.
  void for_each(const Sources& sources, Extent extent, const std::function<void(Profile&)>& visit);

  // The profile has no ranks if none of the files could be used.
  Component merge(const Sources& sources, const Reading& reading);
  Component sum(const Sources& sources, const Reading& reading);
  // Each component that has a usable file, merged or summed. Never empty.
  std::vector<Component> load(const std::string& only_name, bool as_segments,
                              const Reading& reading);

  void leave_out(const Source& source, const std::string& cause);
  // Ranks of the job that no usable file has, whatever their component.
  std::vector<int> ranks_without_file(int world_size) const;
  // A note on those, where the components were merged from the files of unbound ranks.
  Notes absent_ranks(const std::string& only_name, const std::vector<Component>& loaded) const;
  Notes notes() const;
  [[noreturn]] void fail_for_lack_of(const std::string& what) const;

 private:
  using Versions = std::pair<Sources::const_iterator, Sources::const_iterator>;

  bool is_picked(const Source& source) const;
  void list_folder(const std::string& folder, const std::string& output);
  void identify(Source& source, std::shared_ptr<const Origin>& recent);
  std::optional<Profile> read_latest(Versions versions, Extent extent);
  Component sum_rank_by_rank(const Sources& sources, const Reading& reading);

  std::vector<std::string> paths_;
  std::deque<Source> files_;
  Sources sources_;
  Sources timelines_;
  std::vector<const Source*> unusable_;
  std::vector<std::string> causes_;  // of the first few of those
  std::vector<std::string> subfolders_;
  std::size_t backups_ = 0;
  std::size_t superseded_ = 0;
};

}  // namespace ranklap::command
