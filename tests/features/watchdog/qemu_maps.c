// qemu serves /proc/self/maps from a temporary file, which lacks the flags that it was asked for.
// ranklap would take it for a descriptor of the program's. Linked with --wrap=syscall, this opens
// the file again with those flags, as the kernel would have.
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

long __real_syscall(long number, ...);

long __wrap_syscall(long number, ...) {
  long words[6];
  va_list arguments;
  va_start(arguments, number);
  for (int i = 0; i < 6; ++i) words[i] = va_arg(arguments, long);
  va_end(arguments);
  const long result =
      __real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
  if (number != SYS_openat || result < 0 || strcmp((const char*)words[1], "/proc/self/maps") != 0)
    return result;
  char link[64];
  snprintf(link, sizeof link, "/proc/thread-self/fd/%ld", result);
  const long again = __real_syscall(SYS_openat, words[0], link, words[2]);
  close((int)result);
  return again;
}
