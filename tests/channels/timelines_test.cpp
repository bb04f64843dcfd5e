// Tests the parts of the timelines that a real run cannot control: clocks that drift, ranks that
// stop answering, merges in every order, and bytes that make no sense.
#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <ranklap/channels/nvtx/budget.hpp>
#include <ranklap/features/loops/channel.hpp>
#include <ranklap/features/trace/gather.hpp>
#include <ranklap/features/trace/store.hpp>
#include <ranklap/profile/loop_series.hpp>
#include <ranklap/profile/merge_loops.hpp>

using namespace ranklap;
using namespace ranklap::detail;

namespace {

using Random = std::mt19937_64;

std::int64_t between(Random& random, std::int64_t least, std::int64_t most) {
  return least + static_cast<std::int64_t>(random() % static_cast<std::uint64_t>(most - least + 1));
}

// Makes one rank's loop, with iterations of these lengths.
Loop loop_of(const std::vector<Nanoseconds>& times, int rank, std::uint64_t interval) {
  BlockSeries series{interval, 8};
  for (std::size_t i = 0; i < times.size(); ++i) {
    if (!series.fits_last_block(i)) series.begin_block(i, static_cast<int>(i), 0);
    series.begin_iteration(static_cast<int>(i), 0);
    series.end_iteration(times[i]);
  }
  Loop loop{"step", 1, count_of(times.size()), spread_of(0, rank), spread_of(0, rank), {}};
  loop.block_size = static_cast<std::int64_t>(series.block_size());
  for (const BlockSeries::Block& block : series.blocks()) {
    loop.blocks.push_back({block.first_index, block.last_index, 1, count_of(block.iterations),
                           spread_of(block.ticks, rank), Spread{}, block.number});
    set_iteration_time(loop.blocks.back());
  }
  return loop;
}

std::vector<Nanoseconds> random_times(Random& random) {
  std::vector<Nanoseconds> times(static_cast<std::size_t>(between(random, 1, 1 << random() % 8)));
  for (Nanoseconds& time : times) time = between(random, 0, 1000);
  return times;
}

Loop merged_at_random(std::vector<Loop> loops, Random& random) {
  while (loops.size() > 1) {
    std::swap(loops[random() % loops.size()], loops.back());
    const std::vector<Loop> from{loops.back()};
    loops.pop_back();
    Loop& other = loops[random() % loops.size()];
    std::vector<Loop> into{other};
    merge_loops(into, from);
    other = into.at(0);
  }
  return loops.front();
}

}  // namespace

TEST_CASE("loops merge to the same value in any order and grouping") {
  Random random{1};
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<Loop> loops;
    for (int rank = 0; rank < 5; ++rank) {
      loops.push_back(loop_of(random_times(random), rank, random() % 20 == 0 ? 3 : 1));
      if (random() % 10 == 0) {  // a rank without loop-report
        loops.back().blocks.clear();
        loops.back().block_size = 0;
      }
    }
    REQUIRE(encode(merged_at_random(loops, random)) == encode(merged_at_random(loops, random)));
  }
}

TEST_CASE("a merged series has the true slowest rank at every block size") {
  Random random{2};
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<std::vector<Nanoseconds>> times;
    std::vector<Loop> loops;
    for (int rank = 0; rank < 4; ++rank) {
      times.push_back(random_times(random));
      loops.push_back(loop_of(times.back(), rank, 1));
    }
    const Loop merged = merged_at_random(loops, random);
    REQUIRE(merged.blocks.size() <= 8);
    auto size = static_cast<std::size_t>(merged.block_size);
    for (const Series& series : all_sizes(merged)) {
      for (const LoopBlock& block : series) {
        Nanoseconds slowest = 0;
        for (const std::vector<Nanoseconds>& own : times) {
          Nanoseconds sum = 0;
          for (std::size_t i = 0; i < own.size(); ++i) sum += i / size == block.number ? own[i] : 0;
          slowest = std::max(slowest, sum);
        }
        REQUIRE(block.time_ns.max == slowest);
      }
      size *= 2;
    }
  }
}

TEST_CASE("series with unrelated block sizes are left out, and the report says so") {
  Profile profile;
  profile.loops = {loop_of({1, 2, 3}, 0, 2)};
  merge_loops(profile.loops, {loop_of({1, 2, 3}, 1, 3)});
  CHECK(profile.loops[0].iterations.sum == 6);
  CHECK(loop_tables(profile).find("No series: the ranks differ") != std::string::npos);
}

