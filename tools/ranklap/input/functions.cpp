#include "input/functions.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include <ranklap/base/problems.hpp>
#include <ranklap/profile/merge_samples.hpp>
#include <ranklap/profile/names.hpp>
#include <ranklap/profile/outside.hpp>

#include "input/view.hpp"
#include "text.hpp"

namespace ranklap::command {
namespace {

// The sort is stable, so ties stay in the order of their names.
template <class Total>
void sort_by_time(std::vector<Total>& totals) {
  std::stable_sort(totals.begin(), totals.end(),
                   [](const Total& a, const Total& b) { return a.cpu_ns > b.cpu_ns; });
}

// The standard library's, MPI's C++ bindings' and ranklap's inline functions are in every program.
bool is_programs_own(const SourceFrame& frame) {
  return !starts_with(frame.file, "/usr/include/") && !starts_with(frame.file, "/usr/lib/") &&
         !starts_with(frame.function, "std::") && !starts_with(frame.function, "MPI::") &&
         !starts_with(frame.function, "ranklap::") && !starts_with(frame.function, "__gnu_cxx::");
}

// Returns the innermost frame with a line that the program's author wrote, or else the outermost.
const SourceFrame& telling_frame(const std::vector<SourceFrame>& frames) {
  return *std::find_if(frames.rbegin(), frames.rend() - 1, [](const SourceFrame& frame) {
    return frame.line > 0 && is_programs_own(frame);
  });
}

// Returns "heat.cpp:42", or an empty text without debug information.
std::string line_text(const SourceFrame& frame) {
  const std::string name = frame.file.substr(frame.file.rfind('/') + 1);
  return frame.line > 0 && !name.empty() ? concat({name, ":", frame.line}) : name;
}

}  // namespace

Binary* FunctionFinder::binary_of(const CodeAddress& address) {
  const auto [place, is_new] = used_.try_emplace(address.file);
  const CodeFile* const file = is_new ? detail::find_file(code_.files, address.file) : nullptr;
  if (file != nullptr) {
    place->second =
        &binaries_.of({file->path, 0, 0, file->build_id, file->size, file->modified_unix_ns});
  }
  return place->second;
}

FunctionFinder::Location FunctionFinder::locate(const CodeAddress& address) {
  if (address == detail::address_left_out) return {"(addresses that were left out)"};
  Binary* const binary = binary_of(address);
  if (binary == nullptr) return {"(code that is in no file)"};
  const std::string& name = binary->name();
  if (binary->state() == Binary::State::in_kernel) return {name, {}, name};
  if (binary->state() != Binary::State::usable) {
    return {concat({"(in ", name, ")"}),
            {},
            concat({name, "+0x", detail::hexadecimal(address.offset)})};
  }
  const std::vector<SourceFrame>& frames = binary->frames_at(address.offset);
  const SourceFrame& frame = telling_frame(frames);
  Location location{frames.front().function, name, line_text(frame),
                    frame.is_inlined ? frame.function : ""};
  // A function with no symbol is named by an offset, which must be the same for all of its code.
  if (starts_with(location.function, name + "+0x")) {
    location.function =
        binary->frames_at(binary->start_of_function(address.offset)).front().function;
  }
  if (location.source.empty()) location.source = name;
  return location;
}

RegionFunctions FunctionFinder::functions_in(const Samples& samples) {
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

std::string FunctionFinder::place_of_call(const CodeAddress& address) {
  Binary* const binary = binary_of(address);
  if (binary == nullptr || binary->state() != Binary::State::usable) return {};
  const SourceFrame& frame = telling_frame(binary->frames_at(address.offset));
  if (frame.line > 0) return line_text(frame);
  if (starts_with(frame.function, binary->name() + "+0x")) return frame.function;
  const Address into_function = address.offset - binary->start_of_function(address.offset);
  return concat({frame.function, "+0x", detail::hexadecimal(into_function)});
}

void FunctionFinder::add_notes_to(Notes& notes) const {
  for (const auto& [id, binary] : used_) {
    const std::string fault = binary != nullptr ? binary->why_unusable() : "";
    const auto is_same = [&](const Problem& note) { return starts_with(note.message, fault); };
    if (fault.empty() || std::any_of(notes.begin(), notes.end(), is_same)) continue;
    notes.push_back({"binaries", 1,
                     concat({fault,
                             ", so its code has only offsets. If you have the file that ran, give "
                             "its folder to `ranklap report` with --binaries."})});
  }
}

std::vector<PathFunctions> functions_by_path(const Profile& profile, FunctionFinder& finder,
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

Notes notes_on_unsampled_time(const Profile& profile) {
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

bool name_call_sites(Profile& profile, Binaries& binaries, Notes& notes) {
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
