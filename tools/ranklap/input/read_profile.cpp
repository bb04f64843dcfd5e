#include "input/read_profile.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/base/units.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/output/profile_json.hpp>
#include <ranklap/profile/merge.hpp>
#include <ranklap/profile/tree.hpp>

#include "analysis/add.hpp"
#include "text.hpp"

namespace ranklap::command {
namespace {

using Json = JsonValue;

// This stands for a rank that the file leaves out, until its list of ranks is known.
constexpr int unknown_rank = -1;

int rank_from(const Json& json) { return static_cast<int>(json.integer(0, highest_rank)); }
int count_of_ranks(const Json& json) { return static_cast<int>(json.integer(1, highest_rank + 1)); }
std::int64_t amount_from(const Json& json) { return json.integer(0, max_amount); }
std::int64_t index_from(const Json& json) { return json.integer(INT64_MIN, INT64_MAX); }
std::uint64_t calls_from(const Json& json) {
  return static_cast<std::uint64_t>(json.integer(0, INT64_MAX));
}
std::string text_from(const Json& json) { return json.text(); }
bool boolean_from(const Json& json) { return json.boolean(); }

template <class Value, class Read>
void read_if_present(const Json& object, std::string_view key, Value& value, Read read) {
  if (const Json* member = object.find(key)) value = read(*member);
}

template <class Read>
auto list_from(const Json& json, Read read) {
  std::vector<decltype(read(json))> list;
  for (const Json& element : json.elements()) list.push_back(read(element));
  return list;
}

template <class Read>
auto map_from(const Json& json, Read read) {
  std::map<std::string, decltype(read(json))> map;
  for (const Json& member : json.members()) map[member.key] = read(member);
  return map;
}

// Reads a list and sorts it by `key`. No key may occur twice.
template <class Read, class Key>
auto sorted_list_from(const Json& json, Read read, Key key) {
  auto list = list_from(json, read);
  const auto less = [&](const auto& a, const auto& b) { return key(a) < key(b); };
  if (!std::is_sorted(list.begin(), list.end(), less)) std::sort(list.begin(), list.end(), less);
  for (std::size_t i = 1; i < list.size(); ++i) {
    if (!less(list[i - 1], list[i])) json.reject("has the same entry twice");
  }
  return list;
}

template <std::size_t size>
std::array<const Json*, size> tuple_from(const Json& json) {
  std::array<const Json*, size> tuple{};
  std::size_t count = 0;
  for (const Json& element : json.elements()) {
    if (count < size) tuple[count++] = &element;
  }
  if (count < size) json.reject(concat({"must hold ", std::to_string(size), " numbers"}));
  return tuple;
}

std::vector<int> ranks_from(const Json& json) {
  return sorted_list_from(json, rank_from, [](int rank) { return rank; });
}

double sum_from(const Json& json) {
  if (json.real() < 0 || json.real() > 1e30) json.reject("must be a number from 0 to 1e30");
  return json.real();
}

Count count_from(const Json& json) {
  const Count count{calls_from(json.at("min")), calls_from(json.at("max")),
                    calls_from(json.at("sum"))};
  if (count.min > count.max) json.reject("has a min above its max");
  return count;
}

Spread spread_from(const Json& json) {
  const Spread spread{amount_from(json.at("min")), amount_from(json.at("max")),
                      sum_from(json.at("sum")), rank_from(json.at("min_rank")),
                      rank_from(json.at("max_rank"))};
  if (spread.min > spread.max) json.reject("has a min above its max");
  return spread;
}

Rule rule_from(const Json& json) {
  for (const Rule rule : {Rule::sum, Rule::max}) {
    if (json.text() == detail::name_of(rule)) return rule;
  }
  json.reject(R"(must be "sum" or "max")");
}

Measure measure_from(const Json& json, Rule default_rule) {
  Measure measure{json.at("unit").text(),
                  count_of_ranks(json.at("rank_count")),
                  spread_from(json),
                  {},
                  default_rule};
  read_if_present(json, "rule", measure.rule, rule_from);
  const auto row_from = [](const Json& row) {
    const auto [rank, value] = tuple_from<2>(row);
    return std::pair{rank_from(*rank), amount_from(*value)};
  };
  if (const Json* rows = json.find("per_rank")) {
    measure.per_rank = sorted_list_from(*rows, row_from, [](const auto& row) { return row.first; });
  }
  return measure;
}

// The rule is optional. Without one, a region's counter adds up and a rank's measure does not.
Measure counter_from(const Json& json) { return measure_from(json, Rule::sum); }
Measure rank_measure_from(const Json& json) { return measure_from(json, Rule::max); }

RankTime rank_time_from(const Json& json) {
  const auto [rank, calls, inclusive, self] = tuple_from<4>(json);
  return {rank_from(*rank), calls_from(*calls), amount_from(*inclusive), amount_from(*self)};
}

// A kind that only a later release knows is read as an ordinary region.
RegionKind kind_from(const Json& json) {
  const auto& names = detail::region_kind_names;
  const auto* const found = std::find(names.begin(), names.end(), json.text());
  return found == names.end() ? RegionKind::region : static_cast<RegionKind>(found - names.begin());
}

Region region_from(const Json& json, int index) {
  Region region;
  region.name = json.at("name").text();
  if (const Json* parent = json.find("parent")) {
    if (parent->real() >= index) parent->reject("must be an earlier region: parents come first");
    region.parent = static_cast<int>(parent->integer(0, index - 1));
  }
  region.rank_count = count_of_ranks(json.at("rank_count"));
  region.calls = count_from(json.at("calls"));
  region.inclusive_ns = spread_from(json.at("inclusive_ns"));
  region.self_ns = spread_from(json.at("self_ns"));
  region.first_rank = unknown_rank;
  region.first_visit = index;
  read_if_present(json, "kind", region.kind, kind_from);
  read_if_present(json, "open", region.open, boolean_from);
  read_if_present(json, "estimated", region.estimated, boolean_from);
  read_if_present(json, "error_ns", region.error_ns, amount_from);
  read_if_present(json, "first_rank", region.first_rank, rank_from);
  read_if_present(json, "first_visit", region.first_visit, rank_from);
  if (const Json* call = json.find("call_ns")) {
    region.call_min_ns = amount_from(call->at("min"));
    region.call_max_ns = amount_from(call->at("max"));
    region.call_sum_ns = sum_from(call->at("sum"));
  } else {
    region.call_max_ns = region.inclusive_ns.max;
    region.call_sum_ns = region.inclusive_ns.sum;
  }
  if (const Json* counters = json.find("counters"))
    region.counters = map_from(*counters, counter_from);
  if (const Json* rows = json.find("per_rank")) {
    region.per_rank =
        sorted_list_from(*rows, rank_time_from, [](const RankTime& row) { return row.rank; });
  }
  return region;
}

Problem problem_from(const Json& json) {
  Problem problem{json.at("kind").text(), calls_from(json.at("count")), json.at("message").text(),
                  unknown_rank};
  read_if_present(json, "rank", problem.rank, rank_from);
  return problem;
}

Frame frame_from(const Json& json) {
  Frame frame{json.at("name").text(), amount_from(json.at("open_ns")), {}};
  read_if_present(json, "detail", frame.detail, text_from);
  return frame;
}

Stack stack_from(const Json& json) {
  Stack stack{rank_from(json.at("rank")), {}, 0, list_from(json.at("frames"), frame_from)};
  read_if_present(json, "host", stack.host, text_from);
  read_if_present(json, "thread", stack.thread, rank_from);
  return stack;
}

LoopBlock block_from(const Json& json) {
  LoopBlock block;
  block.first_index = index_from(json.at("first_index"));
  block.last_index = index_from(json.at("last_index"));
  block.rank_count = count_of_ranks(json.at("rank_count"));
  block.iterations = count_from(json.at("iterations"));
  block.time_ns = spread_from(json.at("time_ns"));
  detail::set_iteration_time(block);
  read_if_present(json, "iteration_ns", block.iteration_ns, spread_from);
  read_if_present(json, "start_ns", block.start_ns, amount_from);
  return block;
}

detail::Series series_from(const Json& json) {
  std::uint64_t next = 0;
  return list_from(json, [&](const Json& element) {
    LoopBlock block = block_from(element);
    block.number = next;
    read_if_present(element, "number", block.number, calls_from);
    if (block.number < next) element.reject("must have a higher number than the block before it");
    next = block.number + 1;
    return block;
  });
}

Loop loop_from(const Json& json) {
  Loop loop;
  loop.name = json.at("name").text();
  loop.rank_count = count_of_ranks(json.at("rank_count"));
  loop.iterations = count_from(json.at("iterations"));
  loop.before_ns = spread_from(json.at("before_ns"));
  loop.time_ns = spread_from(json.at("time_ns"));
  read_if_present(json, "blocks", loop.blocks, series_from);
  if (const Json* coarser = json.find("coarser")) loop.coarser = list_from(*coarser, series_from);
  if (const Json* unit = json.find("block_unit")) loop.blocks_by_time = unit->text() == "ns";
  if (const Json* size = json.find("block_size")) {
    loop.block_size = size->integer(detail::unfit_series, max_amount);
  } else if (!loop.blocks.empty()) {
    loop.block_size =
        static_cast<std::int64_t>(std::max<std::uint64_t>(loop.blocks.front().iterations.max, 1));
  }
  return loop;
}

// Someone who edits a profile may well write a number without its quotes.
std::string metadata_from(const Json& json) {
  if (json.type == Json::Type::integer) return std::to_string(json.whole);
  if (json.type == Json::Type::boolean) return json.boolean() ? "true" : "false";
  return json.type == Json::Type::real ? json.characters : json.text();
}

struct Field {
  std::string_view key;
  ReadScope part_of;
  void (*read)(const Json&, Profile&);
};

// This lists every member of a profile except "format", "version" and "regions".
constexpr std::array<Field, 18> profile_fields = {{
    {"name", ReadScope::identity, [](const Json& j, Profile& p) { p.name = j.text(); }},
    {"run_id", ReadScope::identity, [](const Json& j, Profile& p) { p.run_id = j.text(); }},
    {"flush", ReadScope::identity, [](const Json& j, Profile& p) { p.flush = amount_from(j); }},
    {"taken_unix_ns", ReadScope::identity,
     [](const Json& j, Profile& p) { p.taken_unix_ns = amount_from(j); }},
    {"ranks", ReadScope::identity, [](const Json& j, Profile& p) { p.ranks = ranks_from(j); }},
    {"world_size", ReadScope::all,
     [](const Json& j, Profile& p) { p.world_size = count_of_ranks(j); }},
    {"reason", ReadScope::all, [](const Json& j, Profile& p) { p.reason = j.text(); }},
    {"missing_ranks", ReadScope::all,
     [](const Json& j, Profile& p) { p.missing_ranks = ranks_from(j); }},
    {"hosts", ReadScope::all, [](const Json& j, Profile& p) { p.hosts = map_from(j, ranks_from); }},
    {"wall_ns", ReadScope::all, [](const Json& j, Profile& p) { p.wall_ns = spread_from(j); }},
    {"overhead_ns", ReadScope::all,
     [](const Json& j, Profile& p) { p.overhead_ns = spread_from(j); }},
    {"region_cost_ns", ReadScope::all,
     [](const Json& j, Profile& p) { p.region_cost_ns = amount_from(j); }},
    {"metadata", ReadScope::all,
     [](const Json& j, Profile& p) { p.metadata = map_from(j, metadata_from); }},
    {"metadata_varies", ReadScope::all,
     [](const Json& j, Profile& p) { p.metadata_varies = map_from(j, rank_from); }},
    {"measures", ReadScope::all,
     [](const Json& j, Profile& p) { p.measures = map_from(j, rank_measure_from); }},
    {"problems", ReadScope::all,
     [](const Json& j, Profile& p) { p.problems = list_from(j, problem_from); }},
    {"stacks", ReadScope::all,
     [](const Json& j, Profile& p) { p.stacks = list_from(j, stack_from); }},
    {"loops", ReadScope::all,
     [](const Json& j, Profile& p) {
       p.loops = sorted_list_from(j, loop_from,
                                  [](const Loop& loop) { return std::string_view{loop.name}; });
     }},
}};

const Field* field_named(std::string_view key) {
  const auto* const found = std::find_if(profile_fields.begin(), profile_fields.end(),
                                         [&](const Field& field) { return field.key == key; });
  return found == profile_fields.end() ? nullptr : found;
}

class Reader {
 public:
  explicit Reader(ReadScope scope) : scope_(scope) {}

