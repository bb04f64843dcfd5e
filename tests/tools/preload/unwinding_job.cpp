// Leaves MPI calls from inside an error handler: by an exception, and with an argument also by
// pthread_exit and by cancellation. The test compiles it with several C++ libraries.
#include <mpi.h>
#include <pthread.h>

#include <cstdio>
#include <exception>
#include <stdexcept>

namespace {

void (*leave)() = nullptr;

void on_error(MPI_Comm* /*comm*/, int* /*code*/, ...) { leave(); }

struct Cleanup {
  ~Cleanup() { std::puts("cleaned up"); }
};

void* send_to_nobody(void* /*unused*/) {
  const Cleanup cleanup;
  MPI_Send(nullptr, 0, MPI_INT, 99, 0, MPI_COMM_WORLD);
  return nullptr;
}

void leave_on_a_thread(void (*how)()) {
  leave = how;
  pthread_t thread{};
  pthread_create(&thread, nullptr, send_to_nobody, nullptr);
  pthread_join(thread, nullptr);
}

}  // namespace

extern "C" int run_job(int ends_threads) {
  int level = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level);
  MPI_Errhandler handler{};
  MPI_Comm_create_errhandler(on_error, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  leave = [] { throw std::runtime_error{"caught"}; };
  try {
    send_to_nobody(nullptr);
  } catch (const std::exception& error) {
    std::puts(error.what());
  }
  if (ends_threads != 0) {
    leave_on_a_thread([] { pthread_exit(nullptr); });
    leave_on_a_thread([] {
      pthread_cancel(pthread_self());
      pthread_testcancel();
    });
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return std::uncaught_exceptions();
}

int main(int count, char** /*words*/) { return run_job(count - 1); }
