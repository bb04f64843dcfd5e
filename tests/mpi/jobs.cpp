// The MPI jobs that test_jobs.py, test_deadline.py and test_watchdog.py run.
#include <algorithm>
#include <csignal>
#include <random>
#include <thread>

#include <ranklap/mpi.hpp>

#include "../support/cases.hpp"

namespace {

int rank = 0;
int size = 1;

void init() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
}

MPI_Comm split(int colour) {
  MPI_Comm own = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, colour, 0, &own);
  return own;
}

void work() {
  RANKLAP_FUNCTION();
  for (int i = 0; i <= rank; ++i) {
    RANKLAP_SCOPE("step");
  }
}

bool includes_this_rank(const Arguments& ranks) {
  return std::count(ranks.begin(), ranks.end(), std::to_string(rank)) != 0;
}

// One program of a coupled job. Arguments: "bind" or not, and "idle" to annotate nothing.
void component(const Arguments& how) {
  const auto has = [&](const char* word) { return std::count(how.begin(), how.end(), word) != 0; };
  if (!has("idle")) {
    RANKLAP_SCOPE("before MPI");
  }
  init();
  MPI_Comm own = split(has("ice") ? 2 : 0);
  if (has("bind")) ranklap::bind_communicator(own, has("ice") ? "ice" : "ocean");
  if (!has("idle")) work();
  MPI_Finalize();
  if (has("afterwards")) work();
}

void late_to_bind(const Arguments& /*none*/) {
  init();
  if (rank == 0) wait_for_file("go");
  ranklap::bind_communicator(MPI_COMM_WORLD);
  MPI_Finalize();
}

void bind_and_wait(const Arguments& /*none*/) {
  init();
  ranklap::bind_communicator(MPI_COMM_WORLD);
  print("waiting");
  wait_for_file("go");
  MPI_Finalize();
}

void two_communicators(const Arguments& /*none*/) {
  init();
  ranklap::bind_communicator(MPI_COMM_WORLD, "all");
  ranklap::bind_communicator(split(rank % 2), rank % 2 == 0 ? "even" : "odd");
  work();
  MPI_Finalize();
}

// Ranks 0 and 1 are one component, and the others another. Then all bind the world too.
void components_then_world(const Arguments& /*none*/) {
  init();
  ranklap::bind_communicator(split(rank / 2), rank < 2 ? "ocean" : "ice");
  ranklap::bind_communicator(MPI_COMM_WORLD, "all");
  work();
  MPI_Finalize();
}

struct Ocean {
  static void step() { RANKLAP_FUNCTION(); }
};

struct Ice {
  static void step() { RANKLAP_FUNCTION(); }
};

// No rank calls both functions. Argument: "bind" or not.
void same_names(const Arguments& how) {
  init();
  if (!how.empty()) ranklap::bind_communicator(MPI_COMM_WORLD);
  rank == 1 ? Ice::step() : Ocean::step();
  MPI_Finalize();
}

// The ranks named skip the first flush. Afterwards the program makes communicators and uses them.
void skip(const Arguments& ranks) {
  init();
  ranklap::MpiChannelManager& bound = ranklap::bind_communicator(MPI_COMM_WORLD, "ocean");
  work();
  MPI_Barrier(MPI_COMM_WORLD);
  if (!includes_this_rank(ranks)) bound.collective_flush();
  for (int i = 0; i < 3; ++i) {
    MPI_Comm fresh = split(0);
    int stray = 0;
    MPI_Barrier(fresh);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, fresh, &stray, MPI_STATUS_IGNORE);
    expect(stray == 0, "no stray message reaches a new communicator");
    MPI_Comm_free(&fresh);
  }
  work();
  MPI_Barrier(MPI_COMM_WORLD);
  bound.collective_flush();
  MPI_Finalize();
}

// Rank 0 never flushes, so its manager's messages are all that MPI_Finalize finds.
void never_flushed_by_one(const Arguments& /*none*/) {
  init();
  ranklap::MpiChannelManager manager{MPI_COMM_WORLD, "ocean"};
  manager.add("runtime-profile(output=p.json),flush.timeout=300ms");
  manager.start();
  for (int i = 0; i < 20000; ++i) ranklap::Scope large{"region " + std::to_string(i)};
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank != 0) manager.collective_flush();
  MPI_Finalize();
}

// Arguments: the rank that waits, and the file that it waits for before MPI_Finalize.
void late_to_finalize(const Arguments& arguments) {
  init();
  ranklap::bind_communicator(MPI_COMM_WORLD, "ocean");
  work();
  MPI_Barrier(MPI_COMM_WORLD);
  if (includes_this_rank({arguments[0]})) wait_for_file(arguments[1]);
  MPI_Finalize();
}

