// Turns a profile's samples into the functions and lines that each region's own time went to, and
// gives the regions of mpi.sites the lines that made their calls.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/base/problems.hpp>
#include <ranklap/profile/merge_samples.hpp>
#include <ranklap/profile/names.hpp>
#include <ranklap/profile/outside.hpp>

#include "input/view.hpp"
#include "notes.hpp"
#include "symbols/binaries.hpp"
#include "text.hpp"

namespace ranklap::command {

struct SampleTotal {
  std::uint64_t count = 0;
  std::uint64_t cpu_ns = 0;

  void add(const SampleTotal& more) {
    count += more.count;
    cpu_ns += more.cpu_ns;
  }
};

struct LineSamples : SampleTotal {
  std::string source;   // "heat.cpp:42", or without debug information the binary's name
  std::string inlined;  // the inlined function that has the line, if any
};

// A function includes the code that was inlined into it, but not the functions that it calls.
struct FunctionSamples : SampleTotal {
  std::string name;
  std::string binary;  // such as "libm.so.6"; may be empty
  std::vector<LineSamples> lines;
};

// Functions, and the lines of each, are sorted with the most CPU time first.
struct RegionFunctions : SampleTotal {
  std::vector<FunctionSamples> functions;
};

// The sort is stable, so ties stay in the order of their names.
template <class Total>
void sort_by_time(std::vector<Total>& totals) {
  std::stable_sort(totals.begin(), totals.end(),
                   [](const Total& a, const Total& b) { return a.cpu_ns > b.cpu_ns; });
}

// The standard library's, MPI's C++ bindings' and ranklap's inline functions are in every program.
inline bool is_programs_own(const SourceFrame& frame) {
  return !starts_with(frame.file, "/usr/include/") && !starts_with(frame.file, "/usr/lib/") &&
         !starts_with(frame.function, "std::") && !starts_with(frame.function, "MPI::") &&
         !starts_with(frame.function, "ranklap::") && !starts_with(frame.function, "__gnu_cxx::");
}

// Returns the innermost frame with a line that the program's author wrote, or else the outermost.
inline const SourceFrame& telling_frame(const std::vector<SourceFrame>& frames) {
  return *std::find_if(frames.rbegin(), frames.rend() - 1, [](const SourceFrame& frame) {
    return frame.line > 0 && is_programs_own(frame);
  });
}

// A FunctionFinder serves one profile. Its texts are as the binaries have them, so each output
// must escape them.
class FunctionFinder {
 public:
  FunctionFinder(Binaries& binaries, const ProfiledCode& code) : binaries_(binaries), code_(code) {}

  // `samples` are a Region's, or the profile's outside_samples.
  RegionFunctions functions_in(const Samples& samples) {
    using Lines = std::map<std::string, LineSamples>;
    std::map<std::pair<std::string, std::string>, Lines> found;
    for (const AddressSamples& each : samples) {
      Location location = locate(each.address);
      LineSamples& line = found[{location.function, location.binary}][location.source];
      if (line.count == 0) line.inlined = std::move(location.inlined);
      line.add({each.count, each.cpu_ns});
    }
    RegionFunctions region;
    for (auto& [names, lines] : found) {
      FunctionSamples& function = region.functions.emplace_back();
      std::tie(function.name, function.binary) = names;
      for (auto& [source, line] : lines) {
        function.add(line);
        function.lines.emplace_back(std::move(line)).source = source;
      }
      sort_by_time(function.lines);
      region.add(function);
    }
    sort_by_time(region.functions);
    return region;
  }

  // Returns a place such as "halo.cpp:42", or an empty text if the binary cannot say more than the
  // address does.
  std::string place_of_call(const CodeAddress& address) {
    const CodePlace place = place_of(address);
    if (!place.is_usable()) return {};
    const SourceFrame& frame = telling_frame(place.binary->frames_at(place.address));
    if (frame.line > 0) return line_text(frame.file, frame.line);
    if (starts_with(frame.function, place.binary->name() + "+0x")) return frame.function;
    return concat({frame.function, "+0x", detail::hexadecimal(place.address - place.function())});
  }

  // A function with no symbol is named by an offset, which must be the same for all of its code. So
  // for such a one, this returns the place where it begins.
  CodePlace function_place_of(const CodeAddress& address) {
    CodePlace place = place_of(address);
    if (place.is_usable() && starts_with(place.binary->frames_at(place.address).front().function,
                                         place.binary->name() + "+0x"))
      place.address = place.function();
    return place;
  }

  // This opens no file.
  std::string binary_name_of(const CodeAddress& address) const {
    const CodeFile* const file = detail::find_file(code_.files, address.file);
    if (file != nullptr) return file->path.substr(file->path.rfind('/') + 1);
    return address == detail::address_left_out ? "(addresses that were left out)"
                                               : "(code that is in no file)";
  }

  // Adds a note for each binary that has been needed so far and could not be used, if it has none.
  void add_notes_to(Notes& notes) const {
    for (const auto& [id, binary] : used_) {
      const std::string fault = binary != nullptr ? binary->why_unusable() : "";
      const auto is_same = [&](const Problem& note) { return starts_with(note.message, fault); };
      if (fault.empty() || std::any_of(notes.begin(), notes.end(), is_same)) continue;
      notes.push_back(
          {"binaries", 1,
           concat({fault,
                   ", so its code has only offsets. If you have the file that ran, give "
                   "its folder to `ranklap report` with --binaries."})});
    }
  }

