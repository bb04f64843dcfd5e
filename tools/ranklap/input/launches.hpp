// Identifies the input files, and sorts them into launches, since a job's folder holds all the
// launches of the job.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <ranklap/base/run_id.hpp>
#include <ranklap/profile/combine.hpp>
#include <ranklap/profile/merge.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/system/files.hpp>

#include "failure.hpp"
#include "input/heartbeats.hpp"
#include "text.hpp"

namespace ranklap::command {

// The rank files of one run share one identity, so that it is stored only once.
struct FileIdentity {
  std::string folder;  // empty for a file that the user named
  std::string name;
  std::string run_id;
  std::vector<int> ranks;                   // set only if the file has several ranks
  std::optional<Profile> piped;             // kept here because a pipe cannot be read twice
  int world_size = 0;                       // 0 if the file does not give it
  std::vector<LastHeartbeat> heartbeats{};  // of a file of heartbeats, which always sets `ranks`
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

inline bool comes_before(const InputFile* a, const InputFile* b) {
  const auto key = [](const InputFile* own, const InputFile* other) {
    return std::tie(own->first_rank, own->identity->ranks, own->identity->run_id,
                    other->taken_unix_ns, other->flush, own->file);
  };
  return key(a, b) < key(b, a);
}

struct LaunchFiles {
  InputFiles files;
  std::string run_id;  // the file's path, for a profile that has none
  std::vector<int> ranks;
  int world_size = 0;
  std::int64_t taken_unix_ns = 0;  // of the last file

