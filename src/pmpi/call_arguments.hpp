// Reads the arguments of a wrapped call in the same way for C and Fortran. Each argument is an
// integer or an address, so all are passed as machine words, and one piece of code serves every
// call.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <ranklap/mpi/fortran_handles.hpp>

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

// A role says what a call's arguments mean. Calls with the same role have the same leading
// arguments, in MPI's order.
enum class Role : unsigned char {
  init,  // The roles before `none` begin or end the use of MPI.
  finalize,
  begin_session,
  end_session,
  abort,
  none,  // The call is only timed.
  send,
  post_send,
  prepare_send,
  receive,
  post_receive,
  prepare_receive,
  exchange,
  exchange_in_place,
  post_exchange,
  post_exchange_in_place,
  prepare_partitioned_send,
  prepare_partitioned_receive,
  probe,
  receive_matched,
  post_matched,
  start,
  start_all,
  wait,
  wait_all,
  wait_any,
  wait_some,
  test,
  test_all,
  test_any,
  free_request,
  put,
  get,
  get_accumulate,
  barrier,  // This role and all that follow are collective.
  broadcast,
  reduce,
  reduce_all,
  reduce_scatter,
  gather,
  gather_v,
  scatter,
  scatter_v,
  gather_all,
  gather_all_v,
  all_to_all,
  all_to_all_v,
  all_to_all_w,
  neighbor_gather,
  neighbor_all,
  neighbor_all_v,
  neighbor_all_w,
};

constexpr bool begins_or_ends_mpi(Role role) { return role < Role::none; }

enum class Language : unsigned char { c, c_large_counts, fortran, fortran_large_counts };

constexpr bool is_fortran(Language language) { return language >= Language::fortran; }

// In this class, `position` counts the call's arguments from 0, and `index` picks an element of an
// argument that is an array.
class CallArguments {
 public:
  // `size` leaves out the lengths of strings, which Fortran passes after the error code.
  CallArguments(Word* words, std::size_t size, Language language) noexcept
      : words_(words), size_(size), language_(language) {}

  bool is_fortran() const { return detail::is_fortran(language_); }

  // Returns the number of arguments that the call has in C.
  std::size_t c_size() const { return is_fortran() ? size_ - 1 : size_; }

  // Supplies a variable for Fortran's error code if the caller left it out, as mpi_f08 allows. It
  // is the last argument.
  void ensure_error_code(mpi::FortranInt* spare) {
    if (is_fortran() && is_null(size_ - 1)) replace(size_ - 1, spare);
  }

  // Returns whether the call succeeded. ensure_error_code must have been called before the call.
  bool succeeded(int result) const {
    return (is_fortran() ? integer(size_ - 1) : result) == MPI_SUCCESS;
  }

  bool is_null(std::size_t position) const { return words_[position] == 0; }

  int integer(std::size_t position) const {
    return is_fortran() ? integer_at(position, 0) : from_word<int>(words_[position]);
  }

  int integer_at(std::size_t position, int index) const {
    return is_fortran() ? static_cast<int>(array<mpi::FortranInt>(position)[index])
                        : array<int>(position)[index];
  }

  std::int64_t count(std::size_t position) const {
    if (language_ == Language::c) return from_word<int>(words_[position]);
    return is_fortran() ? count_at(position, 0) : from_word<MPI_Count>(words_[position]);
  }

  std::int64_t count_at(std::size_t position, int index) const {
    return has_large_counts() ? array<MPI_Count>(position)[index] : integer_at(position, index);
  }

  template <class T>
  T value(std::size_t position) const {
    return from_word<T>(words_[position]);
  }

  MPI_Comm comm(std::size_t position) const {
    return is_fortran() ? mpi::comm_from_fortran(integer(position))
                        : from_word<MPI_Comm>(words_[position]);
  }

  MPI_Datatype type(std::size_t position) const {
    return is_fortran() ? type_at(position, 0) : from_word<MPI_Datatype>(words_[position]);
  }

  MPI_Datatype type_at(std::size_t position, int index) const {
    return is_fortran() ? mpi::type_from_fortran(integer_at(position, index))
                        : array<MPI_Datatype>(position)[index];
  }

  MPI_Request request_at(std::size_t position, int index) const {
    return is_fortran() ? mpi::request_from_fortran(integer_at(position, index))
                        : array<MPI_Request>(position)[index];
  }

  // Returns the request that the call has made. It is the last argument but for an error code.
  MPI_Request new_request() const { return request_at(size_ - (is_fortran() ? 2 : 1), 0); }

  // In every MPI, a Fortran status is as long as C's, whether it is an array or mpi_f08's type.
  MPI_Status status_at(std::size_t position, int index) const {
    if (!is_fortran()) return array<MPI_Status>(position)[index];
    constexpr auto length = static_cast<std::ptrdiff_t>(sizeof(MPI_Status) / sizeof(int));
    MPI_Status status{};
    mpi::status_from_fortran(array<mpi::FortranInt>(position) + index * length, &status);
    return status;
  }

  bool ignores_status(std::size_t position) const {
    const Word given = words_[position];
    if (!is_fortran()) return given == to_word(MPI_STATUS_IGNORE) || given == statuses_ignore();
    for (const void* const* known : fortran_status_markers()) {
      if (known != nullptr && given == to_word(*known)) return true;
    }
    return false;
  }

  template <class T>
  T* array(std::size_t position) const {
    return from_word<T*>(words_[position]);
  }

  void replace(std::size_t position, void* address) { words_[position] = to_word(address); }

 private:
  static Word statuses_ignore() { return to_word(MPI_STATUSES_IGNORE); }

  bool has_large_counts() const {
    return language_ == Language::c_large_counts || language_ == Language::fortran_large_counts;
  }

  Word* words_;
  std::size_t size_;
  Language language_;
};

}  // namespace ranklap::detail
