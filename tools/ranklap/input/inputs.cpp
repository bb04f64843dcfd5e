#include "input/inputs.hpp"

#include <algorithm>
#include <filesystem>
#include <string_view>
#include <tuple>
#include <utility>

#include <ranklap/profile/combine.hpp>
#include <ranklap/profile/merge.hpp>

#include "input/merger.hpp"
#include "input/restart_segments.hpp"
#include "terminal.hpp"
#include "text.hpp"

namespace ranklap::command {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_causes = 20;
constexpr std::size_t max_named_paths = 2;

bool is_file_of_heartbeats(const fs::path& path) {
  std::error_code ignored;
  return path.extension() == detail::heartbeat_suffix && fs::is_regular_file(path, ignored);
}

bool has_same_ranks(const InputFile& a, const InputFile& b) {
  return a.first_rank == b.first_rank && a.identity->ranks == b.identity->ranks;
}

// A profile without a run_id could be from any run.
bool is_same_profile(const InputFile& a, const InputFile& b) {
  return has_same_ranks(a, b) && a.identity->run_id == b.identity->run_id &&
         (!a.identity->run_id.empty() || a.path() == b.path());
}

template <class Same>
InputFiles::const_iterator end_of_group(InputFiles::const_iterator first,
                                        InputFiles::const_iterator end, Same same) {
  return std::find_if(first, end, [&](const InputFile* next) { return !same(**first, *next); });
}

[[noreturn]] void fail_for_overlap(const InputFiles& sources, const InputFile& second, int rank) {
  const InputFile& first = **std::find_if(
      sources.begin(), sources.end(),
      [&](const InputFile* source) { return detail::has_rank(ranks_of(*source), rank); });
  const bool same_run =
      first.identity->run_id == second.identity->run_id && !has_same_ranks(first, second);
  throw Failure{concat(
      {printable(first.path()), " and ", printable(second.path()), " both hold rank ", rank, " of ",
       in_quotes(first.identity->name), ", ",
       same_run
           ? "which would count twice. Leave one of them out."
           : "from different runs. Name one run or --launch, add up the segments of a restarted "
             "run with `ranklap merge --sum`, or compare them with `ranklap diff`."})};
}

// A sum often lies in the same folder as its segments. Its run_id is theirs, joined by "+".
void refuse_segments_that_count_twice(const InputFiles& sources) {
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

// A user who names one rank's file wants to see that rank, so the others do not count as missing.
bool is_folder_or_list(const InputFiles& sources) {
  return sources.size() > 1 || !sources.front()->identity->folder.empty();
}

}  // namespace

Inputs::Inputs(const std::vector<std::string>& paths, const std::string& output) : paths_(paths) {
  const auto named = std::make_shared<const FileIdentity>();
  for (const std::string& path : paths) {
    std::error_code ignored;  // reading the file will name the cause
    if (fs::is_directory(path, ignored)) {
      list_folder(path, output);
    } else if (is_file_of_heartbeats(path)) {
      heartbeat_paths_.push_back(path);
    } else {
      files_.push_back({path, named});
    }
  }
  ProgressBar progress{"Listing", files_.size()};
  std::shared_ptr<const FileIdentity> recent = named;
  for (InputFile& source : files_) {
    try {
      identify(source, recent);
      sources_.push_back(&source);
    } catch (const IsTimeline&) {
      timelines_.push_back(&source);
    } catch (const BadFile& bad) {
      leave_out(source, bad.what());
    }
    progress.advance();
  }
  std::sort(sources_.begin(), sources_.end(), comes_before);
}

void Inputs::list_folder(const std::string& folder, const std::string& output) {
  const auto identity = std::make_shared<const FileIdentity>(FileIdentity{folder, {}, {}, {}, {}});
  const auto first = static_cast<std::ptrdiff_t>(files_.size());
  const fs::path output_name = fs::path{output}.filename();
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator{folder, error}) {
    std::error_code ignored;
    const std::string name = entry.path().filename().string();
    if (name.front() == '.') continue;
    if (entry.is_directory(ignored)) {
      if (starts_with(name, "ranklap-")) subfolders_.push_back(entry.path().string());
    } else if (is_file_of_heartbeats(entry.path())) {
      heartbeat_paths_.push_back(entry.path().string());
    } else if (name.back() == '~' && name.find(".json.~") != std::string::npos) {
      ++backups_;
    } else if (detail::lower_case(entry.path().extension().string()) == ".json" &&
               !entry.is_other(ignored) &&
               !(name == output_name && fs::equivalent(entry.path(), output, ignored))) {
      files_.push_back({name, identity});
    }
  }
  if (error) throw Failure{concat({printable(folder), " cannot be read: ", error.message(), "."})};
  std::sort(files_.begin() + first, files_.end(),
            [](const InputFile& a, const InputFile& b) { return a.file < b.file; });
}

