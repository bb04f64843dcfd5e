// Keeps track of the CPU time that the process has used lately, and of the bytes and files that it
// has moved. This has a thread of its own for two reasons. Looking at the program's files may hang
// with their file system, which must not stop the watchdog. And with a private table of
// descriptors, reading /proc never takes a number that the program is counting on.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/base/memory_budget.hpp>
#include <ranklap/base/utf8.hpp>
#include <ranklap/profile/process_state.hpp>
#include <ranklap/system/low_memory.hpp>
#include <ranklap/system/mutex.hpp>
#include <ranklap/system/proc.hpp>
#include <ranklap/system/threads.hpp>

namespace ranklap::detail {

// Only the watchdog's thread calls the public functions.
class ActivitySampler : public std::enable_shared_from_this<ActivitySampler> {
 public:
  // `interval` is how far back the amounts reach.
  explicit ActivitySampler(Nanoseconds interval) : interval_(interval) {}

  void start() {
    auto shared = std::make_unique<std::shared_ptr<ActivitySampler>>(shared_from_this());
    is_running_ = start_thread(thread_, run, shared.get());
    if (is_running_) static_cast<void>(shared.release());  // The thread deletes it.
  }

  void stop() {
    if (!std::exchange(is_running_, false)) return;
    stopping_ = true;
    wake_up_.post();
    if (!join_within(thread_, 4 * longest_wait)) pthread_detach(thread_);
  }

  int own_thread_count() const { return is_running_ ? 2 : 1; }
  bool is_own_thread(int id) const { return id == watchdog_id_ || id == id_; }

  // Returns a number that rises whenever the program has used any CPU time or moved any byte.
  std::uint64_t active_steps() const { return active_steps_; }

