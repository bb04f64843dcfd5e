// Stands for any other Kokkos tool.
#include <cstdint>
#include <cstdio>

extern "C" void kokkosp_begin_parallel_for(const char* name, std::uint32_t /*device*/,
                                           std::uint64_t* /*id*/) {
  std::printf("the other tool saw %s\n", name);
}

extern "C" void kokkosp_finalize_library() {}