// Arguments: a seed and a number of flushes. Prints the ranks that call each flush.
void random_delays(const Arguments& arguments) {
  init();
  ranklap::MpiChannelManager manager{MPI_COMM_WORLD, "job"};
  manager.add("runtime-profile(output=flush-%flush%.json),flush.timeout=60ms");
  manager.start();
  std::mt19937 random{static_cast<unsigned>(std::stoul(arguments[0]))};  // the same on every rank
  for (int flush = 1; flush <= std::stoi(arguments[1]); ++flush) {
    int got = -1;
    MPI_Request wildcard = MPI_REQUEST_NULL;
    MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &wildcard);
    const bool has_delays = random() % 5 < 2;
    std::string callers;
    long delay = 0;
    for (int each = 0; each < size; ++each) {
      const bool is_late_or_absent = has_delays && random() % static_cast<unsigned>(size) < 2;
      const long wait = !is_late_or_absent  ? 0
                        : random() % 2 == 0 ? -1
                                            : static_cast<long>(random() % 350);
      if (wait >= 0) callers += " " + std::to_string(each);
      if (each == rank) delay = wait;
    }
    if (rank == 0) print(std::to_string(flush) + callers);
    ranklap::metadata("round", flush);
    MPI_Barrier(MPI_COMM_WORLD);
    if (delay >= 0) {
      sleep_ms(delay);
      manager.collective_flush();
    }
    int done = 0;
    MPI_Test(&wildcard, &done, MPI_STATUS_IGNORE);
    expect(done == 0, "a wildcard receive gets none of ranklap's messages");
    MPI_Barrier(MPI_COMM_WORLD);
    const int sent = flush * size + rank;
    MPI_Send(&sent, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
    MPI_Wait(&wildcard, MPI_STATUS_IGNORE);
    expect(got == flush * size + (rank + size - 1) % size, "the program's own message arrives");
  }
  MPI_Finalize();
}

void many_managers(const Arguments& /*none*/) {
  init();
  for (int i = 0; i < 5000; ++i) {
    MPI_Comm comm = MPI_COMM_WORLD;
    if (i % 2 == 0) comm = split(0);
    ranklap::MpiChannelManager manager{comm};
    if (i % 2 == 0) MPI_Comm_free(&comm);
    if (i == 4999) manager.add("runtime-profile(output=last.json)");
    manager.start();
    work();
    manager.collective_flush();
  }
  MPI_Finalize();
}

// Argument: how rank 1 gives up while the others wait in a flush.
void give_up(const Arguments& how) {
  init();
  ranklap::MpiChannelManager& bound = ranklap::bind_communicator(MPI_COMM_WORLD, "ocean");
  work();
  if (rank == 1) std::fclose(std::fopen("giving-up", "w"));  // a launcher may drop last output
  if (rank == 1 && how[0] == "abort") MPI_Abort(MPI_COMM_WORLD, 1);
  if (rank == 1) std::exit(1);
  bound.collective_flush();
  MPI_Finalize();
}

// Argument: why the flush cannot communicate.
void cannot_communicate(const Arguments& why) {
  if (why[0] != "never-initialised") init();
  MPI_Comm comm = MPI_COMM_WORLD;
  if (why[0] == "intercommunicator")
    MPI_Intercomm_create(split(rank), 0, MPI_COMM_WORLD, 1 - rank, 0, &comm);
  ranklap::MpiChannelManager manager{comm};
  manager.add("runtime-profile(output=p.json)");
  manager.start();
  work();
  if (why[0] == "thread") {
    std::thread{[&] { manager.collective_flush(); }}.join();
  } else if (why[0] == "intercommunicator") {
    manager.collective_flush();
  }
  if (why[0] != "never-initialised") MPI_Finalize();
  if (why[0] == "finalised" || why[0] == "never-initialised") manager.collective_flush();
}

// Rank 1 never comes to the exchange that the others wait in.
void stuck(const Arguments& /*none*/) {
  RANKLAP_SCOPE("main");
  init();
  ranklap::bind_communicator(MPI_COMM_WORLD, "ocean");
  const ranklap::Scope where{rank == 1 ? "write" : "exchange"};
  print("in place");
  if (rank == 1) wait_for_file("go");
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}

// Each pair of ranks has a communicator of its own, and all have the same name.
void pairs(const Arguments& /*none*/) {
  init();
  ranklap::bind_communicator(split(rank / 2), "pair");
  work();
  MPI_Finalize();
}

// The ranks start two more, which have the same name and the same ranks in a world of their own.
void spawn(const Arguments& program) {
  init();
  MPI_Comm others = MPI_COMM_NULL;
  MPI_Comm_get_parent(&others);
  if (others == MPI_COMM_NULL) {
    std::string name = "spawn";
    std::vector<char*> words{name.data(), nullptr};
    MPI_Comm_spawn(program[0].c_str(), words.data(), 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &others,
                   MPI_ERRCODES_IGNORE);
  }
  work();
  MPI_Comm_disconnect(&others);
  MPI_Finalize();
}

void crash(const Arguments& /*none*/) {
  init();
  ranklap::bind_communicator(MPI_COMM_WORLD, "ocean");
  RANKLAP_SCOPE("doomed");
  std::raise(SIGSEGV);
}

// The program has a session and never calls MPI_Init.
void bind_in_session([[maybe_unused]] const Arguments& none) {
#if MPI_VERSION >= 4 || (defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5)
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Group_free(&group);
  ranklap::bind_communicator(comm, "bound");
  ranklap::MpiChannelManager channels{comm, "own"};
  expect(static_cast<bool>(channels.add("runtime-profile")), "the string is valid");
  channels.start();
  work();
  channels.collective_flush();
  MPI_Comm_free(&comm);
  MPI_Session_finalize(&session);
#endif
}

}  // namespace

int main(int argc, char** argv) {
  return run_case({{"component", component},
                   {"late-to-bind", late_to_bind},
                   {"bind-and-wait", bind_and_wait},
                   {"two-communicators", two_communicators},
                   {"components-then-world", components_then_world},
                   {"same-names", same_names},
                   {"skip", skip},
                   {"never-flushed-by-one", never_flushed_by_one},
                   {"late-to-finalize", late_to_finalize},
                   {"random-delays", random_delays},
                   {"many-managers", many_managers},
                   {"give-up", give_up},
                   {"cannot-communicate", cannot_communicate},
                   {"bind-in-session", bind_in_session},
                   {"stuck", stuck},
                   {"pairs", pairs},
                   {"spawn", spawn},
                   {"crash", crash}},
                  argc, argv);
}
