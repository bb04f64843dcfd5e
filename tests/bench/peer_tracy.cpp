// A Tracy zone with no viewer connected.
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include <tracy/Tracy.hpp>

#include "bench.hpp"

// The packaged client announces itself by UDP broadcast, and has no setting against that. So it
// gets no datagram socket, and one to listen on only when it has been told to stay on loopback.
extern "C" int socket(int domain, int type, int protocol) noexcept {
  const char* local = std::getenv("TRACY_ONLY_LOCALHOST");
  if (type == SOCK_STREAM && local != nullptr && *local == '1') {
    return static_cast<int>(syscall(SYS_socket, domain, type, protocol));
  }
  errno = EACCES;
  return -1;
}

int main() {
  bench::row("peer: a Tracy zone, trace only", bench::floors([] { ZoneScopedN("region"); }),
             "floors");
  std::_Exit(0);  // it would otherwise work through its queue
}
