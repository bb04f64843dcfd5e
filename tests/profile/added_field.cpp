// test_added_field.py compiles this against a copy of the headers in which a region has one more
// field. Without arguments it is an MPI job. With files, it merges them as `ranklap merge` does.
#include <cstdio>

#include <ranklap/mpi.hpp>
#include <ranklap/output/profile_json.hpp>
#include <ranklap/profile/merge.hpp>

#include "input/read_profile.hpp"

int main(int argc, char** argv) {
  if (argc > 1) {
    ranklap::Profile all;
    for (int i = 1; i < argc; ++i) {
      ranklap::detail::merge_into(
          all, ranklap::command::read_profile(argv[i], ranklap::command::ReadScope::all));
    }
    return std::fputs(ranklap::detail::profile_json(all).c_str(), stdout) < 0 ? 1 : 0;
  }
  MPI_Init(nullptr, nullptr);
  ranklap::bind_communicator(MPI_COMM_WORLD, "job");
  { RANKLAP_SCOPE("solve"); }
  MPI_Finalize();
}
