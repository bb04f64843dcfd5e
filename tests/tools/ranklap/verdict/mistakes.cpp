// MPI jobs of three ranks with the mistakes that real codes have, and some that only look alike.
// The argument names the case. Every rank ends in a barrier.
#include <mpi.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <map>
#include <string_view>
#include <vector>

namespace {

constexpr int large = 1 << 18;  // elements, which no MPI buffers
std::array<int, large> block{};
std::array<int, 8> words{};
std::array<MPI_Request, 3> requests{};
int rank = 0;
int peer = 0;  // Ranks 0 and 1 are each other's, and the rest have MPI_PROC_NULL.

void send(int tag, int count = 1) {
  MPI_Send(block.data(), count, MPI_INT, peer, tag, MPI_COMM_WORLD);
}

void receive(int tag) {
  MPI_Recv(words.data(), 1, MPI_INT, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): these requests never complete
void post_receive(int tag) {
  MPI_Irecv(&words[1], 1, MPI_INT, peer, tag, MPI_COMM_WORLD, requests.data());
}

// The body's receive would be posted once the header has come.
void wait_for_body_too_early(decltype(MPI_Isend)* send_body, int count) {
  post_receive(1);
  MPI_Isend(&rank, 1, MPI_INT, peer, 1, MPI_COMM_WORLD, &requests[1]);
  send_body(block.data(), count, MPI_INT, peer, 2, MPI_COMM_WORLD, &requests[2]);
  MPI_Waitall(3, requests.data(), MPI_STATUSES_IGNORE);
}

void receive_beside_a_halo(int tag) {
  post_receive(1);
  send(1);
  receive(tag);
}

void send_after_cancelling() {
  post_receive(9);
  MPI_Cancel(requests.data());
  MPI_Request_free(requests.data());
  send(1, large);
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

void send_fields_with_other_tags() {
  for (const int tag : {100, 200, 200, 300}) send(tag);
  receive(400);
}

// The first message is received as it should be, and its handle may serve again.
void match_and_forget() {
  for (const int tag : {1, 2}) {
    MPI_Message message{};
    if (rank == 0) send(tag, large);
    if (rank == 1) MPI_Mprobe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    if (rank == 1 && tag == 1) MPI_Mrecv(block.data(), large, MPI_INT, &message, MPI_STATUS_IGNORE);
  }
}

void skip_second_creation() {
  MPI_Group group{};
  MPI_Comm made{};
  MPI_Comm_group(MPI_COMM_WORLD, &group);
  for (int time = 0; time < (rank == 2 ? 1 : 2); ++time)
    MPI_Comm_create_group(MPI_COMM_WORLD, group, 5, &made);
}

void detach_before_receiving() {
  std::vector<char> buffer(2 * sizeof block);
  void* address = buffer.data();
  auto size = static_cast<int>(buffer.size());
  MPI_Buffer_attach(address, size);
  MPI_Bsend(block.data(), large, MPI_INT, peer, 1, MPI_COMM_WORLD);
  MPI_Buffer_detach(static_cast<void*>(&address), &size);
}

void shift_the_wrong_way() {
  const int right = (rank + 1) % 3;
  MPI_Sendrecv(&rank, 1, MPI_INT, right, 0, words.data(), 1, MPI_INT, right, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
}

MPI_Comm copy_of_world() {
  MPI_Comm copy{};
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
  return copy;
}

void fail_on_rank_2() {
  MPI_Allreduce(&rank, words.data(), 1, MPI_INT, rank == 2 ? MPI_OP_NULL : MPI_SUM,
                copy_of_world());
}

// MPI sends nothing for no elements, so the root leaves the others waiting.
void broadcast_too_little() {
  MPI_Bcast(words.data(), rank == 2 ? 0 : 2, MPI_INT, 2, copy_of_world());
}

void start_child(const char* script) {
  if (fork() != 0) return;
  execlp("timeout", "timeout", "--foreground", "60", "sh", "-c", script, nullptr);
  std::_Exit(1);
}

void compute(long steps) {
  for (volatile long step = 0; step != steps;) step = step + 1;
}

void probe_for_ever(long work) {
  for (int found = 0; found == 0; compute(work)) {
    MPI_Iprobe(MPI_ANY_SOURCE, 9, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    if (work == 0) usleep(10'000);
  }
}

// Rank 0 hands out a task, and the others wait for its result.
void farm_out(const char* script, bool polls) {
  if (rank != 0) return receive(0);
  start_child(script);
  if (polls) probe_for_ever(0);
  wait(nullptr);
}

void finish_a_slow_task() {
  if (rank != 0) return receive(0);
  start_child("sleep 5");
  for (int found = 0; waitpid(-1, nullptr, WNOHANG) == 0; usleep(10'000))
    MPI_Iprobe(MPI_ANY_SOURCE, 9, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  send(0);
}

// Rank 0 waits for rank 1, which polls for any rank between pieces of work.
void hold_up_a_poller(void (*hold_up)()) {
  if (rank == 0) receive(0);
  if (rank == 1) probe_for_ever(200'000);
  hold_up();
}

constexpr const char* spin = "while :; do :; done";

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string_view, void (*)()> cases = {
      {"synchronous", [] { wait_for_body_too_early(MPI_Issend, 1); }},
      {"body", [] { wait_for_body_too_early(MPI_Isend, large); }},
      {"beside-halo", [] { receive_beside_a_halo(2); }},
      {"behind-halo", [] { receive_beside_a_halo(1); }},
      {"cancelled", send_after_cancelling},
      {"fields", send_fields_with_other_tags},
      {"matched", match_and_forget},
      {"group", skip_second_creation},
      {"detach", detach_before_receiving},
      {"shift", shift_the_wrong_way},
      {"error", fail_on_rank_2},
      {"empty-root", broadcast_too_little},
      {"running-child", [] { farm_out(spin, true); }},
      {"sleeping-child", [] { farm_out("exec sleep 60", true); }},
      {"awaited-child", [] { farm_out(spin, false); }},
      {"slow-task", finish_a_slow_task},
      {"poller-and-sleeper", [] { hold_up_a_poller([] { sleep(1'000); }); }},
      {"poller-and-spinner", [] { hold_up_a_poller([] { compute(-1); }); }},
  };
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  peer = rank >= 2 ? MPI_PROC_NULL : 1 - rank;
  MPI_Barrier(MPI_COMM_WORLD);
  cases.at(argv[1])();
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
