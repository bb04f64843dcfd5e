// Turns the options `output` and `outdir` into a stream or a file, and writes to it.
#pragma once

#include <algorithm>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ranklap/config/settings.hpp>
#include <ranklap/system/file_systems.hpp>
#include <ranklap/system/files.hpp>
#include <ranklap/system/identity.hpp>

namespace ranklap::detail {

// Naming holds what the placeholders, such as %name%, stand for in one output.
struct Naming {
  const Identity& self;
  std::string name;
  std::int64_t flush = 0;
  int rank = 0;           // the writer's, or in a collective flush the communicator's first
  bool separate = false;  // whether other ranks write files of their own
};

// Makes a user's text safe to use as part of one file name.
inline std::string file_safe(std::string_view text) {
  std::string safe = printable(text.substr(0, 120));
  std::replace(safe.begin(), safe.end(), '/', '_');
  if (!safe.empty() && safe.front() == '.') safe.front() = '_';
  return safe;
}

inline std::string expand(std::string_view pattern, const Naming& naming) {
  const std::vector<std::string> pieces = parse_path(pattern).items;
  std::string path;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const std::string& piece = pieces[i];
    path += i % 2 == 0                  ? piece
            : piece == "mpi.rank"       ? std::to_string(naming.rank)
            : piece == "mpi.world.size" ? std::to_string(naming.self.world_size())
            : piece == "name"           ? file_safe(naming.name)
            : piece == "host"           ? file_safe(naming.self.host)
            : piece == "pid"            ? std::to_string(naming.self.pid)
            : piece == "job"            ? file_safe(naming.self.launch.job)
            : piece == "flush"          ? std::to_string(naming.flush)
                                        : "%";
  }
  // No shell expands a ~ that stands inside the variable's value.
  if (starts_with(path, "~/") && !env_variable("HOME").empty())
    path.replace(0, 1, env_variable("HOME"));
  return path;
}

inline std::string output_folder(const Settings& settings, const Naming& naming) {
  if (!settings.has(option::outdir)) return naming.self.folder;
  return path_in(naming.self.folder, expand(settings[option::outdir], naming));
}

// Inserts the rank into a path, so that report.txt becomes report.rank3.txt.
inline std::string with_rank(std::string path, int rank) {
  const std::size_t name = path.rfind('/') + 1;
  const std::size_t dot = path.rfind('.');
  return path.insert(dot == std::string::npos || dot <= name ? path.size() : dot,
                     concat({".rank", rank}));
}

struct Destination {
  int stream = -1;  // stdout or stderr, or -1 for a file
  std::string path;
  IfExists if_exists = IfExists::keep_as_backup;
  Readers readers = Readers::anyone;
};

inline Destination destination_of(const Settings& settings, std::string_view default_output,
                                  const Naming& naming) {
  const std::string_view output =
      settings.has(option::output) ? settings.text(option::output) : default_output;
  if (output == "stderr" || output == "stdout")
    return {output == "stderr" ? STDERR_FILENO : STDOUT_FILENO, std::string{output}};
  std::string path = path_in(output_folder(settings, naming), expand(output, naming));
  const bool has_rank = lower_case(concat({settings[option::outdir], output})).find("%mpi.rank%") !=
                        std::string::npos;
  if (naming.separate && !has_rank &&
      !(file_system_answers(path) && is_special_file(follow_links(path))))
    path = with_rank(path, naming.rank);
  return {-1, path,
          settings[option::output_append]      ? IfExists::append
          : settings[option::output_overwrite] ? IfExists::overwrite
                                               : IfExists::keep_as_backup};
}

// The working folder and the job's folder in it are not asked, since the program has just been
// started there. Once a process has had a second thread, its malloc and stdio take locks.
inline bool answers_at_start_up(const std::string& path) {
  const std::string here = current_folder();
  return folder_of(path) == here || starts_with(path, path_in(here, "ranklap-")) ||
         file_system_answers(path);
}

// Returns why the destination cannot be written, or an empty string if it looks writable.
inline std::string destination_error(const Destination& destination) {
  if (destination.stream >= 0) return {};
  const Errno error =
      answers_at_start_up(destination.path) ? check_writable(destination.path) : ETIMEDOUT;
  if (error == 0) return {};
  return concat({"cannot write ", destination.path, ": ", errno_text(error),
                 error == EISDIR ? "; name a folder with outdir." : "."});
}

// The files that one channel of one manager has written, which its next flush replaces.
using OwnFiles = std::vector<FileStamp>;

inline void remember(OwnFiles& own, FileStamp stamp) {
  constexpr std::size_t most = 8;  // for per-rank, collective and provisional outputs
  if (own.size() >= most) own.erase(own.begin());
  own.push_back(stamp);
}

// Writes all of `text`. If that fails, it warns, writes the text to stderr and returns false.
inline bool write_output(const Destination& destination, std::string_view text, OwnFiles& own,
                         const Identity& self) {
  Errno error = 0;
  if (destination.stream >= 0) {
    if (destination.stream == STDOUT_FILENO) flush_programs_stdout();
    error = write_to_stream(destination.stream, text);
  } else if (!file_system_answers(destination.path)) {
    error = ETIMEDOUT;
  } else {
    FileWriter file{destination.path, destination.if_exists, destination.readers};
    file.write(text);
    const FileStamp replaced = stamp_of(destination.path);
    error = file.finish(own);
    if (error == 0) {
      own.erase(std::remove(own.begin(), own.end(), replaced), own.end());
      remember(own, file.stamp());
    }
  }
  if (error != 0 && destination.stream != STDERR_FILENO) {
    warn(self, concat({"cannot write ", destination.path, ": ", errno_text(error),
                       ". The data follows on stderr."}));
    write_to_stream(STDERR_FILENO, text);
  }
  return error == 0;
}

}  // namespace ranklap::detail
