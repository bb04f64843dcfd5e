#include <doctest/doctest.h>

#include <atomic>
#include <set>
#include <thread>
#include <vector>

#include <ranklap/system/spare_stacks.hpp>

using namespace ranklap::detail;

TEST_CASE("threads that use a pool at once get different stacks, and use them again") {
  constexpr std::size_t threads = 6;
  const auto frames_of_one_round = [] {
    std::vector<const void*> frames(threads);
    std::atomic<std::size_t> arrived{0};
    std::vector<std::thread> all;
    all.reserve(threads);
    for (const void*& frame : frames) {
      all.emplace_back([&] {
        StackPool<small_stack_size, threads>::run([&] {
          frame = __builtin_frame_address(0);
          ++arrived;
          while (arrived < threads) std::this_thread::yield();
        });
      });
    }
    for (std::thread& thread : all) thread.join();
    return std::set<const void*>(frames.begin(), frames.end());
  };
  const std::set<const void*> first = frames_of_one_round();
  CHECK(first.size() == threads);
  CHECK(frames_of_one_round() == first);
}
