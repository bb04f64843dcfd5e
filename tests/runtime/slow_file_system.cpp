// When preloaded, this stands in for a file system that has stopped answering: while the file
// "frozen" exists, no file is published or removed. A call that has to wait creates "reached".
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../support/cases.hpp"

namespace {

void wait_while_frozen() {
  for (; access("frozen", F_OK) == 0; sleep_ms(5)) mkdir("reached", 0700);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int link(const char* from, const char* to) noexcept {
  wait_while_frozen();
  return linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

int unlink(const char* path) noexcept {
  wait_while_frozen();
  return unlinkat(AT_FDCWD, path, 0);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