  Profile read(const std::string& path) && {
    read_json_file(
        path, [this](std::string_view key) { return wanted(key); },
        [this](const Json& json) { take(json); });
    if (!is_profile_)
      throw BadFile{R"(is not a ranklap profile: it lacks "format": "ranklap-profile")"};
    if (!has_version_) throw BadFile{R"(is damaged: it has no "version" that is a number from 1)"};
    if (!first_error_.empty()) throw BadFile{first_error_};
    if (profile_.ranks.empty()) throw BadFile{R"(is damaged: it lists no "ranks")"};
    if (scope_ == ReadScope::identity) return std::move(profile_);
    if (!has_regions_) throw BadFile{R"(is damaged: it has no "regions")"};
    check_regions();
    fill_in_defaults();
    return std::move(profile_);
  }

 private:
  static constexpr std::size_t identity_fields = 5;

  bool is_known_format() const { return is_profile_ && has_version_; }

  Take wanted(std::string_view key) {
    if (key == "traceEvents" && !is_profile_) throw IsTimeline{};
    in_regions_ = key == "regions";
    has_regions_ = has_regions_ || in_regions_;
    if (key == "format" || key == "version") return Take::whole;
    const bool identified = scope_ == ReadScope::identity && identity_.size() == identity_fields;
    if (identified || !first_error_.empty()) return is_known_format() ? Take::stop : Take::nothing;
    if (in_regions_) return scope_ == ReadScope::all ? Take::each_element : Take::nothing;
    const Field* const field = field_named(key);
    if (field == nullptr) return Take::nothing;
    if (field->part_of == ReadScope::identity) identity_.insert(field);
    return field->part_of == ReadScope::identity || scope_ != ReadScope::identity ? Take::whole
                                                                                  : Take::nothing;
  }

