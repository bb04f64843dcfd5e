// This is the dying thread's side of a death: it puts the cause into words, hands it to the
// watchdog's thread, and waits for the save. All of it is async-signal-safe.
#pragma once

#include <poll.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

#include <ranklap/features/watchdog/heartbeat_requests.hpp>
#include <ranklap/profile/process_state.hpp>
#include <ranklap/system/interruptions.hpp>
#include <ranklap/system/mpi_run.hpp>
#include <ranklap/system/mutex.hpp>
#include <ranklap/system/save_requests.hpp>
#include <ranklap/system/streams.hpp>

namespace ranklap::detail {

// Appends as much as fits, with a space for each control character.
template <std::size_t most>
void append_on_one_line(FixedText<most>& text, Pieces pieces) noexcept {
  std::size_t size = text.view().size();
  for (const Piece& piece : pieces) {
    for (const char c : piece.text().substr(0, most - size))
      text.letters[size++] = static_cast<unsigned char>(c) < ' ' || c == '\x7f' ? ' ' : c;
  }
}

struct DeathRecord {
  bool exists() const { return unix_ns != 0; }

  FixedText<24> reason{};  // the save's
  FixedText<320> cause{};  // as Death::cause
  DeathOrder order = DeathOrder::unknown;
  bool is_certain = false;  // false while a handler of the program's may yet recover
  int signal = 0;
  bool handler_blocks_signal = false;
  int thread = 0;
  Nanoseconds unix_ns = 0;
  std::uintptr_t frame = 0;  // of ranklap's handler, which calls the program's
};

// Runs save(entry) while the watchdog can see the registers of this call.
template <class Save>
[[gnu::noinline]] void with_own_registers(Interrupter by, const char* name, const Save& save) {
  ucontext_t context{};
  getcontext(&context);
  save(Interruptions::Entry{context, by, name});
}

// A process dies once. What follows a certain death, or happens inside the program's handler of a
// fault, is part of that death.
class Deaths {
 public:
  // `is_launched` says that the process is a rank, and no tool that merely links MPI.
  static void watch(bool is_launched) noexcept {
    MpiRun::find();
    if (is_launched) launcher_ = ::getppid();
    [[maybe_unused]] static const int registered = std::at_quick_exit([] {
      if (launcher_ != 0 && MpiRun::is_under_way())
        save_call({"quick_exit"}, {"called quick_exit before MPI_Finalize"});
      HeartbeatRequests::get().end(0);
    });
  }

  // Returns when the process may go on to die, or to the program's handler.
  static void save(DeathRecord& death) noexcept {
    SaveRequests& requests = SaveRequests::get();
    Nanoseconds since = steady_ns();
    locked([&] {
      if (!death.is_certain) ++open_faults_;
      if (record_.is_certain || is_part_of_fault(death)) {
        record_.is_certain |= death.is_certain;
        if (requests.has_open_request()) since = since_;  // The watchdog has had its time.
        return;
      }
      death.thread = this_thread_id();
      death.unix_ns = unix_ns();
      if (requests.was_asked_to_end() || has_lost_launcher())
        death.order = DeathOrder::after_signal;
      record_ = death;
      requests.ending_since = since_ = since;
    });
    requests.ask_and_wait(since);
    // A crash inside the allocator may have left the watchdog stuck in the save.
    if (death.is_certain) say_line();
  }

  // This is for a death that has no signal.
  [[gnu::noinline]] static void save_call(Pieces reason, Pieces cause,
                                          DeathOrder order = DeathOrder::unknown) noexcept {
    if (!SaveRequests::get().has_listener()) return;
    DeathRecord death;
    append_on_one_line(death.reason, reason);
    append_on_one_line(death.cause, cause);
    death.order = order;
    death.is_certain = true;
    death.frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    with_own_registers(Interrupter::call, "",
                       [&](const Interruptions::Entry& /*entry*/) { save(death); });
  }

  // Outside MPI, a status other than 0 is a tool's ordinary way to report, and _exit a shell's.
  static void before_exit(int status, bool ran_handlers) noexcept {
    if (!SaveRequests::get().has_listener()) return;
    const bool is_early = is_rank() && MpiRun::is_under_way();
    if (!is_early && (status == 0 || (!ran_handlers && open_faults_ == 0))) return;
    save_call({"exit(", status, ")"},
              {"exited with status ", status, is_early ? " before MPI_Finalize" : ""},
              is_early ? DeathOrder::unknown : DeathOrder::outside_mpi);
  }

  // Withdraws a fault, unless another thread's is still being handled.
  static void note_recovery() noexcept {
    if (--open_faults_ <= 0) SaveRequests::get().ask_and_wait(steady_ns());
  }

  static bool has_open_fault() noexcept { return open_faults_ > 0; }

  // The watchdog asks this. It knows of recoveries by longjmp, which no handler can report.
  static DeathRecord current(Nanoseconds outlived_fault) noexcept {
    DeathRecord copy;
    locked([&] {
      if (!record_.is_certain && (open_faults_ <= 0 || record_.unix_ns == outlived_fault))
        record_ = {};
      if (!record_.exists()) open_faults_ = 0;
      copy = record_;
    });
    return copy;
  }

  static void say_line() noexcept {
    if (const std::string* const line = unsaid_line.exchange(nullptr))
      write_to_stream(STDERR_FILENO, *line);
  }

  static bool is_rank() noexcept { return launcher_ != 0; }

  static inline std::atomic<const std::string*> unsaid_line{nullptr};

 private:
  template <class Work>
  static void locked(const Work& work) noexcept {
    const SignalBlocker blocker{all_signals};
    const Lock lock{mutex_};
    work();
  }

  // MPI may then end the rank itself. The parent may be a script, but stderr leads to the launcher.
  static bool has_lost_launcher() {
    pollfd stream{STDERR_FILENO, 0, 0};
    return is_rank() && (::getppid() != launcher_ ||
                         (::poll(&stream, 1, 0) > 0 && (stream.revents & POLLNVAL) == 0));
  }

  static bool is_part_of_fault(const DeathRecord& death) {
    const bool is_in_handler =
        death.frame < record_.frame && record_.frame - death.frame < own_stack_size;
    return record_.thread == this_thread_id() && open_faults_ > (death.is_certain ? 0 : 1) &&
           (is_in_handler || death.unix_ns == record_.unix_ns);
  }

  static inline std::atomic<pid_t> launcher_{0};  // the parent of a rank
  static inline Mutex mutex_;                     // guards the next two
  static inline DeathRecord record_;
  static inline Nanoseconds since_ = 0;
  static inline std::atomic<int> open_faults_{0};
};

}  // namespace ranklap::detail
