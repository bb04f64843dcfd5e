// Stands for `jobs component bind` of an earlier release, in a job of two ranks. It makes that
// release's MPI calls and sends its bytes. Argument: 732fd14 or 7a45e51.
#include <mpi.h>

#include <climits>
#include <string>

namespace {

using namespace std::string_literals;

enum Kind : char { offer = 1, ask = 3, data = 4, refused = 6 };

const std::string final_flush = std::string(8, '\xff') + '\x7f';
const std::string envelope(12, '\0');

MPI_Comm comm = MPI_COMM_NULL;
int other = 0;

void require(bool condition) {
  if (!condition) MPI_Abort(MPI_COMM_WORLD, 3);
}

void send(Kind kind, const std::string& payload) {
  const std::string ranks = kind == data ? "\1\1\2"s : "\0"s;
  const std::string bytes = static_cast<char>(kind) + final_flush + ranks + "\0\0"s +
                            static_cast<char>(payload.size()) + payload + "\0\0\1"s + envelope;
  MPI_Ssend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, other, 0, comm);
}

// Returns the payload. Those releases drop a message that does not have exactly their fields.
std::string receive(Kind kind) {
  std::string bytes(1U << 20U, '\0');
  MPI_Status status;
  MPI_Recv(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, other, 0, comm, &status);
  std::size_t next = 0;
  const auto number = [&] {
    std::size_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      const auto byte = static_cast<unsigned char>(bytes.at(next++));
      value |= std::size_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
  };
  require(number() == static_cast<std::size_t>(kind) && number() == LONG_MAX);
  for (std::size_t left = 2 * number() + 2; left > 0; --left) number();
  const std::size_t length = number();
  std::string payload = bytes.substr(next, length);
  next += length;
  for (int left = 3; left > 0; --left) number();
  int size = 0;
  MPI_Get_count(&status, MPI_BYTE, &size);
  require(bytes.substr(next, static_cast<std::size_t>(size) - next) == envelope);
  return payload;
}

void bind(MPI_Comm users) {
  MPI_Comm_split(users, 0, 1 - other, &comm);
  MPI_Barrier(comm);
  MPI_Barrier(comm);
  int source = INT_MAX;
  MPI_Allreduce(MPI_IN_PLACE, &source, 1, MPI_INT, MPI_MIN, comm);
  int size = 0;
  MPI_Bcast(&size, 1, MPI_INT, source, comm);
  std::string config(static_cast<std::size_t>(size), ' ');
  MPI_Bcast(config.data(), size, MPI_CHAR, source, comm);
}

void flush(const std::string& mark) {
  if (other == 0) {
    send(offer, mark);
    receive(ask);
    send(data, mark + '\0');  // Any release could read this empty list of profiles.
    receive(refused);
    return;
  }
  receive(offer);
  send(ask, mark);
  // To 732fd14 this is an empty list with bytes left over, and to 7a45e51 a later encoding.
  const std::string payload = receive(data);
  require(payload.substr(0, 2) == "\x80\0"s && payload.at(2) > 4);
  send(refused, mark);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &other);
  other = 1 - other;
  MPI_Comm users = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &users);
  bind(users);
  flush(argv[1] == "7a45e51"s ? "\x80\0\4"s : "");
  MPI_Request drained = MPI_REQUEST_NULL;
  MPI_Ibarrier(comm, &drained);
  MPI_Wait(&drained, MPI_STATUS_IGNORE);
  MPI_Finalize();
}
