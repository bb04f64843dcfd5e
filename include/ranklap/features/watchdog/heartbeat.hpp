// This is the heartbeat's thread. It needs neither the heap nor any other thread, so it goes on
// after a crash inside malloc. And since it alone uses its file, a file system that does not answer
// holds up nothing else.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include <ranklap/channels/channel.hpp>
#include <ranklap/features/watchdog/heartbeat_file.hpp>
#include <ranklap/features/watchdog/heartbeat_requests.hpp>
#include <ranklap/features/watchdog/memory_use.hpp>
#include <ranklap/features/watchdog/mpi_progress.hpp>
#include <ranklap/system/guarded.hpp>

namespace ranklap::detail {

// Its owner must keep it for as long as the thread runs.
class HeartbeatThread {
 public:
  explicit HeartbeatThread(const ChannelSetup& setup)
      : process_(setup.process),
        interval_(setup.settings[option::heartbeat]),
        file_(JobFolder{setup.settings,
                        {process_.self, process_.report_name(setup.manager_name, {}), 0,
                         process_.self.rank()}}
                  .path(),
              process_.self) {
    const Identity& self = process_.self;
    beat_.pid = self.pid;
    beat_.launch.set(launch_tag(self.launch.run_id));
    beat_.has_exact_launch = is_exact_run_id(self.launch.run_id) ? 1 : 0;
    beat_.host.set(self.host);
    beat_.program.set(self.program);
    beat_.interval_ns = interval_;
    beat_.stall_ns = setup.settings[option::stall];
  }

  // Returns the thread's id, or 0 if there is none.
  int start() {
    if (interval_ == 0 || requests_.has_writer()) return 0;
    process_.self.has_early_job_folder = true;
    if (started_ == 0) {
      started_ = steady_ns();
      beat_.started_unix_ns = unix_ns();
    }
    requests_.is_ending = false;
    requests_.served = requests_.asked.load();
    requests_.writer = process_.self.pid;
    is_joinable_ = start_thread(thread_, run, this);
    if (!is_joinable_) requests_.writer = 0;
    return is_joinable_ ? id_of_thread(thread_) : 0;
  }

  // Returns false if the thread is left behind in the file system.
  bool stop(int exit_status) {
    if (!is_joinable_.exchange(false)) return true;
    requests_.end(exit_status);
    if (!requests_.has_writer()) return pthread_join(thread_, nullptr) == 0;
    pthread_detach(thread_);
    return false;
  }

 private:
  static void* run(void* self) {
    use_private_descriptor_table();
    assume_room_on_stack();
    guarded([&] { static_cast<HeartbeatThread*>(self)->run_until_ended(); });
    HeartbeatRequests::get().writer = 0;
    return nullptr;
  }

  void run_until_ended() {
    identify_process();
    at_start_ = beat_.memory = MemoryLimits::read();
    next_beat_ = 0;
    std::optional<ProcFile> statm;
    // In this order, the request for the end is never taken for served.
    for (unsigned request = requests_.asked; !requests_.is_ending; request = requests_.asked) {
      if (!statm || !statm->is_open()) statm.emplace(ProcPath{{"statm"}});
      const std::int64_t resident = resident_bytes(*statm);
      const bool has_jumped = has_memory_jumped(beat_.memory, resident);
      use_file([&] { refresh(request != requests_.served, has_jumped); });
      requests_.served = request;
      if (steady_ns() >= next_sync_ && !requests_.is_ending) {
        next_sync_ = INT64_MAX;
        use_file([&] { file_.sync(); });
      }
      const Nanoseconds pause = until_next_reading(resident);
      requests_.wake_up.wait(std::clamp<Nanoseconds>(next_beat_ - steady_ns(), 0, pause));
    }
    use_file([&] { write_last(); });
  }

  // A rank can fill its memory within a second, and gets no warning before it is killed. All ranks
  // wake at the same moments, so that a collective does not wait for each one's turn.
  Nanoseconds until_next_reading(std::int64_t resident) {
    const MemoryUse& last = beat_.memory;
    const bool is_growing = resident - std::exchange(last_resident_, resident) > (1 << 20);
    const bool is_near = last.limit_bytes > 0 && last.limit_bytes - last.used_bytes < (1 << 30);
    const Nanoseconds period = one_second / (is_growing ? 50 : is_near ? 20 : 5);
    return period - unix_ns() % period;
  }

