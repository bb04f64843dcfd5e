// Recognises the functions of MPI's interface by their symbols, in every language binding.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include <ranklap/base/text.hpp>
#include <ranklap/sources/mpi_calls.hpp>

namespace ranklap::command {

// Returns "MPI_Recv" for PMPI_Recv, MPI_Recv_c, mpi_recv_ or mpi_recv_f08_. Returns an empty text
// for any other function, such as a program's own mpi_setup.
inline std::string_view mpi_call_of(std::string_view symbol) {
#define RANKLAP_DETAIL_NAMES(name, lower, ...) {#lower, "MPI_" #name},
  static const std::map<std::string_view, std::string_view> calls = {
      RANKLAP_DETAIL_MPI_3_CALLS(RANKLAP_DETAIL_NAMES, RANKLAP_DETAIL_NAMES)
          RANKLAP_DETAIL_MPI_4_CALLS(RANKLAP_DETAIL_NAMES, RANKLAP_DETAIL_NAMES)
              RANKLAP_DETAIL_MPI_4_1_CALLS(RANKLAP_DETAIL_NAMES, RANKLAP_DETAIL_NAMES)};
#undef RANKLAP_DETAIL_NAMES
  if (detail::starts_with(symbol, "P") || detail::starts_with(symbol, "p")) symbol.remove_prefix(1);
  if (!detail::starts_with(symbol, "MPI_") && !detail::starts_with(symbol, "mpi_")) return {};
  const std::string lower = detail::lower_case(symbol.substr(4));
  std::string_view name = lower;
  for (const std::string_view ending :
       {"_", "_", "_cptr", "_large", "_f08ts", "_f08", "_f", "_c"}) {
    if (name.size() > ending.size() && name.substr(name.size() - ending.size()) == ending)
      name.remove_suffix(ending.size());
  }
  const auto found = calls.find(name);
  return found == calls.end() ? std::string_view{} : found->second;
}

}  // namespace ranklap::command
