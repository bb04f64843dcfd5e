// Says which of MPI's TCP connections get no answer, and who is at their other end.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "verdict/sentences.hpp"

namespace ranklap::command {

// Returns text such as "rank 2 on n2 (10.0.0.2:1024)". Several hosts may have the same address, as
// that of a container's bridge, and then it names none.
inline std::string peer_text(const RankStates& states, const VerdictText& text,
                             const MpiSocket& socket) {
  const std::string address = socket.peer.substr(0, socket.peer.rfind(':') + 1);
  std::set<int> with_address;
  std::set<int> with_port;
  for (const int rank : states.with_file()) {
    if (states[rank].mpi() == nullptr) continue;
    for (const MpiSocket& other : states[rank].mpi()->sockets) {
      if (starts_with(other.local, address)) with_address.insert(rank);
      if (other.local == socket.peer && (other.peer.empty() || other.peer == socket.local))
        with_port.insert(rank);
    }
  }
  const std::vector<std::string> hosts = text.hosts_of({with_address.begin(), with_address.end()});
  if (hosts.size() != 1) return printable(socket.peer);
  return concat({with_port.size() == 1 ? concat({"rank ", *with_port.begin()}) : "a rank",
                 on_named_hosts(hosts), " (", printable(socket.peer), ")"});
}

// Returns an empty text if all connections of these ranks get answers.
inline std::string silent_connections(const RankStates& states, const VerdictText& text,
                                      const std::vector<int>& ranks) {
  constexpr std::size_t most_shown = 3;
  std::string found;
  std::size_t count = 0;
  for (const int rank : ranks) {
    if (states[rank].mpi() == nullptr) continue;
    for (const MpiSocket& socket : states[rank].mpi()->sockets) {
      if (socket.state < MpiSocket::State::retransmitting || ++count > most_shown) continue;
      const bool connects = socket.state == MpiSocket::State::connecting;
      append(found, {" Rank ", rank, text.on_hosts({rank}),
                     connects ? " has not made its connection to " : " is retransmitting to ",
                     peer_text(states, text, socket), "."});
    }
  }
  if (count > most_shown) append(found, {" In all, ", count, " connections get no answer."});
  return found;
}

}  // namespace ranklap::command
