// Runs the roll call of Caliper's flush, and the flush through a folder, on thousands of simulated
// ranks. Their files are in memory, their time is simulated, and every operation is counted.
#include <doctest/doctest.h>

#include <map>
#include <memory>
#include <queue>
#include <random>

#include <ranklap/collective/reduction.hpp>
#include <ranklap/collective/roll_call.hpp>
#include <ranklap/profile/combine.hpp>

#include "../../src/caliper/folder_transport.hpp"
#include "support/scratch.hpp"

namespace {

using ranklap::Nanoseconds;
using namespace ranklap::detail;
using Result = RollCall::Result;

constexpr Nanoseconds second = 1'000'000'000;
constexpr Nanoseconds absent = -1;

class FilesInMemory final : public SharedFiles {
 public:
  Nanoseconds now() override { return time; }

  std::vector<std::string> list(const std::string& folder) override {
    ++looks;
    std::vector<std::string> names;
    for (const auto& entry : folders_[folder]) names.push_back(entry.first);
    longest_listing = std::max(longest_listing, names.size());
    return names;
  }

  std::optional<std::string> read(const std::string& path) override {
    ++looks;
    const auto& folder = folders_[folder_of(path)];
    const auto found = folder.find(name_in(path));
    return found == folder.end() ? std::nullopt : std::optional{found->second};
  }

  std::string read_link(const std::string& path) override { return read(path).value_or(""); }

  Errno write(const std::string& path, std::string_view text) override {
    return make_link(path, std::string{text});
  }

  Errno make_link(const std::string& path, const std::string& text) override {
    ++changes;
    if (!refused.empty() && contains(path, refused)) return ENOSPC;
    return add(path, text) ? 0 : EEXIST;
  }

  void remove(const std::string& path) override {
    ++changes;
    folders_[folder_of(path)].erase(name_in(path));
  }

  std::size_t entries() const {
    std::size_t count = 0;
    for (const auto& folder : folders_) count += folder.second.size();
    return count;
  }

  Nanoseconds time = 0;
  std::string refused;  // No path with this text in it can be made.
  std::int64_t looks = 0;
  std::int64_t changes = 0;
  std::size_t longest_listing = 0;

 private:
  static std::string name_in(const std::string& path) { return path.substr(path.rfind('/') + 1); }

  bool add(const std::string& path, const std::string& text) {
    const std::string parent = folder_of(path);
    if (parent != "." && folders_[parent].empty()) add(parent, "");
    return folders_[parent].emplace(name_in(path), text).second;
  }

  std::map<std::string, std::map<std::string, std::string>> folders_;
};

// The files are real, and only the time is simulated.
class FilesOnDisk final : public SharedFiles {
 public:
  Nanoseconds now() override { return time; }

  Nanoseconds time = 0;
};

using Due = std::pair<Nanoseconds, std::size_t>;
using Queue = std::priority_queue<Due, std::vector<Due>, std::greater<>>;

struct Round {
  std::vector<RollCall> calls;
  std::vector<std::optional<Result>> results;
  std::vector<Nanoseconds> ended;

