// Finds out whether a file system answers. A call to one that does not cannot be given up, so
// another thread asks first, and it alone is left waiting.
#pragma once

#include <sys/statfs.h>
#include <sys/syscall.h>

#include <atomic>
#include <csignal>
#include <memory>
#include <string>

#include <ranklap/system/files.hpp>
#include <ranklap/system/threads.hpp>

namespace ranklap::detail {

// The question is statfs, which goes to the server and makes no file.
class FileSystemQuestion {
 public:
  static bool is_answered_for(const std::string& path) {
    if (is_own_thread()) return true;  // The program waits for such a thread only with a deadline.
    auto question = std::make_unique<FileSystemQuestion>();
    question->folder_ = question->rest_ = folder_of(path);
    // A parallel file system may take a minute to recover. The program waits that long only once.
    Nanoseconds longest = 120'000'000'000;
    for (const FileSystemQuestion* old = given_up_; old != nullptr; old = old->earlier_) {
      if (old->is_answered_) continue;
      if (old->folder_ == question->folder_) return false;
      longest = 2'000'000'000;
    }
    pthread_t thread{};
    if (!start_thread(thread, run, question.get()) || join_within(thread, longest)) return true;
    pthread_detach(thread);
    FileSystemQuestion* const kept = question.release();
    while (!given_up_.compare_exchange_weak(kept->earlier_, kept)) {
    }
    return false;
  }

 private:
  // ranklap's threads block every signal, even a fault's.
  static bool is_own_thread() noexcept {
    sigset_t blocked{};
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    return sigismember(&blocked, SIGSEGV) == 1 && ::syscall(SYS_gettid) != ::getpid();
  }

  // It allocates nothing, since the C library would reserve 64 MiB for this thread's heap.
  static void* run(void* argument) {
    auto& self = *static_cast<FileSystemQuestion*>(argument);
    struct statfs status {};
    while (::statfs(self.rest_.c_str(), &status) != 0 && errno == ENOENT) {
      const std::size_t slash = self.rest_.rfind('/');
      if (slash == std::string::npos) break;
      self.rest_.resize(slash);
    }
    self.is_answered_ = true;
    return nullptr;
  }

  static inline std::atomic<FileSystemQuestion*> given_up_{nullptr};

  std::string folder_;
  std::string rest_;  // It is cut down to the part of the folder that exists.
  std::atomic<bool> is_answered_{false};
  FileSystemQuestion* earlier_ = nullptr;
};

// `path` need not exist, nor its folder.
inline bool file_system_answers(const std::string& path) {
  return FileSystemQuestion::is_answered_for(path);
}

}  // namespace ranklap::detail
