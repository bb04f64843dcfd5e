// Reads and writes small files in a folder that several hosts may share.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/base/units.hpp>
#include <ranklap/system/files.hpp>
#include <ranklap/system/time.hpp>

namespace ranklap::detail {

// Writes a file so that it appears whole or not at all.
inline Errno write_file(const std::string& path, std::string_view text) {
  FileWriter file{path, IfExists::overwrite};
  file.write(text);
  return file.finish();
}

// Lists a folder. Opening the folder also makes NFS drop what it has cached of it.
inline std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  visit_names_in(open_folder(folder), [&](std::string_view name) {
    names.emplace_back(name);
    return true;
  });
  return names;
}

// SharedFiles has every operation that a roll call and a flush through a folder make on the file
// system, and their clock. A test replaces them to count the load of many thousands of ranks.
class SharedFiles {
 public:
  SharedFiles() = default;
  SharedFiles(const SharedFiles&) = delete;
  SharedFiles& operator=(const SharedFiles&) = delete;
  virtual ~SharedFiles() = default;

  virtual Nanoseconds now() { return steady_ns(); }
  virtual std::vector<std::string> list(const std::string& folder) { return names_in(folder); }
  virtual std::optional<std::string> read(const std::string& path) { return file_contents(path); }
  virtual Errno write(const std::string& path, std::string_view text) {
    return write_file(path, text);
  }

  // Removes a file or an empty folder.
  virtual void remove(const std::string& path) { std::remove(path.c_str()); }

  // Makes a symbolic link, which appears whole and only once on any file system.
  virtual Errno make_link(const std::string& path, const std::string& text) {
    const auto make = [&] { return ::symlink(text.c_str(), path.c_str()) == 0 ? 0 : errno; };
    if (const Errno error = make(); error != ENOENT) return error;
    make_folders(folder_of(path));
    return make();
  }

  // Returns an empty text if there is no such link.
  virtual std::string read_link(const std::string& path) {
    open_folder(folder_of(path)).close();  // This makes NFS drop its cache.
    std::array<char, 32> text{};
    const ssize_t size = ::readlink(path.c_str(), text.data(), text.size());
    return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
  }
};

// A FolderTree spreads the ranks of a job over nested folders, so that none has more than `width`
// ranks or subfolders. A group of level 1 is `width` ranks, and one of each higher level is `width`
// groups of the level below. The group of all ranks has the root folder.
class FolderTree {
 public:
  static constexpr int width = 64;

  FolderTree(std::string root, int ranks) : root_(std::move(root)), ranks_(ranks) {
    while (ranks_in_group(top_) < ranks) ++top_;
  }

  int top_level() const { return top_; }

  // A group of level 0 is one rank.
  static std::int64_t ranks_in_group(int level) {
    return level == 0 ? 1 : width * ranks_in_group(level - 1);
  }

  // Returns the rank after the last of the group that begins with `first`.
  int end_of_group(int level, int first) const {
    return static_cast<int>(std::min<std::int64_t>(first + ranks_in_group(level), ranks_));
  }

  static int first_of_group(int level, int rank) {
    return static_cast<int>(rank - rank % ranks_in_group(level));
  }

  // Returns the name, within its parent's folder, of the group of that level that has the rank.
  static std::string name_of_group(int level, int rank) {
    return concat({level == 0 ? "" : "from-", first_of_group(level, rank)});
  }

  std::string path_of_group(int level, int rank) const {
    if (level == top_) return root_;
    return path_in(path_of_group(level + 1, rank), name_of_group(level, rank));
  }

 private:
  std::string root_;
  int ranks_;
  int top_ = 1;
};

}  // namespace ranklap::detail
