// Keeps track of the CPU time that the process has used lately, and of the bytes and files that it
// has moved. This has a thread of its own for two reasons. Looking at the program's files may hang
// with their file system, which must not stop the watchdog. And with a private table of
// descriptors, reading /proc never takes a number that the program is counting on. It
// takes nothing from the heap: see mapped_vector.hpp.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include <ranklap/base/utf8.hpp>
#include <ranklap/features/watchdog/mapped_vector.hpp>
#include <ranklap/features/watchdog/memory_use.hpp>
#include <ranklap/profile/process_state.hpp>
#include <ranklap/system/low_memory.hpp>
#include <ranklap/system/mutex.hpp>
#include <ranklap/system/proc.hpp>
#include <ranklap/system/threads.hpp>

namespace ranklap::detail {

// Returns false for the kernel's files, for the shared memory that UCX fills in MPI_Init, and for
// ranklap's own files, which still_has_flags() describes. `info` is the text of /proc's fdinfo.
inline bool is_programs_file(std::string_view path, std::string_view info) {
  constexpr std::uint64_t own_flags = O_CLOEXEC | O_NONBLOCK;
  return starts_with(path, "/") && !starts_with(path, "/proc/") && !starts_with(path, "/sys/") &&
         !starts_with(path, "/dev/shm/ucx_") &&
         (number_after(info, "flags:", 8) & own_flags) != own_flags;
}

// Apart from start(), only the watchdog's thread calls the public functions.
class ActivitySampler : public std::enable_shared_from_this<ActivitySampler> {
 public:
  // `interval` is how far back the amounts reach.
  explicit ActivitySampler(Nanoseconds interval) : interval_(interval) {}

  // `heartbeat_id` is that of the heartbeat's thread, or 0.
  void start(int heartbeat_id) {
    heartbeat_id_ = heartbeat_id;
    is_running_ = start_thread(thread_, run, this);
  }

  void note_watchdog_thread() {
    watchdog_id_ = this_thread_id();
    wake_up_.post();
  }

  void stop() {
    if (!is_running_.exchange(false)) return;
    stopping_ = true;
    wake_up_.post();
    if (join_within(thread_, 4 * longest_wait)) return;
    pthread_detach(thread_);
    kept_for_thread_ = shared_from_this();
  }

