#include <doctest/doctest.h>

#include <ranklap/mpi.hpp>

#include "support/scratch.hpp"

namespace {

using std::to_string;

int rank_in(MPI_Comm comm) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

int world_size() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

// The line of the JSON profile that describes a region.
std::string line_of(const std::string& json, const std::string& name) {
  const std::size_t first = json.find("{\"name\": \"" + name + "\", \"parent\"");
  return first == std::string::npos ? "" : json.substr(first, json.find('\n', first) - first);
}

TEST_CASE("ranks with different regions, or none, merge into one profile") {
  const Scratch scratch;
  const int rank = rank_in(MPI_COMM_WORLD);
  ranklap::MpiChannelManager manager{MPI_COMM_WORLD, "ocean"};
  REQUIRE(manager.add("runtime-profile(output=" + scratch / "%name%.json)"));
  manager.start();
  if (rank != 1) ranklap::Scope own{"only " + to_string(rank)};
  for (int i = 0; i <= rank && rank != 1; ++i) {
    RANKLAP_SCOPE("shared");
  }
  manager.collective_flush();

  CHECK(scratch.names().size() == (rank == 0 ? 1 : 0));
  if (rank != 0) return;
  const std::string json = scratch.read("ocean.json");
  const int last = world_size() == 2 ? 0 : world_size() - 1;
  CHECK(contains(json, "\"missing_ranks\": []"));
  CHECK(contains(line_of(json, "only " + to_string(last)), "\"rank_count\": 1,"));
  CHECK(contains(line_of(json, "shared"),
                 "\"rank_count\": " + to_string(std::max(world_size() - 1, 1)) + ","));
  CHECK(contains(line_of(json, "shared"),
                 "\"calls\": {\"min\": 1, \"max\": " + to_string(last + 1) + ","));
}

TEST_CASE("a communicator in reverse order reports world ranks from its own rank 0") {
  const Scratch scratch;
  MPI_Comm reversed = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank_in(MPI_COMM_WORLD), &reversed);
  const bool writes = rank_in(reversed) == 0;
  ranklap::MpiChannelManager manager{reversed};
  MPI_Comm_free(&reversed);  // the manager has its own
  manager.add("runtime-profile(output=" + scratch / "%mpi.rank%.json)");
  manager.start();
  if (rank_in(MPI_COMM_WORLD) == 0) {
    RANKLAP_SCOPE("first");
  }
  manager.collective_flush();
  if (writes)
    CHECK(contains(line_of(scratch.read(to_string(world_size() - 1) + ".json"), "first"),
                   "\"max_rank\": 0}"));
}

TEST_CASE("a large profile and a second filter travel in the same flush") {
  const Scratch scratch;
  ranklap::MpiChannelManager manager{MPI_COMM_WORLD};
  manager.add(
      "runtime-profile(output=all.json),runtime-profile(output=one.json,include_regions=r7),"
      "outdir=" +
      scratch / "");
  manager.start();
  for (int i = 0; i < 3000; ++i) ranklap::Scope scope{"r" + to_string(i)};
  manager.collective_flush();
  if (rank_in(MPI_COMM_WORLD) != 0) return;
  CHECK(contains(line_of(scratch.read("all.json"), "r2999"),
                 "\"rank_count\": " + to_string(world_size()) + ","));
  CHECK(line_of(scratch.read("one.json"), "r8").empty());
  CHECK_FALSE(line_of(scratch.read("one.json"), "r7").empty());
}

TEST_CASE("binding again returns the same manager, and a null communicator an inert one") {
  ranklap::MpiChannelManager& first = ranklap::bind_communicator(MPI_COMM_WORLD);
  CHECK(&first == &ranklap::bind_communicator(MPI_COMM_WORLD, "again"));
  CHECK(&first != &ranklap::bind_communicator(MPI_COMM_SELF));

  const Scratch scratch;
  ranklap::MpiChannelManager inert{MPI_COMM_NULL};
  CHECK(inert.add("runtime-profile(output=" + scratch / "p.json)"));
  inert.start();
  inert.collective_flush();
  CHECK(inert.empty());
  CHECK(ranklap::bind_communicator(MPI_COMM_NULL).empty());
  CHECK(scratch.names().empty());
}

TEST_CASE("set-up runs none of the program's attribute callbacks") {
  static int copies = 0;
  int key = MPI_KEYVAL_INVALID;
  const auto copy = [](MPI_Comm, int, void*, void*, void*, int* keep) {
    ++copies;
    *keep = 0;
    return MPI_SUCCESS;
  };
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank_in(MPI_COMM_WORLD) % 2, 0, &half);
  MPI_Comm_create_keyval(copy, MPI_COMM_NULL_DELETE_FN, &key, nullptr);
  MPI_Comm_set_attr(half, key, nullptr);
  const ranklap::MpiChannelManager manager{half};
  CHECK(copies == 0);
  MPI_Comm_free(&half);
  MPI_Comm_free_keyval(&key);
}

}  // namespace
