// How the time and memory of `ranklap merge` grow from 1,000 to 10,000 rank files of 200 paths.
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

#include <ranklap/output/profile_json.hpp>
#include <ranklap/system/files.hpp>

#include "bench.hpp"
#include "command_cost.hpp"

namespace {

using namespace ranklap::detail;

constexpr int paths = 200;

bool save_rank(const std::string& folder, int rank) {
  ranklap::Profile profile;
  profile.name = "ocean";
  profile.run_id = "bench";
  profile.ranks = profile.hosts["node" + std::to_string(rank / 128)] = {rank};
  for (int i = 0; i < paths; ++i) {
    ranklap::Region& region = profile.regions.emplace_back();
    region.name = "region" + std::to_string(i);
    region.parent = i == 0 ? ranklap::no_parent : (i - 1) / 4;
    region.rank_count = 1;
    region.calls = count_of(1000);
    region.inclusive_ns = region.self_ns = spread_of(1'000'000'000 + rank * i % 9973, rank);
  }
  FileWriter file{concat({folder, "/ocean.rank", std::to_string(rank), ".json"}),
                  IfExists::overwrite};
  file.write(profile_json(profile));
  return file.finish() == 0;
}

}  // namespace

int main() {
  std::string folder = std::filesystem::temp_directory_path() / "ranklap-bench-XXXXXX";
  bool saved = ::mkdtemp(folder.data()) != nullptr;
  for (int rank = 0; rank < 1000; ++rank) saved = saved && save_rank(folder, rank);
  const bench::Cost few = bench::cost_of_verb("merge", folder, 4);
  for (int rank = 1000; rank < 10'000; ++rank) saved = saved && save_rank(folder, rank);
  const bench::Cost many = bench::cost_of_verb("merge", folder, 1);
  std::filesystem::remove_all(folder);
  if (!saved || few.seconds < 0 || many.seconds < 0) {
    std::fprintf(stderr, "bench_merge: could not save and merge 1 GB in %s\n", folder.c_str());
    return EXIT_FAILURE;
  }
  bench::row("ranklap merge, 10,000 files of 200 paths", many.seconds, "s");
  bench::row("  time a file, against that for 1,000 files", many.seconds / few.seconds / 10, "x",
             1.25);
  bench::row("  peak memory", many.peak_kib / 1024, "MiB");
  bench::row("  more memory than for 1,000 files", (many.peak_kib - few.peak_kib) / 1024, "MiB", 2);
}
