// Measures one verb of the ranklap command on a folder of files.
#pragma once

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <string>

namespace bench {

inline constexpr const char* result_name = ".result";  // The verb writes this into the folder.

struct Cost {
  double seconds = 0;  // of the processor, which other jobs on the machine disturb least
  double peak_kib = 0;
};

// The mean of `rounds`, since one long run is a mean too; seconds are negative if the command
// failed.
inline Cost cost_of_verb(const char* verb, const std::string& folder, int rounds) {
  const std::string output = folder + "/" + result_name;
  Cost mean;
  for (int round = 0; round < rounds; ++round) {
    const pid_t child = ::fork();
    if (child == 0) {
      ::dup2(::creat((folder + "/.messages").c_str(), 0600), STDERR_FILENO);
      ::execl(RANKLAP_COMMAND, "ranklap", verb, folder.c_str(), "-o", output.c_str(), nullptr);
      ::_exit(127);
    }
    int status = 0;
    rusage usage{};
    if (::wait4(child, &status, 0, &usage) < 0 || status != 0) return {-1, 0};
    const double seconds =
        static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
        static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
    mean = {mean.seconds + seconds / rounds, static_cast<double>(usage.ru_maxrss)};
  }
  return mean;
}

}  // namespace bench
