// Finds the record of an MPI handle without a lock. An entry outlives its handle: MPI takes its
// handles from pools, so a table grows only to the number that were in use at one time.
#pragma once

#include <array>
#include <cstddef>
#include <new>
#include <utility>

#include <ranklap/runtime/client/table_memory.hpp>
#include <ranklap/system/mutex.hpp>

#include "call_arguments.hpp"

namespace ranklap::detail {

// Counts the memory of all that the wrappers keep.
class WatchMemory {
 public:
  // Returns zeroed objects, or null if there is no room. The watchdog may go on reading them
  // after their owner has replaced them, so they are seldom freed.
  template <class T>
  T* make(std::size_t count = 1) noexcept {
    return take(count * sizeof(T)) ? new (std::nothrow) T[count]{} : nullptr;
  }

  bool take(std::size_t bytes) noexcept {
    const Lock lock{mutex_};
    const bool granted = memory_.add(bytes, Dropped::mpi_request);
    if (!granted) set_relaxed(has_run_out_, true);
    return granted;
  }

  void give_back(std::size_t bytes) noexcept {
    const Lock lock{mutex_};
    memory_.remove(bytes);
  }

  // Once this is true, some calls may have been missed.
  bool has_run_out() const noexcept { return relaxed(has_run_out_); }

 private:
  Mutex mutex_;
  TableMemory memory_;
  bool has_run_out_ = false;
};

RANKLAP_DETAIL_LOCAL inline WatchMemory watch_memory;

template <class Record, unsigned bucket_bits>
class HandleTable {
 public:
  Record* find(Word handle) const noexcept {
    for (Entry* entry = acquire(buckets_[bucket_of(handle)]); entry != nullptr;
         entry = entry->next) {
      if (entry->handle == handle) return &entry->record;
    }
    return nullptr;
  }

  // Returns null if memory has run out.
  Record* find_or_add(Word handle) noexcept {
    Record* const known = find(handle);
    return known != nullptr ? known : add(handle);
  }

  // No other thread may be using the table, which must have the handle.
  void erase(Word handle) noexcept {
    Entry** link = &buckets_[bucket_of(handle)];
    while ((*link)->handle != handle) link = &(*link)->next;
    delete[] std::exchange(*link, (*link)->next);
    watch_memory.give_back(sizeof(Entry));
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (Entry* const& bucket : buckets_) {
      for (Entry* entry = acquire(bucket); entry != nullptr; entry = entry->next)
        visit(entry->record);
    }
  }

 private:
  struct Entry {
    Word handle;
    Entry* next;
    Record record;
  };

  static std::size_t bucket_of(Word handle) noexcept {
    return handle * 0x9e3779b97f4a7c15U >> (64 - bucket_bits);
  }

  [[gnu::noinline]] Record* add(Word handle) noexcept {
    const Lock lock{mutex_};
    if (Record* const known = find(handle)) return known;
    auto* const entry = watch_memory.make<Entry>();
    if (entry == nullptr) return nullptr;
    Entry*& bucket = buckets_[bucket_of(handle)];
    entry->handle = handle;
    entry->next = bucket;
    release(bucket, entry);  // pairs with the acquire in find()
    return &entry->record;
  }

  Mutex mutex_;
  std::array<Entry*, std::size_t{1} << bucket_bits> buckets_{};
};

}  // namespace ranklap::detail
