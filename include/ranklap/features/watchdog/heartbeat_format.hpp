// A heartbeat is a small record that a rank refreshes in the job's folder, so that something is
// known of it even if it is killed. This is its stored form, which the command reads too.
//
// Each host of a launch has one file, HOST.TAG.heartbeat. A rank appends a slot to it, and from
// then on writes the slot's two records in turn, so one is whole even while the other is being
// written. The file has no header, and its slots are in no order. If two slots have the same launch
// and rank, the one that started later counts.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <type_traits>

#include <ranklap/base/units.hpp>

namespace ranklap::detail {

inline constexpr std::string_view heartbeat_suffix = ".heartbeat";

// The text is padded with nulls, and need not be valid UTF-8.
template <std::size_t most>
struct FixedText {
  std::string_view view() const { return {letters.data(), ::strnlen(letters.data(), most)}; }
  void set(std::string_view text) {
    letters = {};
    text.copy(letters.data(), most);
  }

  std::array<char, most> letters;
};

enum class RankState : std::uint8_t {
  running,
  stalled,
  signalled,  // asked to end, by Heartbeat::signal. The program's handler may let it go on
  ended,      // it has exited by itself, or its watchdog was stopped
  died,       // see Heartbeat::death
};

// It is `none` before MPI_Init, and in a process without the MPI wrappers.
enum class HeartbeatPhase : std::uint8_t { none, starting, running, finalising, finalised };

enum class HeartbeatCall : std::uint8_t { returned, pending, polling };

enum class LimitOwner : std::uint8_t { unknown, cgroup, host };

// Of the limits of the rank's cgroups and of its host, this has the one with the least room left.
struct MemoryUse {
  std::int64_t resident_bytes;
  std::int64_t limit_bytes;
  std::int64_t used_bytes;  // by all processes under that limit, less the cache of files
  // These count the kills for lack of memory since the rank began. The host's may be another job's.
  std::uint16_t cgroup_kills;
  std::uint16_t host_kills;
  LimitOwner limit_owner;
  std::array<std::uint8_t, 3> unused;
};

// These are ranks of the same host whose processes had gone while their slots still said `running`
// or `stalled`. A rank looks every second, and for the last time when it is signalled or dies.
struct GoneRanks {
  Nanoseconds first_unix_ns;
  std::int32_t count;
  std::array<std::int32_t, 3> first;  // in the order in which they were missed
};

// This is a Death of profile/process_state.hpp, with the start of its cause.
struct HeartbeatDeath {
  std::int32_t order;
  std::int32_t unused;
  Nanoseconds unix_ns;
  Nanoseconds since_mpi_init_ns;
  FixedText<96> text;
};

// A HistoryPoint has the totals of an earlier heartbeat, closely enough for rates.
struct HistoryPoint {
  float seconds;  // as Heartbeat::elapsed_ns
  float iterations;
  float collectives;
  float mpi_calls;
  float cpu_seconds;
  float bytes;  // read and written
  float resident_bytes;
};

struct Heartbeat {
  // The last byte is the format's version. A host with another byte order does not match.
  static constexpr std::uint64_t current_mark = 0x01'74'61'65'62'6c'72'00;

  std::uint64_t mark;
  std::uint64_t checksum;  // of all that follows
  std::uint32_t sequence;  // rises with each write

  std::int32_t rank;
  std::int32_t world_size;
  std::int32_t pid;
  // This is equal for processes that share a kernel and see each other's pids, and 0 if unknown.
  std::uint64_t pid_space;
  std::uint32_t start_ticks;      // the low bits of the process's start time in /proc/PID/stat
  std::uint32_t inode;            // the low bits of the file's, which tell a copy from the original
  FixedText<10> launch;           // launch_tag() of the run_id
  std::uint8_t has_exact_launch;  // if 0, other hosts of the launch may have other tags
  RankState state;
  HeartbeatPhase phase;
  HeartbeatCall call_state;
  std::uint8_t signal;  // the first that asked it to end; else SIGUSR1 if that came; else 0
  std::uint8_t unused;
  FixedText<64> host;
  FixedText<24> program;

