// Gives the regions of a one-rank Profile their samples. It finds each call path by its names, so
// the samples of a path that was hidden or left out go to its nearest ancestor, as its time does.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include <ranklap/base/problems.hpp>
#include <ranklap/profile/build.hpp>
#include <ranklap/profile/code_addresses.hpp>
#include <ranklap/profile/thin_samples.hpp>
#include <ranklap/record/cpu_samples.hpp>

namespace ranklap::detail {

class SampleBuilder {
 public:
  SampleBuilder(Profile& profile, const View& view)
      : profile_(profile), view_(view), index_(profile.regions) {}

  void build(const CpuSampleTable& table, const CpuSampleTotals& totals) {
    std::uint64_t left_out = 0;
    profile_.code.cpu_ns = std::max<std::uint64_t>(totals.process_cpu_ns, 1);
    profile_.code.squared_ms = static_cast<double>(totals.squared_ms);
    caller_ids_.resize(totals.of_places.size());
    for (std::size_t i = 0; i < totals.of_places.size(); ++i) {
      const auto [count, cpu_ns] = totals.of_places[i];
      if (count == 0) continue;
      const SampledPlace& place = table.place(i);
      if (view_.filter.main_thread_only && !place.is_main_thread) continue;
      if (place.mapping == nullptr || place.caller == SampledPlace::left_out) left_out += count;
      add(region_of(place.node), {id_of(place.caller, table), address_of(place), count, cpu_ns});
    }
    sort_samples(profile_.code.callers);
    sort_samples(profile_.code.outside_samples);
    sort_samples(profile_.code.outside_stacks);
    for (Region& region : profile_.regions) {
      sort_samples(region.samples);
      sort_samples(region.stacks);
    }
    thin_samples(profile_);
    // What the other threads used must not count as time that has no samples.
    if (view_.filter.main_thread_only)
      profile_.code.cpu_ns = std::max<std::uint64_t>(total_samples(profile_).cpu_ns, 1);
    if (left_out == 0) return;
    add_problem(profile_.problems,
                {problem::max_addresses, left_out,
                 "the table of sampled addresses is full, or /proc/self/maps cannot be read; "
                 "counted further samples without their callers or addresses. Raise "
                 "sample.max_addresses, and "
                 "max_memory if it is low.",
                 profile_.ranks.front()});
  }

 private:
  void add(int index, const StackSamples& stack) {
    ProfiledCode& code = profile_.code;
    Region* const region = index == no_parent ? nullptr : profile_.regions.data() + index;
    (region != nullptr ? region->stacks : code.outside_stacks).push_back(stack);
    (region != nullptr ? region->samples : code.outside_samples)
        .push_back({stack.address, stack.count, stack.cpu_ns});
  }

  // Adds a caller and its own callers to the profile, unless it has them.
  std::uint64_t id_of(std::uint32_t caller, const CpuSampleTable& table) {
    const auto is_place = [&] { return caller > 0 && caller < caller_ids_.size(); };
    std::vector<std::uint32_t> unknown;  // The innermost comes first.
    for (; is_place() && caller_ids_[caller] == 0; caller = table.place(caller).caller)
      unknown.push_back(caller);
    std::uint64_t id = caller == SampledPlace::none ? thread_start : callers_cut;
    if (is_place()) id = caller_ids_[caller];
    for (; !unknown.empty(); unknown.pop_back()) {
      profile_.code.callers.push_back(make_caller(id, address_of(table.place(unknown.back()))));
      id = caller_ids_[unknown.back()] = profile_.code.callers.back().id;
    }
    return id;
  }

  int region_of(const PathNode* node) {
    std::vector<const PathNode*> unknown;  // The innermost comes first.
    for (; node != nullptr && node->depth > 0 && regions_.count(node) == 0; node = &node->up())
      unknown.push_back(node);
    int region = node != nullptr && node->depth > 0 ? regions_.at(node) : no_parent;
    for (; !unknown.empty(); unknown.pop_back()) {
      const Name& name = *unknown.back()->name;
      RegionNames names{name};
      if (view_.shows_call_sites) name_call_site(names, name, profile_.code);
      if (const int child = index_.find(region, names.key()); child != no_parent) region = child;
      regions_[unknown.back()] = region;
    }
    return region;
  }

  CodeAddress address_of(const SampledPlace& place) {
    if (place.mapping == nullptr) return address_left_out;
    const auto [file, is_new] = files_.try_emplace(place.mapping);
    if (is_new) file->second = add_file_of(*place.mapping, profile_.code.files);
    if (file->second == 0) return address_in_no_file;
    return {file->second, place.address - place.mapping->file_start};
  }

  Profile& profile_;
  const View& view_;
  PathIndex index_;
  std::map<const PathNode*, int> regions_;
  std::map<const CodeMapping*, std::uint64_t> files_;
  std::vector<std::uint64_t> caller_ids_;  // indexed as the table is
};

}  // namespace ranklap::detail
