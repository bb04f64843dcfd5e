// Says which cores each rank may run on. Profile::hosts says on which host.
#pragma once

#include <string>
#include <tuple>
#include <vector>

#include <ranklap/profile/spread.hpp>

namespace ranklap {
inline namespace RANKLAP_DETAIL_ABI {

// Ranks with the same cores and number of threads share one Placement, whatever their hosts. So a
// large job has about as many as one host has ranks.
struct Placement {
  // The cores that any of a rank's threads may use, as Linux lists them: "0-3,8".
  std::string cores;
  int threads = 1;  // those that recorded regions, and at least one
  std::vector<int> ranks;

  bool operator==(const Placement& other) const {
    return std::tie(cores, threads, ranks) == std::tie(other.cores, other.threads, other.ranks);
  }
};

}  // namespace RANKLAP_DETAIL_ABI

namespace detail {

template <class Field>
void list_fields(const Field& field, Type<Placement>) {
  field(&Placement::cores, {"cores", as::required}, by::key);
  field(&Placement::threads, {"threads", as::required | as::positive}, by::key);
  field(&Placement::ranks, {"ranks", as::required | as::rank}, by::parts);
}

inline auto key_of(const Placement& one, Key) { return std::tie(one.cores, one.threads); }

}  // namespace detail
}  // namespace ranklap
