// Rank 1 dies in the way that the argument names, while the others sleep. With "serial" as a second
// argument, the process uses no MPI. A comment marks each line that a verdict must name.
#include <malloc.h>
#include <mpi.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cfenv>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>

namespace {

int* volatile nowhere = nullptr;
volatile double zero = 0;
sigjmp_buf before_probe;
MPI_Comm copy_of_world;

struct Context {
  int step = 5;
};
struct SolverError : Context, std::runtime_error {
  using std::runtime_error::runtime_error;
};

[[gnu::noinline]] void write_to_null() {
  *nowhere = 1;  // null
}

// NOLINTNEXTLINE(misc-no-recursion)
[[gnu::noinline]] int recurse(const volatile int* above) {
  const std::array<volatile int, 64> local{*above};
  return *above < 0 ? 0 : recurse(local.data()) + local[1];
}

[[gnu::noinline]] void fill_large_array() {
  std::array<volatile char, 40 << 20> large;
  for (volatile char& one : large) one = 1;
}

void give_up(int /*number*/) { MPI_Abort(MPI_COMM_WORLD, 59); }

// The program asks for the handler and puts it back, as libraries do.
void truncate_a_message(bool restores_handler) {
  MPI_Comm comm = copy_of_world;
  if (restores_handler) {
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Comm_get_errhandler(comm, &handler);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
  }
  std::array<int, 8> data{};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(data.data(), 1, MPI_INT, 0, 0, comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);  // wait
}

// Prints all that a program can see of error handlers without dying.
void show_handlers() {
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  for (int i = 0; i < 12; ++i) {
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Comm_get_errhandler(i % 3 == 0   ? MPI_COMM_WORLD
                            : i % 3 == 1 ? MPI_COMM_SELF
                                         : copy,
                            &handler);
    std::printf("%s\n", handler == MPI_ERRORS_ARE_FATAL ? "fatal" : "other");
    MPI_Errhandler_free(&handler);
  }
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  std::printf("%d\n", MPI_Send(nullptr, 0, MPI_INT, 99, 0, MPI_COMM_WORLD) != MPI_SUCCESS);
#ifdef MPICH_VERSION
  // There, a communicator with no handler of its own follows MPI_COMM_WORLD.
  std::printf("%d\n", MPI_Send(nullptr, 0, MPI_INT, 99, 0, copy) != MPI_SUCCESS);
#endif
  MPI_Comm_free(&copy);
}

// In strict ISO C, signal() installs such a handler.
void fault_under_one_shot_handler(const std::string& how) {
  static void* const page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const int number = how == "raised" ? SIGFPE : SIGSEGV;
  struct sigaction action {};
  action.sa_handler = [](int /*number*/) { mprotect(page, 1, PROT_WRITE); };
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  sigaction(number, &action, nullptr);
  if (how == "raised") std::raise(number);
  if (how == "mended") *static_cast<volatile char*>(page) = 1;
  if (how == "not-mended") write_to_null();
}

void damage_the_heap() {
  std::array<void* volatile, 2> blocks{std::malloc(4000), std::malloc(4000)};
  std::free(blocks[0]);
  std::free(blocks[0]);  // NOLINT(clang-analyzer-unix.Malloc)
}

void die(const std::string& how) {
  if (how == "null") write_to_null();
  if (how == "null-in-thread") std::thread{write_to_null}.join();
  if (how == "bus") {
    void* const empty = mmap(nullptr, 4096, PROT_WRITE, MAP_SHARED, fileno(std::tmpfile()), 0);
    *static_cast<volatile char*>(empty) = 1;  // bus
  }
  if (how == "nan") {
    feenableexcept(FE_INVALID);
    zero = 0.0 / zero;  // nan
  }
  if (how == "trap") __builtin_trap();  // trap
  if (how.find("handled-") == 0) std::signal(SIGABRT, [](int /*number*/) {});
  if (how == "handled-raise") std::raise(SIGABRT);
  if (how == "abort" || how == "handled-abort") std::abort();        // abort
  if (how == "throw") throw SolverError{"the matrix is\nsingular"};  // throw
  if (how == "throw-int") throw 42;                                  // int
  if (const int start = 0; how == "recursion") recurse(&start);
  if (how == "large-array") fill_large_array();
  if (how == "large-array-in-thread") std::thread{fill_large_array}.join();
  if (how == "heap") std::thread{damage_the_heap}.join();
  if (how == "MPI_Abort") MPI_Abort(MPI_COMM_WORLD, 42);  // MPI_Abort
  if (how == "exit") std::exit(0);                        // exit
  if (how == "_exit") _exit(3);                           // _exit
  if (how == "quick_exit") std::quick_exit(3);            // quick_exit
  if (how == "truncate" || how == "truncate-again") truncate_a_message(how != "truncate");
  if (how == "calls-handler") {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_call_errhandler(copy_of_world, MPI_ERR_OTHER);  // calls
  }
  if (how == "mended" || how == "not-mended" || how == "raised") fault_under_one_shot_handler(how);
  if (how == "handler-aborts") {
    std::signal(SIGSEGV, give_up);
    write_to_null();
  }
  if (how == "cascade") {
    std::signal(SIGSEGV, [](int /*number*/) {
      MPI_Send(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
      sleep(60);  // A backtrace can be slow.
    });
    write_to_null();
  }
}

}  // namespace

int main(int count, char** words) {
  const std::string how = words[1];
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  if (how == "probe") {
    std::signal(SIGSEGV, [](int /*number*/) { siglongjmp(before_probe, 1); });
    if (sigsetjmp(before_probe, 1) == 0) write_to_null();
  }
  if (count > 2) {
    die(how);
    return how == "status" ? 3 : 0;
  }
  MPI_Init(&count, &words);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_dup(MPI_COMM_WORLD, &copy_of_world);
  if (how == "handlers") {
    show_handlers();
    return std::atexit([] { MPI_Finalize(); });
  }
  if (how == "leaves-buffer") {
    std::fputs("last words", std::fopen("frozen", "w"));  // That name holds up the save.
    return 0;
  }
  if (how == "all-abort") give_up(0);
  if (how == "aborts-at-sigterm") {
    std::signal(SIGTERM, give_up);
    std::raise(SIGTERM);
  }
  if (rank == 1) {
    die(how);
    return 0;
  }
  if (how == "cascade" && rank == 0) {
    MPI_Recv(nullptr, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    give_up(0);
  }
  if (const std::array<int, 5> data{}; how.find("truncate") == 0)
    MPI_Send(data.data(), 5, MPI_INT, 1, 0, copy_of_world);
  sleep(60);
}
