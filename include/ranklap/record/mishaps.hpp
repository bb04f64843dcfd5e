// What went wrong while recording: counted always, and announced the first time. It takes no lock,
// since the watchdog reads it while the program's threads may be stopped anywhere.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

enum class Mishap { mismatched_end, unclosed_region, max_depth, max_paths, max_name, no_memory };

// Indexed by Mishap.
inline constexpr std::array<std::string_view, 6> mishap_names = {
    "mismatched-end", "unclosed-region", "max-depth", "max-paths", "max-name", "out-of-memory"};

using MishapCounts = std::array<std::uint64_t, mishap_names.size()>;

class Mishaps {
 public:
  using Announce = void (*)(std::string_view message) noexcept;

  explicit Mishaps(Announce announce) : announce_(announce) {}

  [[gnu::noinline]] void add(Mishap mishap,
                             std::initializer_list<std::string_view> message) noexcept {
    Entry& entry = entries_[static_cast<std::size_t>(mishap)];
    if (entry.count.fetch_add(1, std::memory_order_relaxed) != 0) return;
    std::size_t size = 0;
    for (const std::string_view piece : message) {
      size +=
          piece.copy(entry.text.data() + size, std::min(longest_piece, entry.text.size() - size));
    }
    entry.size.store(size, std::memory_order_release);  // after the text
    announce_({entry.text.data(), size});
  }

  MishapCounts counts() const noexcept {
    MishapCounts counts{};
    for (std::size_t i = 0; i < counts.size(); ++i) {
      counts[i] = entries_[i].count.load(std::memory_order_relaxed);
    }
    return counts;
  }

  std::string_view first_message(std::size_t mishap) const noexcept {
    const Entry& entry = entries_[mishap];
    return {entry.text.data(), entry.size.load(std::memory_order_acquire)};
  }

 private:
  static constexpr std::size_t longest_piece = 120;  // a long name leaves room for the advice

  struct Entry {
    std::atomic<std::uint64_t> count{0};
    std::atomic<std::size_t> size{0};
    std::array<char, 640> text{};
  };

  Announce announce_;
  std::array<Entry, mishap_names.size()> entries_{};
};

}  // namespace ranklap::detail