  std::string tag() const { return detail::launch_tag(run_id); }
  std::string folder() const { return detail::folder_of(files.front()->path()); }
};

inline std::string launch_id_of(const InputFile& file) {
  return file.identity->run_id.empty() ? file.path() : file.identity->run_id;
}

// Lists launches as in "3fa9c2d107 (ranks 0-3), 5be01c77aa (rank 0)". Only the last few are named.
inline std::string launches_text(const std::vector<const LaunchFiles*>& launches) {
  constexpr std::size_t most = 20;
  const std::size_t first = launches.size() - std::min(launches.size(), most);
  std::string text = first == 0 ? "" : concat({first, " earlier ones"});
  for (std::size_t i = first; i < launches.size(); ++i) {
    append(text, {text.empty() ? "" : ", ", launches[i]->tag(), " (",
                  detail::ranks_text(launches[i]->ranks), ")"});
  }
  return text;
}

// Returns whether files with two different ids may still come from one launch. That is so where
// the hosts had to guess the id, or where some of them did not know the batch job's.
inline bool may_be_one_launch(const LaunchFiles& a, const LaunchFiles& b) {
  const bool a_is_exact = detail::is_exact_run_id(a.run_id);
  const bool b_is_exact = detail::is_exact_run_id(b.run_id);
  if (a_is_exact && b_is_exact && a.tag() != b.tag()) return false;
  // A serial run in the same job script is no part of a launcher's ranks.
  if ((a_is_exact || b_is_exact) && (a.world_size == 1 || b.world_size == 1)) return false;
  return std::none_of(b.ranks.begin(), b.ranks.end(),
                      [&](int rank) { return detail::has_rank(a.ranks, rank); });
}

// It leaves the ranks to the caller.
inline void add_files(LaunchFiles& into, const LaunchFiles& from) {
  into.files.insert(into.files.end(), from.files.begin(), from.files.end());
  into.world_size = std::max(into.world_size, from.world_size);
  into.taken_unix_ns = std::max(into.taken_unix_ns, from.taken_unix_ns);
  if (into.run_id.empty() || detail::is_exact_run_id(from.run_id)) into.run_id = from.run_id;
}

// The launch that saved its last file earliest comes first.
inline std::vector<LaunchFiles> split_into_launches(const InputFiles& sources) {
  const auto is_earlier = [](const LaunchFiles& a, const LaunchFiles& b) {
    return a.taken_unix_ns < b.taken_unix_ns;
  };
  std::map<std::string, LaunchFiles> by_id;
  for (const InputFile* source : sources) {
    const std::string id = launch_id_of(*source);
    LaunchFiles& part = by_id[id];
    add_files(part, {{source}, id, {}, source->identity->world_size, source->taken_unix_ns});
    for (const int rank : ranks_of(*source)) part.ranks.push_back(rank);
  }
  std::vector<LaunchFiles> parts;
  parts.reserve(by_id.size());
  for (auto& entry : by_id) {
    std::vector<int>& ranks = parts.emplace_back(std::move(entry.second)).ranks;
    std::sort(ranks.begin(), ranks.end());
    ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  }
  std::stable_sort(parts.begin(), parts.end(), is_earlier);

  // A part joins the launch with its tag, or else the one before it in its folder, if it can.
  std::vector<LaunchFiles> launches;
  std::map<std::string, std::size_t> with_tag;
  std::map<std::string, std::size_t> latest_in_folder;
  for (const LaunchFiles& part : parts) {
    std::size_t& latest =
        latest_in_folder.emplace(part.folder(), std::max<std::size_t>(launches.size(), 1) - 1)
            .first->second;
    if (const auto same = with_tag.find(part.tag()); same != with_tag.end()) latest = same->second;
    if (launches.empty() || !may_be_one_launch(launches[latest], part)) {
      latest = launches.size();
      launches.emplace_back();
    }
    with_tag[part.tag()] = latest;
    add_files(launches[latest], part);
    detail::merge_ranks(launches[latest].ranks, part.ranks);
  }
  for (LaunchFiles& launch : launches)
    std::sort(launch.files.begin(), launch.files.end(), comes_before);
  std::stable_sort(launches.begin(), launches.end(), is_earlier);
  return launches;
}

// `choice` is the value of --launch: a tag, or a whole run_id.
inline InputFiles files_of_launch(const InputFiles& sources, const std::string& choice) {
  const std::vector<LaunchFiles> launches = split_into_launches(sources);
  std::vector<const LaunchFiles*> others;
  for (const LaunchFiles& launch : launches) {
    const auto matches = [&](const InputFile* file) {
      const std::string id = launch_id_of(*file);
      return id == choice || detail::launch_tag(id) == choice;
    };
    if (std::any_of(launch.files.begin(), launch.files.end(), matches)) return launch.files;
    others.push_back(&launch);
  }
  throw Failure{concat(
      {"there is no launch ", in_quotes(choice), "; there are only ", launches_text(others), "."})};
}

struct LatestLaunches {
  InputFiles files;
  std::vector<std::string> notes;  // for each component, the launches that were left out
};

// Keeps only the latest launch of each component in each folder that the user gave, and all the
// files that the user named.
inline LatestLaunches latest_launches(const InputFiles& sources) {
  const std::vector<LaunchFiles> launches = split_into_launches(sources);
  std::map<std::pair<std::string, std::string>, std::vector<const LaunchFiles*>> by_place;
  const auto launches_with = [&](const InputFile* file) -> std::vector<const LaunchFiles*>& {
    return by_place[{file->identity->folder, file->identity->name}];
  };
  for (const LaunchFiles& launch : launches) {
    for (const InputFile* file : launch.files) {
      if (file->identity->folder.empty()) continue;
      std::vector<const LaunchFiles*>& found = launches_with(file);
      if (found.empty() || found.back() != &launch) found.push_back(&launch);
    }
  }
  LatestLaunches latest;
  for (const LaunchFiles& launch : launches) {
    for (const InputFile* file : launch.files) {
      if (file->identity->folder.empty() || launches_with(file).back() == &launch)
        latest.files.push_back(file);
    }
  }
  std::sort(latest.files.begin(), latest.files.end(), comes_before);
  for (const auto& [place, found] : by_place) {
    if (found.size() == 1) continue;
    latest.notes.push_back(
        concat({printable(place.first), " holds ", found.size(), " launches",
                place.second.empty() ? "" : " of " + in_quotes(place.second),
                ". This is the latest, ", found.back()->tag(), ". Choose another with --launch: ",
                launches_text({found.begin(), found.end() - 1}), "."}));
  }
  return latest;
}

}  // namespace ranklap::command