  template <class Work>
  void use_file(const Work& work) {
    requests_.busy_since = steady_ns();
    static_cast<void>(try_with_memory(work));
    requests_.busy_since = 0;
  }

  void refresh(bool has_news, bool has_jumped) {
    const Nanoseconds now = steady_ns();
    if (has_news || now >= next_look_) {
      next_look_ = now + one_second;
      has_news = look_at_neighbours() || has_news;
    }
    const bool is_due = has_news || now >= next_beat_;
    if (!is_due && !has_jumped) return;
    measure();
    // The first few come sooner, so that a young job has a pace.
    if (is_due) next_beat_ = now + std::min(interval_, std::max(one_second, 2 * beat_.elapsed_ns));
    if (!has_news && !has_jumped && !file_.has_slot() && !deserves_slot()) return;
    file_.write(beat_);
    // Memory may jump in every time step, and a record outlives its process without a sync.
    if (!is_due) return;
    // After MPI_Finalize the exit is near, and would have to wait for the disk.
    const bool may_wait =
        beat_.phase >= HeartbeatPhase::finalising && beat_.state == RankState::running;
    next_sync_ = std::min(next_sync_, may_wait ? now + one_second : now);
  }

  // A serial process needs no file unless it works for long. A script that only waits gets none,
  // since it may end by exec, and would leave its file behind.
  bool deserves_slot() const {
    if (beat_.phase != HeartbeatPhase::none) return true;
    if (process_.is_needed) return beat_.world_size > 1 || beat_.elapsed_ns >= interval_;
    return beat_.elapsed_ns >= interval_ && beat_.cpu_ns - cpu_at_start_ > beat_.elapsed_ns / 10;
  }

  // Returns whether any more have gone. Once this rank is signalled or has died, the launcher may
  // be ending the others too, so only a look that follows at once counts.
  bool look_at_neighbours() {
    if (beat_.state > RankState::stalled) return false;
    GoneRanks gone = beat_.gone;
    file_.look_for_gone(beat_, gone);
    if (requests_.is_signalled() && steady_ns() - requests_.signalled_at > one_second / 4)
      return false;
    return std::exchange(beat_.gone, gone).count != gone.count;
  }

  void write_last() {
    if (file_.has_slot()) {
      look_at_neighbours();
      measure();
      beat_.exit_status = requests_.exit_status;
      beat_.interval_ns = 0;
      if (beat_.state != RankState::died) beat_.state = RankState::ended;
      file_.write(beat_);
    }
    requests_.busy_since = steady_ns();
    file_.close_and_remove_if_last();
  }

  void identify_process() {
    std::array<char, 1024> buffer;
    const auto text_of = [&](const char* path) {
      return std::string_view{buffer.data(), ProcFile{path}.read(buffer.data(), buffer.size(), 0)};
    };
    // The start time is the 20th field after the program's name.
    std::string_view fields = text_of(ProcPath{{"stat"}});
    fields.remove_prefix(fields.rfind(')') + 1);
    for (int i = 0; i < 20; ++i) fields.remove_prefix(fields.find(' ') + 1);
    beat_.start_ticks = static_cast<std::uint32_t>(leading_number(fields, 10));
    beat_.pid_space = own_pid_space();
    cpu_at_start_ = cpu_time(CLOCK_PROCESS_CPUTIME_ID);
  }

  void measure() {
    beat_.rank = process_.self.rank();
    beat_.world_size = process_.self.world_size();
    beat_.unix_ns = unix_ns();
    beat_.elapsed_ns = steady_ns() - started_;
    beat_.interval_ns = interval_;
    measure_state();
    measure_regions();
    const MpiCounts mpi = MpiProgressCheck::counts();
    beat_.mpi_calls = mpi.calls;
    beat_.collectives = mpi.collectives;
    beat_.mpi_call.set(mpi.last_call != nullptr ? mpi.last_call : "");
    beat_.call_state = mpi.is_pending         ? HeartbeatCall::pending
                       : requests_.is_polling ? HeartbeatCall::polling
                                              : HeartbeatCall::returned;
    measure_usage();
    const auto near = [](auto number) { return static_cast<float>(number); };
    add_to_history(
        beat_, {near(beat_.elapsed_ns) / 1e9F, near(beat_.iterations), near(beat_.collectives),
                near(beat_.mpi_calls), near(beat_.cpu_ns) / 1e9F,
                near(beat_.bytes_read + beat_.bytes_written), near(beat_.memory.resident_bytes)});
  }

