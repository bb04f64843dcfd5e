#include <doctest/doctest.h>

#include <ranklap/system/cpu_timer.hpp>

TEST_CASE("a CPU timer is used on just those kernels on which it spares system calls") {
  using ranklap::detail::cpu_timers_spare_system_calls;
  CHECK(cpu_timers_spare_system_calls("aarch64", "5.14.0-427.13.1.el9_4.aarch64+64k"));
  CHECK(cpu_timers_spare_system_calls("aarch64", "5.14.0-503.el9.aarch64"));
  CHECK(cpu_timers_spare_system_calls("aarch64", "6.1.0-18-arm64"));
  CHECK(cpu_timers_spare_system_calls("x86_64", "5.14.0-427.13.1.el9_4.x86_64"));
  CHECK(cpu_timers_spare_system_calls("x86_64", "5.9.0"));
  CHECK_FALSE(cpu_timers_spare_system_calls("aarch64", "5.14.21-150500.55.52-default"));
  CHECK_FALSE(cpu_timers_spare_system_calls("aarch64", "5.15.0-91-generic"));
  CHECK_FALSE(cpu_timers_spare_system_calls("aarch64", "4.18.0-513.el8.aarch64"));
  CHECK_FALSE(cpu_timers_spare_system_calls("x86_64", "4.18.0-513.el8.x86_64"));
  CHECK_FALSE(cpu_timers_spare_system_calls("other", "6.1.0"));
}