  // Keys can come in any order. Until the format and the version are known, a value that looks
  // damaged may just belong to another format, so the error is reported later.
  void take(const Json& json) {
    if (json.key == "format" || json.key == "version") return take_format(json);
    if (!first_error_.empty()) return;
    try {
      if (in_regions_) return add_region(json);
      if (json.type != Json::Type::null) field_named(json.key)->read(json, profile_);
    } catch (const BadFile& damage) {
      if (is_known_format()) throw;
      first_error_ = damage.what();
    }
  }

  void take_format(const Json& json) {
    if (json.key == "format") {
      is_profile_ = json.characters == detail::profile_format;
    } else {
      has_version_ = json.number >= 1;
      version_ = json.number;
    }
    if (is_profile_ && version_ > detail::profile_format_version) {
      throw BadFile{concat(
          {"has format version ", fixed(version_, 0), ", and this ranklap reads up to version ",
           std::to_string(detail::profile_format_version), "; use a newer ranklap"})};
    }
  }

  void add_region(const Json& json) {
    std::vector<Region>& regions = profile_.regions;
    if (regions.size() == max_regions) {
      throw BadFile{
          concat({"is too large: it has more than ", std::to_string(max_regions), " regions"})};
    }
    Region region = region_from(json, static_cast<int>(regions.size()));
    depths_.push_back(
        region.parent == no_parent ? 1 : depths_[static_cast<std::size_t>(region.parent)] + 1);
    if (depths_.back() > max_region_depth) {
      throw BadFile{
          concat({"has regions nested more than ", std::to_string(max_region_depth), " deep"})};
    }
    if (static_cast<std::size_t>(paths_.find_or_reserve(region.parent, region.name)) <
        regions.size()) {
      json.reject(concat({"has the same name and parent as an earlier region, ",
                          in_quotes(region.name.substr(0, 100))}));
    }
    regions.push_back(std::move(region));
  }