  void measure_state() {
    const std::optional<HeartbeatDeath> death = requests_.death();
    beat_.death = death.value_or(HeartbeatDeath{});
    beat_.state = death                      ? RankState::died
                  : requests_.is_signalled() ? RankState::signalled
                  : requests_.is_stalled     ? RankState::stalled
                                             : RankState::running;
    beat_.signal = static_cast<std::uint8_t>(requests_.signal);
    beat_.signal_ns = std::max<Nanoseconds>(requests_.signalled_at - started_, 0);
    beat_.phase = requests_.phase;
    beat_.mpi_init_unix_ns = requests_.mpi_init_unix_ns;
    // A watchdog that is held up in a save says nothing about the time since then.
    const Nanoseconds seen =
        std::min(started_ + beat_.elapsed_ns, requests_.last_check + one_second);
    beat_.idle_ns =
        std::max<Nanoseconds>(seen - std::max(requests_.last_progress.load(), started_), 0);
    beat_.longest_idle_ns = requests_.longest_idle_ns;
  }

  void measure_usage() {
    beat_.cpu_ns = cpu_time(CLOCK_PROCESS_CPUTIME_ID);
    const ProgramBytes bytes = ProgramBytes::now();
    beat_.bytes_read = std::max(beat_.bytes_read, bytes.read);
    beat_.bytes_written = std::max(beat_.bytes_written, bytes.written);
    MemoryUse& memory = beat_.memory = MemoryLimits::read();
    const auto since = [](std::uint16_t before, std::uint16_t now) {
      return static_cast<std::uint16_t>(std::max(now - before, 0));
    };
    memory.cgroup_kills = since(at_start_.cgroup_kills, memory.cgroup_kills);
    memory.host_kills = since(at_start_.host_kills, memory.host_kills);
  }

  static bool is_outermost_loop(const PathNode& node) {
    for (const PathNode* outer = &node.up(); outer->index > 0; outer = &outer->up()) {
      if (outer->name->kind == RegionKind::iteration) return false;
    }
    return true;
  }

  void measure_regions() {
    const ThreadLane* lane = process_.recorder.lanes();
    while (lane != nullptr && lane->next != nullptr &&
           relaxed(lane->os_thread) != MpiProgressCheck::mpi_thread())
      lane = lane->next;
    if (lane == nullptr) return;
    const PathNode* innermost = nullptr;
    std::uint64_t iterations = 0;
    for (const PathNode* node = &lane->newest(); node->index > 0; node = node->previous) {
      // A node is newer than its parent.
      if (innermost == nullptr && node->name->kind != RegionKind::mpi && is_open(*node))
        innermost = node;
      if (node->name->kind != RegionKind::iteration || !is_outermost_loop(*node)) continue;
      iterations += relaxed(node->calls);
      if (is_open(*node) || beat_.loop.view().empty()) beat_.loop.set(text_of(*node->name));
    }
    beat_.iterations = iterations;
    set_region(innermost);
  }

  // The text is made from its end, since the inner regions say most.
  void set_region(const PathNode* node) {
    constexpr std::string_view cut = "...";
    auto letters = beat_.region.letters;
    std::size_t first = letters.size();
    const auto prepend = [&](std::string_view text) {
      text.copy(letters.data() + (first -= text.size()), text.size());
    };
    for (; node != nullptr && node->index > 0; node = &node->up()) {
      const std::string_view name = text_of(cut_to(short_label(*node->name), 48));
      if (first < letters.size()) prepend(" > ");
      const bool fits = name.size() + 2 * cut.size() <= first;
      prepend(fits ? name : cut);
      if (!fits) break;
    }
    beat_.region.set({letters.data() + first, letters.size() - first});
  }

  Process& process_;
  HeartbeatRequests& requests_ = HeartbeatRequests::get();
  const Nanoseconds interval_;
  HeartbeatFile file_;
  pthread_t thread_{};
  std::atomic<bool> is_joinable_{false};
  Heartbeat beat_{};
  MemoryUse at_start_{};
  Nanoseconds cpu_at_start_ = 0;
  std::int64_t last_resident_ = 0;
  Nanoseconds started_ = 0;
  Nanoseconds next_beat_ = 0;
  Nanoseconds next_look_ = 0;
  Nanoseconds next_sync_ = INT64_MAX;
};

}  // namespace ranklap::detail
