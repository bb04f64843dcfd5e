// Reads the hosts' files of heartbeats. Each becomes an InputFile, so that it is sorted into
// launches together with the saves.
#pragma once

#include <sys/stat.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <memory>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/system/proc.hpp>
#include <ranklap/system/time.hpp>

#include "input/launches.hpp"
#include "notes.hpp"

namespace ranklap::command {

inline Presence presence_of(const detail::Heartbeat& beat) {
  static const std::uint64_t own_space = detail::own_pid_space();
  if (own_space == 0 || beat.pid_space != own_space) return Presence::unknown;
  const std::string status = detail::start_of_file(concat({"/proc/", beat.pid, "/stat"}), 1024);
  // /proc may hide the processes of other users, and then it hides the first one too.
  if (status.empty()) return ::access("/proc/1", F_OK) == 0 ? Presence::gone : Presence::unknown;
  std::istringstream after_name{status.substr(status.rfind(')') + 1)};
  const std::vector<std::string> fields{std::istream_iterator<std::string>{after_name}, {}};
  constexpr std::size_t state = 0, threads = 17, start = 19;
  if (fields.size() <= start) return Presence::unknown;
  if (static_cast<std::uint32_t>(std::stoull(fields[start])) != beat.start_ticks ||
      (detail::is_one_of(fields[state], "Z|X") && fields[threads] == "1"))
    return Presence::gone;
  return detail::is_one_of(fields[state], "T|t") ? Presence::stopped : Presence::alive;
}

// The host's clock may differ from the command's, and so may that of the file system. Only if both
// say that a heartbeat is old is it taken to be. The time of a copied file says nothing.
inline void set_ages(std::vector<LastHeartbeat>& beats, const struct stat& file) {
  const std::int64_t now = detail::unix_ns();
  std::int64_t newest = 0;
  for (const LastHeartbeat& beat : beats) newest = std::max(newest, beat.unix_ns);
  Nanoseconds age = now - newest;
  if (beats.back().inode == static_cast<std::uint32_t>(file.st_ino)) {
    const Nanoseconds of_file = now - file.st_mtim.tv_sec * one_second - file.st_mtim.tv_nsec;
    if (std::abs(of_file) < std::abs(age) || (age < -one_second && of_file > 0)) age = of_file;
  }
  for (LastHeartbeat& beat : beats) beat.age_ns = age + newest - beat.unix_ns;
}

class HeartbeatFiles {
 public:
  // A heartbeat has only its launch's tag, so the whole run_id is taken from the `saves`.
  HeartbeatFiles(const std::vector<std::string>& paths, const InputFiles& saves) {
    for (const InputFile* save : saves) {
      const std::string& id = save->identity->run_id;
      run_ids_[detail::launch_tag(id)].emplace(detail::folder_of(save->path()), id);
    }
    for (const std::string& path : paths) read(path);
  }

  void add_to(InputFiles& sources) const {
    for (const InputFile& file : files_) sources.push_back(&file);
  }

  Notes notes;

 private:
  void read(const std::string& path) {
    std::map<std::string, std::vector<LastHeartbeat>> by_tag;
    std::ifstream stream{path, std::ios::binary};
    struct stat status {};
    if (!stream || ::stat(path.c_str(), &status) != 0) {
      // The last rank of a host removes the file.
      if (errno != ENOENT) leave_out(path, "cannot be read: " + detail::errno_text(errno));
      return;
    }
    while (stream) {
      detail::HeartbeatSlot slot{};
      stream.read(reinterpret_cast<char*>(slot.data()), sizeof slot);
      if (const detail::Heartbeat* const beat = detail::latest_in(slot))
        by_tag[std::string{beat->launch.view()}].push_back({*beat, presence_of(*beat), 0});
    }
    if (by_tag.empty()) leave_out(path, "has no whole heartbeat of this release");
    for (auto& [tag, beats] : by_tag) {
      set_ages(beats, status);
      beats.shrink_to_fit();
      FileIdentity identity{{}, {}, run_id_of(path, beats.front()), {}, {}};
      InputFile& file = files_.emplace_back(InputFile{path, nullptr});
      for (const LastHeartbeat& beat : beats) {
        identity.ranks.push_back(beat.rank);
        identity.world_size = std::max(identity.world_size, beat.world_size);
        file.taken_unix_ns = std::max(file.taken_unix_ns, beat.unix_ns);
      }
      std::vector<int>& ranks = identity.ranks;
      std::sort(ranks.begin(), ranks.end());
      ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
      file.first_rank = ranks.front();
      identity.heartbeats = std::move(beats);
      file.identity = std::make_shared<const FileIdentity>(std::move(identity));
    }
  }

  std::string run_id_of(const std::string& path, const detail::Heartbeat& beat) const {
    const std::string folder = detail::folder_of(path);
    if (const auto ids = run_ids_.find(std::string{beat.launch.view()}); ids != run_ids_.end()) {
      const auto beside = ids->second.find(folder);
      return (beside != ids->second.end() ? beside : ids->second.begin())->second;
    }
    constexpr std::string_view prefix = "ranklap-";
    std::error_code ignored;
    std::string job = std::filesystem::canonical(path, ignored).parent_path().filename().string();
    if (starts_with(job, prefix)) job.erase(0, prefix.size());
    std::replace(job.begin(), job.end(), '+', '_');
    return detail::valid_utf8(
        concat({job, beat.has_exact_launch != 0 ? "#" : "/", beat.launch.view()}));
  }

  void leave_out(const std::string& path, const std::string& cause) {
    constexpr std::size_t most = 20;
    if (notes.size() < most)
      notes.push_back({"left-out", 1, concat({"Left out: ", printable(path), " ", cause, "."})});
  }

  std::map<std::string, std::map<std::string, std::string>> run_ids_;  // by tag, and then by folder
  std::deque<InputFile> files_;
};

}  // namespace ranklap::command
