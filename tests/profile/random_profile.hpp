// Makes one-rank profiles from a seed, with awkward names and many ties.
#pragma once

#include <random>

#include <ranklap/profile/merge.hpp>
#include <ranklap/profile/merge_samples.hpp>

inline ranklap::Profile random_profile(int rank, std::mt19937& random) {
  using namespace ranklap::detail;
  const std::vector<std::string> names = {"main",
                                          "main",
                                          "a/b",
                                          "",
                                          "\"q\"\\",
                                          "tab\t\n",
                                          "\x1b[31m",
                                          "<script>",
                                          "\xe6\xb5\xb7\xe6\xb4\x8b",
                                          std::string(300, 'x')};
  const auto time = [&] {
    return spread_of(static_cast<std::int64_t>(random() % 4) * 1'000'000'007, rank);
  };
  ranklap::Profile profile;
  profile.name = "job";
  profile.world_size = 64;
  profile.ranks = {rank};
  profile.hosts["host" + std::to_string(random() % 3)] = {rank};
  if (random() % 8 != 0)
    profile.placement = {
        {std::to_string(random() % 3), 1 + static_cast<int>(random() % 2), {rank}}};
  if (rank % 5 != 0)
    profile.network = {{rank % 3 == 2 ? "tcp" : "shared-memory", "", rank % 2 == 0, rank, {rank}}};
  profile.wall_ns = spread_of(4'000'000'000, rank);
  if (random() % 16 != 0) profile.outside_ns = time();
  profile.overhead_ns = time();
  profile.metadata["same"] = "value";
  if (random() % 4 != 0) profile.metadata["differs"] = std::to_string(random() % 2);
  if (random() % 2 != 0)
    profile.problems.push_back({"kind", 1, "on " + std::to_string(rank), rank});
  if (random() % 2 != 0) profile.measures["memory"] = rank_measure("bytes", rank, rank);
  const auto samples = [&] {
    ranklap::Samples list(random() % 4);
    for (ranklap::AddressSamples& each : list)
      each = {{1 + random() % 2, random() % 8}, 1 + random() % 9, 1000 * (1 + random() % 9)};
    sort_samples(list);
    return list;
  };
  profile.code.files = {{1, random() % 2 == 0 ? "/tmp/model" : "/home/model", "0a"}, {2, "lib.so"}};
  profile.code.cpu_ns = 1 + random() % 100;
  profile.code.outside_samples = samples();
  profile.code.call_sites["MPI_Send (model+0x1)"] = {1 + random() % 2, 1};
  PathIndex index{profile.regions};
  for (auto tries = random() % 12; tries > 0; --tries) {
    ranklap::Region region;
    region.name = names[random() % names.size()];
    if (region.name == "main" && random() % 4 != 0)
      region.other_name = random() % 2 == 0 ? "Ocean::main" : "Ice::main";
    region.parent = static_cast<int>(random() % (profile.regions.size() + 1)) - 1;
    region.first_visit = index.find_or_reserve(region.parent, region.full_name());
    if (region.first_visit < static_cast<int>(profile.regions.size())) continue;
    region.first_rank = rank;
    region.rank_count = 1;
    region.open = random() % 8 == 0;
    region.calls = count_of(1 + random() % 9);
    region.inclusive_ns = time();
    region.self_ns = time();
    if (random() % 2 != 0) region.outside_mpi_ns = time();
    region.samples = samples();
    const ranklap::Caller caller = make_caller(random() % 2, {1, random() % 4});
    combine(profile.code.callers, {caller});
    for (const ranklap::AddressSamples& each : region.samples)
      region.stacks.push_back({caller.id, each.address, each.count, each.cpu_ns});
    region.per_rank = {{rank, region.calls.sum, region.inclusive_ns.max, region.self_ns.max}};
    profile.regions.push_back(region);
  }
  return profile;
}
