// How the time and memory of `ranklap where` grow from 1,000 to 10,000 rank files. The files are
// copies of real saves, from a job of this program in which rank 0 never joins a collective.
// It also measures the heartbeats of 100,000 ranks.
#include <fcntl.h>
#include <mpi.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include <ranklap/features/watchdog/heartbeat_format.hpp>
#include <ranklap/system/time.hpp>

#include "bench.hpp"
#include "command_cost.hpp"

namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

std::vector<Json> saves_in(const fs::path& folder) {
  std::vector<Json> saves(2);
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator{folder}) {
    if (entry.path().extension() != ".json") continue;
    const Json save = Json::parse(std::ifstream{entry.path()});
    saves.at(save["ranks"][0]) = save;
  }
  return saves;
}

// Rank 0 goes on once the launcher's side has seen both ranks stall.
void be_a_rank(const fs::path& go) {
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) std::ifstream{go}.get();
  MPI_Allreduce(MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Finalize();
}

std::vector<Json> real_saves(const fs::path& folder) {
  const fs::path go = folder / "go";
  ::mkfifo(go.c_str(), 0600);
  const std::string command =
      LAUNCHER " 2 '" RANKLAP_COMMAND "' run -c 'watchdog(stall=1s),outdir=" + folder.string() +
      "' -- '" + fs::read_symlink("/proc/self/exe").string() + "' '" + go.string() +
      "' 2>/dev/null";
  std::FILE* const job = ::popen(command.c_str(), "w");
  std::vector<Json> saves;
  for (int second = 0; second < 60; ++second) {
    ::sleep(1);
    saves = saves_in(folder);
    const auto is_in_place = [](const Json& save) { return save.value("flush", 0) >= 3; };
    if (saves[0].is_object() && saves[1].is_object() && is_in_place(saves[0]) &&
        is_in_place(saves[1]))
      break;
  }
  ::close(::open(go.c_str(), O_WRONLY | O_NONBLOCK));
  ::pclose(job);
  return saves;
}

void renumber(Json& json, int rank) {
  for (const auto& [key, value] : json.items()) {
    if (key == "rank" || key == "min_rank" || key == "max_rank") value = rank;
    if (value.is_structured()) renumber(value, rank);
  }
}

// Returns a cost of -1 s unless the verdict names rank 0.
bench::Cost where(const fs::path& folder, const std::vector<Json>& saves, int ranks, int rounds) {
  fs::create_directory(folder);
  for (int rank = 0; rank < ranks; ++rank) {
    Json save = saves[rank == 0 ? 0 : 1];
    const std::string host = "node" + std::to_string(rank / 128);
    renumber(save, rank);
    save["world_size"] = ranks;
    save["ranks"] = {rank};
    save["hosts"] = {{host, {rank}}};
    for (const char* field : {"placement", "network"}) save[field][0]["ranks"] = {rank};
    for (Json& of_program : save["programs"]) of_program = {rank};
    save["process"]["host"] = host;
    for (Json& communicator : save["mpi"]["communicators"]) {
      const bool is_world = communicator["made_by"] == "MPI_COMM_WORLD";
      communicator["members"] = {{is_world ? 0 : rank, is_world ? ranks - 1 : rank, 1}};
      if (!is_world) communicator["id"] = "self" + std::to_string(rank);
    }
    std::ofstream{folder / ("bench_where.rank" + std::to_string(rank) + ".watchdog.json")} << save;
  }
  const bench::Cost cost = bench::cost_of_verb("where", folder, rounds);
  std::string verdict;
  std::getline(std::ifstream{folder / bench::result_name}, verdict);
  return verdict == "Verdict: blocked (rank 0)" ? cost : bench::Cost{-1, 0};
}

// Every rank of this running job is growing, so that all histories are read to their ends.
bench::Cost where_for_heartbeats(const fs::path& folder, int hosts, int ranks_per_host) {
  fs::create_directory(folder);
  ranklap::detail::Heartbeat beat{};
  beat.world_size = hosts * ranks_per_host;
  beat.launch.set("0123456789");
  beat.has_exact_launch = 1;
  beat.mpi_init_unix_ns = beat.unix_ns = ranklap::detail::unix_ns();
  beat.interval_ns = 300'000'000'000;
  beat.collectives = 1500;
  beat.memory.limit_bytes = std::int64_t{1} << 40U;
  for (ranklap::detail::HistoryPoint& point : beat.history) {
    const auto step = static_cast<float>(beat.history_size++);
    point = {300 * step, 0, 100 * step, 100 * step, 300 * step, 0, 1e7F * step};
  }
  for (int host = 0; host < hosts; ++host) {
    const std::string name = "node" + std::to_string(host);
    std::ofstream file{folder / (name + ".0123456789.heartbeat")};
    beat.host.set(name);
    for (beat.rank = host; beat.rank < beat.world_size; beat.rank += hosts) {
      seal(beat);
      const ranklap::detail::HeartbeatSlot slot{beat, beat};
      file.write(reinterpret_cast<const char*>(slot.data()), sizeof slot);
    }
  }
  const bench::Cost cost = bench::cost_of_verb("where", folder, 1);
  std::string verdict;
  std::getline(std::ifstream{folder / bench::result_name}, verdict);
  return verdict == "Verdict: progressing" ? cost : bench::Cost{-1, 0};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 1) {
    be_a_rank(argv[1]);
    return EXIT_SUCCESS;
  }
  std::string name = fs::temp_directory_path() / "ranklap-bench-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw std::runtime_error{"cannot make " + name};
  const fs::path folder = name;
  const std::vector<Json> saves = real_saves(folder);
  const bench::Cost few = where(folder / "few", saves, 1000, 4);
  const bench::Cost many = where(folder / "many", saves, 10'000, 1);
  const bench::Cost beats = where_for_heartbeats(folder / "heartbeats", 1000, 100);
  if (few.seconds < 0 || many.seconds < 0 || beats.seconds < 0)
    throw std::runtime_error{"wrong verdict in " + name};
  fs::remove_all(folder);
  bench::row("ranklap where, 10,000 rank files", many.seconds, "s", 10);
  bench::row("  time a file, against that for 1,000 files", many.seconds / few.seconds / 10, "x",
             1.25);
  bench::row("  peak memory", many.peak_kib / 1024, "MiB", 500);
  bench::row("ranklap where, heartbeats of 100,000 ranks on 1,000 hosts", beats.seconds, "s", 2);
  bench::row("  peak memory", beats.peak_kib / 1024, "MiB", 200);
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_where: %s\n", error.what());
  return EXIT_FAILURE;
}
