// Reads the first or the last bytes of a file.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>

#include <ranklap/system/descriptors.hpp>

namespace ranklap::detail {

// Returns up to `most` bytes from `offset` on. A file that cannot be read gives none.
inline std::string read_file_part(const std::string& path, off_t offset, std::size_t most) {
  std::string bytes;
  const Descriptor file = Descriptor::open(path.c_str(), O_RDONLY | O_NONBLOCK);
  std::array<char, 4096> piece{};
  while (bytes.size() < most) {
    const ssize_t size =
        ::pread(file.number(), piece.data(), std::min(piece.size(), most - bytes.size()),
                offset + static_cast<off_t>(bytes.size()));
    if (size <= 0) break;
    bytes.append(piece.data(), static_cast<std::size_t>(size));
  }
  return bytes;
}

inline std::string start_of_file(const std::string& path, std::size_t most) {
  return read_file_part(path, 0, most);
}

inline std::string end_of_file(const std::string& path, std::size_t most) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return read_file_part(path, std::max<off_t>(status.st_size - static_cast<off_t>(most), 0), most);
}

}  // namespace ranklap::detail
