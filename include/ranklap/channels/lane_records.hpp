// LaneRecords holds what one sink keeps for each lane, and frees it after the sink's channel ends.
//
// A thread may then still be inside the sink, or have regions open whose ends the sink will get,
// and the hot path cannot afford to tell other threads so. A record is therefore freed only by its
// lane's own thread, or while the lane has no thread. A thread that was not the one to end the
// channel does that when it first meets another sink.
#pragma once

#include <atomic>
#include <cstdint>
#include <new>
#include <utility>

#include <ranklap/base/stable_array.hpp>
#include <ranklap/record/recorder.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail {

// A RetiredRecord waits in its lane's list until it can be freed.
class RetiredRecord {
 public:
  explicit RetiredRecord(ThreadLane& lane) : lane_(lane) {}

  // The release pairs with the acquire in take_all_of().
  void add_to_lane() noexcept {
    next_ = lane_.retired_records.load(std::memory_order_relaxed);
    while (!lane_.retired_records.compare_exchange_weak(next_, this, std::memory_order_release,
                                                        std::memory_order_relaxed)) {
    }
  }

  // Moves a lane's records to `list`, and returns its new head. The caller is the lane's thread, or
  // keeps any thread from taking the lane.
  static RetiredRecord* take_all_of(ThreadLane& lane, RetiredRecord* list = nullptr) noexcept {
    RetiredRecord* record = lane.retired_records.exchange(nullptr, std::memory_order_acquire);
    while (record != nullptr) {
      RetiredRecord* const next = std::exchange(record->next_, list);
      list = std::exchange(record, next);
    }
    return list;
  }

  // Frees the records of a list, and puts back those that are still in use.
  static void free_all(RetiredRecord* list) noexcept {
    while (list != nullptr) {
      RetiredRecord* const record = std::exchange(list, list->next_);
      if (!record->try_free()) record->add_to_lane();
    }
  }

 protected:
  ~RetiredRecord() = default;

 private:
  virtual bool try_free() noexcept = 0;

  ThreadLane& lane_;
  RetiredRecord* next_ = nullptr;
};

// A `Record` has is_in_use(), which is true while its thread is inside the sink or has a region
// open whose end the sink wants.
template <class Record>
class LaneRecords {
 public:
  explicit LaneRecords(Recorder& recorder) : recorder_(recorder) {}

  // Returns null if the sink has not seen that lane. Once the channel may have ended, another
  // thread than the lane's must hold keep_records(). The acquire pairs with create().
  [[gnu::always_inline]] Record* find(const ThreadLane& lane) const noexcept {
    const Slot* slot = slots_.find(static_cast<std::uint32_t>(lane.number));
    return slot == nullptr ? nullptr : slot->load(std::memory_order_acquire);
  }

  // Returns the calling thread's record, or null if there is no memory for it.
  Record* at(ThreadLane& lane) noexcept {
    Record* known = find(lane);
    return known != nullptr ? known : create(lane);
  }

  // No record is freed while the returned lock is held.
  [[nodiscard]] std::unique_lock<Mutex> keep_records() const {
    return std::unique_lock<Mutex>{mutex_};
  }

  // Frees the records, now or later. The sink must have been unsubscribed for the last time.
  void retire() noexcept {
    RetiredRecord* list = nullptr;
    const auto take = [&](ThreadLane& lane) { list = RetiredRecord::take_all_of(lane, list); };
    for (ThreadLane* lane = recorder_.lanes(); lane != nullptr; lane = lane->next) {
      if (Record* record = find(*lane)) static_cast<Entry*>(record)->add_to_lane();
      if (relaxed(lane->owner) == this_thread()) take(*lane);
    }
    recorder_.for_each_free_lane(take);
    RetiredRecord::free_all(list);
  }

 private:
  using Slot = std::atomic<Record*>;

  class Entry final : public Record, public RetiredRecord {
   public:
    Entry(ThreadLane& lane, LaneRecords& all, Slot& slot)
        : Record(), RetiredRecord(lane), all_(all), slot_(slot) {}

   private:
    bool try_free() noexcept override {
      // This thread may itself be reading the records, if the program annotates operator new.
      if (this->is_in_use() || all_.mutex_.is_held_by_this_thread()) return false;
      const std::unique_lock<Mutex> lock{all_.mutex_, std::try_to_lock};
      if (!lock.owns_lock()) return false;
      slot_.store(nullptr, std::memory_order_relaxed);
      void* const memory = this;
      this->~Entry();
      memory_budget.deallocate(memory, sizeof(Entry));
      return true;
    }

    LaneRecords& all_;
    Slot& slot_;
  };

  [[gnu::noinline]] Record* create(ThreadLane& lane) noexcept {
    RetiredRecord::free_all(RetiredRecord::take_all_of(lane));
    if (Record* made = find(lane)) return made;  // The program may have annotated operator delete.
    Slot* slot = slots_.at(static_cast<std::uint32_t>(lane.number));
    void* memory =
        slot == nullptr ? nullptr : memory_budget.allocate(sizeof(Entry), Priority::high);
    if (memory == nullptr) return nullptr;
    Record* record = new (memory) Entry{lane, *this, *slot};
    slot->store(record, std::memory_order_release);
    return record;
  }

  StableArray<Slot, 4> slots_;
  Recorder& recorder_;
  mutable Mutex mutex_;
};

// Counts a sink, which is never destroyed. Returns false if its channel must be left out.
inline bool has_room_for_sink(Recorder& recorder, std::size_t size) {
  constexpr std::size_t its_settings = 512;
  if (memory_budget.take(size + its_settings, Priority::high)) return true;
  recorder.note_dropped(Dropped::channel);
  return false;
}

}  // namespace ranklap::detail
