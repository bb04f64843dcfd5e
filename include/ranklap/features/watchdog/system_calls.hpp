// Says which system call a thread is in, or was in when a signal came, and on which file.
#pragma once

#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

#include <ranklap/system/interruptions.hpp>
#include <ranklap/system/own_memory.hpp>
#include <ranklap/system/proc.hpp>

namespace ranklap::detail {

struct SystemCall {
  static constexpr long unknown = -1;

  long number = unknown;
  std::array<std::uint64_t, 4> arguments{};
  bool was_asleep = true;
};

// FileArgument says which argument of a call names its file.
enum class FileArgument { none, descriptor, second_is_path };

struct SystemCallInfo {
  long number;
  const char* name;
  FileArgument file;
  int timeout_argument = -1;  // the one that is 0 if the call only polls
};

// These are the calls in which a thread may stay for long.
// clang-format off
#define RANKLAP_DETAIL_ROW(name, file) {SYS_##name, #name, FileArgument::file}
inline constexpr SystemCallInfo system_call_table[] = {
  RANKLAP_DETAIL_ROW(read, descriptor), RANKLAP_DETAIL_ROW(write, descriptor),
  RANKLAP_DETAIL_ROW(pread64, descriptor), RANKLAP_DETAIL_ROW(pwrite64, descriptor),
  RANKLAP_DETAIL_ROW(readv, descriptor), RANKLAP_DETAIL_ROW(writev, descriptor),
  RANKLAP_DETAIL_ROW(preadv, descriptor), RANKLAP_DETAIL_ROW(pwritev, descriptor),
  RANKLAP_DETAIL_ROW(preadv2, descriptor), RANKLAP_DETAIL_ROW(pwritev2, descriptor),
  RANKLAP_DETAIL_ROW(fsync, descriptor), RANKLAP_DETAIL_ROW(fdatasync, descriptor),
  RANKLAP_DETAIL_ROW(fallocate, descriptor), RANKLAP_DETAIL_ROW(ftruncate, descriptor),
  RANKLAP_DETAIL_ROW(sendfile, descriptor), RANKLAP_DETAIL_ROW(copy_file_range, descriptor),
  RANKLAP_DETAIL_ROW(fcntl, descriptor), RANKLAP_DETAIL_ROW(flock, descriptor),
  RANKLAP_DETAIL_ROW(ioctl, descriptor), RANKLAP_DETAIL_ROW(close, descriptor),
  RANKLAP_DETAIL_ROW(getdents64, descriptor), RANKLAP_DETAIL_ROW(connect, descriptor),
  RANKLAP_DETAIL_ROW(accept, descriptor), RANKLAP_DETAIL_ROW(accept4, descriptor),
  RANKLAP_DETAIL_ROW(sendto, descriptor), RANKLAP_DETAIL_ROW(recvfrom, descriptor),
  RANKLAP_DETAIL_ROW(sendmsg, descriptor), RANKLAP_DETAIL_ROW(recvmsg, descriptor),
  RANKLAP_DETAIL_ROW(openat, second_is_path), RANKLAP_DETAIL_ROW(statx, second_is_path),
  RANKLAP_DETAIL_ROW(unlinkat, second_is_path), RANKLAP_DETAIL_ROW(msync, none),
  RANKLAP_DETAIL_ROW(futex, none), RANKLAP_DETAIL_ROW(nanosleep, none),
  RANKLAP_DETAIL_ROW(clock_nanosleep, none), RANKLAP_DETAIL_ROW(restart_syscall, none),
  RANKLAP_DETAIL_ROW(wait4, none), RANKLAP_DETAIL_ROW(waitid, none),
  RANKLAP_DETAIL_ROW(ppoll, none), RANKLAP_DETAIL_ROW(pselect6, none),
  RANKLAP_DETAIL_ROW(rt_sigsuspend, none), RANKLAP_DETAIL_ROW(rt_sigtimedwait, none),
  RANKLAP_DETAIL_ROW(io_getevents, none), RANKLAP_DETAIL_ROW(sched_yield, none),
  {SYS_epoll_pwait, "epoll_pwait", FileArgument::none, 3},
#ifdef __x86_64__
  RANKLAP_DETAIL_ROW(newfstatat, second_is_path), RANKLAP_DETAIL_ROW(pause, none),
  RANKLAP_DETAIL_ROW(select, none),
  {SYS_poll, "poll", FileArgument::none, 2},
  {SYS_epoll_wait, "epoll_wait", FileArgument::none, 3},
#endif
};
#undef RANKLAP_DETAIL_ROW
// clang-format on

// Returns null for a call that the table lacks.
inline const SystemCallInfo* info_of(const SystemCall& call) {
  for (const SystemCallInfo& info : system_call_table) {
    if (info.number == call.number) return &info;
  }
  return nullptr;
}

// SleepingThread says where a thread sleeps, from /proc/self/task/TID/syscall.
struct SleepingThread {
  std::optional<SystemCall> call;  // empty if the thread waits for a page of memory
  std::uint64_t sp = 0;
  std::uint64_t pc = 0;
};

// Returns nothing if the line says "running".
inline std::optional<SleepingThread> parse_sleeping_thread(std::string_view line) {
  const std::vector<std::string_view> words = split(trimmed(line), ' ');
  if (words.size() < 3) return std::nullopt;
  SleepingThread thread{std::nullopt, leading_number(words[words.size() - 2], 16),
                        leading_number(words.back(), 16)};
  if (words.size() < 9) return thread;
  thread.call = SystemCall{parse_integer(words[0]).value_or(SystemCall::unknown)};
  for (std::size_t i = 0; i < thread.call->arguments.size(); ++i)
    thread.call->arguments[i] = leading_number(words[i + 1], 16);
  return thread;
}

// Returns the call that a signal has interrupted, or has come at the end of. The kernel leaves the
// program counter on the call's instruction if it will restart the call, and after it otherwise.
inline std::optional<SystemCall> interrupted_call([[maybe_unused]] const Registers& registers,
                                                  [[maybe_unused]] const OwnMemory& memory) {
  SystemCall call;
  bool restarts = false;
  std::int64_t result = 0;
#if defined(__x86_64__)
  // The instruction has two bytes, and leaves the address after it in rcx.
  const std::uint64_t end = registers[2];
  std::array<char, 18> bytes{};
  restarts = end == registers.back() + 2;
  if (!restarts && end != registers.back()) return std::nullopt;
  memory.read(bytes.data(), bytes.size(), end - bytes.size());
  const std::string_view code{bytes.data(), bytes.size()};
  if (code.substr(16) != "\x0f\x05") return std::nullopt;
  result = static_cast<std::int64_t>(registers[0]);
  call.arguments = {registers[5], registers[4], registers[1], registers[10]};
  // The result has replaced the call's number, but the C library loads that just before the call.
  if (restarts) {
    call.number = result;
  } else if (code.substr(14, 2) == "\x31\xc0") {  // xor %eax, %eax
    call.number = 0;
  } else if (const std::size_t load = code.rfind('\xb8', 11); load != std::string_view::npos) {
    std::int32_t number = 0;  // mov $number, %eax
    std::memcpy(&number, &code[load + 1], sizeof(number));
    if (number >= 0 && number < 1024) call.number = number;
  }
#elif defined(__aarch64__)
  constexpr std::uint32_t svc = 0xd4000001;
  std::array<std::uint32_t, 2> code{};
  memory.read(code.data(), sizeof(code), registers.back() - 4);
  restarts = code[1] == svc;
  if (!restarts && code[0] != svc) return std::nullopt;
  result = static_cast<std::int64_t>(registers[0]);
  call.number = static_cast<long>(registers[8]);
  // Unless the call restarts, its result has replaced its first argument.
  call.arguments = {restarts ? registers[0] : UINT64_MAX, registers[1], registers[2], registers[3]};
#else
  return std::nullopt;
#endif
  const SystemCallInfo* const info = info_of(call);
  const bool only_polls =
      info != nullptr && info->timeout_argument >= 0 &&
      static_cast<int>(call.arguments[static_cast<std::size_t>(info->timeout_argument)]) == 0;
  const bool is_cut_short = call.number == SYS_write && result >= 0 &&
                            static_cast<std::uint64_t>(result) < call.arguments[2];
  // On a busy host, a sleep that has ended waits for a core, and a signal then finds it complete.
  const bool is_sleep = call.number == SYS_nanosleep || call.number == SYS_clock_nanosleep;
  call.was_asleep = !only_polls && (restarts || result == -EINTR || is_cut_short || is_sleep);
  if (info == nullptr && !call.was_asleep) return std::nullopt;
  return call;
}

}  // namespace ranklap::detail
