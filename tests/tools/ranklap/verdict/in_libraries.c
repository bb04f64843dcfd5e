// Ranks that stop in a library or a runtime. The argument names the case.
#include <mpi.h>
#include <omp.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

void ncmpi_enddef(void);
void cuInit(void (**callback)(void));
void cuCtxSynchronize(void);

static volatile int is_stuck = 1;
static const char* name;

static int is(const char* one) { return strcmp(name, one) == 0; }

KEEP static void set_up_file(void) {
  ncmpi_enddef();  // at: set_up_file
  is_stuck = 0;
}

KEEP static void compute(void) {
  while (is_stuck) continue;  // at: compute
}

KEEP static void doze(void) {
  while (is_stuck) sleep(100);  // at: doze
}

KEEP static void receive(void) {
  int word = 0;
  MPI_Recv(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);  // at: receive
  is_stuck = 0;
}

// The function of another tool, which stops before it passes the call on.
KEEP int MPI_Barrier(MPI_Comm comm) {
  while (is_stuck) pause();  // at: tool
  return PMPI_Barrier(comm);
}

static void run_team(void) {
  static omp_lock_t lock;
  omp_init_lock(&lock);
#pragma omp parallel num_threads(2)
  {
    const int is_worker = omp_get_thread_num() == 1;
    if (is("lock") && !is_worker) omp_set_lock(&lock);
#pragma omp barrier
    if (is("lock") && is_worker) omp_set_lock(&lock);
    if (is("worker-has-no-stack") && is_worker) {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, NULL);
      compute();
    }
    if (is("worker-computes") && is_worker) compute();
    if (is("worker-sleeps") && is_worker) doze();
    if (is("master-receives") && !is_worker) receive();
    while (is("clock") && is_stuck) omp_get_wtime();
#pragma omp barrier  // at: barrier
    is_stuck = 1;
  }
}

int main(int count, char** words) {
  int level = 0;
  MPI_Init_thread(&count, &words, MPI_THREAD_MULTIPLE, &level);
  name = words[1];
  static void (*callback)(void) = doze;
  if (is("file")) set_up_file();
  if (is("tool")) MPI_Barrier(MPI_COMM_WORLD);
  if (is("gpu") || is("idle-threads")) cuInit(0);
  if (is("callback")) cuInit(&callback);
  if (is("gpu")) cuCtxSynchronize();  // at: gpu
  run_team();
  receive();
  return 0;
}