void Inputs::identify(InputFile& source, std::shared_ptr<const FileIdentity>& recent) {
  std::error_code ignored;
  const bool is_pipe = source.identity->folder.empty() && fs::is_other(source.file, ignored);
  Profile profile = read_profile(source.path(), is_pipe ? ReadScope::all : ReadScope::identity);
  source.taken_unix_ns = profile.taken_unix_ns;
  source.flush = profile.flush;
  source.first_rank = profile.ranks.front();
  FileIdentity identity{source.identity->folder, profile.name, profile.run_id, {}, {}};
  identity.world_size = profile.world_size;
  if (profile.ranks.size() > 1) identity.ranks = profile.ranks;
  if (is_pipe) identity.piped = std::move(profile);
  const auto key = [](const FileIdentity& o) {
    return std::tie(o.folder, o.name, o.run_id, o.ranks, o.world_size);
  };
  if (is_pipe || recent->piped || key(identity) != key(*recent)) {
    recent = std::make_shared<const FileIdentity>(std::move(identity));
  }
  source.identity = recent;
}

// Returns whether the user named the file itself. A longer list of paths probably comes from a
// shell's pattern, and is treated as its folder would be.
bool Inputs::is_named_by_user(const InputFile& source) const {
  return source.identity->folder.empty() && paths_.size() <= max_named_paths;
}

void Inputs::leave_out(const InputFile& source, const std::string& cause) {
  const std::string message = concat({printable(source.path()), " ", cause, "."});
  std::error_code ignored;
  const bool is_mistyped = source.identity->folder.empty() && !fs::exists(source.file, ignored);
  if (is_named_by_user(source) || is_mistyped) throw Failure{message};
  unusable_.push_back(&source);
  if (causes_.size() < max_causes) causes_.push_back(message);
}

std::vector<std::string> Inputs::unusable_paths() const {
  std::vector<std::string> paths;
  paths.reserve(unusable_.size());
  for (const InputFile* source : unusable_) paths.push_back(source->path());
  return paths;
}

void Inputs::fail_none_found(const std::string& what) const {
  for (const std::string& cause : causes_) print_message(cause);
  std::string message = concat({"no ", what, " in ", in_quotes(paths_.front()),
                                paths_.size() > 1 ? " or the other paths." : "."});
  if (!subfolders_.empty()) {
    message += concat({" Folders within are not searched; did you mean ",
                       printable(*std::max_element(subfolders_.begin(), subfolders_.end())), "?"});
  }
  if (!timelines_.empty() && sources_.empty())
    message += " There are timelines, which `ranklap merge` joins.";
  if (!heartbeat_paths_.empty() && sources_.empty()) {
    message +=
        " There are heartbeats, which only `ranklap where` reads. SIGUSR1 makes the ranks of a "
        "running job save their profiles.";
  }
  throw Failure{message};
}

void Inputs::choose_launch(const std::string& choice) {
  if (!choice.empty() && !sources_.empty()) sources_ = files_of_launch(sources_, choice);
}

std::map<std::string, InputFiles> Inputs::components(const std::string& only_name) const {
  for (const InputFile* timeline : timelines_) {
    if (is_named_by_user(*timeline)) {
      throw Failure{concat({printable(timeline->file), " ", IsTimeline{}.what(), "."})};
    }
  }
  if (sources_.empty()) fail_none_found("usable profile");
  std::map<std::string, InputFiles> by_name;
  for (const InputFile* source : sources_) by_name[source->identity->name].push_back(source);
  if (only_name.empty()) return by_name;
  if (const auto found = by_name.find(only_name); found != by_name.end()) return {*found};
  std::string names;
  for (const auto& entry : by_name)
    append(names, {names.empty() ? "" : ", ", in_quotes(entry.first)});
  throw Failure{
      concat({"no component is named ", in_quotes(only_name), "; there are only ", names, "."})};
}

