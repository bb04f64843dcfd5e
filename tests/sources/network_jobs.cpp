// A program that knows nothing of ranklap. Each argument is one kind of traffic.
#include <arpa/inet.h>
#include <fcntl.h>
#include <mpi.h>
#include <netinet/tcp.h>
#include <sys/shm.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <string_view>

namespace {

int rank = 0;
int size = 0;
std::array<char, 32768> out;
std::array<char, 32768> in;

// Each rank sends 100 blocks.
void halo() {
  for (int step = 0; step < 100; ++step) {
    MPI_Sendrecv(out.data(), out.size(), MPI_CHAR, (rank + 1) % size, 0, in.data(), in.size(),
                 MPI_CHAR, (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

void sums(int count) {
  double sum = 0;
  while (count-- > 0) MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

// Rank 1 sends to a server on rank 0, through a socket with the options that MPI gives its own.
// The server takes the first free port from `port` on, or any for 0.
void own_socket(std::uint16_t port) {
  const int own = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in server{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  auto* const address = reinterpret_cast<sockaddr*>(&server);
  socklen_t length = sizeof server;
  const int on = 1;
  setsockopt(own, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  while (rank == 0 && bind(own, address, length) != 0) server.sin_port = htons(++port);
  if (rank == 0 && listen(own, 1) != 0) MPI_Abort(MPI_COMM_WORLD, 2);
  if (rank == 0) getsockname(own, address, &length);
  MPI_Bcast(&server, sizeof server, MPI_BYTE, 0, MPI_COMM_WORLD);
  if (rank == 1 && connect(own, address, length) != 0) MPI_Abort(MPI_COMM_WORLD, 3);
  const int end = rank == 0 ? accept(own, nullptr, nullptr) : own;
  long moved = 0;
  for (int block = 0; block < 100 && rank < 2; ++block) {
    moved += rank == 0 ? recv(end, in.data(), in.size(), MSG_WAITALL)
                       : send(end, out.data(), out.size(), 0);
  }
  fcntl(end, F_SETFL, O_NONBLOCK);
  if (rank == 0) std::printf("received %ld bytes\n", moved);
}

// Nothing but MPI_Init comes before the file "connect" exists.
void wait_for_leave_to_connect() {
  std::array<char, 32> name{};
  std::snprintf(name.data(), name.size(), "ready.%d", rank);
  close(creat(name.data(), 0600));
  while (access("connect", F_OK) != 0) usleep(20'000);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1 && argv[1] == std::string_view{"own_memory"}) {
    const int segment = shmget(IPC_PRIVATE, 4096, 0600);
    shmat(segment, nullptr, 0);
    shmctl(segment, IPC_RMID, nullptr);
  }
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int i = 1; i < argc; ++i) {
    const std::string_view word = argv[i];
    if (word == "halo") halo();
    if (word == "sums") sums(1000);
    if (word == "sum") sums(1);
    if (word == "own_socket") own_socket(0);
    if (word == "port_like_mpis") own_socket(1234);
    if (word == "wait") wait_for_leave_to_connect();
    for (int count = 0; word == "descriptors" && count < 900; ++count)
      socket(AF_INET, SOCK_STREAM, 0);
    if (word == "hang")
      MPI_Recv(in.data(), 1, MPI_CHAR, (rank + 1) % size, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Finalize();
}
