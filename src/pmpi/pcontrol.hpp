// Wraps MPI_Pcontrol, by which a program tells profilers to pause and resume. It is no region, and
// the runtime acts on it only under the option mpi.pcontrol.
#pragma once

#include "call_forwarding.hpp"

#pragma GCC visibility push(hidden)
namespace ranklap::detail::pmpi {

// Other tools give a meaning to further arguments, so as many as fit in registers are passed on.
using PcontrolArguments = std::array<Word, 6>;

inline int forward_pcontrol(Wrapped& wrapped, AnyFunction linked, const void* caller,
                            PcontrolArguments words) {
  AnyFunction next = __atomic_load_n(&wrapped.next, __ATOMIC_ACQUIRE);
  if (next == nullptr) next = resolve(wrapped, linked, caller);
  const int level =
      CallArguments{words.data(), 1, wrapped.language, wrapped.plan}.integer(Arg::level);
  if (state.chosen && (level == 0 || level == 1))
    client::call(&RuntimeTable::set_paused, level == 0);
  return reinterpret_cast<int (*)(Word, ...)>(next)(words[0], words[1], words[2], words[3],
                                                    words[4], words[5]);
}

}  // namespace ranklap::detail::pmpi
#pragma GCC visibility pop

#define RANKLAP_DETAIL_PCONTROL_WRAPPER(symbol, linked, language)                                  \
  RANKLAP_DETAIL_SET_VERSION(symbol)                                                               \
  [[gnu::weak, gnu::visibility("default")]] int wrap_##symbol(Word, Word, Word, Word, Word,        \
                                                              Word) __asm__(#symbol);              \
  int wrap_##symbol(Word level, Word a, Word b, Word c, Word d, Word e) {                          \
    RANKLAP_DETAIL_WRAPPED(symbol, MPI_Pcontrol, pcontrol, language);                              \
    return forward_pcontrol(wrapped, linked, __builtin_return_address(0), {level, a, b, c, d, e}); \
  }
