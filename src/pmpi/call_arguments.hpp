// Reads the arguments of a wrapped call in the same way for C and Fortran. Each argument is an
// integer or an address, so all are passed as machine words, and one piece of code serves every
// call.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <ranklap/mpi/fortran_handles.hpp>

#include "call_plan.hpp"
#include "fortran_markers.hpp"

namespace ranklap::detail {

using Word = std::uintptr_t;
static_assert(sizeof(Word) >= sizeof(MPI_Offset), "the MPI wrappers need a 64-bit machine");

template <class T>
[[gnu::always_inline]] inline Word to_word(T value) noexcept {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<Word>(value);
  } else {
    return static_cast<Word>(value);
  }
}

template <class T>
T from_word(Word word) noexcept {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<T>(word);
  } else {
    return static_cast<T>(word);
  }
}

enum class Language : unsigned char { c, c_large_counts, fortran, fortran_large_counts };

constexpr bool is_fortran(Language language) { return language >= Language::fortran; }

// An argument is read by the name that the call's plan gives it, and the plan must have that name.
class CallArguments {
 public:
  CallArguments(Word* words, std::size_t size, Language language, const CallPlan& plan) noexcept
      : words_(words), size_(size), language_(language), plan_(plan) {}

  const CallPlan& plan() const { return plan_; }
  CallArguments with(const CallPlan& plan) const { return {words_, size_, language_, plan}; }
  bool has(Arg name) const { return plan_.has(name); }
  bool is_fortran() const { return detail::is_fortran(language_); }

  // Supplies a variable for Fortran's error code if the caller left it out, as mpi_f08 allows.
  void ensure_error_code(mpi::FortranInt* spare) {
    if (is_fortran() && words_[c_size()] == 0) words_[c_size()] = to_word(spare);
  }

  // ensure_error_code must have been called before the call.
  int error_code(int result) const {
    return is_fortran() ? fortran_integer(words_[c_size()]) : result;
  }
  bool succeeded(int result) const { return error_code(result) == MPI_SUCCESS; }

  Word word(Arg name) const { return words_[plan_.position(name)]; }
  void replace(Arg name, void* address) { words_[plan_.position(name)] = to_word(address); }

  int integer(Arg name) const {
    return is_fortran() ? fortran_integer(word(name)) : from_word<int>(word(name));
  }

  int integer_at(Arg name, int index = 0) const {
    return is_fortran() ? fortran_integer(word(name), index) : from_word<int*>(word(name))[index];
  }

  std::int64_t count(Arg name) const {
    if (language_ == Language::c) return from_word<int>(word(name));
    return is_fortran() ? count_at(name, 0) : from_word<MPI_Count>(word(name));
  }

  std::int64_t count_at(Arg name, int index) const {
    return has_large_counts() ? from_word<MPI_Count*>(word(name))[index] : integer_at(name, index);
  }

  // Only MPI_Neighbor_alltoallw always has places of the size of an address.
  std::int64_t place_at(int index) const {
    const bool is_wide = plan_.action == Action::to_neighbors && has(Arg::types);
    return is_wide ? from_word<MPI_Aint*>(word(Arg::places))[index] : count_at(Arg::places, index);
  }

  // Returns the address as C would pass it. A descriptor begins with it.
  Word buffer(bool is_descriptor) const {
    const Word given = is_descriptor ? *from_word<Word*>(word(Arg::buffer)) : word(Arg::buffer);
    if (!is_fortran()) return given;
    if (fortran_in_place().is(from_word<void*>(given))) return to_word(MPI_IN_PLACE);
    return fortran_bottom().is(from_word<void*>(given)) ? 0 : given;
  }

  MPI_Op operation() const { return by_value(word(Arg::operation), mpi::op_from_fortran); }
  MPI_Comm comm() const { return by_value(word(Arg::comm), mpi::comm_from_fortran); }
  MPI_Group group() const { return by_value(word(Arg::group), mpi::group_from_fortran); }
  Word message() const {
    const Word given = word(Arg::message);
    return given == 0 ? 0 : to_word(by_address(given, mpi::message_from_fortran));
  }
  MPI_Datatype type(Arg name) const { return by_value(word(name), mpi::type_from_fortran); }
  MPI_Datatype type_at(int index) const {
    return by_address(word(Arg::types), mpi::type_from_fortran, index);
  }

  // Returns the communicator, file or window that the call works on, or else 0.
  Word handle() const {
    const Arg kind = plan_.handle();
    if (kind == Arg::_ || word(kind) == 0) return 0;
    return handle_in(word(kind), kind, plan_.frees_handle());
  }

  Word new_handle() const {
    return handle_in(words_[c_size() - (plan_.makes_request ? 2 : 1)], plan_.makes, true);
  }

  int request_count() const {
    if (word(Arg::requests) == 0) return 0;
    return has(Arg::request_count) ? std::max(integer(Arg::request_count), 0) : 1;
  }

  MPI_Request request() const { return by_value(word(Arg::requests), mpi::request_from_fortran); }
  MPI_Request request_at(int index) const {
    return by_address(word(Arg::requests), mpi::request_from_fortran, index);
  }
  MPI_Request new_request() const {
    return by_address(words_[c_size() - 1], mpi::request_from_fortran);
  }

  // In every MPI, a Fortran status is as long as C's, whether it is an array or mpi_f08's type.
  MPI_Status status_at(Arg name, int index) const {
    MPI_Status* const given = from_word<MPI_Status*>(word(name)) + index;
    if (!is_fortran()) return *given;
    MPI_Status status{};
    mpi::status_from_fortran(reinterpret_cast<mpi::FortranInt*>(given), &status);
    return status;
  }

  bool ignores_status(Arg name) const {
    const Word given = word(name);
    if (!is_fortran()) return given == to_word(MPI_STATUS_IGNORE) || given == statuses_ignore();
    for (const void* const* known : fortran_status_markers()) {
      if (known != nullptr && given == to_word(*known)) return true;
    }
    return false;
  }

 private:
  static Word statuses_ignore() { return to_word(MPI_STATUSES_IGNORE); }

  static int fortran_integer(Word address, int index = 0) {
    return static_cast<int>(from_word<mpi::FortranInt*>(address)[index]);
  }

  // These two say how C passes the handle. Fortran passes everything by address.
  template <class Handle>
  Handle by_value(Word given, Handle (*convert)(mpi::FortranInt)) const {
    return is_fortran() ? convert(fortran_integer(given)) : from_word<Handle>(given);
  }

  template <class Handle>
  Handle by_address(Word given, Handle (*convert)(mpi::FortranInt), int index = 0) const {
    return is_fortran() ? convert(fortran_integer(given, index)) : from_word<Handle*>(given)[index];
  }

  Word handle_in(Word given, Arg kind, bool is_address) const {
    const auto read = [&](auto convert) {
      return to_word(is_address ? by_address(given, convert) : by_value(given, convert));
    };
    if (kind == Arg::comm) return read(mpi::comm_from_fortran);
    return kind == Arg::file ? read(mpi::file_from_fortran) : read(mpi::window_from_fortran);
  }

  // Returns the number of arguments in C, which is also the position of Fortran's error code.
  std::size_t c_size() const { return is_fortran() ? size_ - (has(Arg::string) ? 2 : 1) : size_; }

  bool has_large_counts() const {
    return language_ == Language::c_large_counts || language_ == Language::fortran_large_counts;
  }

  Word* words_;
  std::size_t size_;
  Language language_;
  const CallPlan& plan_;
};

}  // namespace ranklap::detail
