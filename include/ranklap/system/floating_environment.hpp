// Keeps ranklap's arithmetic apart from the program's. The program may have enabled traps, chosen a
// rounding mode or flush-to-zero, and may test its exception flags afterwards.
#pragma once

#include <array>
#include <cstdint>

#ifndef __x86_64__
#include <cfenv>
#endif

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

// While a DefaultEnvironment exists, the thread has the environment that a program starts with.
// Afterwards it has its own again, flags included.
#ifdef __x86_64__

// On x86-64 this covers float and double. <cfenv> would take ten times as long.
class DefaultEnvironment {
 public:
  DefaultEnvironment() noexcept {
    constexpr std::uint32_t flags = 0x3f;
    constexpr std::uint32_t usual = 0x1f80;
    __asm__ __volatile__("stmxcsr %0" : "=m"(own_));
    if ((own_ & ~flags) != usual) load(usual);
  }
  DefaultEnvironment(const DefaultEnvironment&) = delete;
  DefaultEnvironment& operator=(const DefaultEnvironment&) = delete;
  ~DefaultEnvironment() { load(own_); }

 private:
  static void load(std::uint32_t mxcsr) noexcept {
    __asm__ __volatile__("ldmxcsr %0" : : "m"(mxcsr));
  }

  std::uint32_t own_ = 0;
};

// This also covers the x87 unit, which libraries use for long double, and whose rounding mode
// printf follows.
class WholeDefaultEnvironment : DefaultEnvironment {
 public:
  WholeDefaultEnvironment() noexcept {
    __asm__ __volatile__("fnstcw %0" : "=m"(control_));
    __asm__ __volatile__("fnstsw %0" : "=m"(status_));
    if (control_ != usual) load(usual, 0);
  }
  WholeDefaultEnvironment(const WholeDefaultEnvironment&) = delete;
  WholeDefaultEnvironment& operator=(const WholeDefaultEnvironment&) = delete;
  ~WholeDefaultEnvironment() {
    std::uint16_t status = 0;
    __asm__ __volatile__("fnstsw %0" : "=m"(status));
    if (control_ != usual || status != status_) load(control_, status_);
  }

 private:
  static constexpr std::uint16_t usual = 0x37f;

  // Unlike fldcw, this does not set off a trap that is pending.
  static void load(std::uint16_t control, std::uint16_t status) noexcept {
    std::array<std::uint32_t, 7> all{};
    __asm__ __volatile__("fnstenv %0" : "=m"(all));
    all[0] = control;
    all[1] = status;
    __asm__ __volatile__("fldenv %0" : : "m"(all));
  }

  std::uint16_t control_ = 0;
  std::uint16_t status_ = 0;
};

#else

class DefaultEnvironment {
 public:
  DefaultEnvironment() noexcept {
    std::fegetenv(&own_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultEnvironment(const DefaultEnvironment&) = delete;
  DefaultEnvironment& operator=(const DefaultEnvironment&) = delete;
  ~DefaultEnvironment() { std::fesetenv(&own_); }

 private:
  std::fenv_t own_{};
};

using WholeDefaultEnvironment = DefaultEnvironment;

#endif

// Runs `work`, a lambda that captures by reference. Compilers move arithmetic across a change of
// the environment, but not ahead of the loads that it needs or behind the stores of its results.
template <class Environment = DefaultEnvironment, class Work>
void with_default_arithmetic(const Work& work) noexcept {
  const Environment environment;
  __asm__ __volatile__("" : : "r"(&work) : "memory");
  work();
  __asm__ __volatile__("" : : "r"(&work) : "memory");
}

}  // namespace ranklap::detail
