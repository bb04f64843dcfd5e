// Whose each input file is, and which files belong to one profile or one run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <ranklap/config/values.hpp>
#include <ranklap/profile/merge.hpp>
#include <ranklap/system/files.hpp>

#include "text.hpp"
#include "verbs/verb.hpp"

namespace ranklap::command {

// What neighbouring rank files have in common.
struct Origin {
  std::string folder;  // empty for a file that the user named
  std::string name;
  std::string run_id;
  std::vector<int> ranks;        // only if there are several
  std::optional<Profile> piped;  // a pipe cannot be read twice
};

struct Source {
  std::string file;
  std::shared_ptr<const Origin> origin;
  std::int64_t taken_unix_ns = 0;
  std::int64_t flush = 0;
  int first_rank = 0;

  std::string path() const { return detail::path_in(origin->folder, file); }
  bool is_one_rank() const { return origin->ranks.empty(); }
};

// Sorted by ranks. Versions of one run's profile of the same ranks are adjacent, latest first.
using Sources = std::vector<const Source*>;

inline std::vector<int> ranks_of(const Source& source) {
  return source.is_one_rank() ? std::vector<int>{source.first_rank} : source.origin->ranks;
}

inline bool has_same_ranks(const Source& a, const Source& b) {
  return a.first_rank == b.first_rank && a.origin->ranks == b.origin->ranks;
}

// A profile without a run_id could be from any run.
inline bool is_same_profile(const Source& a, const Source& b) {
  return has_same_ranks(a, b) && a.origin->run_id == b.origin->run_id &&
         (!a.origin->run_id.empty() || a.path() == b.path());
}

inline bool comes_before(const Source* a, const Source* b) {
  const auto key = [](const Source* own, const Source* other) {
    return std::tie(own->first_rank, own->origin->ranks, own->origin->run_id, other->taken_unix_ns,
                    other->flush, own->file);
  };
  return key(a, b) < key(b, a);
}

template <class Same>
Sources::const_iterator end_of_group(Sources::const_iterator first, Sources::const_iterator end,
                                     Same same) {
  return std::find_if(first, end, [&](const Source* next) { return !same(**first, *next); });
}

[[noreturn]] inline void fail_for_overlap(const Sources& sources, const Source& second, int rank) {
  const Source& first = **std::find_if(sources.begin(), sources.end(), [&](const Source* source) {
    return detail::has_rank(ranks_of(*source), rank);
  });
  const bool same_run =
      first.origin->run_id == second.origin->run_id && !has_same_ranks(first, second);
  throw Failure{
      concat({printable(first.path()), " and ", printable(second.path()), " both hold rank ",
              std::to_string(rank), " of ", in_quotes(first.origin->name), ", ",
              same_run ? "which would count twice. Leave one of them out."
                       : "from different runs. Name one run, add up the legs of a restarted "
                         "run with `ranklap merge --sum`, or compare them with `ranklap diff`."})};
}

// A sum's run_id is those of its segments, joined by "+". It often lies in the folder with them.
inline void refuse_segments_that_count_twice(const Sources& sources) {
  std::map<std::string_view, const Source*> holders;  // by segment, among those with one first rank
  for (const Source* source : sources) {
    if (!holders.empty() && holders.begin()->second->first_rank != source->first_rank)
      holders.clear();
    for (const std::string_view segment : detail::split(source->origin->run_id, '+')) {
      if (segment.empty()) continue;
      const Source& holder = *holders.emplace(segment, source).first->second;
      if (holder.origin->run_id == source->origin->run_id) continue;
      throw Failure{concat({printable(holder.path()), " and ", printable(source->path()),
                            " both hold the run ", in_quotes(segment),
                            ", which would count twice. Leave one of them out."})};
    }
  }
}

// Tells runs apart by their ids, and by the ranks that they have in common. Earliest first.
inline std::vector<Sources> split_into_runs(const Sources& sources) {
  // The files with one id belong together. But a job's hosts may each have made up their own id,
  // so such a part joins the run before it, unless they share a rank.
  struct Part {
    Sources sources;
    std::vector<int> ranks;
    std::int64_t taken_unix_ns = 0;
  };
  std::map<std::string, Part> by_id;
  for (const Source* source : sources) {
    Part& part = by_id[source->origin->run_id.empty() ? source->path() : source->origin->run_id];
    part.sources.push_back(source);
    detail::merge_ranks(part.ranks, ranks_of(*source));
    part.taken_unix_ns = std::max(part.taken_unix_ns, source->taken_unix_ns);
  }
  std::multimap<std::int64_t, const Part*> by_time;
  for (const auto& entry : by_id) by_time.emplace(entry.second.taken_unix_ns, &entry.second);

  std::vector<Sources> runs;
  std::vector<std::vector<int>> ranks_of_runs;
  // Runs at the same time have their own folders.
  std::map<std::string, std::size_t> latest_in_folder;
  for (const auto& entry : by_time) {
    const Part& part = *entry.second;
    const std::string folder = detail::folder_of(part.sources.front()->path());
    std::size_t run =
        latest_in_folder.emplace(folder, runs.empty() ? 0 : runs.size() - 1).first->second;
    const auto is_taken = [&](int rank) { return detail::has_rank(ranks_of_runs[run], rank); };
    if (runs.empty() || std::any_of(part.ranks.begin(), part.ranks.end(), is_taken)) {
      run = latest_in_folder[folder] = runs.size();
      runs.emplace_back();
      ranks_of_runs.emplace_back();
    }
    runs[run].insert(runs[run].end(), part.sources.begin(), part.sources.end());
    detail::merge_ranks(ranks_of_runs[run], part.ranks);
  }
  for (Sources& run : runs) std::sort(run.begin(), run.end(), comes_before);
  return runs;
}

}  // namespace ranklap::command
