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
  std::map<int, std::uint64_t> registers;  // These are the other known ones, by DWARF number.
  // Each pair is a distance above `sp`, in rising order, and the word there. Only words that point
  // to code or further up the stack are kept, since unwinding reads no others.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> words;
  // For an open region's place in Stack::frames, this is the address of its annotation's static
  // record. The symbol there names the function that the region lies in.
  std::map<int, std::uint64_t> sites;
  bool is_cut = false;      // A limit kept the outer part of the stack from being saved.
  bool in_handler = false;  // The innermost frames are those of a signal handler.
};

// The process knows that its main thread and every thread with regions are the program's. The
// command tells the others apart by the library that started them. ranklap's own are not saved.
enum class ThreadOwner { unknown, program, mpi };

// A blocked thread is asleep in the kernel. A running one is on a core or waiting for one.
enum class ThreadStatus { unknown, running, blocked };

// For a thread that is handling a signal, this describes what the signal interrupted.
struct ThreadActivity {
  int id = 0;  // This is Linux's thread id. The main thread's equals the process id.
  std::string name;
  std::optional<int> lane;  // This is Stack::thread, if the thread has recorded regions.
  ThreadOwner owner = ThreadOwner::unknown;
  ThreadStatus status = ThreadStatus::unknown;
  std::string signal;           // This is the signal that the thread received, such as "SIGSEGV".
  std::string system_call;      // An example is "pwrite64". It is empty outside a system call.
  std::string kernel_function;  // This is where in the kernel a blocked thread sleeps.
  std::string file;             // This is the call's file: a path, "pipe:[123]" or "socket:[123]".
  bool is_regular_file = false;
  bool has_timeout = false;  // It waits on a futex, and will wake by itself.
  Nanoseconds cpu_ns = 0;    // This is the CPU time that it used during ProcessState::interval_ns.
  std::optional<RawStack> stack;
  std::string why_no_stack;

  // The command fills these two in from the native stack. Either may stay empty.
  std::string place;     // This is the program's innermost frame: "write_restart (io.f90:16)".
  std::string mpi_call;  // This is the MPI function that the thread is in, watched or not.
};

// This is a regular file that was read or written during ProcessState::interval_ns.
struct FileActivity {
  std::string path;
  bool is_written = false;
  std::int64_t bytes = 0;  // It is 0 if the file was in use, but the amount cannot be told.
};

// This says whether a rank is in ranklap's own set-up, and whether comm= or a call asked for it.
enum class SetUp { none, option, call };

struct ProcessState {
  std::string host;
  int pid = 0;
  std::string machine;       // This is "x86_64" or "aarch64".
  Nanoseconds stall_ns = 0;  // This is the option stall.
  // Unless the rank makes progress or ends, it saves again within this time. 0 promises nothing.
  Nanoseconds next_save_ns = 0;
  SetUp set_up = SetUp::none;

  // The amounts below cover this time before the save, and leave out ranklap's own threads.
  Nanoseconds interval_ns = 0;
  Nanoseconds cpu_ns = 0;
  // These two rise when a call returns. They include pipes and sockets, and so MPI's traffic.
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
  // These two count only what comes from storage or is bound for it, and also rise during a call.
  std::int64_t storage_bytes_read = 0;
  std::int64_t storage_bytes_written = 0;
  std::vector<FileActivity> files;  // The file with the most bytes comes first.

  std::vector<ThreadActivity> threads;  // The main thread comes first.
  std::vector<LoadedModule> modules;    // These are the ones that the stacks point into.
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

// These arrays are indexed by SetUp, ThreadOwner and ThreadStatus.
inline constexpr std::array<std::string_view, 3> set_up_names = {"", "option", "call"};
inline constexpr std::array<std::string_view, 3> thread_owner_names = {"unknown", "program", "mpi"};
inline constexpr std::array<std::string_view, 3> thread_status_names = {"unknown", "running",
                                                                        "blocked"};

}  // namespace detail
}  // namespace ranklap
