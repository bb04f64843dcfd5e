// Reads and writes small files in a folder that several hosts may share.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/base/units.hpp>
#include <ranklap/system/files.hpp>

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
  DIR* open = ::opendir(folder.c_str());
  if (open == nullptr) return names;
  while (const dirent* entry = ::readdir(open)) names.emplace_back(entry->d_name);
  ::closedir(open);
  return names;
}

// Returns the shortest time between two polls of the folder. It grows with the number of ranks, to
// spare the file system.
inline Nanoseconds polling_interval(int ranks) { return Nanoseconds{1'000'000} * (1 + ranks / 64); }

}  // namespace ranklap::detail