TEST_CASE("loops with any numbers in them can be merged and shown") {
  Random random{3};
  const auto wild = [&] {
    const std::uint64_t bits = random() % 4 == 0 ? INT64_MAX + random() % 2 : random();
    return static_cast<std::int64_t>(bits) >> (random() % 2 == 0 ? 0 : random() % 64);
  };
  const auto wild_series = [&] {
    Series series(random() % 5);
    for (LoopBlock& block : series) {
      block = {wild(),
               wild(),
               static_cast<int>(wild()),
               count_of(random() >> random() % 64),
               spread_of(wild(), 0),
               spread_of(wild(), 0),
               random() >> random() % 64,
               wild()};
    }
    return series;
  };
  for (int trial = 0; trial < 500; ++trial) {
    Profile profile;
    for (int rank = 0; rank < 3; ++rank) {
      Loop loop = loop_of({1}, rank, 1);
      loop.block_size = random() % 4 == 0 ? wild() : std::int64_t{1} << random() % 63;
      loop.blocks = wild_series();
      if (random() % 2 == 0) loop.coarser = {wild_series(), wild_series()};
      merge_loops(profile.loops, {loop});
    }
    REQUIRE(loop_tables(profile, {{}, true, true, 2}).find("Loop \"step\"") == 1);
  }
}

TEST_CASE("the most frequent regions are silenced first, and phases only when ranges are scarce") {
  const auto silenced = [](std::vector<PathUsage> paths, bool scarce) {
    for (std::size_t i = 0; i < paths.size(); ++i) paths[i].id = i;
    select_paths_to_silence(paths, scarce);
    std::string ids;
    for (const PathUsage& path : paths) ids += std::to_string(path.id);
    return ids;
  };
  CHECK(silenced({{1, 1, true}, {100, 2, true}, {9800, 3}, {100, 3}, {3, 3}}, false) == "2");
  CHECK(silenced({{100, 1, true}, {1500, 2}, {5000, 3}, {500, 4}, {3000, 2}}, false) == "2413");
  CHECK(silenced({{5001, 1, true}, {4999, 2}}, false) == "1");
  CHECK(silenced({{1, 1, true}, {5000, 2, true}}, false).empty());
  CHECK(silenced({{1, 1, true}, {5000, 2, true}}, true) == "1");
  CHECK(silenced({{150, 2, true}, {7350, 2, true}}, true) == "1");

  const PathUsage on_worker{5000, 1, true, 0, false};
  CHECK(silenced({{100, 2, true}, on_worker}, false) == "1");
  CHECK(silenced({{1, 1, true}, on_worker}, false).empty());
}

TEST_CASE("the store gives back each event once, also while it is being written") {
  constexpr std::uint32_t events = 20'000;
  TraceStore store{{0, 1U << 30U, false, "."}};
  const auto length_of = [](std::uint32_t i) { return Ticks{i % 7} << i % 5 * 10U; };
  std::atomic<std::uint32_t> written{0};
  std::thread writer{[&] {
    TraceChunk current;
    for (std::uint32_t i = 0; i < events; written = ++i) {
      if (!current.has_room()) store.refill(current, 0);
      const std::int64_t index = -std::int64_t{i};
      current.write(i, i, i + length_of(i), i % 3 == 0 ? &index : nullptr);
    }
  }};
  for (std::uint32_t before = 0; before < events;) {
    before = written;
    std::vector<int> found(events);
    bool intact = true;
    std::vector<Word> chunk;
    for (TraceStore::Reader reader{store}; reader.next(chunk);) {
      TraceEvent event;
      for (std::size_t at = chunk_header_size; read_event(chunk, at, event);) {
        const std::uint32_t i = event.path;
        intact = intact && ++found.at(i) == 1 && event.start == i &&
                 event.end == i + length_of(i) && event.has_index == (i % 3 == 0) &&
                 (!event.has_index || event.index == -std::int64_t{i});
      }
    }
    CHECK(intact);
    CHECK(std::count(found.begin(), found.begin() + before, 1) == before);
  }
  writer.join();
  store.release();
}