  int own_thread_count() const { return 1 + (is_running_ ? 1 : 0) + (heartbeat_id_ != 0 ? 1 : 0); }
  bool is_own_thread(int id) const {
    return id == watchdog_id_ || id == id_ || id == heartbeat_id_;
  }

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
    const MemoryUse use = MemoryLimits::read();
    process.memory = {use.resident_bytes, 0, use.limit_bytes, use.used_bytes,
                      use.limit_owner == LimitOwner::cgroup};
    if (!mutex_.lock_within(longest_wait)) return;
    const Lock lock{mutex_, std::adopt_lock};
    std::map<std::pair<std::string, bool>, std::int64_t> files;
    for (const Step& step : steps_) {
      process.interval_ns += step.length;
      process.memory->growth_bytes += step.growth_bytes;
      process.cpu_ns += step.total[cpu];
      process.bytes_read += step.total[read];
      process.bytes_written += step.total[written];
      process.storage_bytes_read += step.total[storage_read];
      process.storage_bytes_written += step.total[storage_written];
      for (ThreadActivity& thread : process.threads) {
        if (const ThreadCpu* used = find_by_id(step.threads, thread.id)) thread.cpu_ns += used->ns;
      }
      for (const FileChange& file : step.files) {
        const std::string path = valid_utf8(&step.paths[file.path]);
        // Other processes change a shared file too, so this one's counters must bear a change out.
        // Inside one long call, they may not move.
        const std::int64_t most = file.is_written
                                      ? std::max(step.total[written], step.total[storage_written])
                                      : std::max(step.total[read], step.total[storage_read]);
        const bool is_in_call =
            std::any_of(process.threads.begin(), process.threads.end(), [&](const auto& thread) {
              return thread.file == path &&
                     thread.system_call.find(file.is_written ? "write" : "read") !=
                         std::string::npos;
            });
        if (most > 0 || is_in_call)
          files[{path, file.is_written}] += most > 0 ? std::min(file.bytes, most) : file.bytes;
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

  struct ThreadCounters {
    int id;
    Counters counters;
  };

  struct OpenFile {
    int id;  // the descriptor
    FileStatus status;
    std::int64_t offset;
    bool is_writable;
    std::size_t path;  // where it begins in Sample::paths
  };

  // Its lists are sorted by id.
  struct Sample {
    Nanoseconds time = 0;
    Nanoseconds process_cpu = 0;
    std::int64_t resident = 0;
    MappedVector<ThreadCounters> threads;
    MappedVector<OpenFile> files;  // only the regular ones
    MappedVector<char> paths;      // each ends in a null
  };

  struct ThreadCpu {
    int id;
    Nanoseconds ns;
  };

  struct FileChange {
    std::size_t path;  // where it begins in Step::paths
    bool is_written;
    std::int64_t bytes;
  };

  // A Step is the difference between two samples.
  struct Step {
    Nanoseconds length = 0;
    std::int64_t growth_bytes = 0;
    Counters total{};
    MappedVector<ThreadCpu> threads;
    MappedVector<FileChange> files;
    MappedVector<char> paths;
  };

  template <class Item>
  static void sort_by_id(MappedVector<Item>& items) {
    std::sort(items.begin(), items.end(), [](const Item& a, const Item& b) { return a.id < b.id; });
  }

  template <class Item>
  static const Item* find_by_id(const MappedVector<Item>& items, int id) {
    const auto found = std::partition_point(items.begin(), items.end(),
                                            [&](const Item& item) { return item.id < id; });
    return found != items.end() && found->id == id ? &*found : nullptr;
  }

  // Returns where the path begins in `paths`.
  static std::size_t add_path(MappedVector<char>& paths, std::string_view path) {
    const std::size_t first = paths.size();
    paths.insert(paths.end(), path.begin(), path.end());
    paths.push_back('\0');
    return first;
  }

  static void* run(void* self) {
    static_cast<ActivitySampler*>(self)->run_until_stopped();
    return nullptr;
  }

  void run_until_stopped() noexcept {
    use_private_descriptor_table();
    id_ = this_thread_id();
    while (watchdog_id_ == 0) wake_up_.wait(longest_wait);
    while (!stopping_) {
      const unsigned request = asked_;
      const Nanoseconds cpu_before = cpu_time(CLOCK_THREAD_CPUTIME_ID);
      static_cast<void>(try_with_memory([&] { add_sample(); }));
      served_ = request;
      // With thousands of threads or descriptors, sampling still takes at most 1% of a core.
      const Nanoseconds cost = cpu_time(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
      wake_up_.wait(std::max(interval_ / 8, 100 * cost));
    }
  }

  static std::string_view start_of(const char* path, std::array<char, 256>& buffer) {
    return {buffer.data(), ProcFile{path}.read(buffer.data(), buffer.size(), 0)};
  }

  void add_thread(Sample& sample, int thread) const {
    const Nanoseconds used = cpu_time(cpu_clock_of(thread));
    if (is_own_thread(thread)) {
      sample.process_cpu -= used;
      return;
    }
    std::array<char, 256> buffer;
    const std::string_view io = start_of(thread_file(thread, "io"), buffer);
    const auto amount = [&](std::string_view key) {
      return static_cast<std::int64_t>(number_after(io, key));
    };
    sample.threads.push_back({thread,
                              {used, amount("rchar:"), amount("wchar:"), amount("read_bytes:"),
                               amount("write_bytes:")}});
  }

  // The watchdog's thread shares the program's descriptors, and outlives the main thread.
  void add_file(Sample& sample, int descriptor) const {
    const ProcPath link{{"task/", watchdog_id_.load(), "/fd/", descriptor}};
    PathBuffer target;
    const std::string_view path = link_target(link, target);
    if (!starts_with(path, "/")) return;
    const FileStatus status = cached_status(link);
    if (!status.is_regular) return;
    std::array<char, 256> buffer;
    const std::string_view info =
        start_of(ProcPath{{"task/", watchdog_id_.load(), "/fdinfo/", descriptor}}, buffer);
    if (!is_programs_file(path, info)) return;
    sample.files.push_back(
        {descriptor, status, static_cast<std::int64_t>(number_after(info, "pos:")),
         (number_after(info, "flags:", 8) & O_ACCMODE) != O_RDONLY, add_path(sample.paths, path)});
  }

  void take_sample(Sample& sample) const {
    sample.time = steady_ns();
    sample.process_cpu = 0;
    sample.resident = resident_bytes();
    sample.threads.clear();
    sample.files.clear();
    sample.paths.clear();
    visit_numbers_in(ProcPath{{"task"}}, [&](int thread) { add_thread(sample, thread); });
    sample.process_cpu += cpu_time(CLOCK_PROCESS_CPUTIME_ID);
    visit_numbers_in(thread_file(watchdog_id_, "fd"), [&](int file) { add_file(sample, file); });
    sort_by_id(sample.threads);
    sort_by_id(sample.files);
  }

  // `before` is null if the file has been opened since the last sample.
  static void add_change(Step& step, const OpenFile* before, const OpenFile& now,
                         const char* path) {
    const std::int64_t advance = now.offset - (before != nullptr ? before->offset : 0);
    const std::int64_t growth = before != nullptr ? now.status.size - before->status.size : 0;
    const bool is_modified = before != nullptr
                                 ? now.status.modified_unix_ns != before->status.modified_unix_ns
                                 : advance > 0;
    // pwrite moves no offset, and need not make the file grow.
    if (now.is_writable && (is_modified || growth > 0)) {
      step.files.push_back(
          {add_path(step.paths, path), true, std::max<std::int64_t>({advance, growth, 0})});
    } else if (advance > 0) {
      step.files.push_back({add_path(step.paths, path), false, advance});
    }
  }

  // If only one file has been written in place, it has had the bytes that went to no other.
  static void add_writes_in_place(Step& step) {
    FileChange* in_place = nullptr;
    std::int64_t rest = step.total[written];
    for (FileChange& file : step.files) {
      if (!file.is_written) continue;
      if (file.bytes == 0 && std::exchange(in_place, &file) != nullptr) return;
      rest -= file.bytes;
    }
    if (in_place != nullptr) in_place->bytes = std::max<std::int64_t>(rest, 0);
  }

  static Step step_between(const Sample& before, const Sample& now) {
    Step step;
    step.length = now.time - before.time;
    step.growth_bytes = now.resident - before.resident;
    for (const auto& [thread, counters] : now.threads) {
      const ThreadCounters* const found = find_by_id(before.threads, thread);
      const Counters earlier = found != nullptr ? found->counters : Counters{};
      for (std::size_t i = 0; i < counters.size(); ++i)
        step.total[i] += std::max<std::int64_t>(counters[i] - earlier[i], 0);
      if (counters[cpu] > earlier[cpu])
        step.threads.push_back({thread, counters[cpu] - earlier[cpu]});
    }
    // The process's clock includes threads that have ended, but it is never quite still.
    if (step.total[cpu] > 0)
      step.total[cpu] = std::max(step.total[cpu], now.process_cpu - before.process_cpu);
    for (const OpenFile& file : now.files) {
      const OpenFile* const found = find_by_id(before.files, file.id);
      const bool is_same = found != nullptr && found->status.inode == file.status.inode;
      add_change(step, is_same ? found : nullptr, file, &now.paths[file.path]);
    }
    add_writes_in_place(step);
    return step;
  }

  void add_sample() {
    constexpr std::size_t most_steps = 32;
    take_sample(next_);
    if (!last_.threads.empty()) {
      Step step = step_between(last_, next_);
      if (step.total != Counters{}) ++active_steps_;
      const Lock lock{mutex_};
      steps_.push_back(std::move(step));
      Nanoseconds length = 0;
      for (const Step& kept : steps_) length += kept.length;
      // The last step may be a very short one, so the one before it always stays.
      while (steps_.size() > most_steps || (steps_.size() > 2 && length > interval_)) {
        length -= steps_.front().length;
        steps_.erase(steps_.begin());
      }
    }
    std::swap(last_, next_);
  }

  const Nanoseconds interval_;
  pthread_t thread_{};
  // The two threads share these rarely, so every access is sequentially consistent.
  std::atomic<bool> is_running_{false};
  std::atomic<int> watchdog_id_{0};
  std::atomic<int> heartbeat_id_{0};
  std::atomic<int> id_{0};
  std::atomic<bool> stopping_{false};
  std::atomic<unsigned> asked_{0};
  std::atomic<unsigned> served_{0};
  std::atomic<std::uint64_t> active_steps_{0};
  Semaphore wake_up_;
  Mutex mutex_;  // guards steps_; no thread of the program takes it
  MappedVector<Step> steps_;
  Sample last_;
  Sample next_;
  // A thread that is stuck in a file system may outlive the watchdog.
  std::shared_ptr<ActivitySampler> kept_for_thread_;
};

}  // namespace ranklap::detail