  void check_regions() const {
    for (std::size_t i = 0; i < profile_.regions.size(); ++i) {
      const Region& region = profile_.regions[i];
      const auto is_unlisted_rank = [&](const RankTime& row) {
        return !detail::has_rank(profile_.ranks, row.rank);
      };
      if (static_cast<std::size_t>(region.rank_count) > profile_.ranks.size() ||
          std::any_of(region.per_rank.begin(), region.per_rank.end(), is_unlisted_rank)) {
        throw BadFile{concat(
            {"is damaged: regions[", std::to_string(i), R"(] has ranks that "ranks" lacks)"})};
      }
    }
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
    for (auto host = profile.hosts.begin(); host != profile.hosts.end();) {
      host = host->second.empty() ? profile.hosts.erase(host) : std::next(host);
    }
    if (profile.hosts.empty() && !profile.stacks.empty() && !profile.stacks.front().host.empty()) {
      profile.hosts[profile.stacks.front().host] = {profile.stacks.front().rank};
    }
    for (Problem& problem : profile.problems) {
      if (problem.rank == unknown_rank) problem.rank = lowest;
    }
    std::stable_sort(profile.problems.begin(), profile.problems.end(),
                     [](const Problem& a, const Problem& b) { return a.kind < b.kind; });
  }

  ReadScope scope_;
  Profile profile_;
  detail::PathIndex paths_{profile_.regions};
  std::vector<std::size_t> depths_;
  std::set<const Field*> identity_;
  bool is_profile_ = false;
  bool has_version_ = false;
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