  Nanoseconds started_unix_ns;   // when the watchdog woke, which is mostly on entering MPI_Init
  Nanoseconds mpi_init_unix_ns;  // when MPI_Init returned, or 0
  Nanoseconds unix_ns;
  Nanoseconds elapsed_ns;       // since it started, on the steady clock
  Nanoseconds signal_ns;        // elapsed_ns when `signal` came
  Nanoseconds interval_ns;      // the next heartbeat comes within this time; 0 promises none
  Nanoseconds stall_ns;         // the option stall
  Nanoseconds idle_ns;          // since the watchdog last saw progress
  Nanoseconds longest_idle_ns;  // of the pauses that it has come out of, after MPI_Init

  // These are totals. Polls that complete nothing are not among the calls.
  std::uint64_t iterations;  // begun, of `loop`
  std::uint64_t collectives;
  std::uint64_t mpi_calls;
  Nanoseconds cpu_ns;
  std::int64_t bytes_read;  // both include pipes and sockets
  std::int64_t bytes_written;
  MemoryUse memory;

  // These are of the thread that initialised MPI, or else of the first to enter a region.
  FixedText<64> region;    // as in "... > solve > halo"
  FixedText<24> loop;      // the outermost that is open, or was last
  FixedText<32> mpi_call;  // the last that it entered

  GoneRanks gone;
  HeartbeatDeath death;

  std::int32_t exit_status;
  // The history is in the order of time. It begins with the first heartbeat and ends with the last
  // few, this one included. Those in between are thinned evenly.
  std::uint32_t history_size;
  std::array<HistoryPoint, 16> history;
};

using HeartbeatSlot = std::array<Heartbeat, 2>;

static_assert(sizeof(HeartbeatSlot) == 2048 && std::is_trivially_copyable_v<Heartbeat>);

// A full history loses the point whose neighbours are closest in time, but keeps its two ends.
inline void add_to_history(Heartbeat& beat, const HistoryPoint& point) {
  constexpr std::size_t recent = 4;
  auto& points = beat.history;
  if (beat.history_size == points.size()) {
    const auto gap = [&](std::size_t i) { return points[i + 1].seconds - points[i - 1].seconds; };
    std::size_t dropped = 1;
    for (std::size_t i = 2; i < points.size() - recent; ++i) {
      if (gap(i) <= gap(dropped)) dropped = i;
    }
    for (std::size_t i = dropped + 1; i < points.size(); ++i) points[i - 1] = points[i];
    --beat.history_size;
  }
  points[beat.history_size++] = point;
}

// Each step is reversible, so a change to any one word changes the result.
inline std::uint64_t checksum_of(const Heartbeat& beat) {
  std::uint64_t sum = 0;
  for (std::size_t at = offsetof(Heartbeat, sequence); at < sizeof beat; at += sizeof sum) {
    std::uint64_t word = 0;
    std::memcpy(&word, reinterpret_cast<const char*>(&beat) + at, sizeof word);
    sum = (sum ^ word) * 0x9e3779b97f4a7c15U;
    sum ^= sum >> 32U;
  }
  return sum;
}

inline void seal(Heartbeat& beat) {
  beat.mark = Heartbeat::current_mark;
  beat.checksum = checksum_of(beat);
}

inline bool is_whole(const Heartbeat& beat) {
  return beat.mark == Heartbeat::current_mark && beat.checksum == checksum_of(beat) &&
         beat.rank >= 0 && beat.rank < beat.world_size && beat.state <= RankState::died &&
         beat.phase <= HeartbeatPhase::finalised && beat.call_state <= HeartbeatCall::polling &&
         beat.memory.limit_owner <= LimitOwner::host && beat.history_size <= beat.history.size();
}

// Returns the newer whole record, or null. What a cut file lacks of the slot must be zeroed.
inline const Heartbeat* latest_in(const HeartbeatSlot& slot) {
  const std::size_t newer = slot[1].sequence > slot[0].sequence ? 1 : 0;
  if (is_whole(slot[newer])) return &slot[newer];
  return is_whole(slot[1 - newer]) ? &slot[1 - newer] : nullptr;
}

}  // namespace ranklap::detail
