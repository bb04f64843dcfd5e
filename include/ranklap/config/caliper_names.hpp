// Lists the channels and options that Caliper has under other names. Any string may use them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <ranklap/config/values.hpp>

namespace ranklap::detail {

struct CaliperName {
  enum class Kind {
    channel,
    sampling_channel,  // It also takes samples.
    flag,              // Several may share one option, so one that is false changes nothing.
    frequency          // The option is an interval.
  };

  std::string_view names;  // They are separated by |.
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

// Returns ranklap's name for one of Caliper's, and any other name as it is.
inline std::string_view own_name_of(std::string_view name) {
  for (const CaliperName& row : caliper_names) {
    if (is_one_of(name, row.names)) return row.own_name;
  }
  return name;
}

// Turns the value given for `name` into one for ranklap's option. Returns false if there is nothing
// to set, and then `error` says whether that is a mistake.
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

}  // namespace ranklap::detail
