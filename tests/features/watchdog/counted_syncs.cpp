// When preloaded, this makes a folder "sync-N" for each fdatasync that is a bare system call.
#include <dlfcn.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <atomic>
#include <string>

long counting_syscall(long number, long a, long b, long c, long d, long e,
                      long f) __asm__("syscall");

long counting_syscall(long number, long a, long b, long c, long d, long e, long f) {
  static auto* const next = reinterpret_cast<long (*)(long, ...)>(dlsym(RTLD_NEXT, "syscall"));
  static std::atomic<int> count{0};
  if (number == SYS_fdatasync) mkdir(("sync-" + std::to_string(++count)).c_str(), 0700);
  return next(number, a, b, c, d, e, f);
}
