// Measures what a rank does while it does not compute: it waits for a core, sleeps, or runs in the
// kernel. Every profile has this, since it takes only a reading at the start and one at the end.
#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/metric_names.hpp>
#include <ranklap/profile/profile.hpp>
#include <ranklap/system/proc.hpp>
#include <ranklap/system/time.hpp>

namespace ranklap::detail {

// A kernel that does not keep these times has no file, or only zeros.
struct ScheduledThread {
  int id = 0;
  Nanoseconds running = 0;
  Nanoseconds queued = 0;  // ready to run, but without a core
};

inline std::vector<ScheduledThread> scheduled_threads() {
  const std::vector<int> ids = thread_ids();
  std::vector<ScheduledThread> threads(ids.size());
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const std::string text = proc_text(thread_file(ids[i], "schedstat"));
    threads[i] = {ids[i], static_cast<Nanoseconds>(leading_number(text, 10)),
                  static_cast<Nanoseconds>(number_after(text, " "))};
  }
  return threads;
}

// The clock ticks in which the host's cores ran programs, and those that a hypervisor took from
// them.
struct HostTicks {
  // /proc/stat is slow on a large host, so one that has never lost a tick is asked only once.
  static HostTicks now() {
    static std::atomic<bool> is_real_machine{false};
    if (is_real_machine.load()) return {};
    std::array<char, 256> line;
    const HostTicks ticks =
        in({line.data(), ProcFile{"/proc/stat"}.read(line.data(), line.size(), 0)});
    is_real_machine.store(ticks.stolen == 0);
    return ticks;
  }

  // The text begins with "cpu  user nice system idle iowait irq softirq steal".
  static HostTicks in(std::string_view text) {
    std::array<std::int64_t, 8> fields{};
    for (std::int64_t& field : fields) {
      text = trimmed(text.substr(std::min(text.find(' '), text.size())));
      field = static_cast<std::int64_t>(leading_number(text, 10));
    }
    return {fields[0] + fields[1] + fields[2], fields[7]};
  }

  std::int64_t busy = 0;
  std::int64_t stolen = 0;
};

// A RankReading has the process's totals so far.
struct RankReading {
  static RankReading now() {
    RankReading reading{scheduled_threads(), steady_ns(), cpu_time(process_cpu_clock()),
                        HostTicks::now()};
    if (rusage usage{}; ::getrusage(RUSAGE_SELF, &usage) == 0)
      reading.system = usage.ru_stime.tv_sec * 1'000'000'000 + usage.ru_stime.tv_usec * 1000;
    reading.bytes = ProgramBytes::now();
    return reading;
  }

  std::vector<ScheduledThread> threads{};
  Nanoseconds taken = 0;
  Nanoseconds cpu = 0;
  HostTicks host{};
  Nanoseconds system = 0;
  ProgramBytes bytes{};
};

// RankUsage is the sum over the stretches in which the process recorded.
class RankUsage {
 public:
  void add(const RankReading& start, const RankReading& end) {
    ScheduledThread busiest;
    ScheduledThread all;
    for (ScheduledThread thread : end.threads) {
      for (const ScheduledThread& earlier : start.threads) {
        if (earlier.id == thread.id)
          thread = {thread.id, thread.running - earlier.running, thread.queued - earlier.queued};
      }
      if (thread.running > busiest.running) busiest = thread;
      all = {0, all.running + thread.running, all.queued + thread.queued};
    }
    const Nanoseconds span = end.taken - start.taken;
    const Nanoseconds cpu = end.cpu - start.cpu;
    span_ += span;
    running_ += all.running;
    of_ended_threads_ += cpu - all.running;
    // A thread that loses its core to a hypervisor is neither running nor queued for the kernel.
    // The host's count stands in, and a single tick of it may be chance.
    const Nanoseconds per_tick =
        busiest.running / std::max<std::int64_t>(end.host.busy - start.host.busy, 10);
    const Nanoseconds stolen =
        std::max<Nanoseconds>(std::min(per_tick * (end.host.stolen - start.host.stolen - 1),
                                       span - busiest.running - busiest.queued),
                              0);
    queued_ += std::min(busiest.queued + stolen, span);
    asleep_ += span - cpu - all.queued - stolen;
    system_ += end.system - start.system;
    has_bytes_ = has_bytes_ && start.bytes.read >= 0 && end.bytes.read >= 0;
    read_ += end.bytes.read - start.bytes.read;
    written_ += end.bytes.written - start.bytes.written;
    stored_ += end.bytes.stored - start.bytes.stored;
  }

  // Leaves out what is not known of the time that this profile of one rank covers.
  void add_to(Profile& profile, bool per_rank) const {
    const auto set = [&](const char* name, const char* unit, std::int64_t amount) {
      profile.rank_usage[name] = (per_rank ? rank_measure : measure_of)(
          unit, std::max<std::int64_t>(amount, 0), profile.ranks.front(), Rule::sum);
    };
    // Any of the times may have fallen while only another manager recorded.
    const Nanoseconds of_others = std::max<Nanoseconds>(span_ - profile.wall_ns.max, 0);
    if (running_ > 0) set(rank_usage::queued, "ns", queued_ - of_others);
    // How long a thread that has ended was queued is lost, and would pass for sleep.
    if (running_ > 0 && of_ended_threads_ < std::max<Nanoseconds>(span_ / 20, 20'000'000))
      set(rank_usage::asleep, "ns", asleep_ - of_others);
    set(rank_usage::system, "ns", system_ - of_others);
    if (!has_bytes_ || of_others > span_ / 4) return;
    set(rank_usage::read, "bytes", read_);
    set(rank_usage::written, "bytes", written_);
    set(rank_usage::stored, "bytes", stored_);
  }

 private:
  Nanoseconds span_ = 0;
  Nanoseconds running_ = 0;
  Nanoseconds of_ended_threads_ = 0;
  Nanoseconds queued_ = 0;
  Nanoseconds asleep_ = 0;
  Nanoseconds system_ = 0;
  bool has_bytes_ = true;
  std::int64_t read_ = 0;
  std::int64_t written_ = 0;
  std::int64_t stored_ = 0;
};

}  // namespace ranklap::detail
