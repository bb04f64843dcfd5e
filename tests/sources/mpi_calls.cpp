// MPI calls with known counts and sizes. The first argument picks a case.
#include <mpi.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <ranklap/annotate.hpp>

#if MPI_VERSION >= 4 || (defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5)
#define HAS_MPI_4_CALLS
#endif

// NOLINTBEGIN(mpi-*): some cases leave out arguments or make mistakes on purpose
namespace {

int rank = 0;
int size = 1;
std::array<int, 1024> in{};
std::array<int, 1024> out{};

int next() { return (rank + 1) % size; }
int previous() { return (rank + size - 1) % size; }

void expect(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "wrong: %s\n", what);
  MPI_Abort(MPI_COMM_WORLD, 3);
}

// Room for 100 numbers, so that counting the buffer in place of the message would show.
MPI_Request* post_receive(MPI_Request* request, int tag) {
  MPI_Irecv(in.data() + 100 * tag, 100, MPI_INT, previous(), tag, MPI_COMM_WORLD, request);
  return request;
}

void send(int count, int tag) { MPI_Send(out.data(), count, MPI_INT, next(), tag, MPI_COMM_WORLD); }

void ring() {
  RANKLAP_SCOPE("ring");
  for (int i = 0; i < 5; ++i) {
    MPI_Sendrecv(out.data(), 3, MPI_INT, next(), 0, in.data(), 100, MPI_INT, previous(), 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  int sum = 0;
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) std::printf("sum %d\n", sum);
}

// Each way of completing gets a message of 2 numbers and one of 5, beside a send's request.
template <class Complete>
void complete_two(const Complete& complete) {
  std::array<MPI_Request, 3> requests{};
  MPI_Isend(out.data(), 2, MPI_INT, next(), 1, MPI_COMM_WORLD, requests.data());
  post_receive(&requests[1], 1);
  post_receive(&requests[2], 2);
  send(5, 2);
  const std::array<MPI_Request, 3> none{MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  while (requests != none) complete(requests.data());
}

void completions() {
  int flag = 0;
  int index = 0;
  std::array<int, 3> indices{};
  complete_two([&](MPI_Request* all) { MPI_Wait(&all[index++], MPI_STATUS_IGNORE); });
  complete_two([&](MPI_Request* all) { MPI_Test(&all[index++ % 3], &flag, MPI_STATUS_IGNORE); });
  complete_two([&](MPI_Request* all) { MPI_Waitall(3, all, MPI_STATUSES_IGNORE); });
  complete_two([&](MPI_Request* all) { MPI_Testall(3, all, &flag, MPI_STATUSES_IGNORE); });
  complete_two([&](MPI_Request* all) { MPI_Waitany(3, all, &index, MPI_STATUS_IGNORE); });
  complete_two([&](MPI_Request* all) { MPI_Testany(3, all, &index, &flag, MPI_STATUS_IGNORE); });
  complete_two(
      [&](MPI_Request* all) { MPI_Waitsome(3, all, &index, indices.data(), MPI_STATUSES_IGNORE); });
  std::array<MPI_Status, 3> statuses{};
  complete_two(
      [&](MPI_Request* all) { MPI_Testsome(3, all, &index, indices.data(), statuses.data()); });
}

void requests() {
  std::array<MPI_Request, 2> pair{};
  {
    RANKLAP_SCOPE("persistent");
    MPI_Recv_init(in.data(), 100, MPI_INT, previous(), 0, MPI_COMM_WORLD, pair.data());
    MPI_Send_init(out.data(), 6, MPI_INT, next(), 0, MPI_COMM_WORLD, &pair[1]);
    for (int i = 0; i < 3; ++i) {
      MPI_Startall(2, pair.data());
      MPI_Waitall(2, pair.data(), MPI_STATUSES_IGNORE);
    }
    MPI_Waitall(2, pair.data(), MPI_STATUSES_IGNORE);  // both are inactive now
    for (MPI_Request& request : pair) MPI_Request_free(&request);
  }
  {
    RANKLAP_SCOPE("nothing");
    MPI_Send(out.data(), 9, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    MPI_Recv(in.data(), 9, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Cancel(post_receive(pair.data(), 9));
    MPI_Wait(pair.data(), MPI_STATUS_IGNORE);
  }
  RANKLAP_SCOPE("matched");
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Status status{};
  MPI_Isend(out.data(), 7, MPI_INT, next(), 4, MPI_COMM_WORLD, pair.data());
  MPI_Mprobe(MPI_ANY_SOURCE, 4, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(in.data(), 100, MPI_INT, &message, &status);
  MPI_Wait(pair.data(), MPI_STATUS_IGNORE);
  expect(status.MPI_SOURCE == previous() && status.MPI_TAG == 4, "the program's own status");
}

// Passes one long array to many calls, while its requests come and go in every way. The first few
// are persistent. Each message has a size of its own, and all that are sent are received.
void churn(int first_tag) {
  constexpr int slots = 40;
  constexpr int persistent = 5;
  std::mt19937 random{static_cast<unsigned>(first_tag)};
  std::array<MPI_Request, slots> all{};
  std::array<std::array<int, 8>, slots> buffers{};
  std::array<bool, slots> is_sent{};
  std::array<bool, slots> is_active{};
  std::array<int, slots> indices{};
  all.fill(MPI_REQUEST_NULL);
  const auto send_to = [&](std::size_t slot) {
    if (!is_active[slot] || std::exchange(is_sent[slot], true)) return;
    MPI_Send(out.data(), static_cast<int>(1 + random() % 8), MPI_INT, 0,
             first_tag + static_cast<int>(slot), MPI_COMM_SELF);
  };
  for (int step = 0; step < 4000; ++step) {
    const std::size_t slot = random() % slots;
    const int tag = first_tag + static_cast<int>(slot);
    const int count = slots - static_cast<int>(random() % 3);
    const auto choice = random() % 16;
    int done = 0;
    if (choice < 5 && !is_active[slot]) {
      const auto post = slot < persistent ? MPI_Recv_init : MPI_Irecv;
      if (all[slot] == MPI_REQUEST_NULL)
        post(buffers[slot].data(), 8, MPI_INT, 0, tag, MPI_COMM_SELF, &all[slot]);
      if (slot < persistent) MPI_Start(&all[slot]);
      is_active[slot] = true;
      is_sent[slot] = false;
    } else if (choice < 9) {
      send_to(slot);
    } else if (choice < 11 && is_active[slot]) {
      if (choice == 9 && !is_sent[slot] && slot >= persistent) {
        MPI_Cancel(&all[slot]);
      } else {
        send_to(slot);
      }
      MPI_Wait(&all[slot], MPI_STATUS_IGNORE);
      is_active[slot] = false;
    } else if (choice < 14) {
      MPI_Testany(count, all.data(), indices.data(), &done, MPI_STATUS_IGNORE);
      if (indices[0] == MPI_UNDEFINED) done = 0;
    } else {
      MPI_Testsome(count, all.data(), &done, indices.data(), MPI_STATUSES_IGNORE);
    }
    for (int i = 0; i < done; ++i)
      is_active[static_cast<std::size_t>(*(indices.data() + i))] = false;
  }
  int is_done = 0;
  for (std::size_t slot = 0; is_done == 0; ++slot) {
    send_to(slot % slots);
    MPI_Testall(slots, all.data(), &is_done, MPI_STATUSES_IGNORE);
  }
  for (std::size_t slot = 0; slot < persistent; ++slot) MPI_Request_free(&all[slot]);
}

void churn_in_threads() {
  std::array<std::thread, 3> threads;
  int first_tag = 0;
  for (std::thread& thread : threads) thread = std::thread{churn, first_tag += 100};
  for (std::thread& thread : threads) thread.join();
}

// Every block is 2 numbers. Arguments that MPI ignores on a rank are null there.
void collectives() {
  MPI_Comm world = MPI_COMM_WORLD;
  const bool root = rank == 0;
  const std::vector<int> twos(static_cast<std::size_t>(size), 2);
  const std::array<int, 4> places{0, 8, 16, 24};
  const std::vector<MPI_Datatype> types(twos.size(), MPI_INT);
  void* own = root ? MPI_IN_PLACE : out.data();
  MPI_Datatype at_root = root ? MPI_INT : MPI_DATATYPE_NULL;
  MPI_Datatype elsewhere = root ? MPI_DATATYPE_NULL : MPI_INT;
  const int* counts = root ? twos.data() : nullptr;
  MPI_Barrier(world);
  MPI_Bcast(in.data(), 2, MPI_INT, 0, world);
  MPI_Reduce(own, in.data(), 2, MPI_INT, MPI_SUM, 0, world);
  MPI_Scan(out.data(), in.data(), 2, MPI_INT, MPI_SUM, world);
  MPI_Reduce_scatter(out.data(), in.data(), twos.data(), MPI_INT, MPI_SUM, world);
  MPI_Gather(own, 2, elsewhere, in.data(), 2, at_root, 0, world);
  MPI_Gatherv(own, 2, elsewhere, in.data(), counts, places.data(), at_root, 0, world);
  MPI_Scatter(in.data(), 2, at_root, own, 2, elsewhere, 0, world);
  MPI_Scatterv(in.data(), counts, places.data(), at_root, own, 2, elsewhere, 0, world);
  MPI_Allgather(MPI_IN_PLACE, 99, MPI_DATATYPE_NULL, in.data(), 2, MPI_INT, world);
  MPI_Allgatherv(out.data(), 2, MPI_INT, in.data(), twos.data(), places.data(), MPI_INT, world);
  MPI_Alltoall(out.data(), 2, MPI_INT, in.data(), 2, MPI_INT, world);
  MPI_Alltoallv(out.data(), twos.data(), places.data(), MPI_INT, in.data(), twos.data(),
                places.data(), MPI_INT, world);
  MPI_Alltoallw(out.data(), twos.data(), places.data(), types.data(), in.data(), twos.data(),
                places.data(), types.data(), world);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(out.data(), in.data(), 2, MPI_INT, MPI_SUM, world, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Comm circle = MPI_COMM_NULL;
  const int periodic = 1;
  MPI_Cart_create(world, 1, &size, &periodic, 0, &circle);
  MPI_Neighbor_allgather(out.data(), 2, MPI_INT, in.data(), 2, MPI_INT, circle);
  MPI_Neighbor_alltoall(out.data(), 2, MPI_INT, in.data(), 2, MPI_INT, circle);
  MPI_Comm_free(&circle);
}

// The ranks form a line, so the first and the last each have MPI_PROC_NULL for one neighbour.
void open_ends() {
  MPI_Comm line = MPI_COMM_NULL;
  const int periodic = 0;
  const std::array<int, 2> counts{3, 3};
  const std::array<int, 2> places{0, 8};
  MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &line);
  MPI_Neighbor_alltoall(out.data(), 2, MPI_INT, in.data(), 2, MPI_INT, line);
  MPI_Neighbor_alltoallv(out.data(), counts.data(), places.data(), MPI_INT, in.data(),
                         counts.data(), places.data(), MPI_INT, line);
  MPI_Comm_free(&line);
}

void large_counts() {
#if MPI_VERSION >= 4
  const std::array<MPI_Count, 2> counts{3, 5};
  const std::array<MPI_Aint, 2> places{0, 8};
  MPI_Allgatherv_c(MPI_IN_PLACE, 0, MPI_INT, in.data(), counts.data(), places.data(), MPI_INT,
                   MPI_COMM_WORLD);
#else
  const std::array<int, 2> counts{3, 5};
  const std::array<int, 2> places{0, 8};
  MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_INT, in.data(), counts.data(), places.data(), MPI_INT,
                 MPI_COMM_WORLD);
#endif
}

void intercommunicator() {
  MPI_Comm both = MPI_COMM_NULL;
  MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, next(), 1, &both);
  MPI_Bcast(in.data(), 2, MPI_INT, rank == 0 ? MPI_ROOT : 0, both);
  MPI_Comm_free(&both);
}

void windows_and_files() {
  MPI_Win window = MPI_WIN_NULL;
  int* shared = nullptr;
  MPI_Win_allocate(400, 4, MPI_INFO_NULL, MPI_COMM_WORLD, static_cast<void*>(&shared), &window);
  MPI_Win_fence(0, window);
  MPI_Put(&rank, 1, MPI_INT, next(), 0, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  MPI_Get(in.data(), 3, MPI_INT, next(), 0, 3, MPI_INT, window);
  MPI_Win_fence(0, window);
  expect(in[0] == rank, "what MPI_Put wrote");
  MPI_Win_free(&window);

  MPI_File file = MPI_FILE_NULL;
  const MPI_Offset past_32_bits = MPI_Offset{1} << 33U;
  MPI_Offset position = 0;
  MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_write_at_all(file, 4 * MPI_Offset{rank}, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_seek(file, past_32_bits, MPI_SEEK_SET);
  MPI_File_get_position(file, &position);
  expect(position == past_32_bits, "a 64-bit offset");
  MPI_File_close(&file);
}

void errors() {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  int kind = MPI_SUCCESS;
  MPI_Error_class(MPI_Send(out.data(), 1, MPI_INT, size + 5, 0, comm), &kind);
  expect(kind == MPI_ERR_RANK, "the error of a send to no rank");
  MPI_Error_class(MPI_Send(out.data(), 1, MPI_DATATYPE_NULL, next(), 0, comm), &kind);
  expect(kind == MPI_ERR_TYPE, "the error of a send of no type");
  MPI_Comm_free(&comm);
}

void imbalance() {
  RANKLAP_SCOPE("step");
  if (rank == 0) usleep(1'000'000);
  MPI_Barrier(MPI_COMM_WORLD);
}

void memory() {
  RANKLAP_SCOPE("fill");
  const std::vector<char> block(rank == 1 ? 200'000'000 : 1, 'x');
  expect(block.back() == 'x', "the block");
}

// Rank 0 waits until the file "go" appears, on a communicator that numbers the ranks backwards.
template <class Wait>
void stall(const Wait& wait, MPI_Comm all = MPI_COMM_WORLD) {
  MPI_Comm backwards = MPI_COMM_NULL;
  MPI_Comm_split(all, 0, -rank, &backwards);
  if (rank == 0) {
    RANKLAP_SCOPE("halo");
    wait(backwards);
  } else {
    while (access("go", F_OK) != 0) usleep(10'000);
    MPI_Send(out.data(), 1, MPI_INT, 1, 77, backwards);
  }
  MPI_Comm_free(&backwards);
}

void receive_tag_77(MPI_Comm comm) {
  MPI_Recv(in.data(), 1, MPI_INT, 0, 77, comm, MPI_STATUS_IGNORE);
}

void stall_in_receive() { stall(receive_tag_77); }

void stall_in_wait() {
  stall([](MPI_Comm comm) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(in.data(), 1, MPI_INT, 0, 77, comm, &request);
    MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
  });
}

void with_child() {
  expect(std::system("true | cat") == 0, "the child's status");
  ring();
}

// There are five steps, and MPI_Pcontrol leaves out the second and the third.
void paused_steps() {
  RANKLAP_SCOPE("steps");
  int step = 0;
  for (const int level : {1, 0, 2, 1, -1}) {
    MPI_Pcontrol(level, "for another tool");
    RANKLAP_ITERATION("step", step++);
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

void stall_while_paused() {
  MPI_Pcontrol(0);
  stall_in_receive();
}

void abort_in_region() {
  RANKLAP_SCOPE("check");
  MPI_Abort(MPI_COMM_WORLD, 5);
}

// The child is this program, with the case "spawned".
void spawn() {
  std::string program(4096, '\0');
  expect(readlink("/proc/self/exe", program.data(), program.size() - 1) > 0, "the program's path");
  std::string word = "spawned";
  std::array<char*, 2> words{word.data(), nullptr};
  MPI_Comm child = MPI_COMM_NULL;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);  // MPICH cannot spawn over UCX.
  if (MPI_Comm_spawn(program.c_str(), words.data(), 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &child,
                     MPI_ERRCODES_IGNORE) != MPI_SUCCESS)
    return;
  MPI_Recv(in.data(), 1, MPI_INT, 0, 0, child, MPI_STATUS_IGNORE);
  MPI_Comm_disconnect(&child);
}

void spawned() {
  MPI_Comm parent = MPI_COMM_NULL;
  MPI_Comm_get_parent(&parent);
  MPI_Send(out.data(), 1, MPI_INT, 0, 0, parent);
  MPI_Comm_disconnect(&parent);
}

#ifdef HAS_MPI_4_CALLS

void start_twice(MPI_Request& request) {
  for (int i = 0; i < 2; ++i) {
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Request_free(&request);
}

void persistent_collectives() {
  MPI_Request request = MPI_REQUEST_NULL;
  {
    RANKLAP_SCOPE("sum");
    out[0] = rank + 1;
    MPI_Allreduce_init(out.data(), in.data(), 3, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &request);
    start_twice(request);
    expect(in[0] == size * (size + 1) / 2, "the sum");
  }
  RANKLAP_SCOPE("gather");
  const std::array<int, 2> counts{3, 5};
  const std::array<int, 2> places{0, 8};
  MPI_Allgatherv_init(out.data(), 3 + 2 * rank, MPI_INT, in.data(), counts.data(), places.data(),
                      MPI_INT, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  start_twice(request);
}

void exchange_and_partitions() {
  std::array<MPI_Request, 2> pair{};
  out[0] = rank;
  MPI_Isendrecv(out.data(), 1, MPI_INT, next(), 0, in.data(), 1, MPI_INT, previous(), 0,
                MPI_COMM_WORLD, pair.data());
  MPI_Wait(pair.data(), MPI_STATUS_IGNORE);
  expect(in[0] == previous(), "what MPI_Isendrecv brought");
  MPI_Psend_init(out.data(), 3, 2, MPI_INT, next(), 1, MPI_COMM_WORLD, MPI_INFO_NULL, pair.data());
  MPI_Precv_init(in.data(), 3, 2, MPI_INT, previous(), 1, MPI_COMM_WORLD, MPI_INFO_NULL, &pair[1]);
  MPI_Startall(2, pair.data());
  MPI_Pready(0, pair[0]);
  MPI_Pready_range(1, 2, pair[0]);
  int arrived = 0;
  MPI_Parrived(pair[1], 0, &arrived);
  MPI_Waitall(2, pair.data(), MPI_STATUSES_IGNORE);
  for (MPI_Request& request : pair) MPI_Request_free(&request);
}

void stall_in_exchange() {
  stall([](MPI_Comm comm) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isendrecv(out.data(), 1, MPI_INT, MPI_PROC_NULL, 0, in.data(), 1, MPI_INT, 0, 77, comm,
                  &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  });
}

// This takes the place of MPI_Init and MPI_Finalize.
int in_session(const std::string& name) {
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Group_free(&group);
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  if (name == "stall-in-session") stall(receive_tag_77, comm);
  for (int i = 0; i < 2; ++i) {
    RANKLAP_ITERATION("step", i);
    MPI_Sendrecv(out.data(), 3, MPI_INT, next(), 0, in.data(), 100, MPI_INT, previous(), 0, comm,
                 MPI_STATUS_IGNORE);
    MPI_Bcast(in.data(), 2, MPI_INT, 0, comm);
  }
  MPI_Comm_free(&comm);
  return MPI_Session_finalize(&session);
}

#endif

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> cases{
      {"ring", ring},
      {"unseen", ring},
      {"silent", [] {}},
      {"start-and-end", [] {}},
      {"completions", completions},
      {"requests", requests},
      {"long-array", [] { churn(0); }},
      {"long-arrays-in-threads", churn_in_threads},
      {"collectives", collectives},
      {"large-counts", large_counts},
      {"intercommunicator", intercommunicator},
      {"windows-and-files", windows_and_files},
      {"errors", errors},
      {"imbalance", imbalance},
      {"memory", memory},
      {"stall-in-receive", stall_in_receive},
      {"stall-in-wait", stall_in_wait},
      {"open-ends", open_ends},
      {"paused-steps", paused_steps},
      {"stall-in-pause", stall_while_paused},
      {"abort", abort_in_region},
      {"spawn", spawn},
      {"spawned", spawned},
#ifdef HAS_MPI_4_CALLS
      {"persistent-collectives", persistent_collectives},
      {"exchange-and-partitions", exchange_and_partitions},
      {"stall-in-exchange", stall_in_exchange},
#endif
      {"with-child", with_child}};
  const std::string name = argc > 1 ? argv[1] : "ring";
#ifdef HAS_MPI_4_CALLS
  if (name == "session" || name == "stall-in-session") return in_session(name);
#endif
  const bool unseen = name == "unseen" || name == "silent";
  if (int level = 0; name == "long-arrays-in-threads") {
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  } else {
    unseen ? PMPI_Init(&argc, &argv) : MPI_Init(&argc, &argv);
  }
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  cases.at(name)();
  return unseen ? PMPI_Finalize() : MPI_Finalize();
}
// NOLINTEND(mpi-*)
