// Lists the channels and options that Caliper has under other names. Any string may use them.
// Also registers the source in src/caliper, with which a process reads CALI_CONFIG.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <ranklap/channels/channel.hpp>
#include <ranklap/features/samples/options.hpp>
#include <ranklap/features/usage/usage.hpp>
#include <ranklap/system/text_conversion.hpp>

namespace ranklap::detail {

struct CaliperName {
  enum class Kind {
    channel,
    sampling_channel,  // a channel that also takes samples
    flag,              // ignored if false, since several may share one option
    frequency          // for an option that is an interval
  };

  std::string_view names;  // separated by |
  std::string_view own_name;
  Kind kind;
};

// NOLINTNEXTLINE(modernize-avoid-c-arrays): the compiler counts the rows
inline constexpr CaliperName caliper_names[] = {
    {"sample-report", "runtime-report", CaliperName::Kind::sampling_channel},
    {"sample-profile", "runtime-profile", CaliperName::Kind::sampling_channel},
    {"nvprof", "nvtx", CaliperName::Kind::channel},
    {"io.bytes|io.bytes.read|io.bytes.written|io.read.bandwidth|io.write.bandwidth", "profile.io",
     CaliperName::Kind::flag},
    {"sampling|source.function|source.location|source.module", "profile.samples",
     CaliperName::Kind::flag},
    {"sample.frequency", "sample.interval", CaliperName::Kind::frequency},
    {"trace.mpi", "profile.mpi", CaliperName::Kind::flag},
    {"trace.kokkos", "profile.kokkos", CaliperName::Kind::flag},
};

inline bool is_caliper_name(std::string_view name, CaliperName::Kind kind) {
  for (const CaliperName& row : caliper_names) {
    if (row.kind == kind && is_one_of(name, row.names)) return true;
  }
  return false;
}

inline std::string_view own_name_of(std::string_view name) {
  for (const CaliperName& row : caliper_names) {
    if (is_one_of(name, row.names)) return row.own_name;
  }
  return name;
}

inline bool convert_caliper_value(std::string_view name, std::string& value, std::string& error) {
  if (is_caliper_name(name, CaliperName::Kind::flag)) return parse_flag(value) != false;
  if (!is_caliper_name(name, CaliperName::Kind::frequency)) return true;
  const std::optional<double> hertz = parse_quantity(value, {{"|hz", 1}, {"khz", 1e3}});
  if (!hertz || !(*hertz >= 1 && *hertz <= 1e6)) {
    error = concat({"bad value ", in_quotes(value.substr(0, 80)), " for ", name,
                    ": expected from 1 to 1000000 samples a second."});
    return false;
  }
  value = concat({static_cast<Nanoseconds>(1e9 / *hertz), "ns"});
  return true;
}

inline bool takes_samples(const ChannelSpec& spec) {
  return is_caliper_name(spec.typed_name, CaliperName::Kind::sampling_channel);
}

// Caliper's sample-report names functions. Only the command can do that, so it needs a profile.
inline void save_samples_of_table(std::vector<ChannelSpec>& specs, const ChannelInfo* profile) {
  const auto table = std::find_if(specs.begin(), specs.end(), [&](const ChannelSpec& spec) {
    return takes_samples(spec) && spec.channel != profile;
  });
  if (table == specs.end()) return;
  const auto named = std::find_if(specs.begin(), specs.end(),
                                  [&](const ChannelSpec& spec) { return spec.channel == profile; });
  if (named != specs.end()) {
    named->settings.switch_on(option::profile_samples);
    if (table->settings.has(option::sample_interval))
      named->settings.set_if_new(option::sample_interval,
                                 table->settings.text(option::sample_interval));
    return;
  }
  Settings::Given given = table->settings.given();
  given.erase("output");
  given.erase("output.append");
  specs.push_back({profile, Settings{given}});
}

inline void complete_as_caliper(Config& config, const Vocabulary& vocabulary) {
  for (ChannelSpec& spec : config.channels) {
    // Caliper's option is about regions, and ranklap's own only about the whole rank.
    if (vocabulary.explain_unsupported != nullptr && spec.settings[option::mem_highwatermark])
      spec.settings.switch_on(option::profile_memory);
    if (takes_samples(spec)) spec.settings.switch_on(option::profile_samples);
  }
  save_samples_of_table(config.channels, vocabulary.find_channel("sample-profile"));
}

inline constexpr Aliases caliper_aliases{own_name_of, convert_caliper_value, complete_as_caliper};

extern "C" [[gnu::weak, gnu::visibility("default")]] const Source ranklap_caliper_source_v1;

inline constexpr SourceType caliper_source{&ranklap_caliper_source_v1, "ranklap_caliper_source_v1"};

inline void use_caliper_source(Vocabulary& vocabulary) {
  if (caliper_source.find() == nullptr) return;
  if (env_variable(vocabulary.config_variable).empty()) vocabulary.config_variable = "CALI_CONFIG";
  vocabulary.explain_unsupported = [](std::string_view word) {
    static const Source* const source = caliper_source.find();
    std::string reason;
    source->explain_word(to_text(word), sink_into(reason));
    return reason;
  };
}

constexpr void add_caliper(Registry& registry) {
  registry.aliases = &caliper_aliases;
  registry.sources.add(caliper_source);
  registry.vocabulary_rules.add(use_caliper_source);
}
RANKLAP_DETAIL_REGISTER_FEATURE(add_caliper)

}  // namespace ranklap::detail
