// TableMemory counts a table that lies outside the runtime against max_memory.
#pragma once

#include <cstddef>

#include <ranklap/base/memory_budget.hpp>
#include <ranklap/runtime/client/calls.hpp>

namespace ranklap::detail {

// It asks the runtime for memory a step at a time, so most changes call nothing. Its table's lock
// guards it. It has no destructor, so that it can be thread_local; call clear() instead.
class TableMemory {
 public:
  // Returns false if there is no room. The report then says that `what` was left out.
  [[nodiscard]] bool add(std::size_t bytes, Dropped what) noexcept {
    if (used_ + bytes > granted_ + uncounted) {
      const RuntimeTable* runtime = find_runtime();
      if (runtime != nullptr) {
        if (!runtime->take_memory(bytes + step, static_cast<unsigned>(what))) return false;
        granted_ += bytes + step;
      }
    }
    used_ += bytes;
    return true;
  }

  void remove(std::size_t bytes) noexcept {
    used_ -= bytes;
    if (granted_ > used_ + 2 * step) give_back(granted_ - used_ - step);
    if (used_ == 0) clear();
  }

  void clear() noexcept {
    used_ = 0;
    if (granted_ > 0) give_back(granted_);
  }

 private:
  static constexpr std::size_t uncounted = 2048;  // what a table may have without asking
  static constexpr std::size_t step = 8192;

  void give_back(std::size_t bytes) noexcept {
    client::call(&RuntimeTable::give_back_memory, bytes);
    granted_ -= bytes;
  }

  std::size_t used_ = 0;
  std::size_t granted_ = 0;
};

}  // namespace ranklap::detail
