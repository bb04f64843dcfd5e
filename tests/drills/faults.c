// Preloaded in front of ranklap, this makes one rank of any MPI program fail as if the fault were
// the program's own. DRILL_FAULT names the fault. It strikes at rank DRILL_RANK's first call of MPI
// after the file "strike" exists.
//
// Each rank keeps its true state in the file "truth.RANK", for test_verdict_drill.py. No MPI header
// is needed, since every argument of these calls fits a register.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct Truth {
  long pid;
  long calls;  // those that have returned, apart from polls
  long depth;  // of the calls that it is in
  long has_struck;
  long has_aborted;
};

enum CallKind { blocking, polling, collective, aborting };

static struct Truth unused;
static struct Truth* truth = &unused;
static const char* fault;  // null on the other ranks

static bool is(const char* name) { return strcmp(fault, name) == 0; }

static void begin(void) {
  const char* rank = getenv("OMPI_COMM_WORLD_RANK");
  if (rank == NULL) rank = getenv("PMI_RANK");
  const char* const victim = getenv("DRILL_RANK");
  if (rank == NULL || victim == NULL) abort();
  char path[32];
  snprintf(path, sizeof path, "truth.%s", rank);
  const int file = open(path, O_RDWR | O_CREAT, 0600);
  if (ftruncate(file, sizeof *truth) != 0) abort();
  truth = mmap(NULL, sizeof *truth, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  truth->pid = getpid();
  if (strcmp(rank, victim) == 0) fault = getenv("DRILL_FAULT");
}

// The kernel would send the SIGKILL, but a test must not exhaust the machine.
static void leak(void) {
  enum { step = 4 << 20, steps = 64 };
  for (int i = 0; i < steps; ++i) {
    memset(mmap(NULL, step, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, step);
    usleep(10000);
  }
  raise(SIGKILL);
}

static void abort_job(void) {
  enum { mpich_world = 0x44000000, code = 42 };
  const long open_mpi_world = (long)dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world");
  int (*mpi_abort)(long, int) = NULL;
  *(void**)&mpi_abort = dlsym(RTLD_NEXT, "MPI_Abort");
  mpi_abort(open_mpi_world != 0 ? open_mpi_world : mpich_world, code);
}

// Returns whether to skip the call.
static bool strike(enum CallKind kind) {
  truth->has_aborted |= kind == aborting;
  if (fault == NULL || truth->has_struck || truth->depth > 0) return false;
  if ((is("skip") && kind != collective) || access("strike", F_OK) != 0) return false;
  truth->has_struck = 1;
  if (is("segfault")) *(volatile char*)mmap(NULL, 1, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
  if (is("abort")) abort();
  if (is("mpi_abort")) abort_job();
  if (is("exit")) exit(0);
  if (is("kill")) raise(SIGKILL);
  if (is("leak")) leak();
  while (is("sleep")) sleep(1000);
  for (volatile bool spins = is("spin"); spins;) {
  }
  return is("skip");
}

// Open MPI ends a rank this way after a fatal error, and its message about that can get lost.
void _exit(int status) {
  truth->has_aborted |= truth->depth > 0;
  void (*next)(int) = NULL;
  *(void**)&next = dlsym(RTLD_NEXT, "_exit");
  next(status);
  abort();
}

#define PARAMETERS                                                                                \
  long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l, \
      long m
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m
#define WRAP(name, kind, on_skip)                               \
  int name(PARAMETERS) {                                        \
    static int (*next)(PARAMETERS);                             \
    if (next == NULL) *(void**)&next = dlsym(RTLD_NEXT, #name); \
    if (truth == &unused) begin();                              \
    if (strike(kind)) return on_skip;                           \
    ++truth->depth;                                             \
    const int status = next(ARGUMENTS);                         \
    --truth->depth;                                             \
    truth->calls += (kind) != polling;                          \
    return status;                                              \
  }
#define WRAP_BOTH(c_name, fortran_name, kind) \
  WRAP(MPI_##c_name, kind, 0) WRAP(mpi_##fortran_name##_, kind, 0)
#define WRAP_COLLECTIVE(c_name, fortran_name, ierror) \
  WRAP(MPI_##c_name, collective, 0) WRAP(mpi_##fortran_name##_, collective, *(int*)(ierror) = 0)

// NOLINTBEGIN(readability-identifier-naming,performance-no-int-to-ptr)
WRAP_COLLECTIVE(Allgather, allgather, h)
WRAP_COLLECTIVE(Allreduce, allreduce, g)
WRAP_COLLECTIVE(Alltoall, alltoall, h)
WRAP_COLLECTIVE(Alltoallv, alltoallv, j)
WRAP_COLLECTIVE(Barrier, barrier, b)
WRAP_COLLECTIVE(Bcast, bcast, f)
WRAP_COLLECTIVE(Reduce, reduce, h)
WRAP_BOTH(Abort, abort, aborting)
WRAP_BOTH(Irecv, irecv, blocking)
WRAP_BOTH(Isend, isend, blocking)
WRAP_BOTH(Recv, recv, blocking)
WRAP_BOTH(Send, send, blocking)
WRAP_BOTH(Sendrecv, sendrecv, blocking)
WRAP_BOTH(Wait, wait, blocking)
WRAP_BOTH(Waitall, waitall, blocking)
WRAP_BOTH(Iprobe, iprobe, polling)
WRAP_BOTH(Test, test, polling)
WRAP_BOTH(Testall, testall, polling)
WRAP_BOTH(Testany, testany, polling)
// NOLINTEND(readability-identifier-naming,performance-no-int-to-ptr)
