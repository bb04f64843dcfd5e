// Tells whether the process is between MPI_Init and MPI_Finalize. It asks MPI itself, since either
// call may pass by ranklap's wrappers. Both questions have the same signature in every MPI, and any
// thread may ask them at any time.
#pragma once

#include <atomic>

#include <ranklap/system/dynamic_linking.hpp>

namespace ranklap::detail {

class MpiRun {
 public:
  // A look-up takes the dynamic linker's lock, so it comes beforehand.
  static void find() noexcept {
    void* const found = initialized_ == nullptr ? global_symbol("PMPI_Initialized") : nullptr;
    if (found == nullptr) return;
    pin_module_of(found);
    finalized_ = reinterpret_cast<Question>(global_symbol("PMPI_Finalized"));
    initialized_ = reinterpret_cast<Question>(found);
  }

  static bool has_begun() noexcept { return is_yes(initialized_); }
  static bool is_yet_to_begin() noexcept { return initialized_ != nullptr && !has_begun(); }
  static bool is_under_way() noexcept { return has_begun() && !is_yes(finalized_); }

 private:
  using Question = int (*)(int*);

  static bool is_yes(Question ask) noexcept {
    int answer = 0;
    return ask != nullptr && ask(&answer) == 0 && answer != 0;
  }

  static inline std::atomic<Question> initialized_{nullptr};
  static inline std::atomic<Question> finalized_{nullptr};
};

}  // namespace ranklap::detail
