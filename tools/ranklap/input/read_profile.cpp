#include "input/read_profile.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/base/units.hpp>
#include <ranklap/output/profile_json.hpp>
#include <ranklap/profile/merge.hpp>
#include <ranklap/profile/outside.hpp>
#include <ranklap/profile/tree.hpp>

#include "input/add.hpp"
#include "input/check_ranks.hpp"
#include "input/profile_parts.hpp"
#include "text.hpp"

namespace ranklap::command {
namespace {

// Calls visit(member pointer, field) if a profile has a field of that name.
template <class Visit>
void with_field_named(std::string_view key, const Visit& visit) {
  detail::for_each_field<Profile>([&](auto member, const JsonField& field, auto /*rule*/) {
    if (key == field.name) visit(member, field);
  });
}

class Reader {
 public:
  explicit Reader(ReadScope scope) : scope_(scope) { profile_.world_size = 0; }

  Profile read(const std::string& path) && {
    read_json_file(
        path, [this](std::string_view key) { return wanted(key); },
        [this](const Json& json) { take(json); });
    if (!is_profile_)
      throw BadFile{R"(is not a ranklap profile: it lacks "format": "ranklap-profile")"};
    if (version_ < 1) throw BadFile{R"(is damaged: it has no "version" that is a number from 1)"};
    if (!first_error_.empty()) throw BadFile{first_error_};
    if (profile_.ranks.empty()) throw BadFile{R"(is damaged: it lists no "ranks")"};
    if (scope_ == ReadScope::identity) return std::move(profile_);
    if (!has_regions_) throw BadFile{R"(is damaged: it has no "regions")"};
    RankChecker::check(profile_);
    fill_in_defaults();
    return std::move(profile_);
  }

 private:
  static constexpr std::size_t identity_fields = 5;

  bool is_known_format() const { return is_profile_ && version_ >= 1; }

  Take wanted(std::string_view key) {
    if (key == "traceEvents" && !is_profile_) throw IsTimeline{};
    in_regions_ = key == "regions";
    has_regions_ = has_regions_ || in_regions_;
    if (key == "format" || key == "version") return Take::whole;
    const bool identified = scope_ == ReadScope::identity && identity_.size() == identity_fields;
    if (identified || !first_error_.empty()) return is_known_format() ? Take::stop : Take::nothing;
    if (in_regions_) return scope_ == ReadScope::all ? Take::each_element : Take::nothing;
    const bool identifies = detail::is_one_of(key, "name|run_id|flush|taken_unix_ns|ranks");
    if (identifies) identity_.emplace(key);
    if (scope_ == ReadScope::identity && !identifies && key != "world_size") return Take::nothing;
    Take answer = Take::nothing;
    with_field_named(key,
                     [&](auto /*member*/, const JsonField& /*field*/) { answer = Take::whole; });
    return answer;
  }

  // Keys can come in any order. Until the format and the version are known, a value that looks
  // damaged may just belong to another format, so the error is reported later.
  void take(const Json& json) {
    if (json.key == "format" || json.key == "version") return take_format(json);
    if (!first_error_.empty()) return;
    try {
      if (in_regions_) return add_region(json);
      if (json.type == Json::Type::null) return;
      with_field_named(json.key, [&](auto member, const JsonField& field) {
        auto& value = this->profile_.*member;
        value = value_from<std::decay_t<decltype(value)>>(json, field);
      });
    } catch (const BadFile& damage) {
      if (is_known_format()) throw;
      first_error_ = damage.what();
    }
  }

  void take_format(const Json& json) {
    if (json.key == "format") {
      is_profile_ = json.characters == detail::profile_format;
    } else {
      version_ = json.number;
    }
    if (is_profile_ && version_ > detail::profile_format_version) {
      throw BadFile{concat({"has format version ", fixed(version_, 0),
                            ", and this ranklap reads up to version ",
                            detail::profile_format_version, "; use a newer ranklap"})};
    }
  }

  void add_region(const Json& json) {
    std::vector<Region>& regions = profile_.regions;
    if (regions.size() == max_regions) {
      throw BadFile{concat({"is too large: it has more than ", max_regions, " regions"})};
    }
    Region region = region_from(json, static_cast<int>(regions.size()));
    depths_.push_back(
        region.parent == no_parent ? 1 : depths_[static_cast<std::size_t>(region.parent)] + 1);
    if (depths_.back() > max_region_depth) {
      throw BadFile{concat({"has regions nested more than ", max_region_depth, " deep"})};
    }
    if (static_cast<std::size_t>(paths_.find_or_reserve(region.parent, region.full_name())) <
        regions.size()) {
      json.reject(concat({"has the same name and parent as an earlier region, ",
                          in_quotes(region.name.substr(0, 100))}));
    }
    regions.push_back(std::move(region));
  }

  void fill_in_defaults() {
    Profile& profile = profile_;
    const int lowest = profile.ranks.front();
    const auto ranks = static_cast<int>(profile.ranks.size());
    profile.world_size = std::max(profile.world_size, profile.ranks.back() + 1);
    const bool lacks_wall = profile.wall_ns.max == 0;
    for (Region& region : profile.regions) {
      if (region.first_rank == unknown_rank) region.first_rank = lowest;
      if (!has_rank_rows(region)) region.per_rank.clear();
      if (lacks_wall && region.parent == no_parent) {
        if (profile.wall_ns.max == 0) profile.wall_ns = detail::spread_of(0, lowest);
        add_to(profile.wall_ns, region.inclusive_ns, {true, region.rank_count == ranks});
      }
    }
    if (!profile.outside_ns) detail::recompute_outside(profile);
    for (auto host = profile.hosts.begin(); host != profile.hosts.end();) {
      host = host->second.empty() ? profile.hosts.erase(host) : std::next(host);
    }
    if (profile.hosts.empty() && !profile.stacks.empty() && !profile.stacks.front().host.empty()) {
      profile.hosts[profile.stacks.front().host] = {profile.stacks.front().rank};
    }
    // The metadata is what people read and edit, so it has the last word.
    if (const auto transport = profile.metadata.find(detail::transport_key);
        transport != profile.metadata.end() && profile.network.size() < 2) {
      if (profile.network.empty()) profile.network.emplace_back().ranks = profile.ranks;
      profile.network.front().transport = transport->second;
    }
    for (Problem& problem : profile.problems) {
      if (problem.rank == unknown_rank) problem.rank = lowest;
    }
  }

  ReadScope scope_;
  Profile profile_;
  detail::PathIndex paths_{profile_.regions};
  std::vector<std::size_t> depths_;
  std::set<std::string> identity_;
  bool is_profile_ = false;
  double version_ = 0;
  bool in_regions_ = false;
  bool has_regions_ = false;
  std::string first_error_;
};

}  // namespace

Profile read_profile(const std::string& path, ReadScope scope) {
  struct stat status {};
  const bool too_large = ::stat(path.c_str(), &status) == 0 &&
                         static_cast<std::uintmax_t>(status.st_size) > max_profile_bytes;
  if (!too_large) return Reader{scope}.read(path);
  // Timelines are copied event by event, and may have any size. They say so in their first key.
  const auto first_key = [](std::string_view key) {
    if (key == "traceEvents") throw IsTimeline{};
    return Take::stop;
  };
  read_json_file(path, first_key, {});
  throw BadFile{concat({"is too large: a profile may have up to ",
                        detail::bytes_text(static_cast<double>(max_profile_bytes))})};
}

}  // namespace ranklap::command
