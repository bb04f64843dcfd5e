// Has the watchdog save before MPI ends the job for an error. MPI tells nobody of that, so where a
// communicator has MPI_ERRORS_ARE_FATAL, a stand-in saves and then does the same. New communicators
// inherit it. The program finds MPI_ERRORS_ARE_FATAL whenever it asks.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdarg>
#include <cstring>
#include <string>
#include <string_view>

#include <ranklap/runtime/client/calls.hpp>

#include "call_plan.hpp"
#include "pending_calls.hpp"

#pragma GCC visibility push(hidden)
namespace ranklap::detail::pmpi {

class FatalErrors {
 public:
  // This comes after MPI_Init.
  static void begin() {
    // Behind the standard ABI, there is no telling whose rules the stand-in would have to follow.
    if (!is_mpich && global_symbol(open_mpis_handler) == nullptr) return;
    // With several threads, MPICH runs a handler under a lock that every way to end the job takes.
    int level = MPI_THREAD_MULTIPLE;
    if (is_mpich && (PMPI_Query_thread(&level) != MPI_SUCCESS || level == MPI_THREAD_MULTIPLE))
      return;
    if (PMPI_Comm_create_errhandler(on_error<false>, &for_chosen_) != MPI_SUCCESS ||
        PMPI_Comm_create_errhandler(on_error<true>, &for_default_) != MPI_SUCCESS)
      return;
    has_begun_ = true;
    stand_in(MPI_COMM_WORLD, for_default_);
    if (!is_mpich) stand_in(MPI_COMM_SELF, for_default_);
  }

  static bool has_begun() { return has_begun_; }

  // Returns call(), by which the program gets, sets or calls a communicator's handler.
  template <class Call>
  static int with_own_handler(MPI_Comm comm, Action action, const Call& call) {
    if (comm == MPI_COMM_NULL || comm == MPI_Comm{}) return call();
    if (action == Action::call_handler) {
      // Unlike an error, this call has no fallback().
      if (handler_of(comm) == for_default_) PMPI_Comm_set_errhandler(comm, for_chosen_);
      return call();
    }
    const Lock lock{mutex_};
    const bool sets = action == Action::set_handler;
    MPI_Errhandler before = handler_of(comm);
    const bool is_hidden = !sets && is_stand_in(before);
    if (is_hidden) PMPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
    const int result = call();
    if (is_hidden || sets) stand_in(comm, sets ? for_chosen_ : before);
    return result;
  }

 private:
#ifdef MPICH_NUMVERSION
  static constexpr int mpich_release = MPICH_NUMVERSION;
#else
  static constexpr int mpich_release = 0;
#endif
  static constexpr bool is_mpich = mpich_release > 0;
  static constexpr const char* open_mpis_handler = "ompi_mpi_errors_are_fatal_comm_handler";

  static bool is_stand_in(MPI_Errhandler one) { return one == for_default_ || one == for_chosen_; }

  // The communicator keeps the handler alive.
  static MPI_Errhandler handler_of(MPI_Comm comm) {
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    if (PMPI_Comm_get_errhandler(comm, &handler) != MPI_SUCCESS) return handler;
    MPI_Errhandler reference = handler;
    PMPI_Errhandler_free(&reference);
    return handler;
  }

  static void stand_in(MPI_Comm comm, MPI_Errhandler handler) {
    if (handler_of(comm) == MPI_ERRORS_ARE_FATAL) PMPI_Comm_set_errhandler(comm, handler);
  }

  // In MPICH, a communicator whose handler was never set uses the present one of MPI_COMM_WORLD,
  // and from 4.1 on else that of MPI_COMM_SELF. Returns whose it is, unless that one is fatal too.
  static MPI_Comm fallback() {
    const bool asks_self = mpich_release >= 40100000 && handler_of(MPI_COMM_WORLD) == for_default_;
    MPI_Comm comm = asks_self ? MPI_COMM_SELF : MPI_COMM_WORLD;
    MPI_Errhandler handler = handler_of(comm);
    return is_stand_in(handler) || handler == MPI_ERRORS_ARE_FATAL ? MPI_COMM_NULL : comm;
  }

  // MPICH's text has a line for the class, and then one for each function from the outermost on.
  static void save(std::string_view text) {
    const WatchedThread* const thread = watched_thread;
    const char* const call = thread != nullptr ? relaxed(thread->call) : nullptr;
    const std::string_view kind = text.substr(0, text.find(", error stack"));
    std::string_view detail = text.substr(std::min(text.find(": ", text.rfind('\n')), text.size()));
    if (detail.size() <= kind.size() + 2) detail = {};  // It may only repeat the class.
    const std::string cause = concat({"had a fatal MPI error", call != nullptr ? " in " : "",
                                      call != nullptr ? call : "", ": ", kind, detail});
    client::call(&RuntimeTable::save_before_death, to_text("MPI error"), to_text(cause));
  }

  template <bool is_default>
  // NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature
  static void on_error(MPI_Comm* comm, int* code, ...) {
    if (MPI_Comm other = is_default && is_mpich ? fallback() : MPI_COMM_NULL;
        other != MPI_COMM_NULL)
      return static_cast<void>(PMPI_Comm_call_errhandler(other, *code));
    // A preloaded wrapper may run with a later release, whose texts are longer.
    std::array<char, std::size_t{4} * MPI_MAX_ERROR_STRING> buffer{};
    int size = 0;
    // A question about a code that MPI does not know would be another error.
    if (*code >= 0 && *code <= MPI_ERR_LASTCODE) PMPI_Error_string(*code, buffer.data(), &size);
    guarded([&] { save(size > 0 ? buffer.data() : concat({"error code ", *code})); });
    // Where MPI exports the function that it would have called, its message stays the same.
    if (void* const fatal = global_symbol(open_mpis_handler)) {
      std::va_list more;
      va_start(more, code);
      const char* const call = va_arg(more, const char*);
      va_end(more);
      return reinterpret_cast<MPI_Comm_errhandler_function*>(fatal)(comm, code, call, nullptr);
    }
    for (MPI_Comm one : {*comm, MPI_COMM_WORLD, MPI_COMM_SELF})
      PMPI_Comm_set_errhandler(one, MPI_ERRORS_ARE_FATAL);
    void* const fail = global_symbol("MPIR_Err_return_comm");
    if (char* const line = std::strchr(buffer.data(), '\n'); fail != nullptr && line != nullptr) {
      line[std::strcspn(line, "(")] = '\0';
      reinterpret_cast<int (*)(void*, const char*, int)>(fail)(nullptr, line + 1, *code);
    }
    PMPI_Comm_call_errhandler(*comm, *code);
  }

  static inline Mutex mutex_;
  static inline std::atomic<bool> has_begun_{false};
  static inline MPI_Errhandler for_default_{};  // where the program has chosen no handler
  static inline MPI_Errhandler for_chosen_{};
};

}  // namespace ranklap::detail::pmpi
#pragma GCC visibility pop
