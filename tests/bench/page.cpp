// How quickly the page of 4,096 ranks and 2,000 regions opens and answers a key, in Chromium.
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <stdexcept>
#include <string>

#include <ranklap/output/profile_json.hpp>
#include <ranklap/profile/combine.hpp>

#include "bench.hpp"

namespace {

using namespace ranklap::detail;

constexpr int ranks = 4096;
constexpr int regions = 2000;
constexpr int children = 6;

// Every rank enters every region, and has its own times there. The names are those of templates.
ranklap::Profile large_profile() {
  std::minstd_rand random{1};
  ranklap::Profile profile;
  profile.name = "ocean";
  profile.run_id = "bench";
  profile.world_size = ranks;
  profile.regions.resize(regions);
  for (int rank = 0; rank < ranks; ++rank) {
    profile.ranks.push_back(rank);
    profile.hosts[concat({"node", rank / 128})].push_back(rank);
  }
  for (int i = regions; i-- > 0;) {
    ranklap::Region& region = profile.regions[static_cast<std::size_t>(i)];
    region.name = concat({"Kokkos::parallel_for<Stencil<double, ", i, ">, Kokkos::LayoutLeft>"});
    region.parent = i == 0 ? ranklap::no_parent : (i - 1) / children;
    region.rank_count = ranks;
    region.calls = {1000, 1000, 1000 * ranks};
    region.per_rank.resize(ranks);
    auto& above = profile.regions[static_cast<std::size_t>(std::max(region.parent, 0))].per_rank;
    above.resize(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      ranklap::RankTime& row = region.per_rank[static_cast<std::size_t>(rank)];
      const auto own = static_cast<ranklap::Nanoseconds>(100'000'000 + random() % 20'000'000);
      row = {rank, 1000, row.inclusive_ns + own, own};
      if (i > 0) above[static_cast<std::size_t>(rank)].inclusive_ns += row.inclusive_ns;
      if (rank == 0) {
        region.inclusive_ns = spread_of(row.inclusive_ns, 0);
        region.self_ns = spread_of(own, 0);
      } else {
        combine(region.inclusive_ns, spread_of(row.inclusive_ns, rank));
        combine(region.self_ns, spread_of(own, rank));
      }
    }
  }
  profile.wall_ns = profile.regions.front().inclusive_ns;
  return profile;
}

}  // namespace

int main() try {
  std::string folder = std::filesystem::temp_directory_path() / "ranklap-bench-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) throw std::runtime_error{"cannot make " + folder};
  std::ofstream{folder + "/large.json"} << profile_json(large_profile());
  const std::string commands = "cd '" + folder +
                               "' && '" RANKLAP_COMMAND
                               "' report large.json -o large.html && node '" BROWSER_SCRIPT
                               "' large.html > times";
  double opening = 0;
  double key = 0;
  if (std::system(commands.c_str()) != 0 || !(std::ifstream{folder + "/times"} >> opening >> key))
    throw std::runtime_error{"could not time the page in " + folder};
  const auto bytes = static_cast<double>(std::filesystem::file_size(folder + "/large.html"));
  std::filesystem::remove_all(folder);
  bench::row("the page of 4,096 ranks and 2,000 regions opens in", opening / 1000, "s", 2);
  bench::row("  its slowest kind of key is answered in", key, "ms", 100);
  bench::row("  its size", bytes / 1024 / 1024, "MiB");
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_page: %s\n", error.what());
  return EXIT_FAILURE;
}