std::optional<Profile> Inputs::read_latest(Versions versions, ReadScope scope) {
  for (auto at = versions.first; at != versions.second; ++at) {
    const InputFile& source = **at;
    try {
      Profile profile =
          source.identity->piped ? *source.identity->piped : read_profile(source.path(), scope);
      // A running job may have saved it again since the first pass, but not for other ranks.
      if (profile.ranks != ranks_of(source)) throw BadFile{"was replaced while it was being read"};
      superseded_ += static_cast<std::size_t>(versions.second - at - 1);
      return profile;
    } catch (const BadFile& bad) {
      leave_out(source, bad.what());
    }
  }
  return std::nullopt;
}

void Inputs::for_each(const InputFiles& sources, ReadScope scope,
                      const std::function<void(Profile&)>& visit) {
  ProgressBar progress{"Reading", sources.size()};
  std::vector<int> seen;
  for (auto at = sources.begin(); at != sources.end();) {
    const auto end = end_of_group(at, sources.end(), is_same_profile);
    if (std::optional<Profile> profile = read_latest({at, end}, scope)) {
      for (const int rank : profile->ranks) {
        if (detail::has_rank(seen, rank)) fail_for_overlap(sources, **at, rank);
      }
      detail::merge_ranks(seen, profile->ranks);
      visit(*profile);
    }
    for (; at != end; ++at) progress.advance();
  }
}

Component Inputs::merge(const InputFiles& sources, const ReadOptions& options) {
  Merger merger{options, sources.size()};
  for_each(sources, ReadScope::all, [&](Profile& profile) {
    merger.prepare(profile);
    merger.add_whole(profile);
    merger.apply_view(profile);
    merger.add(profile);
  });
  return std::move(merger).finish(is_folder_or_list(sources));
}

// Adding up each rank's segments before merging the ranks keeps min and max exact.
Component Inputs::sum_rank_by_rank(const InputFiles& sources, const ReadOptions& options) {
  ProgressBar progress{"Reading", sources.size()};
  Merger merger{options, sources.size()};
  std::size_t max_segments = 0;
  for (auto at = sources.begin(); at != sources.end();) {
    std::multimap<std::int64_t, Versions> segments;
    for (const auto end = end_of_group(at, sources.end(), has_same_ranks); at != end;) {
      const auto next = end_of_group(at, end, is_same_profile);
      segments.insert({(*at)->taken_unix_ns, {at, next}});
      for (; at != next; ++at) progress.advance();
    }
    Profile total;
    Profile whole;
    std::size_t added = 0;
    for (const auto& segment : segments) {
      std::optional<Profile> profile = read_latest(segment.second, ReadScope::all);
      if (!profile) continue;
      merger.prepare(*profile);
      if (options.keeps_whole()) add_segment(whole, *profile);
      merger.apply_view(*profile);
      add_segment(total, *profile);
      max_segments = std::max(max_segments, ++added);
    }
    if (added == 0) continue;
    merger.add_whole(options.keeps_whole() ? whole : total);
    merger.add(total);
  }
  Component component = std::move(merger).finish(is_folder_or_list(sources));
  component.profile.metadata["legs"] = std::to_string(max_segments);
  return component;
}

Component Inputs::sum(const InputFiles& sources, const ReadOptions& options) {
  refuse_segments_that_count_twice(sources);
  if (std::all_of(sources.begin(), sources.end(),
                  [](const InputFile* source) { return source->is_one_rank(); })) {
    return sum_rank_by_rank(sources, options);
  }
  ReadOptions with_rows = options;
  with_rows.rows = std::max(options.rows, RankRows::if_possible);
  Merger merger{options, sources.size()};
  Profile total;
  Profile whole;
  std::size_t segments = 0;
  for (const LaunchFiles& launch : split_into_launches(sources)) {
    const Component segment = merge(launch.files, with_rows);
    if (segment.profile.ranks.empty()) continue;
    if (options.keeps_whole()) add_segment(whole, segment.whole());
    const bool is_exact = std::all_of(segment.notes.begin(), segment.notes.end(),
                                      [](const Problem& note) { return note.kind == "binaries"; });
    if (!add_segment(total, segment.profile) || !is_exact) merger.note_bounded_sum();
    ++segments;
  }
  merger.add_whole(options.keeps_whole() ? whole : total);
  total.metadata["legs"] = std::to_string(segments);
  merger.add(total);
  return std::move(merger).finish(false);
}

