// Gives the sizes of the usual predefined datatypes before a call. MPI may be asked about no other
// type then, since it would report an invalid one to another error handler than the call's.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <initializer_list>

#include "handle_table.hpp"

#pragma GCC visibility push(hidden)
namespace ranklap::detail {

inline HandleTable<int, 5> type_sizes;  // 0 for a type that is not among them

[[gnu::noinline]] inline int learn_type_size(MPI_Datatype type) noexcept {
  int size = 0;
  // clang-format off
  for (MPI_Datatype known : {
      MPI_BYTE, MPI_CHAR, MPI_INT, MPI_UNSIGNED, MPI_LONG, MPI_UNSIGNED_LONG, MPI_LONG_LONG,
      MPI_INT64_T, MPI_UINT64_T, MPI_FLOAT, MPI_DOUBLE, MPI_CHARACTER, MPI_LOGICAL, MPI_INTEGER,
#if defined(MPI_INTEGER8) && defined(MPI_REAL4) && defined(MPI_REAL8)
      MPI_INTEGER8, MPI_REAL4, MPI_REAL8,
#endif
      MPI_REAL, MPI_DOUBLE_PRECISION, MPI_COMPLEX, MPI_DOUBLE_COMPLEX}) {
    // clang-format on
    if (type == known && type != MPI_DATATYPE_NULL && to_word(type) != 0)
      PMPI_Type_size(type, &size);
  }
  if (int* const kept = type_sizes.find_or_add(to_word(type))) set_relaxed(*kept, size);
  return size;
}

// Returns -1 unless the call is a collective whose ranks all give one count, of such a type.
[[gnu::always_inline]] inline std::int64_t common_bytes(const CallArguments& call) noexcept {
  if (!call.has(Arg::count) || call.has(Arg::root_type)) return -1;
  const std::int64_t count = call.count(Arg::count);
  if (count <= 0 || count > INT32_MAX) return count == 0 ? 0 : -1;
  MPI_Datatype type = call.type(Arg::type);
  const int* const kept = type_sizes.find(to_word(type));
  const int size = kept != nullptr ? relaxed(*kept) : learn_type_size(type);
  return size > 0 ? count * size : -1;
}

}  // namespace ranklap::detail
#pragma GCC visibility pop
