// The parts of a heartbeat that need no running program. The cgroups are folders of the test's own.
#include <doctest/doctest.h>

#include <cstring>
#include <random>
#include <string>

#include <ranklap/features/watchdog/heartbeat_file.hpp>
#include <ranklap/features/watchdog/memory_use.hpp>

#include "support/scratch.hpp"

using namespace ranklap::detail;

namespace {

constexpr std::int64_t mib = 1 << 20;

Heartbeat beat_of(int rank, std::uint32_t sequence = 0) {
  Heartbeat beat{};
  beat.rank = rank;
  beat.pid = 100 + rank;
  beat.world_size = 8;
  beat.sequence = sequence;
  seal(beat);
  return beat;
}

struct Machine {
  explicit Machine(const std::string& cgroups, int available_mib = 6000) {
    put("proc/self/cgroup", cgroups);
    put("proc/meminfo", concat({"MemTotal: ", 8192 * 1024, " kB\nMemFree: 1 kB\nMemAvailable:   ",
                                available_mib * 1024, " kB\n"}));
    put("proc/vmstat", "nr_free_pages 5\noom_kill 7\n");
  }
  void put(const std::string& name, const std::string& text) const {
    FileWriter file{root / name, IfExists::overwrite};
    file.write(text);
    REQUIRE(file.finish() == 0);
  }
  void put_v2(const std::string& path, const std::string& limit, int used_mib, int kills) const {
    const std::string folder = "sys/fs/cgroup/" + path;
    put(folder + "/memory.max", limit + "\n");
    put(folder + "/memory.current", concat({(used_mib + 60) * mib, "\n"}));
    put(folder + "/memory.stat", concat({"anon 1\ninactive_file ", 10 * mib, "\nactive_file ",
                                         20 * mib, "\nslab_reclaimable ", 30 * mib, "\n"}));
    put(folder + "/memory.events", concat({"oom 9\noom_kill ", kills, "\noom_group_kill 5\n"}));
  }
  void put_v1(const std::string& path, std::int64_t limit, int used_mib, int kills) const {
    const std::string folder = "sys/fs/cgroup/memory/" + path;
    put(folder + "/memory.limit_in_bytes", concat({limit, "\n"}));
    put(folder + "/memory.usage_in_bytes", concat({(used_mib + 30) * mib, "\n"}));
    put(folder + "/memory.stat", concat({"active_file 1\ntotal_inactive_file ", 10 * mib,
                                         "\ntotal_active_file ", 20 * mib, "\n"}));
    put(folder + "/memory.oom_control", concat({"oom_kill_disable 1\noom_kill ", kills, "\n"}));
  }
  void check(LimitOwner owner, int limit_mib, int used_mib, int kills) const {
    const MemoryUse use = MemoryLimits::read(root / "");
    CHECK(use.limit_owner == owner);
    CHECK(use.limit_bytes == limit_mib * mib);
    CHECK(use.used_bytes == used_mib * mib);
    CHECK(use.cgroup_kills == kills);
    CHECK(use.host_kills == 7);
  }

  Scratch root;
};

}  // namespace

TEST_CASE("a record that is cut short or half written gives way to the other one") {
  std::mt19937 random{1};
  const auto noisy = [&](std::uint32_t sequence) {
    Heartbeat beat = beat_of(3, sequence);
    beat.collectives = random();
    for (HistoryPoint& point : beat.history) point.resident_bytes = static_cast<float>(random());
    seal(beat);
    return beat;
  };
  for (std::size_t size = 0; size <= sizeof(Heartbeat); ++size) {
    const Heartbeat next = noisy(6);
    for (const Heartbeat& replaced : {noisy(4), Heartbeat{}}) {
      HeartbeatSlot slot{replaced, noisy(5)};
      std::memcpy(slot.data(), &next, size);
      // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): A record is stored as its bytes.
      const bool is_complete = std::memcmp(slot.data(), &next, sizeof next) == 0;
      REQUIRE(latest_in(slot) == &slot[is_complete ? 0 : 1]);
    }
  }
}

TEST_CASE("no record with a changed bit is read") {
  HeartbeatSlot slot{beat_of(3)};
  auto* const bytes = reinterpret_cast<unsigned char*>(slot.data());
  for (std::size_t bit = 0; bit < 8 * sizeof(Heartbeat); ++bit) {
    const auto flip = [&] { bytes[bit / 8] ^= static_cast<unsigned char>(1U << bit % 8); };
    flip();
    REQUIRE(latest_in(slot) == nullptr);
    flip();
  }
  CHECK(latest_in(slot) == slot.data());
}

