// Reads the process's TCP sockets without changing them, and without touching any file's server. It
// makes bare system calls for the reason that BareFile does.
#pragma once

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/tcp.h>

#include <array>
#include <set>
#include <string>
#include <vector>

#include <ranklap/system/proc.hpp>

#pragma GCC visibility push(hidden)
namespace ranklap::detail {

struct TcpEnd {
  std::string address;
  int port = 0;

  std::string text() const { return concat({address, ":", port}); }
};

inline TcpEnd tcp_end_at(const sockaddr* given) {
  const auto* const v4 = reinterpret_cast<const sockaddr_in*>(given);
  const auto* const v6 = reinterpret_cast<const sockaddr_in6*>(given);
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (given->sa_family == AF_INET) ::inet_ntop(AF_INET, &v4->sin_addr, text.data(), text.size());
  if (given->sa_family == AF_INET6) ::inet_ntop(AF_INET6, &v6->sin6_addr, text.data(), text.size());
  return {text.data(), ntohs(v4->sin_port)};  // Both families have the port there.
}

struct TcpSocket {
  int descriptor = -1;
  tcp_info info{};  // What an old kernel lacks stays 0.
  TcpEnd local{};
  TcpEnd peer{};
  bool is_polled = false;  // by one of MPI's epoll sets

  bool listens() const { return info.tcpi_state == 10; }
  bool connects() const { return info.tcpi_state == 2; }
  // Any answer resets both counts, also one from a peer that has no room for more data.
  bool gets_no_answer() const { return info.tcpi_retransmits > 0 || info.tcpi_probes > 1; }
  bool blocks() const { return (::syscall(SYS_fcntl, descriptor, F_GETFL) & O_NONBLOCK) == 0; }
  bool has(int level, int option) const {
    int value = 0;
    return get(level, option, value) && value != 0;
  }
  std::string name() const { return concat({local.text(), " ", peer.text()}); }

  template <class T>
  bool get(int level, int option, T& value, socklen_t size = sizeof(T)) const {
    return ::syscall(SYS_getsockopt, descriptor, level, option, &value, &size) == 0;
  }
};

// Returns the descriptors whose file's name has one of the prefixes, which "|" separates.
inline std::set<int> descriptors_of(std::string_view prefixes) {
  std::set<int> found;
  visit_numbers_in(ProcPath{{"fd"}}, [&](int descriptor) {
    std::array<char, 64> name;
    if (starts_with_any(link_target(ProcPath{{"fd/", descriptor}}, name), prefixes))
      found.insert(descriptor);
  });
  return found;
}

inline std::vector<TcpSocket> tcp_sockets() {
  std::vector<TcpSocket> found;
  visit_numbers_in(ProcPath{{"fd"}}, [&](int descriptor) {
    TcpSocket socket{descriptor};
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    if (!socket.get(IPPROTO_TCP, TCP_INFO, socket.info) ||
        ::syscall(SYS_getsockname, descriptor, &address, &size) != 0)
      return;
    socket.local = tcp_end_at(reinterpret_cast<sockaddr*>(&address));
    // Unlike getpeername, this also answers before the connection is made.
    if (socket.get(SOL_SOCKET, SO_PEERNAME, address, size))
      socket.peer = tcp_end_at(reinterpret_cast<sockaddr*>(&address));
    found.push_back(std::move(socket));
  });
  return found;
}

}  // namespace ranklap::detail
#pragma GCC visibility pop
