// Stand-ins for libraries. The tests give this code the name of one, or link it statically.
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

KEEP void move_block(void) {
  for (;;) pause();  // at: move_block
}

// With optimisation, this ends in a jump and leaves no frame.
KEEP void ncmpi_enddef(void) {
  void (*volatile move)(void) = move_block;
  move();
}

static void* handle_events(void* callback) {
  if (callback != 0) (*(void (**)(void))callback)();
  for (;;) poll(0, 0, -1);
  return 0;
}

// Starts a thread of the driver's, which first calls the program if it is given a function.
void cuInit(void (**callback)(void)) {
  pthread_t thread;
  pthread_create(&thread, 0, handle_events, callback);
}

void cuCtxSynchronize(void) {
  for (volatile int is_done = 0; !is_done;) {
  }
}