TEST_CASE("the history covers the whole run evenly, and ends with the last heartbeats") {
  Heartbeat beat{};
  for (int second = 0; second <= 5000; ++second) {
    HistoryPoint point{};
    point.seconds = static_cast<float>(second);
    add_to_history(beat, point);
    if (second < 100) continue;
    REQUIRE(beat.history.front().seconds == 0);
    for (std::size_t i = 1; i < beat.history.size(); ++i) {
      const float gap = beat.history[i].seconds - beat.history[i - 1].seconds;
      REQUIRE((i >= 12 ? gap == 1 : gap > 0 && gap < point.seconds / 4));
    }
    REQUIRE(beat.history.back().seconds == point.seconds);
  }
}

TEST_CASE("a leak has few heartbeats, and the last is near the limit") {
  for (const std::int64_t limit : {200 * mib, mib * 256 * 1024}) {
    MemoryUse last{20 * mib, limit, 50 * mib, 0, 0, LimitOwner::cgroup, {}};
    int beats = 0;
    for (std::int64_t resident = 20 * mib; resident + 30 * mib < limit; resident += mib) {
      if (!has_memory_jumped(last, resident)) continue;
      last.resident_bytes = resident;
      last.used_bytes = resident + 30 * mib;
      ++beats;
    }
    CHECK(beats < 60);
    CHECK(last.used_bytes > limit - limit / 100);
    CHECK(has_memory_jumped(last, 20 * mib));  // It is no longer near the limit.
  }
}

TEST_CASE("the last heartbeat is also near a limit that many ranks fill together") {
  constexpr std::int64_t ranks = 128;
  constexpr std::int64_t limit = ranks * 2000 * mib;
  MemoryUse last{20 * mib, limit, ranks * 20 * mib, 0, 0, LimitOwner::cgroup, {}};
  for (std::int64_t resident = 20 * mib; ranks * resident < limit; resident += mib) {
    if (!has_memory_jumped(last, resident)) continue;
    last.resident_bytes = resident;
    last.used_bytes = ranks * resident;
  }
  CHECK(last.used_bytes > limit - limit / 100);
}

TEST_CASE("the limit is the one with the least room, among the cgroups of version 2") {
  const Machine machine{"0::/jobs/job_1/step_0/task_3\n"};
  machine.put_v2("jobs/job_1/step_0/task_3", "max", 100, 0);
  machine.put_v2("jobs/job_1/step_0", concat({1000 * mib}), 400, 2);
  machine.put_v2("jobs/job_1", concat({2000 * mib}), 500, 3);
  machine.put_v2("jobs", concat({7000 * mib}), 600, 50);
  machine.check(LimitOwner::cgroup, 1000, 400, 2);
  machine.put_v2("jobs/job_1", concat({2000 * mib}), 1900, 3);
  machine.check(LimitOwner::cgroup, 2000, 1900, 2);
}

TEST_CASE("version 1 is read where both are mounted") {
  const Machine machine{"5:cpu,cpuacct:/other\n4:memory:/slurm/job_1/task_0\n0::/unified\n"};
  machine.put_v1("slurm/job_1/task_0", 9223372036854771712, 100, 1);
  machine.put_v1("slurm/job_1", 1000 * mib, 400, 0);
  machine.put_v2("unified", concat({10 * mib}), 9, 4);
  machine.check(LimitOwner::cgroup, 1000, 400, 1);
}

TEST_CASE("a container finds its cgroup at the top") {
  const Machine machine{"4:memory:/docker/0123\n"};
  machine.put_v1("", 500 * mib, 200, 1);
  machine.check(LimitOwner::cgroup, 500, 200, 1);
}

TEST_CASE("the limit is the host's if no cgroup has one, or the host has less room") {
  const Machine machine{"0::/job\n", 192};
  machine.check(LimitOwner::host, 8192, 8000, 0);
  machine.put_v2("job", concat({1000 * mib}), 400, 0);
  machine.check(LimitOwner::host, 8192, 8000, 0);
  CHECK(MemoryLimits::read(machine.root / "nothing").limit_owner == LimitOwner::unknown);
}

TEST_CASE("a slot that a full disk has cut short does not displace later ones") {
  const Scratch scratch;
  const Identity self{""};
  HeartbeatFile first{scratch / "", self};
  HeartbeatFile second{scratch / "", self};
  Heartbeat beat = beat_of(0);
  first.write(beat);
  const std::string name = scratch.names().at(0);
  REQUIRE(::truncate((scratch / name).c_str(), sizeof(HeartbeatSlot) + 100) == 0);
  beat = beat_of(1);
  second.write(beat);
  const std::string bytes = scratch.read(name);
  std::string ranks;
  for (HeartbeatSlot slot; ranks.size() < bytes.size() / sizeof slot;) {
    std::memcpy(&slot, &bytes[ranks.size() * sizeof slot], sizeof slot);
    ranks += latest_in(slot) == nullptr ? "-" : std::to_string(latest_in(slot)->rank);
  }
  CHECK(ranks == "0--1");
}
