// A ProcessState says what a process and each of its threads were doing when the watchdog saved.
// docs/profile-format.md describes the fields, under "process".
#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/profile/spread.hpp>

namespace ranklap {
inline namespace RANKLAP_DETAIL_ABI {

// A LoadedModule is an executable or a shared library, and its place in the process's memory.
struct LoadedModule {
  std::string path;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  // The build id, in hexadecimal, tells a rebuilt file from the one that ran. Without one, the
  // file's size and modification time do.
  std::string build_id{};
  std::int64_t size = 0;
  std::int64_t modified_unix_ns = 0;
};

// A RawStack is what the command needs to unwind a thread's native stack.
struct RawStack {
  std::uint64_t pc = 0;
  std::uint64_t sp = 0;
  std::map<int, std::uint64_t> registers;  // the other known ones, by DWARF number
  // Each pair is a distance above `sp`, in rising order, and the word there. Only words that point
  // to code or further up the stack are kept, since unwinding reads no others.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> words;
  // For an open region's place in Stack::frames, the address of its annotation's static
  // record. The symbol there names the function that the region lies in.
  std::map<int, std::uint64_t> sites;
  bool is_cut = false;      // a limit left out the outer part
  bool in_handler = false;  // the innermost frames are a signal handler's
};

// The process knows that its main thread and every thread with regions are the program's. The
// command tells the others apart by the library that started them. ranklap's own are not saved.
// A `runtime` thread is a driver's own, or an OpenMP worker that waits for its team.
enum class ThreadOwner { unknown, program, mpi, runtime };

// `openmp_team` is a wait at a barrier or for work, and `openmp` any other wait in OpenMP.
enum class RuntimeWait { none, openmp, openmp_team, gpu };

// A blocked thread is asleep in the kernel. A running one is on a core or waiting for one.
enum class ThreadStatus { unknown, running, blocked };

// For a thread that is handling a signal, this describes what the signal interrupted.
struct ThreadActivity {
  int id = 0;  // Linux's; the main thread's equals the process id
  std::string name;
  std::optional<int> lane;  // Stack::thread, if it has recorded regions
  ThreadOwner owner = ThreadOwner::unknown;
  ThreadStatus status = ThreadStatus::unknown;
  std::string signal;           // the one it is handling, such as "SIGSEGV"
  std::string system_call;      // such as "pwrite64"; empty outside one
  std::string kernel_function;  // where a blocked thread sleeps
  std::string file;             // the call's: a path, "pipe:[123]" or "socket:[123]"
  bool is_regular_file = false;
  bool has_timeout = false;  // it waits on a futex, and will wake by itself
  Nanoseconds cpu_ns = 0;    // during ProcessState::interval_ns
  std::optional<RawStack> stack;
  std::string why_no_stack;

  // The command fills these in from the native stack. The texts may stay empty.
  std::string place;     // the program's innermost frame: "write_restart (io.f90:16)"
  std::string mpi_call;  // the MPI function that it is in, watched or not
  RuntimeWait waits_in = RuntimeWait::none;
  bool is_openmp_worker = false;
};

// A regular file that was read or written during ProcessState::interval_ns.
struct FileActivity {
  std::string path;
  bool is_written = false;
  std::int64_t bytes = 0;  // 0 if the amount cannot be told
};

// Of the limits of the process's cgroups and of its host, this has the one with the least room
// left.
struct ProcessMemory {
  std::int64_t resident_bytes = 0;
  std::int64_t growth_bytes = 0;  // during ProcessState::interval_ns
  std::int64_t limit_bytes = 0;   // 0 if unknown
  std::int64_t used_bytes = 0;    // by all processes under that limit, less the cache of files
  bool is_cgroup_limit = false;
};

// A process that the rank has started, directly or not.
struct ChildProcess {
  int pid = 0;
  std::string name;
  bool is_running = false;
};

// Says whether a rank is in ranklap's own set-up, and whether comm= or a call asked for it.
enum class SetUp { none, option, call };

// Where a death stands among the job's, with the likeliest cause of the others first.
enum class DeathOrder {
  first,
  unknown,       // the job's folder could not be written
  later,         // another rank had failed
  outside_mpi,   // an exit with a status other than 0, before MPI_Init or after MPI_Finalize
  after_signal,  // the rank had been asked to end, as by SIGTERM
};

struct Death {
  std::string cause;  // follows the rank's name, as in "called MPI_Abort with code 3"
  DeathOrder order = DeathOrder::unknown;
  int thread_id = 0;
  // Ranks leave MPI_Init together, whatever their clocks say. Without it, this counts from 1970.
  Nanoseconds since_mpi_init_ns = 0;
};

// What the rank did after a save. It adds this to the file later.
enum class SaveOutcome { unknown, resumed, finished };

struct ProcessState {
  SaveOutcome outcome = SaveOutcome::unknown;
  std::string host;
  int pid = 0;
  std::string machine;       // "x86_64" or "aarch64"
  Nanoseconds stall_ns = 0;  // the option stall
  // Unless the rank makes progress or ends, it saves again within this time. 0 promises nothing.
  Nanoseconds next_save_ns = 0;
  SetUp set_up = SetUp::none;
  Nanoseconds longest_idle_ns = 0;  // of the pauses that it has come out of, after MPI_Init
  std::optional<ProcessMemory> memory;
  std::optional<Death> death;

  // The amounts below cover this time before the save, and leave out ranklap's own threads.
  Nanoseconds interval_ns = 0;
  Nanoseconds cpu_ns = 0;
  // These two rise when a call returns. They include pipes and sockets, and so MPI's traffic.
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
  // These two count only what comes from storage or is bound for it, and also rise during a call.
  std::int64_t storage_bytes_read = 0;
  std::int64_t storage_bytes_written = 0;
  std::vector<FileActivity> files;    // most bytes first
  std::optional<ChildProcess> child;  // one that runs, if any does

  std::vector<ThreadActivity> threads;  // the main thread first
  std::vector<LoadedModule> modules;    // those that the stacks point into
};

}  // namespace RANKLAP_DETAIL_ABI

namespace detail {

using Address = std::uint64_t;

// Addresses are written as text, since many readers of JSON round numbers above 2^53.
inline std::string hexadecimal(Address address) {
  std::array<char, 16> digits{};
  return {digits.data(),
          std::to_chars(digits.data(), digits.data() + digits.size(), address, 16).ptr};
}

inline constexpr std::array<std::string_view, 5> death_order_names = {
    "first", "unknown", "later", "outside_mpi", "after_signal"};
inline constexpr std::array<std::string_view, 2> limit_names = {"host", "cgroup"};
inline constexpr std::array<std::string_view, 3> outcome_names = {"", "resumed", "finished"};
inline constexpr std::array<std::string_view, 3> set_up_names = {"", "option", "call"};
inline constexpr std::array<std::string_view, 4> thread_owner_names = {"unknown", "program", "mpi",
                                                                       "runtime"};
inline constexpr std::array<std::string_view, 3> thread_status_names = {"unknown", "running",
                                                                        "blocked"};

template <class Field>
void list_fields(const Field& field, Type<LoadedModule>) {
  field(&LoadedModule::path, {"path", as::required});
  field(&LoadedModule::start, {"start", as::required | as::hex});
  field(&LoadedModule::end, {"end", as::required | as::hex});
  field(&LoadedModule::build_id, {"build_id", as::sparse});
  field(&LoadedModule::size, {"size", as::sparse});
  field(&LoadedModule::modified_unix_ns, {"modified_unix_ns", as::with_previous | as::any_sign});
}

template <class Field>
void list_fields(const Field& field, Type<RawStack>) {
  field(&RawStack::pc, {"pc", as::required | as::hex});
  field(&RawStack::sp, {"sp", as::required | as::hex});
  field(&RawStack::is_cut, {"cut", as::sparse});
  field(&RawStack::in_handler, {"in_handler", as::sparse});
  field(&RawStack::registers, {"registers", as::sparse});
  field(&RawStack::sites, {"sites", as::sparse});
  field(&RawStack::words, {"words", as::required});
}

template <class Field>
void list_fields(const Field& field, Type<ThreadActivity>) {
  field(&ThreadActivity::id, {"id", as::required | as::id});
  field(&ThreadActivity::name, {"name"});
  field(&ThreadActivity::lane, {"thread"});
  field(&ThreadActivity::owner, {"owner", 0, thread_owner_names});
  field(&ThreadActivity::status, {"status", 0, thread_status_names});
  field(&ThreadActivity::signal, {"signal", as::sparse});
  field(&ThreadActivity::system_call, {"system_call", as::sparse});
  field(&ThreadActivity::kernel_function, {"kernel_function", as::sparse});
  field(&ThreadActivity::file, {"file", as::sparse});
  field(&ThreadActivity::is_regular_file, {"regular_file", as::with_previous});
  field(&ThreadActivity::has_timeout, {"has_timeout", as::sparse});
  field(&ThreadActivity::cpu_ns, {"cpu_ns"});
  field(&ThreadActivity::why_no_stack, {"why_no_stack", as::sparse});
  field(&ThreadActivity::stack, {"stack"});
}

template <class Field>
void list_fields(const Field& field, Type<FileActivity>) {
  field(&FileActivity::path, {"path", as::required});
  field(&FileActivity::is_written, {"written"});
  field(&FileActivity::bytes, {"bytes"});
}

template <class Field>
void list_fields(const Field& field, Type<Death>) {
  field(&Death::cause, {"cause", as::required});
  field(&Death::order, {"order", 0, death_order_names});
  field(&Death::thread_id, {"thread_id", as::id});
  field(&Death::since_mpi_init_ns, {"since_mpi_init_ns", as::any_sign});
}

template <class Field>
void list_fields(const Field& field, Type<ProcessMemory>) {
  field(&ProcessMemory::resident_bytes, {"resident_bytes"});
  field(&ProcessMemory::growth_bytes, {"growth_bytes", as::any_sign});
  field(&ProcessMemory::limit_bytes, {"limit_bytes", as::sparse});
  field(&ProcessMemory::used_bytes, {"used_bytes", as::with_previous});
  field(&ProcessMemory::is_cgroup_limit, {"limit_of", as::with_previous, limit_names});
}

template <class Field>
void list_fields(const Field& field, Type<ChildProcess>) {
  field(&ChildProcess::pid, {"pid", as::required | as::id});
  field(&ChildProcess::name, {"name"});
  field(&ChildProcess::is_running, {"running"});
}

template <class Field>
void list_fields(const Field& field, Type<ProcessState>) {
  field(&ProcessState::outcome, {"outcome", as::sparse, outcome_names});
  field(&ProcessState::host, {"host"});
  field(&ProcessState::pid, {"pid", as::required | as::id});
  field(&ProcessState::machine, {"machine"});
  field(&ProcessState::stall_ns, {"stall_ns"});
  field(&ProcessState::next_save_ns, {"next_save_ns"});
  field(&ProcessState::set_up, {"set_up", as::sparse, set_up_names});
  field(&ProcessState::death, {"death"});
  field(&ProcessState::longest_idle_ns, {"longest_idle_ns", as::sparse});
  field(&ProcessState::memory, {"memory", as::line});
  field(&ProcessState::interval_ns, {"interval_ns"});
  field(&ProcessState::cpu_ns, {"cpu_ns"});
  field(&ProcessState::bytes_read, {"bytes_read"});
  field(&ProcessState::bytes_written, {"bytes_written"});
  field(&ProcessState::storage_bytes_read, {"storage_bytes_read"});
  field(&ProcessState::storage_bytes_written, {"storage_bytes_written"});
  field(&ProcessState::files, {"files", as::line});
  field(&ProcessState::child, {"child"});
  field(&ProcessState::threads, {"threads", as::line | as::lines});
  field(&ProcessState::modules, {"modules", as::line | as::lines});
}

}  // namespace detail
}  // namespace ranklap
