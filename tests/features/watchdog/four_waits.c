// Four ranks wait for ever, each in its own way, below frames that need a frame pointer.
#include <mpi.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static int word;

KEEP static void use(void* memory) { __asm__ volatile("" : : "r"(memory) : "memory"); }

KEEP static void receive(int source) {
  MPI_Recv(&word, 1, MPI_INT, source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);  // at: receive
  use(0);
}

KEEP static void poll_for(int source, int sleeps) {
  MPI_Request request;
  MPI_Irecv(&word, 1, MPI_INT, source, 0, MPI_COMM_WORLD, &request);
  for (int is_done = 0; !is_done;) {
    if (sleeps) usleep(2000);                         // at: sleep
    MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);  // at: poll_for
  }
}

KEEP static void finish(void) {
  MPI_Finalize();  // at: finish
  use(0);
}

// The array covers the frames that the first call has left, so a search could mistake those.
KEEP static void step(int rank, int size) {
  char array[size];
  use(array);
  if (rank < 0) return;
  if (rank == 0) receive(1);                           // at: step0
  if (rank == 1 || rank == 2) poll_for(0, rank == 2);  // at: step1
  if (rank == 3) finish();                             // at: step3
  use(array);
}

KEEP static void warm_up(int size) {
  step(-1, size);
  use(0);
}

int main(int count, char** words) {
  MPI_Init(&count, &words);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  warm_up(count);
  step(rank, 5000 * count);  // at: main
  return 0;
}
