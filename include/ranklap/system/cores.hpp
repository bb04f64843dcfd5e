// Reads which cores a thread may run on.
#pragma once

#include <sched.h>
#include <sys/types.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstddef>
#include <vector>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

// Linux cannot be built for more cores than this.
inline constexpr std::size_t max_cores = 8192;

// A CoreSet only grows. Any thread may add to it or read it, with no lock. The order is relaxed,
// since a reader that comes too early finds the same cores by asking about the thread itself.
class CoreSet {
 public:
  // Adds the cores of the thread with that id, or with 0 those of the caller. It adds none if the
  // thread has ended or the kernel refuses.
  void add_thread(pid_t thread) noexcept {
    std::array<unsigned long, word_count> mask{};
    if (::sched_getaffinity(thread, sizeof mask, reinterpret_cast<cpu_set_t*>(mask.data())) != 0)
      return;
    for (std::size_t i = 0; i < word_count; ++i) add_word(i, mask[i]);
  }

  void add(const CoreSet& other) noexcept {
    for (std::size_t i = 0; i < word_count; ++i)
      add_word(i, other.words_[i].load(std::memory_order_relaxed));
  }

  // Returns the cores' numbers in rising order.
  std::vector<int> list() const {
    std::vector<int> cores;
    for (std::size_t i = 0; i < word_count; ++i) {
      auto core = static_cast<int>(i * word_bits);
      for (auto word = words_[i].load(std::memory_order_relaxed); word != 0; word >>= 1U, ++core) {
        if ((word & 1U) != 0) cores.push_back(core);
      }
    }
    return cores;
  }

 private:
  static constexpr std::size_t word_bits = CHAR_BIT * sizeof(unsigned long);
  static constexpr std::size_t word_count = max_cores / word_bits;

  void add_word(std::size_t index, unsigned long word) noexcept {
    if (word != 0) words_[index].fetch_or(word, std::memory_order_relaxed);
  }

  std::array<std::atomic<unsigned long>, word_count> words_{};
};

}  // namespace ranklap::detail
