// Closes or redirects stderr in one of several ways, and then ends with a report still to write.
#include <fcntl.h>

#include <ranklap/ranklap.hpp>

#include "../support/cases.hpp"

namespace {

int open_file() { return open("file", O_WRONLY | O_CREAT, 0600); }

void closes(const Arguments& /*none*/) { close(STDERR_FILENO); }

void closes_and_opens(const Arguments& /*none*/) {
  close(STDERR_FILENO);
  expect(open_file() == STDERR_FILENO && dup(STDERR_FILENO) > 0, "the file gets the number");
}

void closes_and_opens_with_stdio(const Arguments& /*none*/) {
  std::fclose(stderr);
  expect(fileno(std::fopen("file", "w")) == STDERR_FILENO, "the file gets the number");
}

void reopens(const Arguments& arguments) {
  expect(std::freopen(arguments[0].c_str(), "w", stderr) != nullptr, "it is reopened");
  std::setvbuf(stderr, nullptr, _IONBF, 0);
}

void redirects_both(const Arguments& /*none*/) {
  const int file = open_file();
  dup2(file, STDOUT_FILENO);
  dup2(file, STDERR_FILENO);
  close(file);
}

void redirects(const Arguments& /*none*/) {
  const int file = open_file();
  dup2(file, STDERR_FILENO);
  close(file);
}

void replaces_stdout(const Arguments& /*none*/) {
  close(STDOUT_FILENO);
  expect(open_file() == STDOUT_FILENO, "the file gets the number");
}

void records_cells(const Arguments& /*none*/) {
  for (int i = 0; i < 5000; ++i) RANKLAP_SCOPE("cell");
}

}  // namespace

int main(int argc, char** argv) {
  RANKLAP_SCOPE("the region");
  return run_case({{"closes", closes},
                   {"closes-and-opens", closes_and_opens},
                   {"closes-and-opens-with-stdio", closes_and_opens_with_stdio},
                   {"reopens", reopens},
                   {"redirects", redirects},
                   {"redirects-both", redirects_both},
                   {"replaces-stdout", replaces_stdout},
                   {"records-cells", records_cells}},
                  argc, argv);
}
