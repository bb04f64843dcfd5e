// A signal stack of the program's may have room for the kernel's frame and little else. So a
// handler that needs more moves to a stack of ranklap's at once.
#pragma once

#include <array>
#include <cerrno>
#include <csignal>

#include <ranklap/system/borrowed_signal.hpp>
#include <ranklap/system/spare_stacks.hpp>

namespace ranklap::detail {

class HandlerStacks {
 public:
  // Returns a handler that runs `handler` on another stack, and keeps errno. Every signal must be
  // blocked meanwhile, since the kernel takes the signal stack to be free.
  template <BorrowedSignal::Handler handler>
  static BorrowedSignal::Handler around() noexcept {
    // The dynamic linker takes kilobytes of stack to bind a function, so all are called once here.
    run({[](int, siginfo_t*, void*) {}, 0, nullptr, nullptr});
    return [](int number, siginfo_t* info, void* context) {
      run({handler, number, info, context});
    };
  }

 private:
  struct Call {
    BorrowedSignal::Handler handler;
    int number;
    siginfo_t* info;
    void* context;
  };

  struct Slot {
    bool is_taken;
    char* stack;  // mapped at first use, and kept
  };

  static void make(const void* given) noexcept {
    const Call& call = *static_cast<const Call*>(given);
    call.handler(call.number, call.info, call.context);
  }

  // Without a free stack, the handler runs where it is.
  static void run(const Call& call) noexcept {
    const int error = errno;
    Slot* slot = slots_.begin();
    while (slot != slots_.end() && __atomic_test_and_set(&slot->is_taken, __ATOMIC_ACQUIRE)) ++slot;
    const bool has_slot = slot != slots_.end();
    if (has_slot && slot->stack == nullptr) slot->stack = map_stack(small_stack_size);
    auto* const volatile move = call_on_stack;  // as in on_spare_stack()
    has_slot && slot->stack != nullptr ? move(make, &call, slot->stack + small_stack_size)
                                       : make(&call);
    if (has_slot) __atomic_clear(&slot->is_taken, __ATOMIC_RELEASE);
    errno = error;
  }

  static inline std::array<Slot, 256> slots_{};
};

}  // namespace ranklap::detail
