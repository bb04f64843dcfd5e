// MPI jobs of four ranks that stop making progress, each in its own way. The argument names the
// case. A rank that has no part in it waits in the MPI_Allreduce at the end of main.
#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <string_view>
#include <thread>
#include <vector>

#include <ranklap/annotate.hpp>

namespace {

int rank = 0;
int word = 0;
constexpr int tag = 7;
constexpr int large = 1 << 20;  // No MPI sends this many bytes before their receive is posted.
std::array<char, large> block{};

bool is_odd() { return rank % 2 == 1; }
int opposite() { return (rank + 2) % 4; }

void write_to_full_pipe() {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0 || write(ends[1], block.data(), large) != large) std::abort();
}

void write_slowly(const char* path) {
  const int file = open(path, O_RDWR | O_CREAT, 0600);
  while (write(file, block.data(), 10'000) > 0) usleep(10'000);
}

// The test slows the read down.
void read_through_mpi() {
  std::vector<char> input(100'000'000);
  const auto size = static_cast<int>(input.size());
  if (ftruncate(open("input.nc", O_WRONLY | O_CREAT, 0600), size) != 0) std::abort();
  MPI_File file{};
  MPI_File_open(MPI_COMM_SELF, "input.nc", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
  MPI_File_read_at(file, 0, input.data(), size, MPI_CHAR, MPI_STATUS_IGNORE);
}

void compute(long steps) {
  for (volatile long step = 0; step != steps;) step = step + 1;
}

void never_converge() { compute(-1); }

void wait_for(int source, MPI_Comm comm = MPI_COMM_WORLD) {
  MPI_Recv(&word, 1, MPI_INT, source, tag, comm, MPI_STATUS_IGNORE);
}

void send_to(int destination, int with_tag = tag) {
  MPI_Send(&word, 1, MPI_INT, destination, with_tag, MPI_COMM_WORLD);
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): these requests never complete
void poll_for(
    int source, void (*between_polls)() = [] {}) {
  MPI_Request request{};
  MPI_Irecv(&word, 1, MPI_INT, source, tag, MPI_COMM_WORLD, &request);
  for (int done = 0; done == 0; between_polls()) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

void poll_for_many(int source) {
  std::array<MPI_Request, 100> requests{};
  for (MPI_Request& request : requests)
    MPI_Irecv(nullptr, 0, MPI_INT, source, tag, MPI_COMM_WORLD, &request);
  for (int done = 0; done == 0;) MPI_Testall(100, requests.data(), &done, MPI_STATUSES_IGNORE);
}

void ask_status_for(int source) {
  MPI_Request request{};
  MPI_Irecv(&word, 1, MPI_INT, source, tag, MPI_COMM_WORLD, &request);
  for (int done = 0; done == 0;) MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
}

void write_a_block() {
  static const int file = open(rank == 1 ? "history.nc" : "/dev/null", O_WRONLY | O_CREAT, 0600);
  if (write(file, block.data(), 1'000) < 0) std::abort();
  usleep(10'000);
}

void send_one_field_of_two() {
  std::array<MPI_Request, 2> requests{};
  MPI_Irecv(block.data(), 1, MPI_INT, opposite(), tag, MPI_COMM_WORLD, requests.data());
  MPI_Irecv(&word, 1, MPI_INT, opposite(), tag + 1, MPI_COMM_WORLD, &requests[1]);
  MPI_Send(&rank, 1, MPI_INT, opposite(), tag, MPI_COMM_WORLD);
  MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
}

void probe_for(int source) {
  for (int found = 0; found == 0;)
    MPI_Iprobe(source, tag, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

// The message arrives after the first probes, and the loop then overlooks it.
void overlook_a_message() {
  int found = 0;
  MPI_Iprobe(opposite(), tag, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  send_to(opposite());
  for (;;) MPI_Iprobe(opposite(), tag, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

void sum(MPI_Comm comm) { MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, comm); }

MPI_Comm split(int colour) {
  MPI_Comm comm{};
  MPI_Comm_split(MPI_COMM_WORLD, colour, -rank, &comm);
  return comm;
}

// Every rank receives from both its neighbours, each with a tag for the direction.
void exchange_halos(int source = MPI_PROC_NULL, bool sends_right = true) {
  const int left = (rank + 3) % 4;
  const int right = (rank + 1) % 4;
  std::array<int, 2> halos{};
  std::array<MPI_Request, 4> requests{};
  MPI_Irecv(halos.data(), 1, MPI_INT, source == MPI_ANY_SOURCE ? source : left, 1, MPI_COMM_WORLD,
            requests.data());
  MPI_Irecv(&halos[1], 1, MPI_INT, right, 2, MPI_COMM_WORLD, &requests[1]);
  MPI_Isend(&word, 1, MPI_INT, sends_right ? right : MPI_PROC_NULL, 1, MPI_COMM_WORLD,
            &requests[2]);
  MPI_Isend(&word, 1, MPI_INT, left, 2, MPI_COMM_WORLD, &requests[3]);
  MPI_Waitall(4, requests.data(), MPI_STATUSES_IGNORE);
}

void forget_a_halo() {
  for (int step = 0; step < 20; ++step) exchange_halos(step % 2 == 0 ? MPI_ANY_SOURCE : 0);
  exchange_halos(0, rank != 1);
}

void wait_for_either(int first, int second) {
  std::array<MPI_Request, 2> requests{};
  MPI_Irecv(block.data(), 1, MPI_INT, first, tag, MPI_COMM_WORLD, requests.data());
  MPI_Irecv(&word, 1, MPI_INT, second, tag, MPI_COMM_WORLD, &requests[1]);
  int index = 0;
  MPI_Waitany(2, requests.data(), &index, MPI_STATUS_IGNORE);
}

void restart_only_the_receive() {
  std::array<MPI_Request, 2> requests{};
  MPI_Recv_init(block.data(), 1, MPI_INT, opposite(), tag, MPI_COMM_WORLD, requests.data());
  MPI_Send_init(&word, 1, MPI_INT, opposite(), tag, MPI_COMM_WORLD, &requests[1]);
  for (const int started : {2, 2, 1}) {
    MPI_Startall(started, requests.data());
    MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  }
}

// Receives one message in each of MPI's ways, and so leaves nothing unreceived.
void receive_in_every_way(int peer, MPI_Comm comm) {
  std::array<MPI_Request, 2> requests{MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  MPI_Request* const request = &requests[1];
  std::array<int, 2> indices{};
  MPI_Message message{};
  for (int way = 0; way < 12; ++way) {
    int done = 0;
    MPI_Send(&rank, 1, MPI_INT, peer, way, comm);
    if (way < 8)
      MPI_Irecv(&word, 1, MPI_INT, way % 3 == 0 ? peer : MPI_ANY_SOURCE, way, comm, request);
    if (way == 0) MPI_Wait(request, MPI_STATUS_IGNORE);
    if (way == 1) MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
    if (way == 2) MPI_Waitany(2, requests.data(), indices.data(), MPI_STATUS_IGNORE);
    if (way == 3) MPI_Waitsome(2, requests.data(), &done, indices.data(), MPI_STATUSES_IGNORE);
    while (way >= 4 && way <= 8 && done == 0) {
      if (way == 4) MPI_Test(request, &done, MPI_STATUS_IGNORE);
      if (way == 5) MPI_Testall(2, requests.data(), &done, MPI_STATUSES_IGNORE);
      if (way == 6) MPI_Testany(2, requests.data(), indices.data(), &done, MPI_STATUS_IGNORE);
      if (way == 7) MPI_Testsome(2, requests.data(), &done, indices.data(), MPI_STATUSES_IGNORE);
      if (way == 8) MPI_Improbe(peer, MPI_ANY_TAG, comm, &done, &message, MPI_STATUS_IGNORE);
    }
    if (way == 9) MPI_Mprobe(MPI_ANY_SOURCE, way, comm, &message, MPI_STATUS_IGNORE);
    if (way == 8 || way == 9) MPI_Mrecv(&word, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    if (way == 10) MPI_Probe(peer, way, comm, MPI_STATUS_IGNORE);
    if (way >= 10) MPI_Recv(&word, 1, MPI_INT, peer, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
  }
  MPI_Sendrecv_replace(&word, 1, MPI_INT, peer, 20, MPI_ANY_SOURCE, 20, comm, MPI_STATUS_IGNORE);
  MPI_Irecv(&word, 1, MPI_INT, peer, 21, comm, request);
  MPI_Cancel(request);
  MPI_Wait(request, MPI_STATUS_IGNORE);
}

// Each communicator comes from the last, so the ranks must agree on the identity of all of them.
MPI_Comm derive_in_every_way() {
  MPI_Comm comm{};
  MPI_Group group{};
  MPI_Request request{};
  MPI_Comm_group(MPI_COMM_WORLD, &group);
  MPI_Comm_idup(MPI_COMM_WORLD, &comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Comm_create(comm, group, &comm);
  MPI_Comm_create_group(comm, group, tag, &comm);
  MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &comm);
  for (int copy = 0; copy < 12; ++copy) {
    MPI_Comm last = comm;
    MPI_Comm_dup(last, &comm);
    MPI_Comm_free(&last);
  }
  const std::array<int, 2> sizes{2, 2};
  const std::array<int, 2> is_kept{1, 0};
  MPI_Cart_create(comm, 2, sizes.data(), is_kept.data(), 0, &comm);
  MPI_Cart_sub(comm, is_kept.data(), &comm);
  return comm;
}

void deadlock_after_every_call() {
  MPI_Comm column = derive_in_every_way();
  receive_in_every_way(1 - rank / 2, column);
  if (is_odd()) wait_for(1 - rank / 2, column);
}

void wait_for_barrier(MPI_Comm comm) {
  MPI_Request request{};
  MPI_Ibarrier(comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

// Each rank of a 2 by 2 grid waits in its row or its column, for a rank that is in the other.
void cross_rows_and_columns() {
  MPI_Comm row = split(rank / 2);
  MPI_Comm column = split(rank % 2);
  sum(rank == 0 || rank == 3 ? row : column);
}

// Ranks 0 and 1 are one model, and 2 and 3 another. Each leader waits for the other to speak first.
void couple_models(bool is_late = false) {
  MPI_Comm model = split(rank / 2);
  if (is_late && rank >= 2) never_converge();
  MPI_Comm coupler{};
  MPI_Intercomm_create(model, 0, MPI_COMM_WORLD, rank < 2 ? 3 : 1, tag, &coupler);
  if (is_odd()) wait_for(0, coupler);
  sum(model);
}

void mismatch_in_subcommunicator() {
  MPI_Comm three = split(rank == 0 ? MPI_UNDEFINED : 0);
  if (rank == 0) return;
  for (int step = 0; step < 20; ++step) sum(three);
  if (rank == 1) MPI_Barrier(three);
  sum(three);
}

void use_the_other_duplicate() {
  std::array<MPI_Comm, 2> copies{};
  for (MPI_Comm& copy : copies) MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  wait_for_barrier(copies[rank == 2 ? 1 : 0]);
}

void skip_a_fence() {
  MPI_Win window{};
  void* memory = nullptr;
  MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, static_cast<void*>(&memory), &window);
  if (rank == 2) never_converge();
  MPI_Win_fence(0, window);
}

void wait_beside(void (*helper)()) {
  if (rank == 1) std::thread{helper}.detach();
  if (is_odd()) wait_for(opposite());
}

// Only the main thread may call MPI, but it could be polling until its worker has a result to send.
void poll_beside_a_worker() {
  if (rank == 1) std::thread{never_converge}.detach();
  poll_for(opposite());
}

// The solver goes on calling MPI, so only the length of the iteration shows that it is stuck.
void iterate_for_ever() {
  for (int step = 0; step < 3; ++step) {
    RANKLAP_ITERATION("timestep", step);
    for (;;) {
      RANKLAP_SCOPE("solver step");
      usleep(5'000);
      sum(MPI_COMM_WORLD);
      if (step < 2) break;
    }
  }
}

// The cluster test cuts the link between the hosts while this runs.
template <class Step>
void communicate_for_ever(const Step& step) {
  for (int count = 0;; ++count) {
    step();
    if (count == 10 && rank == 0) close(open("communicating", O_CREAT, 0600));
    usleep(10'000);
  }
}

void hold_up_with_rank_2(std::string_view name) {
  if (name == "pipe") write_to_full_pipe();
  if (name == "slow-write") write_slowly("restart.nc");
  if (name == "slow-read") read_through_mpi();
  if (name == "slow-device") write_slowly("/dev/null");
  if (name == "spin" || name == "any-source" || name == "either") never_converge();
  if (name == "frozen") raise(SIGSTOP);
  if (name == "crash") raise(SIGSEGV);
  if (name == "other-collective" || name == "late-and-other") MPI_Barrier(MPI_COMM_WORLD);
  if (name == "early-finalize") std::exit(MPI_Finalize());  // NOLINT(concurrency-mt-unsafe)
}

void wait_with_odd_ranks(std::string_view name) {
  if (name == "cycle") wait_for(opposite());
  if (name == "polled-cycle") poll_for(opposite());
  if (name == "sleepy-polls") poll_for(opposite(), [] { usleep(1'000); });
  if (name == "working-polls") poll_for(opposite(), [] { compute(200'000); });
  if (name == "annotated-polls") poll_for(opposite(), [] { RANKLAP_SCOPE("progress"); });
  if (name == "writing-polls") poll_for(opposite(), write_a_block);
  if (name == "many-polls") poll_for_many(opposite());
  if (name == "status-polls") ask_status_for(opposite());
  if (name == "worker-and-polls") poll_beside_a_worker();
  if (name == "overlooked") overlook_a_message();
  if (name == "one-field") send_one_field_of_two();
  if (name == "probed-cycle") probe_for(opposite());
  if (name == "both-send") MPI_Send(block.data(), large, MPI_CHAR, opposite(), tag, MPI_COMM_WORLD);
  if (name == "any-source" || name == "nobody-sends") wait_for(MPI_ANY_SOURCE);
  if (name == "either") wait_for_either(opposite(), 2);
  if (name == "persistent") restart_only_the_receive();
  if (name == "wrong-tag") {
    send_to(opposite(), tag + 1);
    wait_for(opposite());
  }
  if (name == "overtaken") {
    for (const int with_tag : {tag + 1, tag}) send_to(opposite(), with_tag);
    for (int message = 0; message < 2; ++message) wait_for(opposite());
  }
  if (name == "two-peers") {
    for (const int peer : {0, opposite()}) send_to(peer);
    for (int message = 0; message < 2; ++message) wait_for(opposite());
  }
}

void wait_with_all_ranks(std::string_view name) {
  if (name == "ring") MPI_Ssend(&word, 1, MPI_INT, (rank + 1) % 4, tag, MPI_COMM_WORLD);
  if (name == "late-and-other" && rank == 0) never_converge();
  if (name == "halo") forget_a_halo();
  if (name == "every-call") deadlock_after_every_call();
  if (name == "grid") cross_rows_and_columns();
  if (name == "coupled") couple_models();
  if (name == "late-model") couple_models(true);
  if (name == "subcommunicator") mismatch_in_subcommunicator();
  if (name == "duplicate") use_the_other_duplicate();
  if (name == "fence") skip_a_fence();
  if (name == "other-root")
    MPI_Bcast(block.data(), large, MPI_CHAR, rank == 2 ? 2 : 0, MPI_COMM_WORLD);
  if (name == "busy-thread") wait_beside(never_converge);
  if (name == "sleeping-thread") wait_beside([] { sleep(1'000); });
  if (name == "idle-thread") wait_beside([] { pause(); });
  if (name == "funneled") wait_beside(never_converge);
  if (name == "long-iteration") iterate_for_ever();
  if (name == "sums") communicate_for_ever([] { sum(MPI_COMM_WORLD); });
  if (name == "halos") communicate_for_ever([] { exchange_halos(); });
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view name = argc > 1 ? argv[1] : "";
  const bool threads_may_call = name.find("-thread") != std::string_view::npos;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, threads_may_call ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED,
                  &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 2) hold_up_with_rank_2(name);
  if (is_odd()) wait_with_odd_ranks(name);
  wait_with_all_ranks(name);
  sum(MPI_COMM_WORLD);
  return MPI_Finalize();
}
