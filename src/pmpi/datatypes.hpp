// Asks MPI how a datatype was made, and keeps the answer as a Layout in an attribute of the type.
// MPI deletes that with the type, so a handle that it reuses never has an old layout.
#pragma once

#include <mpi.h>

#include <atomic>
#include <cfloat>
#include <string_view>

#include <ranklap/runtime/client/calls.hpp>
#include <ranklap/system/mutex.hpp>

#include "layouts.hpp"

#pragma GCC visibility push(hidden)
namespace ranklap::detail {

using LayoutPointer = std::shared_ptr<const Layout>;

// Each MPI has its own set of predefined types, and its own sizes, but their names say enough.
inline void describe_predefined(Layout& layout, MPI_Datatype type, int combiner) {
  std::array<char, 1024> text{};
  int length = 0;
  PMPI_Type_get_name(type, text.data(), &length);
  const std::string_view name = combiner == MPI_COMBINER_F90_REAL      ? "REAL"
                                : combiner == MPI_COMBINER_F90_COMPLEX ? "COMPLEX"
                                                                       : text.data();
  const auto has = [&](std::string_view word) { return name.find(word) != std::string_view::npos; };
  layout.has_bytes = has("BYTE") || has("PACKED");
  // Some programs use C's characters as bytes.
  if (layout.has_bytes || (has("CHAR") && !has("CHARACTER"))) {
    layout.has_numbers = true;
    layout.number_bytes = layout.size;
    layout.width = 1;
  }
  if (!has("FLOAT") && !has("DOUBLE") && !has("REAL") && !has("COMPLEX")) return;
  layout.number_bytes = layout.size - (has("_INT") ? std::int64_t{sizeof(int)} : 0);
  layout.width = layout.number_bytes / (has("COMPLEX") ? 2 : 1) / (has("MPI_2") ? 2 : 1);
  // Fortran's kinds do not tell x87's format from the quadruple one.
  const bool is_long = has("LONG_DOUBLE");
  const bool is_wide = is_long ? LDBL_MANT_DIG != 106 : combiner == MPI_COMBINER_NAMED;
  layout.is_x87 = is_long && LDBL_MANT_DIG == 64;
  layout.has_numbers = layout.width == 4 || layout.width == 8 || (layout.width == 16 && is_wide);
  layout.is_opaque = !layout.has_numbers;
  if (layout.is_opaque) layout.number_bytes = 0;
}

struct Envelope {
  explicit Envelope(MPI_Datatype type) {
#if MPI_VERSION >= 4
    MPI_Count large = 0;
    PMPI_Type_get_envelope_c(type, &integers, &addresses, &large, &types, &combiner);
    has_large_counts = large > 0;
#else
    PMPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
#endif
  }