std::vector<Component> Inputs::load(const std::string& only_name, bool as_segments,
                                    const ReadOptions& options) {
  if (!as_segments) {
    LatestLaunches latest = latest_launches(sources_);
    sources_ = std::move(latest.files);
    launch_notes_ = std::move(latest.notes);
  }
  std::vector<Component> loaded;
  for (const auto& entry : components(only_name)) {
    Component component = as_segments ? sum(entry.second, options) : merge(entry.second, options);
    if (!component.profile.ranks.empty()) loaded.push_back(std::move(component));
  }
  if (loaded.empty()) fail_none_found("usable profile");
  return loaded;
}

RankRanges Inputs::ranks_without_file(const InputFiles& launch, int world_size) const {
  InputFiles unusable = unusable_;
  std::sort(unusable.begin(), unusable.end());
  std::vector<int> with_file;
  for (const InputFile* source : launch) {
    if (std::binary_search(unusable.begin(), unusable.end(), source)) continue;
    for (const int rank : ranks_of(*source)) with_file.push_back(rank);
  }
  std::sort(with_file.begin(), with_file.end());
  return RankRanges::below(world_size).without(RankRanges::of(with_file));
}

// A bound rank knows its communicator, and absent ranks are then among the missing_ranks.
// For unbound ranks, only the size of the job tells which are absent.
Notes Inputs::absent_ranks(const std::string& only_name,
                           const std::vector<Component>& loaded) const {
  for (const auto& entry : components(only_name)) {
    const InputFiles& sources = entry.second;
    const auto is_merged = [](const InputFile* source) { return !source->is_one_rank(); };
    if (!is_folder_or_list(sources) || std::any_of(sources.begin(), sources.end(), is_merged))
      return {};
  }
  int world_size = 0;
  for (const Component& component : loaded) {
    if (component.profile.metadata.count("comm.ranks") != 0) return {};
    world_size = std::max(world_size, component.profile.world_size);
  }
  Notes notes;
  const std::vector<LaunchFiles> all = launches();
  for (const LaunchFiles& launch : all) {
    const auto is_shown = [&](const InputFile* source) {
      return only_name.empty() || source->identity->name == only_name;
    };
    if (std::none_of(launch.files.begin(), launch.files.end(), is_shown)) continue;
    const int size = all.size() == 1 ? world_size : launch.world_size;
    const RankRanges absent = ranks_without_file(launch.files, size);
    if (absent.empty()) continue;
    notes.push_back({"absent", 1,
                     concat({"There is no profile of ", absent.ranks_text(), ", in ",
                             all.size() == 1 ? "a job" : "launch " + launch.tag(), " of ", size,
                             " ranks. Hosts that do not share a folder each keep their own."})});
  }
  return notes;
}

Notes Inputs::notes() const {
  Notes notes;
  for (const std::string& cause : causes_) notes.push_back({"left-out", 1, "Left out: " + cause});
  if (unusable_.size() > causes_.size()) {
    notes.push_back({"left-out", 1,
                     concat({"Left out: ", counted(unusable_.size() - causes_.size(), "more file"),
                             " that could not be used."})});
  }
  for (const std::string& note : launch_notes_) {
    notes.push_back(
        {"skipped", 1, note + " If each went on where the last stopped, --sum adds them up."});
  }
  if (superseded_ > 0) {
    notes.push_back({"skipped", 1,
                     concat({"Skipped ", counted(superseded_, "earlier profile"),
                             " of the same run and ranks; the latest covers all of it."})});
  }
  if (backups_ > 0) {
    notes.push_back(
        {"skipped", 1,
         concat({"Skipped ", counted(backups_, "backup"), " (NAME.~N~); name one to use it."})});
  }
  return notes;
}

}  // namespace ranklap::command
