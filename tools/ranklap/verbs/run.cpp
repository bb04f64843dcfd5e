// ranklap run: sets the environment that brings in the preload library, and becomes the program.
// No process stays in between, so signals and the exit status are the program's own.
#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include <ranklap/system/environment.hpp>
#include <ranklap/system/launchers.hpp>

#include "text.hpp"
#include "verbs/verb.hpp"
#include "vocabulary.hpp"

namespace ranklap::command {
namespace {

namespace fs = std::filesystem;

using detail::env_variable;

void set(const char* name, const std::string& value) { ::setenv(name, value.c_str(), 1); }

void prepend(const char* name, const std::string& value) {
  const std::string_view before = env_variable(name);
  set(name, before.empty() ? value : concat({value, ":", before}));
}

// Where an installation has it, or else a build tree.
fs::path own_library(const fs::path& name = "libranklap-preload.so") {
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  const fs::path installed = folder / RANKLAP_LIBRARIES_FROM_COMMAND / name;
  const fs::path built = folder / ".." / "lib" / name;
  return !fs::exists(installed) && fs::exists(built) ? built : installed;
}

// First in line, so that a tool preloaded before, such as Nsight Systems, gets each MPI call next.
void preload(const fs::path& library) {
  if (library.string().find(':') != std::string::npos) {
    throw Failure{concat({"the dynamic linker cannot preload ", in_quotes(library.string()),
                          ", since its path holds a colon. Move it to another folder."})};
  }
  // LD_PRELOAD splits at spaces too, and LD_LIBRARY_PATH does not.
  const bool has_space = library.string().find(' ') != std::string::npos;
  if (has_space) prepend("LD_LIBRARY_PATH", library.parent_path());
  prepend("LD_PRELOAD", has_space ? library.filename() : library);
}

// Kokkos and NVTX each take one tool. Another's is left in place, and the library then says so.
void offer_as_tool(const fs::path& library, std::initializer_list<const char*> names) {
  if (!detail::first_env_variable(names).empty()) return;
  for (const char* name : names) set(name, library);
}

bool asks_for(const detail::Config& config, std::string_view name) {
  const detail::OptionInfo& flag = *vocabulary().find_option(name);
  return std::any_of(config.channels.begin(), config.channels.end(),
                     [&](const detail::ChannelSpec& spec) { return spec.settings.is_on(flag); });
}

// The option profile.NAME has a bridge if there is a library of that name. A bridge suits any MPI,
// so the command's own serves where `folder` has none.
void preload_bridges(const detail::Config& config, const fs::path& folder) {
  constexpr std::string_view prefix = "profile.";
  for (const detail::OptionInfo* option : vocabulary().options) {
    if (!detail::starts_with(option->name, prefix) || !asks_for(config, option->name)) continue;
    const fs::path name = concat({"libranklap-bridge-", option->name.substr(prefix.size()), ".so"});
    const fs::path bridge = fs::exists(folder / name) ? folder / name : own_library(name);
    if (fs::exists(bridge)) preload(bridge.lexically_normal());
  }
}

// Returns the file that execvp will run.
fs::path file_of(const std::string& program) {
  if (program.find('/') != std::string::npos) return program;
  for (const std::string_view folder : detail::split(env_variable("PATH"), ':')) {
    fs::path file = fs::path{folder} / program;
    if (::access(file.c_str(), X_OK) == 0) return file;
  }
  return {};
}

// Returns why the dynamic linker will preload nothing into a program, or null if it will.
const char* obstacle_to_preloading(const fs::path& file) {
  struct stat status {};
  if (::stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
  if (((status.st_mode & S_ISUID) != 0 && status.st_uid != ::getuid()) ||
      ((status.st_mode & S_ISGID) != 0 && status.st_gid != ::getgid()))
    return "runs as another user or group";
  std::ifstream bytes{file, std::ios::binary};
  Elf64_Ehdr header{};
  if (!bytes.read(reinterpret_cast<char*>(&header), sizeof header) ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
    return nullptr;
  bytes.seekg(static_cast<std::streamoff>(header.e_phoff));
  Elf64_Phdr segment{};
  for (int i = 0; i < header.e_phnum; ++i) {
    if (!bytes.read(reinterpret_cast<char*>(&segment), sizeof segment) ||
        segment.p_type == PT_INTERP)
      return nullptr;
  }
  return "is linked statically";
}

void warn_unless_preloadable(const std::string& program) {
  const char* const obstacle = obstacle_to_preloading(file_of(program));
  if (obstacle == nullptr || detail::read_launcher().rank.value_or(0) != 0) return;
  std::fprintf(stderr,
               "ranklap: %s %s, so nothing can be preloaded into it. It runs, but records only if "
               "ranklap was linked into it.\n",
               in_quotes(program).c_str(), obstacle);
}

class Run final : public Verb {
 public:
  void declare(Arguments& arguments) override {
    arguments.option("-c,--config", "CONFIG", config_,
                     "The configuration string. By default RANKLAP_CONFIG, or else "
                     "runtime-report,profile.mpi");
    arguments.option("--library", "FILE", library_,
                     "Another libranklap-preload.so, such as one built for another MPI");
    arguments.command_line(command_);
    arguments.footer(
        "The program and its arguments follow the options:\n"
        "  mpirun -n 4 ranklap run -c runtime-report,profile.mpi,comm=world -- ./solver input");
  }

  int run() override {
    if (command_.empty()) throw Failure{"name a program: ranklap run -c CONFIG -- PROGRAM ARGS"};
    const fs::path library =
        fs::absolute(library_.empty() ? own_library() : fs::path{library_}).lexically_normal();
    if (!fs::is_regular_file(library)) {
      throw Failure{concat({"the preload library is not at ", in_quotes(library.string()),
                            ". Install it with the command, or give its place with --library."})};
    }
    if (config_.empty()) config_ = "runtime-report,profile.mpi";
    set("RANKLAP_CONFIG", config_);
    set("RANKLAP_RUN_PID", std::to_string(::getpid()));  // tells the program from its children
    // Mistakes in the string are for the library to report: it does so from one rank only.
    const detail::Config config = detail::parse_config(config_, vocabulary());
    preload_bridges(config, library.parent_path());
    preload(library);
    // A program built with AddressSanitizer would refuse to start behind a preloaded library.
    prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
    if (asks_for(config, "profile.kokkos"))
      offer_as_tool(library, {"KOKKOS_TOOLS_LIBS", "KOKKOS_PROFILE_LIBRARY"});
    if (asks_for(config, "profile.nvtx")) offer_as_tool(library, {"NVTX_INJECTION64_PATH"});
    warn_unless_preloadable(command_.front());
    return become_program();
  }

 private:
  // Returns only on failure, with the status that a shell would give.
  int become_program() {
    std::vector<char*> words;
    words.reserve(command_.size() + 1);
    for (std::string& word : command_) words.push_back(word.data());
    words.push_back(nullptr);
    ::execvp(words.front(), words.data());
    const int error = errno;
    const bool is_here =
        command_.front().find('/') == std::string::npos && ::access(words.front(), X_OK) == 0;
    std::fprintf(stderr, "ranklap: cannot run %s: %s.%s\n", in_quotes(command_.front()).c_str(),
                 std::strerror(error), is_here ? " It is not on PATH; put ./ before it." : "");
    return error == ENOENT ? 127 : 126;
  }

  std::string config_{env_variable("RANKLAP_CONFIG")};
  std::string library_;
  std::vector<std::string> command_;
};

const Registration<Run> run_verb{"run", "Profile a program that was not built with ranklap"};

}  // namespace
}  // namespace ranklap::command
