// A program with no annotations and no MPI, whose threads stop in known places. The tests compile
// it in several ways, and find a line by the word that follows "at:" on it.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))
#define NO_TAIL_CALL() __asm__ volatile("")

enum { block_size = 1 << 20 };
static char block[block_size];
static int full_pipe[2];
static volatile int is_stopping;
static int* volatile nowhere;
static void (*volatile no_function)(void);

static void expect(int holds, const char* otherwise) {
  if (holds) return;
  dprintf(STDOUT_FILENO, "%s\n", otherwise);
  _exit(3);
}

static pthread_t start(const char* name, void* (*function)(void*)) {
  pthread_t thread;
  expect(pthread_create(&thread, NULL, function, NULL) == 0, "no thread");
  pthread_setname_np(thread, name);
  return thread;
}

KEEP void sleep_for_ever(void) {
  for (;;) sleep(1000);  // at: sleep_for_ever
}

INLINE void write_block(void) {
  const ssize_t written = write(full_pipe[1], block, block_size);  // at: write_block
  expect(written == block_size, "a write came back short");
}

KEEP void* writer(void* unused) {
  write_block();  // at: writer
  return unused;
}

KEEP void* sleeper(void* unused) {
  sleep(1000);  // at: sleeper
  expect(0, "a sleep was cut");
  return unused;
}

KEEP void* spinner(void* unused) {
  while (!is_stopping) continue;  // at: spinner
  return unused;
}

// Its short calls begin and end all the time, so a signal could hit one at any point.
KEEP void* poller(void* unused) {
  const struct timespec moment = {0, 1000};
  while (!is_stopping) {
    for (volatile int i = 0; i < 20000; ++i) continue;
    expect(ppoll(NULL, 0, &moment, NULL) == 0, "a poll was interrupted");
  }
  return unused;
}

KEEP int hold_locks(struct dl_phdr_info* module, size_t size, void* unused) {
  (void)module, (void)size, (void)unused;
  flockfile(stdout);
  flockfile(stderr);
  for (;;) pause();  // at: hold_locks
}

KEEP void* locker(void* unused) {
  dl_iterate_phdr(hold_locks, NULL);  // at: locker
  return unused;
}

static void wait_for_file(const char* name) {
  while (access(name, F_OK) != 0) usleep(10000);
}

static void say_ready(void) { expect(write(STDOUT_FILENO, "ready\n", 6) == 6, "no stdout"); }

static void run_threads(void) {
  expect(pipe(full_pipe) == 0, "no pipe");
  const pthread_t writing = start("writer", writer);
  start("sleeper", sleeper);
  start("spinner", spinner);
  start("poller", poller);
  start("locker", locker);
  say_ready();
  wait_for_file("stop");
  for (ssize_t left = block_size; left > 0;) left -= read(full_pipe[0], block, block_size);
  pthread_join(writing, NULL);
  _exit(0);
}

KEEP void write_slowly(void) {
  const int file = open("restart.nc", O_WRONLY | O_CREAT, 0600);
  const int kernels[] = {open("/sys/devices/system/cpu/modalias", O_RDONLY),
                         open("/proc/self/maps", O_RDONLY)};
  say_ready();
  for (int i = 0; write(file, block, 10000) > 0; i = 1 - i) {
    expect(kernels[i] < 0 || read(kernels[i], block, 1) >= 0, "a read has failed");
    usleep(10000);
  }
}

KEEP void keep_secret(void) {
  volatile unsigned long secret[64];
  for (int i = 0; i < 64; ++i) secret[i] = 0x5ec2e75ec2e75ec2;
  sleep_for_ever();
  expect(secret[0] != 0, "the secret is gone");
}

// NOLINTNEXTLINE(clang-diagnostic-infinite-recursion): the deepest call never returns.
KEEP void descend(int levels) {
  if (levels == 0) sleep_for_ever();
  descend(levels - 1);  // at: descend
  NO_TAIL_CALL();
}

static void wait_in_handler(int number) {
  (void)number;
  sleep_for_ever();  // at: wait_in_handler
}

// Inside pthread_create, the main thread blocks all signals and so would give no stack.
static void wait_until_main_sleeps(void) {
  for (char status[512] = ""; strstr(status, ") S ") == NULL; usleep(1000)) {
    const int file = open("/proc/self/stat", O_RDONLY);
    expect(read(file, status, sizeof status - 1) > 0, "no status");
    close(file);
  }
}

KEEP void* crash(void* how) {
  if (gettid() != getpid()) wait_until_main_sleeps();
  if (how == NULL || strcmp(how, "null") == 0) *nowhere = 1;  // at: null
  if (strcmp(how, "abort") == 0) abort();                     // at: abort
  if (strcmp(how, "jump") == 0) no_function();                // at: jump
  if (strcmp(how, "overflow") == 0) descend(-1);              // at: overflow
  if (strcmp(how, "heap") == 0) {
    // malloc notices the damage, and aborts while it holds its lock.
    char* volatile last = malloc(100000);
    memset(last, 0xff, 100032);
    __asm__ volatile("" : : : "memory");
    last = malloc(100000);  // at: heap
  }
  return how;
}

int main(int argc, char** argv) {
  const char* const name = argc > 1 ? argv[1] : "";
  if (strcmp(name, "threads") == 0) run_threads();
  if (strcmp(name, "slow-write") == 0) write_slowly();
  if (strcmp(name, "spin") == 0) say_ready(), spinner(NULL);
  if (strcmp(name, "secret") == 0) keep_secret();
  if (strcmp(name, "deep") == 0) descend(1000);
  if (strcmp(name, "handler") == 0) signal(SIGHUP, wait_in_handler), raise(SIGHUP);  // at: handler
  if (strcmp(name, "crash") == 0) crash(argv[2]);                                    // at: crash
  if (strcmp(name, "crash-in-thread") == 0) start("crasher", crash);
  sleep_for_ever();  // at: main
}
