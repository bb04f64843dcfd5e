// Cases for the callers of samples. This is optimised, and has no frame pointers.
#include <alloca.h>
#include <dlfcn.h>
#include <link.h>
#include <mpi.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <csignal>
#include <ctime>
#include <stdexcept>
#include <thread>

#include <ranklap/annotate.hpp>

#include "../../support/cases.hpp"
#include "cpu_budget.hpp"

#if defined(__x86_64__)
// Each counts its argument down. The first has no unwind entry, and the second an empty one,
// although it moves the stack pointer onto what an earlier call has left. The third has a wrong
// entry, and the fourth one whose frame is at an address that is not mapped.
extern "C" void no_entry(long), empty_entry(long), wrong_entry(long), wild_entry(long);
__asm__(R"(
.macro function name, entry, code
  .text
  .type \name, @function
\name:
  .ifnb \entry
    .cfi_startproc
  .endif
  sub $24, %rsp
  \code
1: dec %rdi
  jnz 1b
  add $24, %rsp
  ret
  .ifnb \entry
    .cfi_endproc
  .endif
  .size \name, . - \name
.endm
function no_entry
function empty_entry, yes
function wrong_entry, yes, "movq $0x401234, (%rsp); .cfi_def_cfa_offset 8"
function wild_entry, yes, "mov $16, %rax; .cfi_def_cfa %rax, 8"
)");
#endif

namespace {

// This keeps a call before it from becoming a jump, and what `data` points to in memory.
[[gnu::always_inline]] inline void keep(const void* data = nullptr) {
  __asm__ __volatile__("" : : "r"(data) : "memory");
}

template <class Work>
[[gnu::always_inline]] inline void repeat_for(double ms, const Work& work) {
  for (CpuBudget budget{ms}; budget.remains();) work();
}

[[gnu::noinline]] void kernel(double ms) {
  for (CpuBudget budget{ms}; budget.remains();) {
    for (int i = 0; i < 200'000; ++i) keep();
  }
}

[[gnu::noinline]] void solve(double ms) {
  RANKLAP_SCOPE("solve");
  kernel(ms);
  keep();
}

[[gnu::always_inline]] inline void advect(double ms) {
  kernel(ms);
  keep();
}

[[gnu::noinline]] void step(double ms) {
  solve(3 * ms);
  RANKLAP_SCOPE("transport");
  advect(ms);
}

void phases(const Arguments& arguments) {
  for (int i = 0; i < 4; ++i) step(std::stod(arguments.at(0)) / 16);
  keep();
}

void named(const Arguments& /*arguments*/) {
  for (const std::string& name : Arguments{"a;b", "level 2"}) {
    RANKLAP_SCOPE("stage");
    ranklap::begin_region(name);
    kernel(60);
    ranklap::end_region(name);
  }
}

[[gnu::noinline]] void fixed_array() {
  std::array<char, std::size_t{100} << 20U> array;
  keep(&array);
  kernel(60);
  keep(&array);
}

// GCC describes such a frame by expressions. Its data looks like addresses of code.
[[gnu::noinline]] void realigned(std::size_t size) {
  alignas(128) std::array<void (*)(const Arguments&), 1000> decoys;
  decoys.fill(phases);
  keep(&decoys);
  keep(alloca(size));
  fixed_array();
  keep(&decoys);
}

int compare(const void* /*a*/, const void* /*b*/) {
  realigned(std::size_t{50} << 20U);
  keep();
  return 0;
}

void* large_arrays(void* /*argument*/) {
  RANKLAP_SCOPE("arrays");
  std::array<int, 2> values{};
  std::qsort(values.data(), values.size(), sizeof(int), compare);
  return nullptr;
}

[[gnu::noinline]] void odd(int depth, unsigned way);

// It takes another way down each time.
[[gnu::noinline]] void even(int depth, unsigned way) {
  if (depth == 0) {
    kernel(1);
  } else if ((way >> (depth % 31) & 1U) != 0) {
    odd(depth - 1, way);
    keep(&way);
  } else {
    even(depth - 1, way);
  }
  keep();
}

void odd(int depth, unsigned way) {
  even(depth, way);
  keep();
}

[[gnu::noinline]] void recursion() {
  for (unsigned i = 1; i <= 60; ++i) even(2000, i * 2654435761U);
  keep();
}

[[gnu::noinline]] void handler(int /*signal*/) {
  kernel(60);
  keep();
}

[[gnu::noinline]] void decoy() {
  kernel(0);
  keep();
}

void stacks(const Arguments& /*arguments*/) {
  RANKLAP_SCOPE("stacks");
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{200} << 20U);
  pthread_t thread;
  expect(pthread_create(&thread, &attributes, large_arrays, nullptr) == 0, "a thread starts");
  pthread_join(thread, nullptr);
  recursion();
  std::signal(SIGUSR1, handler);
  std::raise(SIGUSR1);
#if defined(__x86_64__)
  for (const auto assembly : {no_entry, empty_entry, wrong_entry, wild_entry}) {
    for (CpuBudget budget{40}; budget.remains();) {
      decoy();
      assembly(2'000'000);
    }
  }
#endif
}

// Samples fall inside the dynamic linker, the allocator and the C++ unwinder, and on a thread whose
// neighbour holds the dynamic linker's lock until it has ended.
void locks(const Arguments& /*arguments*/) {
  RANKLAP_SCOPE("locks");
  repeat_for(100, [] {
    dlclose(dlopen("libutil.so.1", RTLD_NOW));
    try {
      throw std::runtime_error{"caught at once"};
    } catch (const std::runtime_error& error) {
      keep(error.what());
    }
  });
  std::atomic<int> stage{0};
  std::thread other{[&] {
    RANKLAP_SCOPE("other");
    for (++stage; stage < 2;) sleep_ms(1);
    solve(200);
    ++stage;
  }};
  while (stage < 1) sleep_ms(1);
  const auto hold = [](dl_phdr_info* /*file*/, std::size_t /*size*/, void* given) {
    std::atomic<int>& now = *static_cast<std::atomic<int>*>(given);
    for (++now; now < 3;) sleep_ms(1);
    return 1;
  };
  solve(0);
  dl_iterate_phdr(hold, &stage);
  other.join();
}

[[gnu::noinline]] void global_sum(std::vector<double>& values) {
  MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE, MPI_SUM,
                MPI_COMM_WORLD);
  keep();
}

[[gnu::noinline]] void pressure(std::vector<double>& values) {
  for (int i = 0; i < 30; ++i) global_sum(values);
}

[[gnu::noinline]] void energy(std::vector<double>& values) {
  for (int i = 0; i < 10; ++i) global_sum(values);
}

void job(const Arguments& /*arguments*/) {
  MPI_Init(nullptr, nullptr);
  std::vector<double> values(4'000'000);
  pressure(values);
  energy(values);
  MPI_Finalize();
}

}  // namespace

int main(int argc, char** argv) {
  return run_case(
      {{"phases", phases}, {"named", named}, {"stacks", stacks}, {"locks", locks}, {"job", job}},
      argc, argv);
}
