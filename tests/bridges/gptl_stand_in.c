// Stands in for GPTL, which no registry has. Like the real one, it keeps timers for each thread,
// times only the outermost call of a recursion, and has functions that call each other.
#define _POSIX_C_SOURCE 200809L  // NOLINT(bugprone-reserved-identifier)
#include "gptl_stand_in.h"

#include <omp.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { longest_name = 63, most_timers = 32 };

typedef struct {
  char name[longest_name + 1];
  int calls;
  int level;
  long long ns;
} Timer;

static int is_initialized, is_disabled;
static char serial_prefix[16];
static __thread char thread_prefix[16];
static __thread Timer timers[most_timers];

static long long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static Timer* find(const char* name, int size) {
  char whole[2 * longest_name] = "";
  if (!is_initialized || size > longest_name) return NULL;
  while (size > 0 && name[size - 1] == ' ') --size;
  char* const end = stpcpy(stpcpy(whole, serial_prefix), thread_prefix);
  memcpy(end, name, (size_t)size);
  Timer* timer = timers;
  while (timer->name[0] != '\0' && strcmp(timer->name, whole) != 0) ++timer;
  memcpy(timer->name, whole, longest_name);
  return timer;
}

int GPTLinitialize(void) { return is_initialized++ == 0 ? 0 : -1; }

int GPTLstartf(const char* name, int size) {
  if (is_disabled) return 0;
  Timer* const timer = find(name, size);
  if (timer == NULL) return -1;
  if (timer->level++ == 0) timer->ns -= now_ns();
  return 0;
}

int GPTLstopf(const char* name, int size) {
  if (is_disabled) return 0;
  Timer* const timer = find(name, size);
  if (timer == NULL || timer->level == 0) return -1;
  ++timer->calls;
  if (--timer->level == 0) timer->ns += now_ns();
  return 0;
}

int GPTLstartf_handle(const char* name, int size, void** handle) {
  *handle = timers;
  return GPTLstartf(name, size);
}

int GPTLstopf_handle(const char* name, int size, void** handle) {
  return *handle == timers ? GPTLstopf(name, size) : -2;
}

static int size_of(const char* name) { return (int)strlen(name); }

int GPTLstart(const char* name) { return GPTLstartf(name, size_of(name)); }
int GPTLstop(const char* name) { return GPTLstopf(name, size_of(name)); }
int GPTLstart_handle(const char* name, void** handle) {
  return GPTLstartf_handle(name, size_of(name), handle);
}
int GPTLstop_handle(const char* name, void** handle) {
  return GPTLstopf_handle(name, size_of(name), handle);
}
int gptlstart_(const char* name, size_t size) { return GPTLstartf(name, (int)size); }
int gptlstop_(const char* name, size_t size) { return GPTLstopf(name, (int)size); }
int gptlstart_handle_(const char* name, void** handle, size_t size) {
  return GPTLstartf_handle(name, (int)size, handle);
}
int gptlstop_handle_(const char* name, void** handle, size_t size) {
  return GPTLstopf_handle(name, (int)size, handle);
}

int GPTLstartstop_vals(const char* name, double seconds, int calls) {
  if (GPTLstart(name) != 0 || GPTLstop(name) != 0) return -1;
  Timer* const timer = find(name, size_of(name));
  timer->ns = (long long)(seconds * 1e9);
  timer->calls = calls;
  return 0;
}

static char* prefix(void) { return omp_get_level() == 0 ? serial_prefix : thread_prefix; }

int GPTLprefix_set(const char* text) {
  return snprintf(prefix(), sizeof serial_prefix, "%s", text) < 0;
}
int GPTLprefix_unset(void) { return prefix()[0] = '\0'; }
int GPTLdisable(void) { return !(is_disabled = 1); }
int GPTLenable(void) { return is_disabled = 0; }

// Writes the calling thread's timers.
int GPTLpr_file(const char* path) {
  FILE* const file = fopen(path, "w");
  if (file == NULL) return -1;
  for (const Timer* timer = timers; timer->name[0] != '\0'; ++timer) {
    if (timer->calls > 0) fprintf(file, "%s %d %lld\n", timer->name, timer->calls, timer->ns);
  }
  return fclose(file);
}