  int count(Result result) const {
    return static_cast<int>(std::count(results.begin(), results.end(), result));
  }
};

template <class Files>
Round run_round(Files& files, const std::vector<Nanoseconds>& arrivals, Nanoseconds timeout,
                const std::string& folder = "call") {
  const std::size_t size = arrivals.size();
  Round round{{}, std::vector<std::optional<Result>>(size), std::vector<Nanoseconds>(size, absent)};
  Queue queue;
  for (std::size_t rank = 0; rank < size; ++rank) {
    round.calls.emplace_back(files, folder, static_cast<int>(rank), static_cast<int>(size));
    if (arrivals[rank] != absent) queue.emplace(arrivals[rank], rank);
  }
  while (!queue.empty()) {
    const auto [time, rank] = queue.top();
    queue.pop();
    files.time = time;
    RollCall& call = round.calls[rank];
    round.results[rank] = call.round() == 0 ? call.join(timeout) : call.poll();
    round.ended[rank] = time;
    if (!round.results[rank]) queue.emplace(call.next_poll(), rank);
  }
  return round;
}

std::vector<Nanoseconds> arrivals_within(Nanoseconds span, int size, std::mt19937_64& random) {
  std::vector<Nanoseconds> arrivals(static_cast<std::size_t>(size));
  for (Nanoseconds& time : arrivals)
    time = static_cast<Nanoseconds>(random() % static_cast<std::uint64_t>(span));
  return arrivals;
}

std::vector<int> ranks_in(const std::vector<Nanoseconds>& arrivals) {
  std::vector<int> ranks;
  for (std::size_t rank = 0; rank < arrivals.size(); ++rank) {
    if (arrivals[rank] != absent) ranks.push_back(static_cast<int>(rank));
  }
  return ranks;
}

int large_size() { return std::getenv("RANKLAP_TEST_FULL") != nullptr ? 100'000 : 5000; }

// A rank of a flush through a folder, whose data is its number.
class FlushingRank final : public Transport, public Payload {
 public:
  FlushingRank(SharedFiles& files, const std::vector<int>& ranks, int own)
      : held{own}, files_(files), folder_(files, "messages", ranks, own, [] {}) {}

  int rank() const override { return folder_.rank(); }
  int size() const override { return folder_.size(); }
  int world_rank(int rank) const override { return rank; }
  Nanoseconds now() override { return files_.now(); }
  void idle() override {}
  void send(int to, std::string bytes) override { folder_.send(to, bytes); }

  std::optional<Message> receive() override {
    int from = 0;
    int size = 0;
    if (!folder_.probe(from, size)) return std::nullopt;
    Message message{from, std::string(static_cast<std::size_t>(size), ' ')};
    folder_.receive(from, message.bytes.data());
    return message;
  }

  void pack(Encoder& encoder) const override { encoder(held); }

  bool merge(Decoder& packed) override {
    std::vector<int> more;
    packed(more);
    if (!packed.finished()) return false;
    merge_ranks(held, more);
    return true;
  }

  void report(std::int64_t /*flush*/, bool /*provisional*/) override { has_written = true; }
  void save(std::int64_t /*flush*/) override { has_written = true; }

  std::vector<int> held;
  bool has_written = false;
  FlushHistory history;
  std::optional<Reduction> reduction;

 private:
  SharedFiles& files_;
  FolderTransport folder_;
};

TEST_CASE("ranks that come together make two changes and a few looks each") {
  std::mt19937_64 random{1};
  const int size = large_size();
  FilesInMemory files;
  const Round round = run_round(files, arrivals_within(second / 2, size, random), 120 * second);
  CHECK(round.count(Result::all_present) == size);
  CHECK(files.changes <= 2 * size + size / 32);
  CHECK(files.looks <= 3 * size + size / 8);
  CHECK(files.longest_listing <= 128);
  CHECK(files.entries() <= static_cast<std::size_t>(size / 25));
  CHECK(files.time <= second / 2 + size * second / 5000);
}

TEST_CASE("ranks that wait for an absent one poll seldom, and only one lists the marks") {
  std::mt19937_64 random{2};
  const int size = large_size();
  std::vector<Nanoseconds> arrivals = arrivals_within(second / 100, size, random);
  arrivals[0] = arrivals[4097] = absent;
  FilesInMemory files;
  const Round round = run_round(files, arrivals, 120 * second);
  CHECK(round.count(Result::some_absent) == size - 2);
  // Each group of 64 gets a mark. Its first rank looks again, and tries to mark two levels anew.
  CHECK(files.changes <= 2 * size + 3 * size / 64);
  CHECK(files.looks <= 16 * size + 1000 * 120);
  CHECK(files.longest_listing <= 128);
  CHECK(files.time < 121 * second);
  CHECK(round.calls[1].ranks_present() == ranks_in(arrivals));
}

TEST_CASE("whoever is late or absent, ranks agree on the result and none waits past its deadline") {
  for (unsigned seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random{seed};
    const int size = 2 + static_cast<int>(random() % 200);
    std::vector<Nanoseconds> arrivals = arrivals_within(second / 2, size, random);
    for (auto left = random() % 3; left > 0; --left)
      arrivals[random() % arrivals.size()] = random() % 2 == 0 ? absent : second + 1000;
    FilesInMemory files;
    const Round round = run_round(files, arrivals, second);
    const int present = round.count(Result::all_present);
    REQUIRE((present == 0 || present == size));
    for (const int rank : ranks_in(arrivals)) {
      const auto at = static_cast<std::size_t>(rank);
      REQUIRE(round.ended[at] <= arrivals[at] + second);
      if (present != 0 || round.calls[at].round() != 1) continue;
      const std::vector<int> listed = round.calls[at].ranks_present();
      REQUIRE(std::binary_search(listed.begin(), listed.end(), rank));
    }
  }
}

TEST_CASE("the round ends if the ranks that are chosen to end it die") {
  for (const int deaths : {1, 3}) {
    FilesInMemory files;
    for (int election = 1; election <= deaths; ++election)
      files.make_link(concat({"call/1.ending.", election}), "2");
    const Round round = run_round(files, {0, 0, absent}, second);
    CHECK(round.count(Result::some_absent) == 2);
    CHECK(files.time < (2 + 5 * deaths) * second);
    CHECK(round.calls[1].ranks_present() == (deaths == 1 ? std::vector{0, 1} : std::vector<int>{}));
  }
}

TEST_CASE("a file system that refuses part of the roll call makes no rank wait on MPI alone") {
  for (const char* refused : {"/from-64/70", ".complete", ".verdict", ".ending", ".present"}) {
    CAPTURE(refused);
    FilesInMemory files;
    files.refused = refused;
    const Round round = run_round(files, std::vector<Nanoseconds>(130), second);
    const int present = round.count(Result::all_present);
    CHECK((present == 0 || present == 130));
    // A chosen rank that cannot record the result looks like one that has died.
    const int elections_lost = files.refused == ".verdict" ? 3 : 0;
    CHECK(files.time <= (2 + 5 * elections_lost) * second);
  }
}

TEST_CASE("on a real file system, nested folders give the same list and leave nothing behind") {
  const Scratch scratch;
  std::vector<Nanoseconds> arrivals(200);
  std::fill(arrivals.begin() + 120, arrivals.begin() + 195, absent);
  FilesOnDisk files;
  const Round round = run_round(files, arrivals, second / 10, scratch / "call");
  CHECK(round.count(Result::some_absent) == 125);
  CHECK(round.calls[199].ranks_present() == ranks_in(arrivals));
  round.calls[0].remove_folder();
  CHECK(scratch.names().empty());
  CHECK(run_round(files, std::vector<Nanoseconds>(200), second, scratch / "call")
            .count(Result::all_present) == 200);
}

TEST_CASE("a flush through the folder has every rank's data once, at a bounded rate of polls") {
  std::mt19937_64 random{3};
  const int size = large_size() / 10;
  // The ranks learn the roll call's result at different times, and this is their shortest deadline.
  const std::vector<Nanoseconds> arrivals = arrivals_within(size * second / 1000, size, random);
  const Nanoseconds timeout = 5 * second + size * second / 250;
  const std::vector<int> all = ranks_in(arrivals);
  FilesInMemory files;
  std::vector<std::unique_ptr<FlushingRank>> ranks;
  Queue queue;
  for (const int rank : all) {
    queue.emplace(arrivals[ranks.size()], ranks.size());
    ranks.push_back(std::make_unique<FlushingRank>(files, all, rank));
  }
  while (!queue.empty()) {
    const auto [time, number] = queue.top();
    queue.pop();
    files.time = time;
    FlushingRank& rank = *ranks[number];
    if (!rank.reduction)
      rank.reduction.emplace(rank, rank.history, rank, timeout, Reduction::Mode::by_deadline);
    if (!rank.reduction->step()) queue.emplace(time + size * second / 100'000, number);
  }
  CHECK(ranks.front()->held == all);
  CHECK(std::count_if(ranks.begin(), ranks.end(), [](auto& rank) { return rank->has_written; }) ==
        1);
  CHECK(files.time < timeout);
  CHECK(files.changes <= 14 * size);
  CHECK(files.looks <= 15 * size + 10'000 * files.time / second);
  CHECK(files.longest_listing <= 128);
}

}  // namespace
