// Writes files so that no reader sees half of one, and no earlier one is lost or laid open.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/system/descriptors.hpp>

namespace ranklap::detail {

inline std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, std::max<std::size_t>(slash, 1));
}

inline std::string path_in(std::string_view folder, std::string_view path) {
  if (starts_with(path, "/") || folder.empty()) return std::string{path};
  return concat({folder, folder.back() == '/' ? "" : "/", path});
}

// It needs no heap.
inline Errno make_folders(const std::string& folder) {
  PathBuffer step;
  if (folder.size() >= step.size()) return ENAMETOOLONG;
  for (std::size_t end = folder.find('/', 1);; end = folder.find('/', end + 1)) {
    step[folder.copy(step.data(), end)] = '\0';
    if (::access(step.data(), F_OK) != 0 && ::mkdir(step.data(), 0777) != 0 && errno != EEXIST) {
      return errno;
    }
    if (end == std::string::npos) return 0;
  }
}

// Returns where a chain of symbolic links ends, whether or not a file is there. The links in /proc
// stand for open descriptors, and are left for the kernel to follow.
inline std::string follow_links(std::string path) {
  PathBuffer buffer;
  for (int hops = 0; hops < 40 && !starts_with(path, "/proc/") && !starts_with(path, "/dev/fd/");
       ++hops) {
    const std::string_view target = link_target(path.c_str(), buffer);
    if (target.empty()) break;
    path = path_in(folder_of(path), target);
  }
  return path;
}

// Returns whether `path`, whose links have been followed, exists and is not a regular file.
inline bool is_special_file(const std::string& path) {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
}

// Returns 0 if a file could be written at `path`, as far as it can tell without leaving anything.
inline Errno check_writable(const std::string& given_path) {
  const std::string path = follow_links(given_path);
  if (path.back() == '/') return EISDIR;
  struct stat status {};
  if (::stat(path.c_str(), &status) == 0) {
    if (S_ISDIR(status.st_mode)) return EISDIR;
    if (is_special_file(path)) return ::access(path.c_str(), W_OK) == 0 ? 0 : errno;
  } else if (errno != ENOENT) {
    return errno;
  }
  std::string folder = folder_of(path);
  while (::access(folder.c_str(), F_OK) != 0 && folder.size() > 1) folder = folder_of(folder);
  std::string probe = path_in(folder, ".ranklap-XXXXXX");
  if (!Descriptor::make_temporary(probe).is_open()) return errno;
  ::unlink(probe.c_str());
  return 0;
}

// A FileStamp identifies one version of a file on any host that sees it. It is 0 for no file.
using FileStamp = std::uint64_t;

inline FileStamp stamp_of(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return 0;
  FileStamp stamp = status.st_ino;
  for (const std::int64_t part : {std::int64_t{status.st_size}, std::int64_t{status.st_mtim.tv_sec},
                                  std::int64_t{status.st_mtim.tv_nsec}}) {
    stamp = stamp * 0x100000001b3U + static_cast<FileStamp>(part);
  }
  return stamp;
}

// Permissions say who may use a file. They pass to the file that takes its place.
class Permissions {
 public:
  // Returns nothing if there is no file.
  static std::optional<Permissions> of(const std::string& path) {
    Permissions found;
    if (::stat(path.c_str(), &found.status_) != 0) return std::nullopt;
    std::string& list = found.access_list_;
    for (int pass = 0; pass < 2; ++pass) {  // The first pass gets the size.
      const ssize_t size = ::getxattr(path.c_str(), access_list_name, list.data(), list.size());
      list.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
    }
    return found;
  }

  bool are_of_this_user() const { return status_.st_uid == ::geteuid(); }

  // Only its owner may have access to `file` so far. No step gives more than the last one does.
  void give_to(int file) const {
    const bool has_group = ::fchown(file, status_.st_uid, status_.st_gid) == 0 ||
                           ::fchown(file, static_cast<uid_t>(-1), status_.st_gid) == 0;
    ::fremovexattr(file, access_list_name);  // The folder may have passed one on.
    mode_t mode = status_.st_mode & 0777;
    if (!access_list_.empty()) {
      if (!has_group ||
          ::fsetxattr(file, access_list_name, access_list_.data(), access_list_.size(), 0) != 0)
        mode &= 0700;
    } else if (!has_group) {
      // The members of both groups change their class, so each gets only what both classes had.
      const mode_t of_both = mode & (mode >> 3U) & 07;
      mode = (mode & 0700) | (of_both << 3U) | of_both;
    }
    ::fchmod(file, mode);
  }

 private:
  static constexpr const char* access_list_name = "system.posix_acl_access";

  struct stat status_ {};
  std::string access_list_;
};

enum class IfExists { keep_as_backup, overwrite, append };

