// An empty folder for one test.
#pragma once

#include <dirent.h>
#include <ftw.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

// Empty if there is no such file.
inline std::string read_file(const std::string& path) {
  std::string text;
  if (std::FILE* file = std::fopen(path.c_str(), "rb")) {
    for (int c = std::getc(file); c != EOF; c = std::getc(file)) text += static_cast<char>(c);
    std::fclose(file);
  }
  return text;
}

class Scratch {
 public:
  Scratch() {
    const char* temporary = std::getenv("TMPDIR");
    folder_ = std::string{temporary != nullptr ? temporary : "/tmp"} + "/ranklap-test-XXXXXX";
    if (mkdtemp(folder_.data()) == nullptr) std::abort();
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    const auto remove = [](const char* path, const struct stat*, int, FTW*) {
      return std::remove(path);
    };
    nftw(folder_.c_str(), remove, 8, FTW_DEPTH | FTW_PHYS);
  }

  std::string operator/(const std::string& name) const { return folder_ + "/" + name; }

  std::string read(const std::string& name) const { return read_file(*this / name); }

  // Sorted, hidden files included.
  std::vector<std::string> names() const {
    std::vector<std::string> found;
    DIR* folder = opendir(folder_.c_str());
    while (const dirent* entry = readdir(folder)) found.emplace_back(entry->d_name);
    closedir(folder);
    std::sort(found.begin(), found.end());
    found.erase(std::remove_if(found.begin(), found.end(),
                               [](const auto& name) { return name == "." || name == ".."; }),
                found.end());
    return found;
  }

 private:
  std::string folder_;
};

inline bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}
