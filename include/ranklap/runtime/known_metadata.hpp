// Collects the metadata that every profile has by default, which serves to tell two runs apart.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <string>
#include <string_view>

#include <ranklap/base/version.hpp>
#include <ranklap/channels/process.hpp>
#include <ranklap/runtime/command_line.hpp>
#include <ranklap/runtime/secrets.hpp>
#include <ranklap/system/dynamic_linking.hpp>
#include <ranklap/system/proc.hpp>

namespace ranklap::detail {

// Returns whether an environment variable affects performance and is safe to publish.
inline bool is_worth_recording(std::string_view name, std::string_view value) {
  if (name != "LOADEDMODULES" && !starts_with_any(name, "UCX_|FI_|OMPI_MCA_|MPICH_|I_MPI_|OMP_"))
    return false;
  // mpirun sets these to addresses, folders and a transport key, which differ in every run.
  if (starts_with_any(name,
                      "OMPI_MCA_orte_|OMPI_MCA_ess|OMPI_MCA_pmix|OMPI_MCA_initial_wdir|"
                      "OMPI_MCA_shmem_RUNTIME|OMPI_MCA_num_procs")) {
    return false;
  }
  return !holds_secret(concat({name, "=", value}));
}

// MPI_Get_library_version may be called before MPI_Init, and has the same signature in every MPI.
using GetLibraryVersion = int (*)(char*, int*);

inline std::string mpi_library_name(GetLibraryVersion get_version) {
  std::string text(65536, '\0');
  int length = 0;
  if (get_version == nullptr || get_version(text.data(), &length) != 0) return "";
  text.resize(text.find('\0'));
  std::replace(text.begin(), text.end(), '\t', ' ');
  // MPICH adds a page about how it was built, of which only the device affects performance.
  std::string version;
  for (const std::string_view line : split(text, '\n')) {
    if (!version.empty() && line.find("Device") == std::string_view::npos) continue;
    if (!version.empty()) version += ',';
    for (const std::string_view word : split(line, ' ')) {
      if (!word.empty()) append(version, {version.empty() ? "" : " ", word});
    }
  }
  return version;
}

inline void describe_mpi_library(Process& process, GetLibraryVersion get_version) {
  const std::string name = mpi_library_name(get_version);
  if (!name.empty()) process.set_metadata("mpi.library", name);
}

inline void describe_process(Process& process) {
  process.set_metadata("program", process.self.program);
  process.set_metadata("cmdline",
                       command_line_text(process.self.program, proc_text("/proc/self/cmdline")));
  process.set_metadata("job.id", process.self.launch.job);
  process.set_metadata("ranklap.clock", process.recorder.clock.name());
  process.set_metadata("ranklap.version", concat({RANKLAP_VERSION_MAJOR, ".", RANKLAP_VERSION_MINOR,
                                                  ".", RANKLAP_VERSION_PATCH}));
#if defined(__GNUC__) && !defined(__clang__)
  process.set_metadata("compiler", "GCC " __VERSION__);
#else
  process.set_metadata("compiler", __VERSION__);
#endif
  const std::time_t now = std::time(nullptr);
  std::tm utc{};
  std::array<char, 32> start{};
  std::strftime(start.data(), start.size(), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &utc));
  process.set_metadata("start_time", start.data());
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view setting = *entry;
    const std::string_view name = setting.substr(0, setting.find('='));
    if (name.size() < setting.size() && is_worth_recording(name, setting.substr(name.size() + 1))) {
      process.set_metadata(concat({"env.", name}), setting.substr(name.size() + 1));
    }
  }
  describe_mpi_library(
      process, reinterpret_cast<GetLibraryVersion>(global_symbol("PMPI_Get_library_version")));
}

}  // namespace ranklap::detail
