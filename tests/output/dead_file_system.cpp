// When preloaded, this stands in for a file system that never answers: a call for a path with
// "/dead" in it never returns. It also shortens the waits for threads, to spare the tests' time.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <cstring>
#include <ctime>

namespace {

template <class Function>
Function* next_unless_dead(const char* name, const char* path) {
  while (std::strstr(path, "/dead") != nullptr) pause();
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// Three arguments are enough for each of these calls.
#define HANGS(name)                                                                           \
  long hanging_##name(const char* path, long second, long third) __asm__(#name);              \
  long hanging_##name(const char* path, long second, long third) {                            \
    return next_unless_dead<long(const char*, long, long)>(#name, path)(path, second, third); \
  }

HANGS(access)
HANGS(lstat)
HANGS(mkdir)
HANGS(open)
HANGS(readlink)
HANGS(rmdir)
HANGS(stat)
HANGS(statfs)

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int pthread_timedjoin_np(pthread_t thread, void** result, const timespec* /*until*/) {
  timespec soon{};
  clock_gettime(CLOCK_REALTIME, &soon);
  ++soon.tv_sec;
  return pthread_clockjoin_np(thread, result, CLOCK_REALTIME, &soon);
}
