#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <map>
#include <random>
#include <string>
#include <vector>

#include <ranklap/system/memory_maps.hpp>

namespace ranklap::detail {

TEST_CASE("every mapped file is read back, whatever its name and however long its path") {
  struct Mapped {
    std::string path;
    bool is_readable;
    bool is_deleted;
    bool is_seen;
  };
  std::mt19937 random{21};
  std::string folder = "/tmp/ranklap-maps-XXXXXX";
  REQUIRE(mkdtemp(folder.data()) != nullptr);
  const std::string top = folder;
  std::vector<int> folders{open(top.c_str(), O_RDONLY)};
  std::vector<std::string> names;
  std::map<std::uint64_t, Mapped> mapped;
  // Each folder lies in the last, until the paths are twice as long as the reader's buffer.
  while (folder.size() < 2 * sizeof(MapsBuffer)) {
    const int file = openat(folders.back(), "a [b]-c", O_RDWR | O_CREAT, 0600);
    const bool is_readable = random() % 2 == 0;
    const bool is_deleted = random() % 2 == 0;
    void* const start = mmap(nullptr, 1, is_readable ? PROT_READ : PROT_NONE, MAP_PRIVATE, file, 0);
    REQUIRE(start != MAP_FAILED);
    close(file);
    if (is_deleted) unlinkat(folders.back(), "a [b]-c", 0);
    mapped[reinterpret_cast<std::uintptr_t>(start)] = {folder + "/a [b]-c", is_readable, is_deleted,
                                                       false};
    std::string& name = names.emplace_back(3 + random() % 200, ' ');
    for (char& letter : name) letter = "0f- [(x"[random() % 7];
    REQUIRE(mkdirat(folders.back(), name.c_str(), 0700) == 0);
    folders.push_back(openat(folders.back(), name.c_str(), O_RDONLY));
    folder += "/" + name;
  }

  MapsBuffer buffer;
  std::uint64_t last_end = 0;
  bool has_own_code = false;
  const auto own_code = reinterpret_cast<std::uintptr_t>(&parse_mapping);
  visit_mappings(buffer, [&](const MemoryMapping& mapping) {
    CHECK((last_end <= mapping.start && mapping.start < mapping.end));
    last_end = mapping.end;
    if (mapping.start <= own_code && own_code < mapping.end) has_own_code = mapping.is_code;
    const auto found = mapped.find(mapping.start);
    if (found == mapped.end()) return true;
    Mapped& file = found->second;
    file.is_seen = true;
    CHECK((mapping.is_readable == file.is_readable && !mapping.is_code && mapping.inode != 0));
    const std::size_t compared = file.path.size() < PATH_MAX ? std::string::npos : PATH_MAX;
    CHECK(std::string{mapping.path.substr(0, compared)} == file.path.substr(0, compared));
    if (file.path.size() < PATH_MAX) CHECK(mapping.is_deleted == file.is_deleted);
    return true;
  });
  CHECK(has_own_code);
  for (const auto& [start, file] : mapped) {
    CHECK(file.is_seen);
    munmap(reinterpret_cast<void*>(start), 1);
  }

  for (; !names.empty(); names.pop_back()) {
    close(folders.back());
    folders.pop_back();
    unlinkat(folders.back(), names.back().c_str(), AT_REMOVEDIR);
    unlinkat(folders.back(), "a [b]-c", 0);
  }
  close(folders.back());
  CHECK(rmdir(top.c_str()) == 0);
}

}  // namespace ranklap::detail
