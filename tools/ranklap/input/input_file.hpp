// Identifies the input files, and works out which of them are versions of one profile.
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

#include "failure.hpp"
#include "text.hpp"

namespace ranklap::command {

// This holds the identity that the rank files of one run share, so that it is stored only once.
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

inline bool has_same_ranks(const InputFile& a, const InputFile& b) {
  return a.first_rank == b.first_rank && a.identity->ranks == b.identity->ranks;
}

// A profile without a run_id could be from any run.
inline bool is_same_profile(const InputFile& a, const InputFile& b) {
  return has_same_ranks(a, b) && a.identity->run_id == b.identity->run_id &&
         (!a.identity->run_id.empty() || a.path() == b.path());
}

inline bool comes_before(const InputFile* a, const InputFile* b) {
  const auto key = [](const InputFile* own, const InputFile* other) {
    return std::tie(own->first_rank, own->identity->ranks, own->identity->run_id,
                    other->taken_unix_ns, other->flush, own->file);
  };
  return key(a, b) < key(b, a);
}

template <class Same>
InputFiles::const_iterator end_of_group(InputFiles::const_iterator first,
                                        InputFiles::const_iterator end, Same same) {
  return std::find_if(first, end, [&](const InputFile* next) { return !same(**first, *next); });
}

[[noreturn]] inline void fail_for_overlap(const InputFiles& sources, const InputFile& second,
                                          int rank) {
  const InputFile& first = **std::find_if(
      sources.begin(), sources.end(),
      [&](const InputFile* source) { return detail::has_rank(ranks_of(*source), rank); });
  const bool same_run =
      first.identity->run_id == second.identity->run_id && !has_same_ranks(first, second);
  throw Failure{concat(
      {printable(first.path()), " and ", printable(second.path()), " both hold rank ",
       std::to_string(rank), " of ", in_quotes(first.identity->name), ", ",
       same_run
           ? "which would count twice. Leave one of them out."
           : "from different runs. Name one run or --launch, add up the segments of a restarted "
             "run with `ranklap merge --sum`, or compare them with `ranklap diff`."})};
}

// A sum often lies in the same folder as its segments. Its run_id is theirs, joined by "+".
inline void refuse_segments_that_count_twice(const InputFiles& sources) {
  std::map<std::string_view, const InputFile*> holders;  // the file that holds each segment
  for (const InputFile* source : sources) {
    if (!holders.empty() && holders.begin()->second->first_rank != source->first_rank)
      holders.clear();
    for (const std::string_view segment : detail::split(source->identity->run_id, '+')) {
      if (segment.empty()) continue;
      const InputFile& holder = *holders.emplace(segment, source).first->second;
      if (holder.identity->run_id == source->identity->run_id) continue;
      throw Failure{concat({printable(holder.path()), " and ", printable(source->path()),
                            " both hold the run ", in_quotes(segment),
                            ", which would count twice. Leave one of them out."})};
    }
  }
}

}  // namespace ranklap::command