  // Has a sample taken now, and waits a short while for it.
  void refresh() {
    const unsigned request = ++asked_;
    wake_up_.post();
    const Nanoseconds until = steady_ns() + longest_wait;
    while (is_running_ && served_ != request && steady_ns() < until) sleep_for(200'000);
  }

  // Fills in the amounts of the process and of the threads that it lists.
  void add_to(ProcessState& process) {
    if (!mutex_.lock_within(longest_wait)) return;
    const Lock lock{mutex_, std::adopt_lock};
    std::map<std::pair<std::string, bool>, std::int64_t> files;
    for (const Step& step : steps_) {
      process.interval_ns += step.length;
      process.cpu_ns += step.total[cpu];
      process.bytes_read += step.total[read];
      process.bytes_written += step.total[written];
      process.storage_bytes_read += step.total[storage_read];
      process.storage_bytes_written += step.total[storage_written];
      for (ThreadActivity& thread : process.threads) {
        const auto found = step.thread_cpu.find(thread.id);
        if (found != step.thread_cpu.end()) thread.cpu_ns += found->second;
      }
      for (const FileActivity& file : step.files) {
        // Other processes change a shared file too, so this one's counters must bear a change out.
        // Inside one long call, they may not move.
        const std::int64_t most = file.is_written
                                      ? std::max(step.total[written], step.total[storage_written])
                                      : std::max(step.total[read], step.total[storage_read]);
        const bool is_in_call =
            std::any_of(process.threads.begin(), process.threads.end(), [&](const auto& thread) {
              return thread.file == file.path &&
                     thread.system_call.find(file.is_written ? "write" : "read") !=
                         std::string::npos;
            });
        if (most > 0 || is_in_call)
          files[{file.path, file.is_written}] += most > 0 ? std::min(file.bytes, most) : file.bytes;
      }
    }
    for (const auto& [key, bytes] : files) process.files.push_back({key.first, key.second, bytes});
    std::stable_sort(process.files.begin(), process.files.end(),
                     [](const auto& a, const auto& b) { return a.bytes > b.bytes; });
  }

 private:
  static constexpr Nanoseconds longest_wait = 200'000'000;

  enum Counter : std::size_t { cpu, read, written, storage_read, storage_written };
  using Counters = std::array<std::int64_t, 5>;

  struct OpenFile {
    FileStatus status;
    std::int64_t offset = 0;
    bool is_writable = false;
    std::string path;
  };

  struct Sample {
    Nanoseconds time = steady_ns();
    Nanoseconds process_cpu = 0;
    std::map<int, Counters> threads;
    std::map<int, OpenFile> files;  // It has the regular files, by their descriptors.
  };

  // A Step is the difference between two samples.
  struct Step {
    Nanoseconds length = 0;
    Counters total{};
    std::map<int, Nanoseconds> thread_cpu;
    std::vector<FileActivity> files;
    MemoryCharge charge;
  };

  static void* run(void* argument) {
    const std::unique_ptr<std::shared_ptr<ActivitySampler>> self{
        static_cast<std::shared_ptr<ActivitySampler>*>(argument)};
    (*self)->run_until_stopped();
    return nullptr;
  }

  void run_until_stopped() noexcept {
    use_private_descriptor_table();
    id_ = this_thread_id();
    while (!stopping_) {
      const unsigned request = asked_;
      const Nanoseconds cpu_before = cpu_time(CLOCK_THREAD_CPUTIME_ID);
      static_cast<void>(has_memory_for([&] { add_sample(take_sample()); }));
      served_ = request;
      // With thousands of threads or descriptors, sampling still takes at most 1% of a core.
      const Nanoseconds cost = cpu_time(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
      wake_up_.wait(std::max(interval_ / 8, 100 * cost));
    }
  }

  Sample take_sample() const {
    Sample sample;
    for (const int thread : numbers_in_folder("/proc/self/task")) {
      const Nanoseconds used = cpu_time(cpu_clock_of(thread));
      if (is_own_thread(thread)) {
        sample.process_cpu -= used;
        continue;
      }
      const std::string io = proc_text(thread_file(thread, "io"));
      const auto amount = [&](std::string_view key) {
        return static_cast<std::int64_t>(number_after(io, key));
      };
      sample.threads[thread] = {used, amount("rchar:"), amount("wchar:"), amount("read_bytes:"),
                                amount("write_bytes:")};
    }
    sample.process_cpu += cpu_time(CLOCK_PROCESS_CPUTIME_ID);
    // The watchdog's thread shares the program's descriptors, and outlives the main thread.
    for (const int descriptor : numbers_in_folder(thread_file(watchdog_id_, "fd"))) {
      const std::string link = thread_file(watchdog_id_, concat({"fd/", descriptor}));
      const std::string path = link_target(link);
      if (!starts_with(path, "/") || starts_with(path, "/proc/") ||
          path.find("/.ranklap-") != std::string::npos)
        continue;
      const FileStatus status = cached_status(link);
      if (!status.is_regular) continue;
      const std::string info =
          proc_text(thread_file(watchdog_id_, concat({"fdinfo/", descriptor})));
      sample.files[descriptor] = {status, static_cast<std::int64_t>(number_after(info, "pos:")),
                                  (number_after(info, "flags:", 8) & O_ACCMODE) != O_RDONLY,
                                  valid_utf8(path)};
    }
    return sample;
  }

  // `before` is null if the file has been opened since the last sample.
  static void add_change(Step& step, const OpenFile* before, const OpenFile& now) {
    const std::int64_t advance = now.offset - (before != nullptr ? before->offset : 0);
    const std::int64_t growth = before != nullptr ? now.status.size - before->status.size : 0;
    const bool is_modified = before != nullptr
                                 ? now.status.modified_unix_ns != before->status.modified_unix_ns
                                 : advance > 0;
    // pwrite moves no offset, and need not make the file grow.
    if (now.is_writable && (is_modified || growth > 0)) {
      step.files.push_back({now.path, true, std::max<std::int64_t>({advance, growth, 0})});
    } else if (advance > 0) {
      step.files.push_back({now.path, false, advance});
    }
  }

  Step step_between(const Sample& before, const Sample& now) const {
    Step step;
    step.length = now.time - before.time;
    for (const auto& [thread, counters] : now.threads) {
      const auto found = before.threads.find(thread);
      const Counters earlier = found != before.threads.end() ? found->second : Counters{};
      for (std::size_t i = 0; i < counters.size(); ++i)
        step.total[i] += std::max<std::int64_t>(counters[i] - earlier[i], 0);
      if (counters[cpu] > earlier[cpu]) step.thread_cpu[thread] = counters[cpu] - earlier[cpu];
    }
    // The process's clock includes threads that have ended, but it is never quite still.
    if (step.total[cpu] > 0)
      step.total[cpu] = std::max(step.total[cpu], now.process_cpu - before.process_cpu);
    for (const auto& [descriptor, file] : now.files) {
      const auto found = before.files.find(descriptor);
      const bool is_same =
          found != before.files.end() && found->second.status.inode == file.status.inode;
      add_change(step, is_same ? &found->second : nullptr, file);
    }
    step.charge.set(256 + 64 * step.thread_cpu.size() + 256 * step.files.size());
    return step;
  }

  void add_sample(Sample sample) {
    constexpr std::size_t most_steps = 32;
    if (!last_.threads.empty()) {
      Step step = step_between(last_, sample);
      if (step.total != Counters{}) ++active_steps_;
      const Lock lock{mutex_};
      steps_.push_back(std::move(step));
      Nanoseconds length = 0;
      for (const Step& kept : steps_) length += kept.length;
      // The last step may be a very short one, so the one before it always stays.
      while (steps_.size() > most_steps || (steps_.size() > 2 && length > interval_)) {
        length -= steps_.front().length;
        steps_.pop_front();
      }
    }
    last_ = std::move(sample);
    last_charge_.set(96 * last_.threads.size() + 256 * last_.files.size());
  }

  const Nanoseconds interval_;
  const int watchdog_id_ = this_thread_id();
  pthread_t thread_{};
  bool is_running_ = false;
  // The two threads share these rarely, so every access is sequentially consistent.
  std::atomic<int> id_{0};
  std::atomic<bool> stopping_{false};
  std::atomic<unsigned> asked_{0};
  std::atomic<unsigned> served_{0};
  std::atomic<std::uint64_t> active_steps_{0};
  Semaphore wake_up_;
  Mutex mutex_;  // It guards steps_. No thread of the program takes it.
  std::deque<Step> steps_;
  Sample last_;
  MemoryCharge last_charge_;
};

}  // namespace ranklap::detail
