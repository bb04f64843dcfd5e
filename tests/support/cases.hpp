// One program for many end-to-end tests: its first argument names the case to run.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

using Arguments = std::vector<std::string>;
using Cases = std::map<std::string, void (*)(const Arguments&)>;

inline int run_case(const Cases& cases, int argc, char** argv) {
  const auto found = argc < 2 ? cases.end() : cases.find(argv[1]);
  if (found == cases.end()) {
    std::fputs("no such case\n", stderr);
    return 2;
  }
  found->second({argv + 2, argv + argc});
  return 0;
}

inline void print(const std::string& line) {
  std::fputs((line + "\n").c_str(), stdout);
  std::fflush(stdout);
}

inline void expect(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "not so: %s\n", what);
  std::_Exit(70);
}

inline void sleep_ms(long milliseconds) { usleep(static_cast<useconds_t>(milliseconds * 1000)); }

// Lets a test decide when a process goes on, with no race against a clock.
inline void wait_for_file(const std::string& path) {
  while (access(path.c_str(), F_OK) != 0) sleep_ms(5);
}
