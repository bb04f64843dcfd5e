// For interfaces whose "pop" names no region, as Kokkos's and NVTX's: remembers what each thread
// has pushed. Every key, such as an NVTX domain, has its own order of pushes and pops.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include <ranklap/record/hot_path.hpp>

namespace ranklap::detail {

// `Owner` gives each interface a stack of its own.
template <class Owner>
class PushedRegions {
 public:
  enum class Popped { in_turn, around_others, nothing };

  // The calling thread's. Destructors may still push after the thread's own has gone, and then
  // get a new one.
  static PushedRegions& of_this_thread() {
    static thread_local PushedRegions* own = nullptr;
    struct Keeper {
      ~Keeper() { delete std::exchange(own, nullptr); }
    };
    if (own == nullptr) {
      static thread_local const Keeper keeper;
      own = new PushedRegions;
    }
    return *own;
  }

  // With no label it only keeps the place, so that switching on inside it stays balanced.
  void push(const Label* label, const void* key = nullptr) {
    if (entries_.size() == deepest) {
      ++too_deep_;
      return;
    }
    entries_.push_back({nullptr, key});
    if (label != nullptr) entries_.back().node = enter(*label);
  }

  // Regions must nest, so those of other keys that were pushed later end here too.
  Popped pop(const void* key = nullptr) {
    if (too_deep_ > 0) {
      --too_deep_;
      return Popped::in_turn;
    }
    const auto last = std::find_if(entries_.rbegin(), entries_.rend(),
                                   [&](const Entry& entry) { return entry.key == key; });
    if (last == entries_.rend()) return Popped::nothing;
    bool cut_short = false;
    for (auto inner = entries_.rbegin(); inner != last; ++inner) cut_short |= close(*inner);
    close(*last);
    entries_.erase(std::next(last).base());
    return cut_short ? Popped::around_others : Popped::in_turn;
  }

  int depth(const void* key) const {
    return static_cast<int>(std::count_if(entries_.begin(), entries_.end(),
                                          [&](const Entry& entry) { return entry.key == key; }));
  }

 private:
  // Far past max_depth, which the report names already.
  static constexpr std::size_t deepest = 16384;

  struct Entry {
    Node* node;  // null if it is not being recorded
    const void* key;
  };

  static bool close(Entry& entry) {
    Node* node = std::exchange(entry.node, nullptr);
    if (node != nullptr) leave(*node);
    return node != nullptr;
  }

  std::vector<Entry> entries_;
  std::size_t too_deep_ = 0;
};

}  // namespace ranklap::detail
