// Remembers the regions that each thread has pushed, for interfaces such as Kokkos and NVTX whose
// "pop" names no region. Pushes and pops are matched separately for each key, such as a domain.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include <ranklap/record/hot_path.hpp>
#include <ranklap/runtime/client/table_memory.hpp>

namespace ranklap::detail {

// `Owner` gives each interface a stack of its own.
template <class Owner>
class PushedRegions {
 public:
  enum class Popped { in_order, closed_others, nothing };

  PushedRegions() = default;
  PushedRegions(const PushedRegions&) = delete;
  PushedRegions& operator=(const PushedRegions&) = delete;
  ~PushedRegions() { memory_.clear(); }

  // Returns the calling thread's stack. A destructor that pushes after the stack has been deleted
  // at thread exit gets a new one.
  static PushedRegions& of_this_thread() {
    static thread_local PushedRegions* own = nullptr;
    struct Deleter {
      ~Deleter() { delete std::exchange(own, nullptr); }
    };
    if (own == nullptr) {
      static thread_local const Deleter deleter;
      own = new PushedRegions;
    }
    return *own;
  }

  // A null label pushes an unrecorded entry, so that pops still match if recording starts later.
  void push(const Label* label, const void* key = nullptr) {
    if (too_deep_ > 0 || (entries_.size() == entries_.capacity() && !grow())) {
      ++too_deep_;
      return;
    }
    entries_.push_back({nullptr, key});
    if (label != nullptr) entries_.back().node = enter(*label);
  }

  // Ends the key's innermost region. Regions must nest, so later ones of other keys end here too.
  Popped pop(const void* key = nullptr) {
    if (too_deep_ > 0) {
      --too_deep_;
      return Popped::in_order;
    }
    const auto last = std::find_if(entries_.rbegin(), entries_.rend(),
                                   [&](const Entry& entry) { return entry.key == key; });
    if (last == entries_.rend()) return Popped::nothing;
    bool cut_short = false;
    for (auto inner = entries_.rbegin(); inner != last; ++inner) cut_short |= close(*inner);
    close(*last);
    entries_.erase(std::next(last).base());
    return cut_short ? Popped::closed_others : Popped::in_order;
  }

  int depth(const void* key) const {
    return static_cast<int>(std::count_if(entries_.begin(), entries_.end(),
                                          [&](const Entry& entry) { return entry.key == key; }));
  }

 private:
  // This is far past max_depth, so the report has named the problem already.
  static constexpr std::size_t max_entries = 16384;

  struct Entry {
    Node* node;  // null if the region is not being recorded
    const void* key;
  };

  bool grow() {
    const std::size_t more = std::max<std::size_t>(entries_.size(), 16);
    if (entries_.size() >= max_entries ||
        !memory_.add(more * sizeof(Entry), Dropped::pushed_region))
      return false;
    entries_.reserve(entries_.size() + more);
    return true;
  }

  static bool close(Entry& entry) {
    Node* node = std::exchange(entry.node, nullptr);
    if (node != nullptr) leave(*node);
    return node != nullptr;
  }

  std::vector<Entry> entries_;
  std::size_t too_deep_ = 0;
  TableMemory memory_;
};

}  // namespace ranklap::detail
