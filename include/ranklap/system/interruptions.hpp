// This is how a signal handler tells the watchdog where its thread was interrupted. The handler
// publishes the registers and waits, and the watchdog copies the stack meanwhile. The handler's
// side is async-signal-safe, and every wait of it has a limit.
#pragma once

#include <ucontext.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <ranklap/system/proc.hpp>
#include <ranklap/system/time.hpp>

namespace ranklap::detail {

// Registers are indexed by their DWARF numbers. The last one is the program counter.
#if defined(__x86_64__)
inline constexpr const char* this_machine = "x86_64";
inline constexpr std::size_t stack_pointer_register = 7;
inline constexpr std::size_t frame_pointer_register = 6;
using Registers = std::array<std::uint64_t, 17>;

inline Registers registers_of(const ucontext_t& context) noexcept {
  constexpr std::array<int, 17> order = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                         REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                         REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  Registers registers{};
  for (std::size_t i = 0; i < order.size(); ++i)
    registers[i] = static_cast<std::uint64_t>(context.uc_mcontext.gregs[order[i]]);
  return registers;
}
#elif defined(__aarch64__)
inline constexpr const char* this_machine = "aarch64";
inline constexpr std::size_t stack_pointer_register = 31;
inline constexpr std::size_t frame_pointer_register = 29;
using Registers = std::array<std::uint64_t, 33>;

inline Registers registers_of(const ucontext_t& context) noexcept {
  Registers registers{};
  for (std::size_t i = 0; i < 31; ++i) registers[i] = context.uc_mcontext.regs[i];
  registers[stack_pointer_register] = context.uc_mcontext.sp;
  registers.back() = context.uc_mcontext.pc;
  return registers;
}
#else
inline constexpr const char* this_machine = "other";
inline constexpr std::size_t stack_pointer_register = 0;
inline constexpr std::size_t frame_pointer_register = 0;
using Registers = std::array<std::uint64_t, 2>;

inline Registers registers_of(const ucontext_t& /*context*/) noexcept { return {}; }
#endif

enum class Interrupter {
  timer,           // the signal that the watchdog has asked for
  signal,          // a signal from elsewhere
  signal_unknown,  // the same, with the registers of ranklap's handler
  call,            // a call of ranklap, with the registers of that call
};

// Signals are rare, so every access is sequentially consistent.
class Interruptions {
  struct Slot;

 public:
  // An Entry publishes the calling thread's registers for as long as it exists. If all slots are
  // taken, it does nothing.
  class Entry {
   public:
    Entry(const ucontext_t& context, Interrupter by, const char* signal_name) noexcept {
      for (Slot& slot : slots_) {
        std::uint64_t expected = free_ticket;
        if (!slot.ticket.compare_exchange_strong(expected, filling_ticket)) continue;
        const Registers registers = registers_of(context);
        for (std::size_t i = 0; i < registers.size(); ++i) slot.registers[i] = registers[i];
        slot.thread = this_thread_id();
        slot.by = by;
        slot.signal_name = signal_name;
        slot.ticket = ticket_ = ++last_ticket_;
        slot_ = &slot;
        return;
      }
    }
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() {
      if (slot_ != nullptr) slot_->ticket = free_ticket;
    }

    // Waits until the watchdog has copied the stack, while `is_wanted` says that it still may.
    template <class Condition>
    void wait_until_copied(const Condition& is_wanted) const noexcept {
      constexpr Nanoseconds longest = 250'000'000;
      const Nanoseconds until = steady_ns() + longest;
      while (slot_ != nullptr && slot_->copied != ticket_ && is_wanted() && steady_ns() < until)
        sleep_for(100'000);
    }

   private:
    Slot* slot_ = nullptr;
    std::uint64_t ticket_ = 0;
  };

  // Found is the watchdog's copy of an Entry.
  struct Found {
    Registers registers;
    Interrupter by;
    const char* signal_name;
    Slot* slot;
    std::uint64_t ticket;

    // Lets the thread go on. Returns false if it already has, so that all copies are worthless.
    bool release() const noexcept {
      const bool has_waited = slot->ticket == ticket;
      slot->copied = ticket;
      return has_waited;
    }
  };

  // If one handler has interrupted another, this finds the first.
  static std::optional<Found> find(int thread) noexcept {
    std::optional<Found> found;
    for (Slot& slot : slots_) {
      const std::uint64_t ticket = slot.ticket;
      if (ticket <= filling_ticket || slot.thread != thread || (found && found->ticket < ticket))
        continue;
      found = {{}, slot.by, slot.signal_name, &slot, ticket};
      for (std::size_t i = 0; i < slot.registers.size(); ++i)
        found->registers[i] = slot.registers[i];
    }
    return found;
  }

 private:
  static constexpr std::uint64_t free_ticket = 0;
  static constexpr std::uint64_t filling_ticket = 1;

  struct Slot {
    std::atomic<std::uint64_t> ticket;  // unique to an Entry
    std::atomic<std::uint64_t> copied;  // the last ticket that the watchdog has served
    std::atomic<int> thread;
    std::atomic<Interrupter> by;
    std::atomic<const char*> signal_name;
    std::array<std::atomic<std::uint64_t>, std::tuple_size_v<Registers>> registers;
  };

  static inline std::array<Slot, 32> slots_{};
  static inline std::atomic<std::uint64_t> last_ticket_{filling_ticket};
};

}  // namespace ranklap::detail
