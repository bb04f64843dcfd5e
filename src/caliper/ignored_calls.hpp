// Lists the calls of Caliper's that ranklap accepts and cannot honour. Each is printed once, and
// named in every later report.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/runtime/client/calls.hpp>
#include <ranklap/runtime/client/process.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail {

// The runtime calls in here under its own lock, so it is never called under this one.
class IgnoredCalls {
 public:
  // A run that measures nothing stays silent, unless the call itself asked for a measurement.
  enum class Print { once_recording, now };

  static IgnoredCalls& get() {
    static IgnoredCalls& calls = *new IgnoredCalls;
    return calls;
  }

  // `what` and `advice` complete the sentence "ignored WHAT: ADVICE".
  void add(std::string_view what, std::string_view advice, Print when = Print::once_recording) {
    constexpr std::size_t most_calls = 32;
    constexpr std::size_t longest_name = 200;
    std::string message = concat({"ignored ", what.substr(0, longest_name), ": ", advice});
    {
      const Lock lock{mutex_};
      const auto is_same = [&](const Call& call) { return call.message == message; };
      if (calls_.size() >= most_calls || std::any_of(calls_.begin(), calls_.end(), is_same)) return;
      calls_.push_back({std::move(message), when});
    }
    recording();
    print_those_due();
  }

  // The runtime must have started.
  void print_those_due() {
    std::vector<std::string> due;
    {
      const Lock lock{mutex_};
      const bool is_recording = gate() != gate_unattached && (gate() & gate_on) != 0;
      for (Call& call : calls_) {
        if ((is_recording || call.when == Print::now) && !std::exchange(call.is_printed, true))
          due.push_back(call.message);
      }
    }
    for (const std::string& message : due) client::warn_once(message);
  }

  void add_to(Report* report) {
    std::string text;
    std::size_t count = 0;
    {
      const Lock lock{mutex_};
      count = calls_.size();
      for (const Call& call : calls_) append(text, {text.empty() ? "" : " Also ", call.message});
    }
    if (count > 0)
      client::call(&RuntimeTable::report_problem, report, problem::ignored_call, count,
                   to_text(text));
  }

 private:
  struct Call {
    std::string message;
    Print when;
    bool is_printed = false;
  };

  Mutex mutex_;
  std::vector<Call> calls_;
};

}  // namespace ranklap::detail
