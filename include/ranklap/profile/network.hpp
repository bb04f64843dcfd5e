// Says what carried each rank's MPI messages. src/pmpi/network.hpp measures it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <ranklap/profile/fields.hpp>

namespace ranklap {
inline namespace RANKLAP_DETAIL_ABI {

// Ranks that agree in the first three members share one NetworkUse, so a large job has only a few.
struct NetworkUse {
  std::string transport;       // "tcp", "shared-memory", "unknown" or the name of a fabric
  std::string fabric;          // the usable one that the host has, if any
  bool has_local_tcp = false;  // TCP carried messages within the host
  std::int64_t tcp_bytes = 0;  // sent by all of the ranks
  std::vector<int> ranks;
};

}  // namespace RANKLAP_DETAIL_ABI

namespace detail {

inline constexpr const char* transport_key = "mpi.transport";

// A rank or a job that has used several transports goes by the one of the highest order.
inline int order_of_transport(std::string_view name) {
  return name == "unknown" ? 0 : name == "shared-memory" ? 1 : name == "tcp" ? 3 : 2;
}

template <class Field>
void list_fields(const Field& field, Type<NetworkUse>) {
  field(&NetworkUse::transport, {"transport", as::required}, by::key);
  field(&NetworkUse::fabric, {"fabric", as::sparse}, by::key);
  field(&NetworkUse::has_local_tcp, {"local_tcp", as::sparse}, by::key);
  field(&NetworkUse::tcp_bytes, {"tcp_bytes", as::sparse}, by::sum);
  field(&NetworkUse::ranks, {"ranks", as::required | as::rank}, by::parts);
}

inline auto key_of(const NetworkUse& use, Key) {
  return std::tie(use.transport, use.fabric, use.has_local_tcp);
}

}  // namespace detail
}  // namespace ranklap
