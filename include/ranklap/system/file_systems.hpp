// Finds out whether a file system answers. A call to one that does not cannot be given up, so
// another thread asks first, and it alone is left waiting.
#pragma once

#include <sys/statfs.h>

#include <atomic>
#include <csignal>
#include <memory>
#include <string>

#include <ranklap/system/files.hpp>
#include <ranklap/system/threads.hpp>

namespace ranklap::detail {

// The question is statfs, which goes to the server and makes no file.
struct FileSystemQuestion {
  // It allocates nothing, since the C library would reserve 64 MiB for this thread's heap.
  static void* ask(void* argument) {
    auto& self = *static_cast<FileSystemQuestion*>(argument);
    struct statfs status {};
    while (::statfs(self.existing_part.c_str(), &status) != 0 && errno == ENOENT) {
      const std::size_t slash = self.existing_part.rfind('/');
      if (slash == std::string::npos) break;
      self.existing_part.resize(slash);
    }
    self.is_answered = true;
    return nullptr;
  }

  std::string folder;
  std::string existing_part;
  std::atomic<bool> is_answered{false};
  FileSystemQuestion* earlier = nullptr;
};

// `path` need not exist, nor its folder.
inline bool file_system_answers(const std::string& path) {
  // ranklap's threads block even a fault's signal. The program waits for them only with a deadline.
  if (has_signal(blocked_on_this_thread(), SIGSEGV) && !is_main_thread()) return true;
  static std::atomic<FileSystemQuestion*> given_up{nullptr};
  auto question = std::make_unique<FileSystemQuestion>();
  question->folder = question->existing_part = folder_of(path);
  // A parallel file system may take a minute to recover. The program waits that long only once.
  Nanoseconds longest = 120'000'000'000;
  for (const FileSystemQuestion* old = given_up; old != nullptr; old = old->earlier) {
    if (old->is_answered) continue;
    if (old->folder == question->folder) return false;
    longest = 2'000'000'000;
  }
  pthread_t thread{};
  if (!start_thread(thread, FileSystemQuestion::ask, question.get()) ||
      join_within(thread, longest))
    return true;
  pthread_detach(thread);
  FileSystemQuestion* const kept = question.release();
  while (!given_up.compare_exchange_weak(kept->earlier, kept)) {
  }
  return false;
}

}  // namespace ranklap::detail