TEST_CASE("aligned clocks stay within the stated error, whatever their offset and drift") {
  Random random{4};
  for (int trial = 0; trial < 1000; ++trial) {
    // This rank's ticks are true nanoseconds. The other's idea of its rate is off by up to 100 ppm.
    const double rate = 0.3 + static_cast<double>(random() % 1000) / 100;
    const double believed = rate * (1 + static_cast<double>(between(random, -100, 100)) / 1e6);
    const Ticks offset = between(random, 1, Ticks{1} << 55U);
    const auto theirs = [&](Ticks ns) {
      return offset + static_cast<Ticks>(static_cast<double>(ns) / rate);
    };
    const auto lag = [&] { return between(random, 50, 20'000); };
    const Ticks set_up = 1'000'000'000;
    const Ticks flush = set_up + 100'000 + between(random, 1, Ticks{1} << random() % 47);
    const Alignment aligned = align({0, 0, 1}, {set_up - lag(), set_up + lag()},
                                    {flush - lag(), theirs(flush), flush + lag()}, believed,
                                    {theirs(set_up - lag()), theirs(set_up + lag())});
    REQUIRE(aligned.error_ns <= 81'000);
    for (const Ticks moment : {set_up + 20'000, (set_up + flush) / 2, flush}) {
      const double error = aligned.axis.exact(theirs(moment)) - static_cast<double>(moment);
      REQUIRE(std::abs(error) <= aligned.error_ns + 25);  // a tick is up to 10 ns
    }
  }
}

namespace {

// Ranks are threads. A rank's messages are lost once it has sent `max_messages` of them.
struct Network {
  std::mutex mutex;
  std::map<int, std::deque<Message>> boxes;
};

class FakeRank final : public Transport, public TraceSource {
 public:
  FakeRank(Network& network, int rank) : network_(network), rank_(rank) { clock_id = "shared"; }

  int rank() const override { return rank_; }
  int size() const override { return 3; }
  int world_rank(int rank) const override { return 10 + rank; }
  Nanoseconds now() override { return steady_ns(); }
  void idle() override { std::this_thread::sleep_for(std::chrono::microseconds{100}); }

  void send(int to, std::string bytes) override {
    const std::lock_guard<std::mutex> lock{network_.mutex};
    if (max_messages-- > 0) network_.boxes[to].push_back({rank_, std::move(bytes)});
  }

  std::optional<Message> receive() override {
    const std::lock_guard<std::mutex> lock{network_.mutex};
    std::deque<Message>& box = network_.boxes[rank_];
    if (box.empty()) return std::nullopt;
    Message message = std::move(box.front());
    box.pop_front();
    return message;
  }

  bool append_piece(std::string& /*out*/, const TimeAxis& /*axis*/) override {
    std::this_thread::sleep_for(std::chrono::milliseconds{piece_ms});
    return ++given_ < pieces;
  }
  std::uint64_t events() const override { return given_; }
  std::uint64_t dropped() const override { return 0; }
  Ticks now() const override { return steady_ns(); }

  int max_messages = INT_MAX;
  std::uint64_t pieces = 3;
  int piece_ms = 0;

 private:
  Network& network_;
  int rank_;
  std::uint64_t given_ = 0;
};

struct Job {
  void run() {
    const auto participants = [&](FakeRank& rank) {
      return Participants{rank, 0, {0, 1, 2}, 500'000'000};
    };
    std::thread first{[&] { results[0] = serve_trace(participants(one), 2, one); }};
    std::thread second{[&] { results[1] = serve_trace(participants(two), 2, two); }};
    const Participants own = participants(writer);
    TraceGatherer gatherer{own, 2, writer, {}, metadata};
    TraceOutput output{{-1, "never-finished.json"}};
    gatherer.gather(output);
    gatherer.send_results(true);
    first.join();
    second.join();
  }

  Network network;
  FakeRank writer{network, 0};
  FakeRank one{network, 1};
  FakeRank two{network, 2};
  TraceMetadata metadata{};
  std::array<GatherResult, 2> results{};
};

}  // namespace

TEST_CASE("ranks wait their turn for longer than the timeout, and ignore stale messages") {
  Job job;
  job.writer.pieces = 80;
  job.writer.piece_ms = 10;
  job.writer.send(1, encode(TraceMessage{TraceMessage::Kind::lost, 1}));
  job.one.send(0, "not a message");
  job.run();
  CHECK(job.metadata.ranks == std::vector<int>{10, 11, 12});
  CHECK(job.metadata.events == 86);
  CHECK((job.results[0] == GatherResult::taken && job.results[1] == GatherResult::taken));
}

TEST_CASE("a rank that stops answering in mid-trace is named, and told to keep its events") {
  Job job;
  job.one.max_messages = 3;
  job.run();
  CHECK(job.metadata.missing_ranks == std::vector<int>{11});
  CHECK(job.metadata.events == 3 + 1 + 3);
  CHECK((job.results[0] == GatherResult::lost && job.results[1] == GatherResult::taken));
}

TEST_CASE("ranks whose writer stops answering give up") {
  Job job;
  job.writer.max_messages = 1;
  job.run();
  CHECK((job.results[0] == GatherResult::unanswered && job.results[1] == GatherResult::unanswered));
}
