// Says why set-up is taking long. Set-up cannot simply time out: it makes collective calls on the
// program's communicator, and MPI has no safe way to abandon one.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

#include <ranklap/runtime/start.hpp>

namespace ranklap::detail {

// A Stall describes a wait that may never end.
struct Stall {
  SetUp set_up;
  std::string place;
  std::string advice;
  Nanoseconds longest_silence = 60'000'000'000;  // or flush.timeout, if that is shorter
  bool ends_process = false;                     // after flush.timeout
};

// Describes the wait in a collective function that the program has called.
inline Stall stall_in_call(std::string_view call) {
  return {SetUp::call, concat({call, ", which every rank of the communicator must call"}),
          "Most likely the communicator spans a program that does not use ranklap, as "
          "MPI_COMM_WORLD does in a coupled job. Pass this program's own communicator."};
}

// While an InSetUp exists, the watchdog's saves say that the wait is ranklap's own.
class InSetUp {
 public:
  explicit InSetUp(SetUp set_up) { runtime().process.set_up = set_up; }
  InSetUp(const InSetUp&) = delete;
  InSetUp& operator=(const InSetUp&) = delete;
  ~InSetUp() { runtime().process.set_up = SetUp::none; }
};

// A StallNotice runs a thread that prints a warning unless the notice is destroyed in time.
class StallNotice {
 public:
  StallNotice(Stall stall, int ranks) : stall_(std::move(stall)) {
    running_ = ranks > 1 && start_thread(thread_, run, this);
  }
  StallNotice(const StallNotice&) = delete;
  StallNotice& operator=(const StallNotice&) = delete;
  ~StallNotice() {
    wake_up_.post();
    if (running_) pthread_join(thread_, nullptr);
  }

 private:
  static void* run(void* notice) {
    guarded([&] { static_cast<StallNotice*>(notice)->wait(); });
    return nullptr;
  }

  void wait() {
    const Nanoseconds timeout = std::max(settings_[option::flush_timeout], one_second);
    const Nanoseconds delay = std::min(timeout, stall_.longest_silence);
    // Rank 0 gets the first chance to print the warning. The other ranks wait a little longer, and
    // one of them prints it if rank 0 is the rank that is absent.
    if (wake_up_.wait(self_.rank() == 0 ? delay : delay + delay / 4)) return;
    warn_on_one_rank(delay, timeout);
    // The launcher kills all ranks when one exits, so the rank that warns is given a second.
    if (stall_.ends_process && !wake_up_.wait(timeout - delay + one_second)) std::_Exit(1);
  }

  void warn_on_one_rank(Nanoseconds delay, Nanoseconds timeout) const {
    const Naming naming{self_, self_.program, 0, self_.rank()};
    if (!JobFolder{settings_, naming}.try_become_reporter("set-up")) return;
    const std::string outlook =
        stall_.ends_process
            ? concat({"exiting unless they come within flush.timeout (",
                      duration_text(static_cast<double>(timeout)), "), since strict is set"})
            : "still waiting";
    warn(self_, concat({"has waited ", duration_text(static_cast<double>(delay)), " in ",
                        stall_.place, "; ", outlook, ". ", stall_.advice}));
  }

  const Identity& self_ = runtime().process.self;
  const Settings settings_ = runtime().environment->session->process_settings();
  const Stall stall_;
  const InSetUp in_set_up_{stall_.set_up};
  Semaphore wake_up_;
  pthread_t thread_{};
  bool running_ = false;
};

}  // namespace ranklap::detail
