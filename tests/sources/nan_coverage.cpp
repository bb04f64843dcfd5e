// Puts a NaN at each place of many calls' buffers in turn, and compares what mpi.nan sees with what
// MPI really moves. Receive buffers are full of older NaNs, which must never count.
#include <mpi.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cfenv>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <limits>
#include <random>

#include <ranklap/base/release.hpp>

// The wrappers stop at a rank's first NaN. Clearing their flag lets one job try thousands.
namespace ranklap::detail {
extern bool has_seen_nan;
}

namespace {

using ranklap::detail::has_seen_nan;

constexpr std::uint64_t fresh = 0x7ff8000000000123;
constexpr std::uint64_t stale = 0x7ff8000000000456;
constexpr std::uint64_t signalling = 0xfff0000000000001;
constexpr std::uint64_t one = 0x3ff0000000000000;
constexpr std::uint64_t infinity = 0x7ff0000000000000;

int rank = 0;
int seen = 0;
std::array<std::uint64_t, 12> out_array;
std::array<std::uint64_t, 12> in_array;
std::uint64_t* const out = out_array.data();
std::uint64_t* const in = in_array.data();

void expect(bool expected, const char* what, std::size_t place) {
  if (has_seen_nan != expected)
    std::printf("rank %d is wrong about %s at %zu\n", rank, what, place);
  seen += has_seen_nan ? 1 : 0;
  has_seen_nan = false;
}

void try_call(const char* what, const std::function<void()>& call) {
  const bool is_in_place =
      std::strstr(what, "IN_PLACE") != nullptr || std::strstr(what, "Bcast") != nullptr;
  for (std::size_t i = 0; i < 3 * 9; ++i) {
    const bool makes = static_cast<int>(i % 3) == rank;
    out_array.fill(one);
    in_array.fill(is_in_place ? one : stale);
    if (makes) (is_in_place ? in : out)[i / 3] = fresh;
    call();
    const int has =
        std::count(in_array.begin(), in_array.end(), fresh) > 0 && !(is_in_place && makes);
    int any_has = 0;
    PMPI_Allreduce(&has, &any_has, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    expect((makes ? any_has : has) != 0, what, i);
  }
}

#define TRY(...) try_call(#__VA_ARGS__, [&] { __VA_ARGS__; })

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not follow the lambdas
void try_messages() {
  MPI_Comm all = MPI_COMM_WORLD;
  MPI_Datatype real = MPI_DOUBLE;
  const int next = rank == 2 ? MPI_PROC_NULL : rank + 1;
  const int last = rank == 0 ? MPI_PROC_NULL : rank - 1;
  std::array<MPI_Request, 3> array{MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  MPI_Request* const requests = array.data();
  const auto post = [&] {
    MPI_Irecv(in, 4, real, last, 1, all, requests);
    MPI_Irecv(in + 4, 8, real, last, MPI_ANY_TAG, all, requests + 1);
    PMPI_Barrier(all);
    MPI_Send(out, 1, real, next, 1, all);
    MPI_Isend(out + 2, 3, real, next, 2, all, requests + 2);
  };
  int done = 0;
  std::array<int, 3> indices{};
  MPI_Message message{};
  TRY(MPI_Sendrecv(out + 1, 3, real, next, 0, in, 9, real, last, 0, all, MPI_STATUS_IGNORE));
  TRY(post(); MPI_Waitall(3, requests, MPI_STATUSES_IGNORE));
  TRY(post(); do MPI_Waitany(3, requests, &done, MPI_STATUS_IGNORE); while (done >= 0));
  TRY(post(); do MPI_Testsome(3, requests, &done, indices.data(), MPI_STATUSES_IGNORE);
      while (done >= 0));
  TRY(MPI_Isend(out, 2, real, (rank + 1) % 3, 0, all, requests);
      MPI_Mprobe(MPI_ANY_SOURCE, 0, all, &message, MPI_STATUS_IGNORE);
      MPI_Mrecv(in, 9, real, &message, MPI_STATUS_IGNORE); MPI_Wait(requests, MPI_STATUS_IGNORE));
  TRY(MPI_Irecv(in, 9, real, 0, 7, all, requests); MPI_Cancel(requests);
      MPI_Wait(requests, MPI_STATUS_IGNORE));
  MPI_Datatype column{};
  MPI_Type_vector(3, 1, 3, real, &column);
  MPI_Type_commit(&column);
  MPI_Recv_init(in, 1, column, last, 0, all, requests);
  MPI_Send_init(out + 1, 1, column, next, 0, all, requests + 1);
  MPI_Type_free(&column);
  TRY(MPI_Startall(2, requests); MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
  TRY(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
  MPI_Request_free(requests);
  MPI_Request_free(requests + 1);
}

void try_collectives() {
  MPI_Comm all = MPI_COMM_WORLD;
  MPI_Datatype real = MPI_DOUBLE;
  const std::array<int, 18> numbers{1, 0, 2, 7, 0, 3, 2, 2, 2, 0, 3, 6, 0, 24, 48};
  const int* const counts = numbers.data();
  const int* const places = counts + 3;
  const int* const twos = counts + 6;
  const int* const thirds = counts + 9;
  const std::array<MPI_Datatype, 3> types{real, real, real};
  const int* const root_counts = rank == 1 ? counts : nullptr;
  MPI_Datatype root_type = rank == 1 ? real : MPI_DATATYPE_NULL;
  MPI_Request request{};
  TRY(MPI_Bcast(in + 1, 3, real, 1, all));
  TRY(MPI_Reduce(out, in, 3, real, MPI_SUM, 1, all));
  TRY(MPI_Allreduce(MPI_IN_PLACE, in, 3, real, MPI_SUM, all));
  TRY(MPI_Iallreduce(out, in, 3, real, MPI_SUM, all, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE));
  TRY(MPI_Exscan(rank == 2 ? out + 9 : out, in, 3, real, MPI_SUM, all));
  TRY(MPI_Reduce_scatter(out, in, counts, real, MPI_SUM, all));
  TRY(MPI_Reduce_scatter_block(out, in, 2, real, MPI_SUM, all));
  TRY(MPI_Gather(out, 2, real, in, 2, root_type, 1, all));
  TRY(MPI_Gatherv(out, counts[rank], real, in, root_counts, places, root_type, 1, all));
  TRY(MPI_Scatter(out, 2, root_type, in, 2, real, 1, all));
  TRY(MPI_Scatterv(out, root_counts, places, root_type, in, counts[rank], real, 1, all));
  TRY(MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 2, real, all));
  TRY(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, counts, places, real, all));
  TRY(MPI_Alltoall(out, 2, real, in, 2, real, all));
  TRY(MPI_Alltoallv(out, twos, thirds, real, in + 1, twos, thirds, real, all));
  TRY(MPI_Alltoallw(out, twos, counts + 12, types.data(), in, twos, counts + 12, types.data(),
                    all));

  MPI_Comm line{};
  const int size = 3;
  const int is_periodic = 0;
  const std::array<MPI_Aint, 2> bytes{8, 48};
  MPI_Cart_create(all, 1, &size, &is_periodic, 0, &line);
  TRY(MPI_Neighbor_allgather(out, 2, real, in, 2, real, line));
  TRY(MPI_Neighbor_alltoallw(out, twos, bytes.data(), types.data(), in, twos, bytes.data(),
                             types.data(), line));

  MPI_Comm side{};
  MPI_Comm both{};
  MPI_Comm_split(all, rank / 2, 0, &side);
  MPI_Intercomm_create(side, 0, all, rank == 2 ? 0 : 2, 0, &both);
  const int root = std::array<int, 3>{MPI_PROC_NULL, MPI_ROOT, 1}.at(static_cast<unsigned>(rank));
  TRY(MPI_Bcast(in, 3, real, root, both));
  TRY(MPI_Gather(out, 2, real, in, 2, real, root, both));
  TRY(MPI_Allgather(out, 2, real, in, 2, real, both));
  for (MPI_Comm* comm : {&line, &side, &both}) MPI_Comm_free(comm);
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

// Returns a committed type whose elements do not overlap. NOLINTNEXTLINE(misc-no-recursion)
MPI_Datatype random_type(std::minstd_rand& random, int depth) {
  const auto up_to = [&](unsigned most) { return static_cast<int>(1 + random() % most); };
  MPI_Datatype part = depth == 0 ? MPI_DOUBLE : random_type(random, depth - 1);
  MPI_Aint lower = 0;
  MPI_Aint extent = 0;
  MPI_Type_get_extent(part, &lower, &extent);
  const std::array<int, 3> sizes{3, 2, 3};
  const std::array<int, 3> lengths{up_to(2), 1, up_to(2)};
  const std::array<int, 3> starts{up_to(2) - 1, up_to(2) - 1, 1};
  const std::array<int, 2> places{2 + up_to(2), 0};
  const std::array<MPI_Aint, 2> bytes{2 * extent, 0};
  const std::array<MPI_Datatype, 2> parts{part, part};
  MPI_Datatype type{};
  const int kind = up_to(10);
  if (kind == 1) MPI_Type_contiguous(up_to(9), part, &type);
  if (kind == 2) MPI_Type_vector(up_to(3), up_to(2), 3, part, &type);
  if (kind == 3) MPI_Type_create_hvector(2, 1, -2 * extent, part, &type);
  if (kind == 4) MPI_Type_indexed(2, lengths.data(), places.data(), part, &type);
  if (kind == 5) MPI_Type_create_indexed_block(2, 2, places.data(), part, &type);
  if (kind == 6) MPI_Type_create_hindexed(2, lengths.data(), bytes.data(), part, &type);
  if (kind == 7) MPI_Type_create_struct(2, lengths.data(), bytes.data(), parts.data(), &type);
  if (kind == 8) MPI_Type_create_resized(part, lower, extent + 8, &type);
  if (kind > 8)
    MPI_Type_create_subarray(up_to(3), sizes.data(), lengths.data(), starts.data(),
                             kind == 9 ? MPI_ORDER_C : MPI_ORDER_FORTRAN, part, &type);
  if (depth > 0) MPI_Type_free(&part);
  MPI_Type_commit(&type);
  return type;
}

// The other half of each message goes past the wrappers.
void try_datatypes() {
  std::minstd_rand random{static_cast<unsigned>(rank) + 1};
  static std::array<std::uint64_t, 1500> array;
  static std::array<std::uint64_t, 300> packed;
  std::uint64_t* const middle = array.data() + 300;
  for (std::size_t round = 0; round < 60; ++round) {
    MPI_Datatype type = random_type(random, static_cast<int>(round % 2));
    int size = 0;
    MPI_Type_size(type, &size);
    const int count = 2 * size / 8;
    MPI_Request request{};
    for (int i = 0; i < 12; ++i) {
      array.fill(infinity);
      middle[static_cast<int>(random() % 30) - 5] = signalling;
      PMPI_Irecv(packed.data(), count, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, &request);
      MPI_Send(middle, 2, type, 0, 0, MPI_COMM_SELF);
      PMPI_Wait(&request, MPI_STATUS_IGNORE);
      const int part = 1 + static_cast<int>(random() % static_cast<unsigned>(count));
      expect(std::count(packed.data(), packed.data() + count, signalling) > 0, "a sent type",
             round);
      array.fill(stale);
      PMPI_Isend(packed.data(), part, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, &request);
      MPI_Recv(middle, 2, type, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
      PMPI_Wait(&request, MPI_STATUS_IGNORE);
      expect(std::count(packed.data(), packed.data() + part, signalling) > 0, "a received type",
             round);
    }
    MPI_Type_free(&type);
  }
}

void send_nowhere(const void* data, int count, MPI_Datatype type) {
  MPI_Bcast(const_cast<void*>(data), count, type, 0, MPI_COMM_SELF);
}

template <class Number, std::size_t size>
void try_numbers(MPI_Datatype type, int count) {
  std::array<Number, size> numbers{};
  for (std::size_t i = 0; i <= size; ++i) {
    numbers.fill(-std::numeric_limits<Number>::infinity());
    if (i < size) numbers[i] = std::numeric_limits<Number>::quiet_NaN();
    send_nowhere(numbers.data(), count, type);
    expect(i < size, "a predefined type", i);
  }
}

void try_predefined_types() {
  try_numbers<float, 35>(MPI_FLOAT, 35);
  try_numbers<float, 4>(MPI_COMPLEX, 2);
  try_numbers<float, 2>(MPI_2REAL, 1);
  try_numbers<double, 19>(MPI_REAL8, 19);
  try_numbers<double, 4>(MPI_C_DOUBLE_COMPLEX, 2);
  try_numbers<long double, 3>(MPI_LONG_DOUBLE, 3);
  std::array<std::uint64_t, 4> pairs{one, UINT64_MAX, one, UINT64_MAX};
  for (MPI_Datatype type : {MPI_DOUBLE_INT, MPI_INT64_T, MPI_BYTE})
    send_nowhere(pairs.data(), 2, type);
  expect(false, "integers", 0);
  pairs[2] = fresh;
  send_nowhere(pairs.data(), 2, MPI_DOUBLE_INT);
  expect(true, "a pair", 0);

  std::array<MPI_Aint, 2> addresses{};
  const std::array<int, 2> lengths{1, 1};
  const std::array<MPI_Datatype, 2> types{MPI_INT, MPI_DOUBLE};
  MPI_Get_address(&pairs[1], addresses.data());
  MPI_Get_address(out, &addresses[1]);
  MPI_Datatype scattered{};
  MPI_Type_create_struct(2, lengths.data(), addresses.data(), types.data(), &scattered);
  MPI_Type_commit(&scattered);
  for (const std::uint64_t value : {one, fresh}) {
    *out = value;
    send_nowhere(MPI_BOTTOM, 1, scattered);
    expect(value == fresh, "MPI_BOTTOM", 0);
  }
  MPI_Type_free(&scattered);

  // Negative integers count only in a reduction, unlike a GPU's NaN and one of all ones.
  for (const std::uint64_t value : {UINT64_MAX - 4, UINT64_MAX >> 1U, UINT64_MAX}) {
    out_array.fill(value);
    send_nowhere(out, 12, MPI_DOUBLE);
    expect(value != UINT64_MAX - 4, "a broadcast of unusual bits", value);
    MPI_Allreduce(static_cast<void*>(out), static_cast<void*>(in), 1, MPI_DOUBLE, MPI_MAX,
                  MPI_COMM_SELF);
    expect(true, "a reduction of unusual bits", value);
  }
}

// MPI has no need to read a broadcast to nobody, so these pages can stand for a GPU's memory.
void try_unreadable_pages() {
  const auto page = static_cast<std::size_t>(getpagesize());
  for (std::size_t i = 0; i < 3; ++i) {
    void* const pages = mmap(nullptr, 3 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(static_cast<char*>(pages) + i * page, page, PROT_NONE);
    send_nowhere(pages, static_cast<int>(3 * page / 8), MPI_DOUBLE);
    expect(false, "memory that cannot be read", i);
  }
}

void try_requests_that_end_unseen() {
  const auto receive = [] {
    for (int i = 0; i < 5000; ++i) {
      MPI_Request request{};  // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
      MPI_Irecv(static_cast<void*>(in), 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, &request);
      PMPI_Send(out, 0, MPI_DOUBLE, 0, 0, MPI_COMM_SELF);
      PMPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  const long before = receive();
  for (int i = 0; i < 9; ++i) receive();
  std::printf("grew by %ld MiB\n", (receive() - before) / 1024);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (argc > 1) {
    try_requests_that_end_unseen();
    return MPI_Finalize();
  }
  try_messages();
  try_collectives();
  std::feclearexcept(FE_ALL_EXCEPT);
  try_datatypes();
  if (std::fetestexcept(FE_INVALID) != 0) std::puts("a signalling NaN raised the flag");
  try_predefined_types();
  try_unreadable_pages();
  if (rank == 0) std::printf("saw %d\n", seen);
  return MPI_Finalize();
}
