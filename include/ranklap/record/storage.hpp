// Allocates memory for names and nodes. It is never freed, so a snapshot can read it at any time.
// The recorder checks that the budget has room before it adds a path, so the priority here is high.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>

#include <ranklap/base/memory_budget.hpp>

namespace ranklap::detail {

class Arena {
 public:
  // Returns a value-initialised T followed by `extra` bytes, or null if memory has run out.
  template <class T>
  T* make(std::size_t extra = 0) noexcept {
    static_assert(alignof(T) <= word);
    const std::size_t size = (sizeof(T) + extra + word - 1) / word * word;
    if (size > left_ && !add_block(size)) return nullptr;
    left_ -= size;
    next_ += size;
    return new (next_ - size) T{};
  }

 private:
  static constexpr std::size_t word = 8;

  bool add_block(std::size_t least) noexcept {
    const std::size_t size = std::max(block_size_, word + least);
    void* block = memory_budget.allocate(size, Priority::high);
    if (block == nullptr) return false;
    // The blocks form a list only so that leak checkers see them in use.
    blocks_ = new (block) void*(blocks_);
    next_ = static_cast<char*>(block) + word;
    left_ = size - word;
    block_size_ = std::min<std::size_t>(2 * block_size_, 65536);
    return true;
  }

  void* blocks_ = nullptr;
  char* next_ = nullptr;
  std::size_t left_ = 0;
  std::size_t block_size_ = 2048;
};

// A ChainedTable is a hash table of entries that have `chain` and `hash()`. One thread at a time
// uses it.
template <class Entry>
class ChainedTable {
 public:
  Entry* first_with(std::size_t hash) const noexcept {
    return size_ == 0 ? nullptr : buckets_[hash & (size_ - 1)].first;
  }

  std::size_t count() const noexcept { return count_; }

  // Returns false if memory has run out.
  bool add(Entry& entry) noexcept {
    if (count_ >= size_ && !grow()) return false;
    link(entry);
    ++count_;
    return true;
  }

 private:
  struct Bucket {
    Entry* first;
  };

  void link(Entry& entry) noexcept {
    Entry*& first = buckets_[entry.hash() & (size_ - 1)].first;
    entry.chain = first;
    first = &entry;
  }

  bool grow() noexcept {
    Bucket* const old = buckets_;
    const std::size_t old_size = size_;
    const std::size_t size = std::max<std::size_t>(2 * size_, 32);
    auto* buckets =
        static_cast<Bucket*>(memory_budget.allocate(size * sizeof(Bucket), Priority::high));
    if (buckets == nullptr) return false;
    std::uninitialized_value_construct_n(buckets, size);
    buckets_ = buckets;
    size_ = size;
    for (std::size_t i = 0; i < old_size; ++i) {
      for (Entry* entry = old[i].first; entry != nullptr;) {
        Entry* const next = entry->chain;
        link(*entry);
        entry = next;
      }
    }
    memory_budget.deallocate(old, old_size * sizeof(Bucket));
    return true;
  }

  Bucket* buckets_ = nullptr;
  std::size_t size_ = 0;
  std::size_t count_ = 0;
};

}  // namespace ranklap::detail