// A FileWriter writes one file. Nothing appears at its path until finish() succeeds.
class FileWriter {
 public:
  FileWriter(const std::string& path, IfExists mode, Readers readers = Readers::anyone)
      : path_(follow_links(path)), mode_(mode), readers_(readers) {
    error_ = make_folders(folder_of(path_));
    if (error_ != 0) return;
    if (mode == IfExists::append || is_special_file(path_)) {
      open_to_append(path_, O_CREAT);
    } else {
      if (readers == Readers::anyone) inherit_permissions();
      open_temporary();
    }
    if (!file_.is_open()) error_ = errno;
  }
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;
  ~FileWriter() {
    file_.close();
    if (!temporary_.empty()) ::unlink(temporary_.c_str());
  }

  // After an error this does nothing more, and finish() returns that error.
  void write(std::string_view data) {
    if (error_ != 0) return;
    // The program may have closed the descriptor since the last write.
    if (!file_.is_open()) open_to_append(temporary_.empty() ? path_ : temporary_, 0);
    const off_t size_before = ::lseek(file_.number(), 0, SEEK_END);
    error_ = file_.write(data);
    // If an append fails, the part of it that was written is taken off again.
    if (error_ != 0 && temporary_.empty() && size_before >= 0) {
      [[maybe_unused]] const int result = ::ftruncate(file_.number(), size_before);
    }
  }

  // A file at the path whose stamp is among `own` is an earlier version of this one, and is
  // replaced with no backup.
  Errno finish(const std::vector<FileStamp>& own = {}) {
    if (inherited_ && error_ == 0) {
      write("");  // This opens the file again if need be.
      inherited_->give_to(file_.number());
    }
    if (const Errno error = file_.close(); error != EBADF && error_ == 0) error_ = error;
    if (error_ != 0 || temporary_.empty()) return error_;
    stamp_ = stamp_of(temporary_);
    if (mode_ == IfExists::overwrite) return move_into_place();
    const auto is_own = [&](const std::string& file) {
      return std::find(own.begin(), own.end(), stamp_of(file)) != own.end();
    };
    if (is_own(path_)) {
      // A swap shows whether another writer came in between, but not all file systems support it.
      if (::renameat2(AT_FDCWD, temporary_.c_str(), AT_FDCWD, path_.c_str(), RENAME_EXCHANGE) != 0)
        return move_into_place();
      return is_own(temporary_) ? 0 : move_to_backup(std::exchange(temporary_, {}));
    }
    // Unlike rename, link never replaces what another writer has just put there.
    while (::link(temporary_.c_str(), path_.c_str()) != 0) {
      const bool supports_hard_links = errno == EEXIST;
      if (const Errno error = move_to_backup(path_); error != 0) return error;
      if (!supports_hard_links) return move_into_place();
    }
    return 0;
  }

  FileStamp stamp() const { return stamp_; }

 private:
  // Another user's file that is only moved aside has no say in who reads this one.
  void inherit_permissions() {
    inherited_ = Permissions::of(path_);
    if (inherited_ && mode_ != IfExists::overwrite && !inherited_->are_of_this_user())
      inherited_.reset();
    if (inherited_) readers_ = Readers::owner;
  }

  // Without O_NONBLOCK, a pipe that nobody reads would hang the job.
  void open_to_append(const std::string& path, int flags) {
    file_ = Descriptor::open(path.c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | flags, readers_);
  }

  void open_temporary() {
    for (unsigned attempt = 0;; ++attempt) {
      const std::string name =
          path_in(folder_of(path_), concat({".ranklap-", ::getpid(), "-", attempt, ".tmp"}));
      open_to_append(name, O_CREAT | O_EXCL);
      if (file_.is_open()) {
        temporary_ = name;
        return;
      }
      // A rank that tidies up may have removed the folder since it was made.
      const bool folder_removed = errno == ENOENT && attempt < 8;
      if (folder_removed) make_folders(folder_of(path_));
      if (!folder_removed && errno != EEXIST) return;
    }
  }

  Errno move_into_place() {
    if (std::rename(temporary_.c_str(), path_.c_str()) != 0) return errno;
    temporary_.clear();
    return 0;
  }

  Errno move_to_backup(const std::string& file) {
    for (unsigned number = 1; ::access(file.c_str(), F_OK) == 0; ++number) {
      // Creating the name reserves it against other writers.
      const std::string backup = concat({path_, ".~", number, "~"});
      const Errno reserving = create_new_file(backup);
      if (reserving == EEXIST) continue;
      if (reserving != 0) return reserving;
      const Errno error = std::rename(file.c_str(), backup.c_str()) == 0 ? 0 : errno;
      if (error != 0) ::unlink(backup.c_str());
      return error == ENOENT ? 0 : error;
    }
    return 0;
  }

  std::string path_;
  IfExists mode_;
  Readers readers_;
  std::optional<Permissions> inherited_;
  std::string temporary_;
  Descriptor file_;
  Errno error_ = 0;
  FileStamp stamp_ = 0;
};

}  // namespace ranklap::detail
