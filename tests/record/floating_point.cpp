// Uses ranklap in an unusual floating-point environment, and checks that it stays as it was. The
// variable ENVIRONMENT names it, and it is set before ranklap starts. This does no arithmetic
// itself. With HEADERS_ONLY it leaves out MPI, Caliper and Fortran.
#include <atomic>
#include <cfenv>
#include <cstdint>
#include <cstring>
#include <limits>
#include <thread>

#ifdef HEADERS_ONLY
#include <ranklap/ranklap.hpp>
#else
#include <caliper/cali.h>

#include <ranklap/mpi.hpp>
#endif

#include "../support/cases.hpp"

extern "C" void count_in_fortran(std::int64_t amount);

namespace {

std::fenv_t chosen;

std::fenv_t environment_now() {
  std::fenv_t now{};
  std::fegetenv(&now);
#ifdef __x86_64__
  // The other members tell which x87 instruction came last.
  std::fenv_t kept{};
  kept.__control_word = now.__control_word;
  kept.__status_word = now.__status_word & 0x3fU;
  kept.__mxcsr = now.__mxcsr;
  now = kept;
#endif
  return now;
}

void check(const char* after) {
  const std::fenv_t now = environment_now();
  expect(std::memcmp(&now, &chosen, sizeof now) == 0, after);
}

[[gnu::constructor(101)]] void choose_environment() {
  const char* given = std::getenv("ENVIRONMENT");
  const std::string name = given == nullptr ? "" : given;
  if (name == "flags") std::feraiseexcept(FE_ALL_EXCEPT);
  if (name == "rounding") std::fesetround(FE_UPWARD);
  if (name == "traps") feenableexcept(FE_ALL_EXCEPT);
#ifdef __x86_64__
  std::fegetenv(&chosen);
  if (name == "rounding") chosen.__mxcsr |= 0x8040U;  // These flush denormal numbers to zero.
  if (name == "traps") chosen.__mxcsr &= ~0x100U;     // This traps them.
  std::fesetenv(&chosen);
#endif
  chosen = environment_now();
}

[[gnu::destructor(101)]] void check_at_exit() {
  check("exit");
  print("unchanged");
}

struct Grid {
  static const long cells = 3;  // It has no definition.
  unsigned layers : 4;
  explicit operator double() { return 2; }
};

void count() {
  RANKLAP_SCOPE("counts");
  for (int i = 0; i < 100; ++i) RANKLAP_COUNT("tenths", 0.1);
  Grid grid{5};
  const std::atomic<int> shared{1};
  RANKLAP_COUNT("kinds", Grid::cells);
  RANKLAP_COUNT("kinds", grid.layers);
  RANKLAP_COUNT("kinds", grid);
  RANKLAP_COUNT("kinds", shared);
  RANKLAP_COUNT("kinds", std::numeric_limits<double>::denorm_min());
  RANKLAP_COUNT("kinds", -0.0);
  RANKLAP_COUNT("bad", std::numeric_limits<double>::quiet_NaN());
  RANKLAP_COUNT("bad", std::numeric_limits<double>::signaling_NaN());
  RANKLAP_COUNT("bad", -std::numeric_limits<double>::denorm_min());
  const volatile std::int64_t wide = (std::int64_t{1} << 55) + 1;
  RANKLAP_COUNT("wide", wide);
  ranklap::add_count(std::string{"wide"}, static_cast<std::uint64_t>(wide));
#ifdef HEADERS_ONLY
  RANKLAP_COUNT("wide", 2 * wide);
#else
  count_in_fortran(wide);
  cali::Annotation{"wide", CALI_ATTR_AGGREGATABLE}.set(cali::Variant{std::int64_t{wide}});
#endif
  for (int i = 0; i < 3; ++i) RANKLAP_COUNT("huge", 1e300);
}

void work(const Arguments& /*arguments*/) {
  check("start-up");
  count();
  check("counts");
  for (int step = 0; step < 20; ++step) {
    RANKLAP_ITERATION("step", step);
    for (int i = 0; i < 2000; ++i) {
      RANKLAP_SCOPE("short");
    }
    sleep_ms(2);
  }
  check("regions");
  std::thread{[] {
    { RANKLAP_SCOPE("thread"); }
    check("a thread's region");
  }}.join();
  ranklap::metadata("third", 1.0 / 3);
  ranklap::environment().flush();
  check("a flush");
}

#ifndef HEADERS_ONLY
// MPI's own start and end do arithmetic.
template <class Call>
void call_mpi(const Call& call) {
  std::fesetenv(FE_DFL_ENV);
  call();
  std::fesetenv(&chosen);
}

void job(const Arguments& arguments) {
  call_mpi([] { MPI_Init(nullptr, nullptr); });
  ranklap::MpiChannelManager& manager = ranklap::bind_communicator(MPI_COMM_WORLD);
  check("binding");
  work(arguments);
  std::vector<MPI_Request> requests(200);
  for (std::size_t i = 0; i < requests.size(); i += 2) {
    MPI_Irecv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[i]);
    MPI_Isend(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[i + 1]);
  }
  MPI_Waitall(200, requests.data(), MPI_STATUSES_IGNORE);
  check("MPI calls");
  manager.collective_flush();
  check("a collective flush");
  call_mpi([] { MPI_Finalize(); });
}
#endif

}  // namespace

int main(int argc, char** argv) {
  Cases cases{{"work", work}};
#ifndef HEADERS_ONLY
  cases["job"] = job;
#endif
  return run_case(cases, argc, argv);
}