 private:
  struct Location {
    std::string function;
    std::string binary{};
    std::string source{};
    std::string inlined{};
  };

  CodePlace place_of(const CodeAddress& address) {
    const auto [place, is_new] = used_.try_emplace(address.file);
    const CodeFile* const file = is_new ? detail::find_file(code_.files, address.file) : nullptr;
    if (file != nullptr) {
      place->second =
          &binaries_.of({file->path, 0, 0, file->build_id, file->size, file->modified_unix_ns});
    }
    return {place->second,
            place->second != nullptr ? place->second->address_of(address.offset) : 0};
  }

  Location locate(const CodeAddress& address) {
    const CodePlace place = function_place_of(address);
    Binary* const binary = place.binary;
    if (binary == nullptr) return {binary_name_of(address)};
    const std::string& name = binary->name();
    if (binary->is_in_kernel()) return {name, {}, name};
    if (!binary->is_usable()) {
      return {concat({"(in ", name, ")"}),
              {},
              concat({name, "+0x", detail::hexadecimal(address.offset)})};
    }
    const std::vector<SourceFrame>& frames = binary->frames_at(place.address);
    const SourceFrame& frame = telling_frame(frames);
    Location location{frames.front().function, name, line_text(frame.file, frame.line),
                      frame.is_inlined ? frame.function : ""};
    if (location.source.empty()) location.source = name;
    return location;
  }

  Binaries& binaries_;
  const ProfiledCode& code_;
  std::map<std::uint64_t, Binary*> used_;
};

struct PathFunctions : RegionFunctions {
  int region = no_parent;
  std::string_view name{};  // what no_parent stands for
};

// Returns the paths that have samples, with the most first. If `is_flat`, one path has them all.
inline std::vector<PathFunctions> functions_by_path(const Profile& profile, FunctionFinder& finder,
                                                    bool is_flat) {
  std::vector<PathFunctions> paths;
  Samples rest = profile.code.outside_samples;
  for (std::size_t i = 0; i < profile.regions.size(); ++i) {
    const Samples& samples = profile.regions[i].samples;
    if (is_flat) {
      rest.insert(rest.end(), samples.begin(), samples.end());
    } else if (!samples.empty()) {
      paths.push_back({finder.functions_in(samples), static_cast<int>(i)});
    }
  }
  const std::string_view name = is_flat ? "(whole run)" : detail::outside_name;
  if (!rest.empty()) paths.push_back({finder.functions_in(rest), no_parent, name});
  sort_by_time(paths);
  return paths;
}

// Returns a note if much of the ranks' CPU time has no samples, and otherwise none.
inline Notes notes_on_unsampled_time(const Profile& profile) {
  for (const Problem& problem : profile.problems) {
    if (problem.kind == detail::problem::sample_signal) return {};  // That names the cause.
  }
  // Every rank spends a little before its first sample and after its last.
  constexpr double usual_ns_per_rank = 50e6;
  const auto all = static_cast<double>(profile.code.cpu_ns);
  const double missing = all - static_cast<double>(detail::total_samples(profile).cpu_ns);
  if (missing < all / 10 + usual_ns_per_rank * static_cast<double>(profile.ranks.size())) return {};
  return {{"unsampled", 1,
           concat({"No samples cover ", detail::duration_text(missing), " of the ranks' ",
                   detail::duration_text(all),
                   " of CPU time. A thread is sampled from its first region on, or under `ranklap "
                   "run` from its start, unless it blocks the signal."})}};
}

// Gives each NaN its line. A rank that has gone on since its save may have sent anything.
inline void prepare_nan_record(Profile& profile, Binaries& binaries, Notes& notes) {
  if (profile.nan.events.empty() && detail::is_one_of(profile.reason, "checkpoint|SIGUSR1"))
    profile.nan = {};
  FunctionFinder finder{binaries, profile.code};
  for (NanEvent& event : profile.nan.events) {
    if (const std::string place = finder.place_of_call(event.address); !place.empty())
      event.place = detail::valid_utf8(place);
  }
  finder.add_notes_to(notes);
}

// Renames "MPI_Send (model+0x1a2b)" to "MPI_Send (halo.cpp:42)", adds up the calls that one line
// made, and adds to `notes`. Returns whether min and max are still exact.
inline bool name_call_sites(Profile& profile, Binaries& binaries, Notes& notes) {
  std::map<std::string, CodeAddress>& sites = profile.code.call_sites;
  if (sites.empty()) return true;
  FunctionFinder finder{binaries, profile.code};
  std::map<std::string, CodeAddress> unnamed;
  for (Region& region : profile.regions) {
    const auto site = sites.find(region.full_name());
    if (site == sites.end() || !detail::is_call_site(region)) continue;
    const std::string place = finder.place_of_call(site->second);
    if (place.empty()) {
      unnamed.insert(*site);
    } else {
      (region.shows_full_name ? region.name : region.other_name) =
          detail::call_site_name(region.short_name(), detail::valid_utf8(place));
    }
  }
  sites = std::move(unnamed);
  finder.add_notes_to(notes);
  // The compiler may have made several calls of one line. This adds up siblings of the same name.
  return hide_regions(profile, {}, SIZE_MAX);
}

}  // namespace ranklap::command