  std::conditional_t<MPI_VERSION >= 4, MPI_Count, int> integers = 0, addresses = 0, types = 0;
  int combiner = MPI_COMBINER_NAMED;
  bool has_large_counts = false;
};

// `numbers` are the arguments of MPI_Type_create_subarray.
inline Layout::Run subarray_of(const int* numbers, const LayoutPointer& element) {
  const std::int64_t rank = numbers[0];
  Layout::Run run{0, 1, element};
  for (std::int64_t i = 0, stride = element->extent; i < rank; ++i) {
    const int* const size = numbers + 1 + (numbers[1 + 3 * rank] == MPI_ORDER_C ? rank - 1 - i : i);
    if (i > 1) {
      const auto inner = std::make_shared<Layout>();
      inner->add(run);
      run = {0, 1, inner};
    }
    run.offset += size[2 * rank] * stride;
    (i == 0 ? run.length : run.count) = size[rank];
    run.stride = stride;
    stride *= size[0];
  }
  return run;
}

LayoutPointer layout_of(MPI_Datatype type);

// Returns false for a kind of type that is not followed. NOLINTNEXTLINE(misc-no-recursion)
inline bool add_runs(Layout& layout, MPI_Datatype type, const Envelope& made) {
  std::vector<int> numbers(static_cast<std::size_t>(made.integers) + 1);
  std::vector<MPI_Aint> addresses(static_cast<std::size_t>(made.addresses) + 1);
  std::vector<MPI_Datatype> types(static_cast<std::size_t>(made.types));
  PMPI_Type_get_contents(type, static_cast<int>(made.integers), static_cast<int>(made.addresses),
                         static_cast<int>(made.types), numbers.data(), addresses.data(),
                         types.data());
  std::vector<LayoutPointer> parts;
  for (MPI_Datatype& part : types) {
    parts.push_back(layout_of(part));
    if (const Envelope its{part}; its.types > 0) PMPI_Type_free(&part);
  }
  const auto is = [&](auto... combiners) { return ((made.combiner == combiners) || ...); };
  const int* const n = numbers.data();
  const std::int64_t unit = parts[0]->extent;
  if (is(MPI_COMBINER_DUP, MPI_COMBINER_RESIZED, MPI_COMBINER_CONTIGUOUS)) {
    layout.add({0, is(MPI_COMBINER_CONTIGUOUS) ? n[0] : 1, parts[0]});
  } else if (is(MPI_COMBINER_VECTOR, MPI_COMBINER_HVECTOR)) {
    layout.add({0, n[1], parts[0], n[0], is(MPI_COMBINER_VECTOR) ? n[2] * unit : addresses[0]});
  } else if (is(MPI_COMBINER_SUBARRAY)) {
    layout.add(subarray_of(n, parts[0]));
  } else if (is(MPI_COMBINER_INDEXED, MPI_COMBINER_INDEXED_BLOCK, MPI_COMBINER_HINDEXED,
                MPI_COMBINER_HINDEXED_BLOCK, MPI_COMBINER_STRUCT)) {
    const bool is_even = is(MPI_COMBINER_INDEXED_BLOCK, MPI_COMBINER_HINDEXED_BLOCK);
    const int* const places = n + 1 + (is_even ? 1 : n[0]);
    for (std::size_t i = 0; i < static_cast<std::size_t>(n[0]); ++i) {
      layout.add({made.addresses > 0 ? addresses[i] : places[i] * unit, n[is_even ? 1 : 1 + i],
                  parts[is(MPI_COMBINER_STRUCT) ? i : 0]});
    }
  } else {
    return false;
  }
  return true;
}

// NOLINTNEXTLINE(misc-no-recursion)
inline LayoutPointer make_layout(MPI_Datatype type) {
  MPI_Count size = 0;
  MPI_Count lower = 0;
  MPI_Count extent = 0;
  PMPI_Type_size_x(type, &size);
  PMPI_Type_get_extent_x(type, &lower, &extent);
  const Envelope made{type};
  const auto bytes = sizeof(Layout) + static_cast<std::size_t>(made.integers) * sizeof(Layout::Run);
  const bool has_room = client::call(&RuntimeTable::take_memory, bytes, 0U);
  const std::shared_ptr<Layout> layout{new Layout,
                                       [charged = has_room ? bytes : 0](Layout* unused) {
                                         client::call(&RuntimeTable::give_back_memory, charged);
                                         delete unused;
                                       }};
  if (made.types > 0)
    layout->is_opaque |= !has_room || made.has_large_counts || !add_runs(*layout, type, made);
  layout->size = size;
  layout->extent = extent;
  if (made.types == 0) describe_predefined(*layout, type, made.combiner);
  // An array of small vectors is then searched as fast as one of numbers.
  if (layout->runs.size() == 1 && layout->runs[0].count == 1 && layout->runs[0].part->is_dense() &&
      layout->low == 0 && size == extent) {
    layout->number_bytes = size;
    layout->width = layout->runs[0].part->width;
    layout->is_x87 = layout->runs[0].part->is_x87;
    layout->runs.clear();
  }
  if (layout->runs.empty()) std::tie(layout->low, layout->high) = std::pair{0, size - 1};
  return layout;
}

// MPI may forget the key when a session ends.
inline std::atomic<int> layout_key{MPI_KEYVAL_INVALID};

inline const LayoutPointer* kept_layout_of(MPI_Datatype type) {
  const LayoutPointer* kept = nullptr;
  int is_kept = 0;
  if (const int key = layout_key; key != MPI_KEYVAL_INVALID)
    PMPI_Type_get_attr(type, key, &kept, &is_kept);
  return is_kept != 0 ? kept : nullptr;
}

// NOLINTNEXTLINE(misc-no-recursion)
inline LayoutPointer layout_of(MPI_Datatype type) {
  if (const LayoutPointer* const kept = kept_layout_of(type)) return *kept;
  static Mutex mutex;  // Setting the attribute again would delete what another thread is reading.
  const Lock lock{mutex};
  if (const LayoutPointer* const kept = kept_layout_of(type)) return *kept;
  const auto copy_none = [](MPI_Datatype, int, void*, void*, void*, int* is_copied) {
    return *is_copied = 0;
  };
  const auto forget = [](MPI_Datatype, int, void* layout, void*) {
    delete static_cast<LayoutPointer*>(layout);
    return 0;
  };
  int key = layout_key;
  if (key == MPI_KEYVAL_INVALID &&
      PMPI_Type_create_keyval(copy_none, forget, &key, nullptr) == MPI_SUCCESS)
    layout_key = key;
  LayoutPointer made = make_layout(type);
  PMPI_Type_set_attr(type, key, new LayoutPointer{made});
  return made;
}

}  // namespace ranklap::detail
#pragma GCC visibility pop
