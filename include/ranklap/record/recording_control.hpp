// Tracks the users of the timers and the sinks, and derives from them the gate: the word of flags
// that every annotation reads to learn whether and how to record.
#pragma once

#include <atomic>

#include <ranklap/record/hot_path.hpp>
#include <ranklap/record/sampler.hpp>
#include <ranklap/record/sink.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail {

// Only the recorder reads these bits of the gate. Each comes with gate_slow.
inline constexpr unsigned gate_irregular = 64;  // The clock is not the counter, or a scope moved.
inline constexpr unsigned gate_usage = 128;     // Some of profile.cpu, .memory and .io are on.
inline constexpr unsigned gate_teams = 256;     // The option openmp.nest is on.

class RecordingControl {
 public:
  explicit RecordingControl(bool counter_clock) : options_(counter_clock ? 0 : gate_irregular) {}

  const unsigned& gate() const noexcept { return gate_; }

  // Returns null if there are no sinks. The acquire makes the set and its sinks visible.
  const SinkSet* sinks() const noexcept { return sinks_.load(std::memory_order_acquire); }

  // The loads are relaxed, because a stale or mixed policy only changes which calls are timed.
  SamplingPolicy sampling() const noexcept {
    return {share_.load(std::memory_order_relaxed), read_cost_.load(std::memory_order_relaxed),
            relaxed(whole_read_cost_)};
  }

  // A user of the timers passes +1 when it starts, and -1 when it is done.
  void change_timer_users(int change) {
    const Lock lock{mutex_};
    timer_users_ += change;
    update_gate();
  }

  void set_sampling(double share, double read_cost) {
    const Lock lock{mutex_};
    read_cost_.store(read_cost, std::memory_order_relaxed);
    set_relaxed(whole_read_cost_, static_cast<Ticks>(read_cost));
    share_.store(share, std::memory_order_relaxed);
    update_gate();
  }

  // `bit` is one of the three above.
  void set_option(unsigned bit, bool is_on) {
    const Lock lock{mutex_};
    options_ = is_on ? options_ | bit : options_ & ~bit;
    update_gate();
  }

  // Returns false if max_sinks are subscribed already.
  bool subscribe(Sink& sink) {
    const Lock lock{mutex_};
    SinkSet set = without(sink);
    if (set.size == max_sinks) return false;
    set.sinks[set.size++] = &sink;
    publish(set);
    return true;
  }

  void unsubscribe(Sink& sink) {
    const Lock lock{mutex_};
    publish(without(sink));
  }

  // Stops recording permanently. It takes no lock, because in a forked child none may be free.
  void close_for_good() noexcept {
    closed_ = true;
    set_relaxed(gate_, 0U);
  }

  bool is_closed() const noexcept { return closed_; }

 private:
  SinkSet without(const Sink& sink) const {
    SinkSet rest;
    if (const SinkSet* set = sinks()) {
      for (std::size_t i = 0; i < set->size; ++i) {
        if (set->sinks[i] != &sink) rest.sinks[rest.size++] = set->sinks[i];
      }
    }
    return rest;
  }

  // An equal set is used again, so that starting and stopping in a loop takes no more memory.
  void publish(SinkSet set) {
    const SinkSet* known = all_sets_;
    while (known != nullptr && known->sinks != set.sinks) known = known->earlier;
    if (known == nullptr) {
      set.earlier = all_sets_;
      known = all_sets_ = new SinkSet{set};
      memory_budget.add(sizeof(SinkSet));
    }
    sinks_.store(set.size == 0 ? nullptr : known, std::memory_order_release);
    update_gate();
  }

  void update_gate() {
    const SinkSet* set = sinks();
    if (closed_ || (timer_users_ == 0 && set == nullptr)) {
      if (relaxed(gate_) != 0) set_relaxed(gate_, gate_was_on);
      return;
    }
    unsigned gate = gate_on;
    if (options_ != 0) gate |= gate_slow | options_;
    if (sampling().share > 0) gate |= gate_sampling;
    for (std::size_t i = 0; set != nullptr && i < set->size; ++i) {
      gate |= set->sinks[i]->interest() == Sink::Interest::regions ? gate_slow : gate_slow_loops;
    }
    set_relaxed(gate_, gate);
  }

  unsigned gate_ = 0;
  unsigned options_;
  bool closed_ = false;
  std::atomic<const SinkSet*> sinks_{nullptr};
  std::atomic<double> share_{0};
  std::atomic<double> read_cost_{0};
  Ticks whole_read_cost_ = 0;
  Mutex mutex_;
  int timer_users_ = 0;
  const SinkSet* all_sets_ = nullptr;
};

}  // namespace ranklap::detail
