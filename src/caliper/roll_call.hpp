// Finds out, within a deadline, whether every rank of the world has come to a flush.
//
// A cali::ConfigManager shows that it means the world only by flushing, so it has no private
// communicator until then, and MPI has no safe way to give up on making one: an abandoned
// collective or a stray message on the world would meet the program's own. So the ranks first
// answer in a folder, and touch the world only once all are known to be about to.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/record/clock.hpp>
#include <ranklap/system/identity.hpp>
#include <ranklap/system/threads.hpp>

namespace ranklap::detail {

inline std::optional<std::string> file_contents(const std::string& path) {
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  std::string text;
  std::array<char, 4096> piece{};
  ssize_t size = 0;
  while ((size = ::read(file, piece.data(), piece.size())) > 0)
    text.append(piece.data(), static_cast<std::size_t>(size));
  ::close(file);
  return size == 0 ? std::optional{std::move(text)} : std::nullopt;
}

// MPICH's launcher has a proxy on each host, and every proxy of a launch has the same address of
// mpiexec on its command line.
inline std::string hydra_launch_key(const Identity& self) {
  const pid_t proxy = maker_of_pmi_socket();
  if (proxy < 0) return {};
  if (parse_count(variable("MPI_LOCALNRANKS")) == self.world_size())
    return concat({self.host, "/", proxy});
  const std::string command = file_contents(concat({"/proc/", proxy, "/cmdline"})).value_or("");
  const std::vector<std::string_view> words = split(command, '\0');
  std::string key;
  for (std::size_t i = 1; i < words.size(); ++i) {
    if (is_among(words[i - 1], "--control-port|--pgid")) key += concat({words[i], "/"});
  }
  return key.find(':') == std::string::npos ? "" : key;  // a group's number alone is not unique
}

// A text that all ranks of this launch have and no other has, or empty if the launcher gives none.
// Unlike Identity::run_id, it never guesses.
inline std::string launch_key(const Identity& self) {
  const std::string_view launch = first_variable({"PMIX_NAMESPACE", "PALS_APID", "PMI_JOBID"});
  if (!launch.empty() || !variable("SLURM_STEP_ID").empty()) return concat({self.job, "/", launch});
  const std::string hydra = hydra_launch_key(self);
  return hydra.empty() ? std::string{variable("FLUX_JOB_ID")} : hydra;
}

// Each attempt is a round, which ends when one rank makes its verdict: a symbolic link, since that
// appears whole and only once on any file system. A rank joins the first round that has none, so
// having skipped a flush does not put it out of step.
class RollCall {
 public:
  enum class Result { all_present, some_absent, cannot_write };

  // `keep_alive` is called often while waiting.
  RollCall(std::string folder, int rank, int size, std::function<void()> keep_alive)
      : folder_(std::move(folder)), rank_(rank), size_(size), keep_alive_(std::move(keep_alive)) {}

  const std::string& folder() const { return folder_; }

  // The latest that this rank has joined, counted from 1.
  int round() const { return round_; }

  Result run(Nanoseconds timeout) {
    missed_a_round_ = false;
    for (++round_; !verdict().empty(); ++round_) {
      // A killed job with the same key may have left this rank's answer. The others have then gone
      // on to the world, and wait there.
      if (verdict() == everyone) return Result::all_present;
      missed_a_round_ = true;
    }
    if (put(answer_of(rank_), "") != 0) return Result::cannot_write;
    const bool decided = wait(timeout, [&] {
      if (rank_ == 0 && is_complete()) decide(everyone);
      return !verdict().empty();
    });
    if (!decided) decide(is_complete() ? std::string{everyone} : std::to_string(rank_));
    const std::string found = verdict();
    if (found == everyone) return Result::all_present;
    collector_ = static_cast<int>(parse_count(found).value_or(rank_));
    return Result::some_absent;
  }

  // For one rank, once no other can be in a round or come to one.
  void tidy_up() const {
    for (const std::string& name : names_in(round_folder())) remove(in_round(name));
    for (int round = 1; round <= round_; ++round) {
      remove(verdict_path(round));
      ::rmdir(round_folder(round).c_str());
    }
    ::rmdir(folder_.c_str());
  }

  // The rest is for after some_absent, when the rank that gave up first collects the others' data.
  bool is_collector() const { return collector_ == rank_; }
  bool missed_a_round() const { return missed_a_round_; }

  // Whoever removes a parcel has its data, so that it is neither lost nor counted twice.
  std::vector<std::string> collect(Nanoseconds timeout) const {
    std::vector<std::string> parcels;
    wait(timeout, [&] {
      bool waiting = false;
      for (const int rank : present()) {
        if (rank == rank_) continue;
        std::optional<std::string> parcel = file_contents(parcel_of(rank));
        const bool taken = parcel && remove(parcel_of(rank));
        if (taken) parcels.push_back(std::move(*parcel));
        waiting = waiting || !taken;
        if (taken) remove(answer_of(rank));
      }
      return !waiting;
    });
    leave();
    return parcels;
  }

  // Returns whether the collector took it.
  bool hand_in(std::string_view parcel, Nanoseconds timeout) const {
    bool taken = false;
    if (put(parcel_of(rank_), parcel) == 0) {
      wait(timeout, [&] { return !exists(parcel_of(rank_)) || !exists(answer_of(collector_)); });
      taken = !remove(parcel_of(rank_));
    }
    leave();
    return taken;
  }

 private:
  static constexpr std::string_view everyone = "everyone";

  std::string round_folder(int round) const { return path_in(folder_, std::to_string(round)); }
  std::string round_folder() const { return round_folder(round_); }
  std::string verdict_path(int round) const { return concat({round_folder(round), ".verdict"}); }
  std::string in_round(std::string_view name) const { return path_in(round_folder(), name); }
  std::string answer_of(int rank) const { return in_round(std::to_string(rank)); }
  std::string parcel_of(int rank) const { return concat({answer_of(rank), ".data"}); }

  static bool remove(const std::string& path) { return ::unlink(path.c_str()) == 0; }

  // Opening a folder makes NFS forget what it has cached of it.
  static void refresh(const std::string& folder) {
    if (DIR* open = ::opendir(folder.c_str())) ::closedir(open);
  }

  static bool exists(const std::string& path) {
    refresh(folder_of(path));
    return ::access(path.c_str(), F_OK) == 0;
  }

  static Errno put(const std::string& path, std::string_view text) {
    FileWriter file{path, IfExists::overwrite};
    file.write(text);
    return file.finish();
  }

  static std::vector<std::string> names_in(const std::string& folder) {
    std::vector<std::string> names;
    DIR* open = ::opendir(folder.c_str());
    if (open == nullptr) return names;
    while (const dirent* entry = ::readdir(open)) names.emplace_back(entry->d_name);
    ::closedir(open);
    return names;
  }

  std::vector<int> present() const {
    std::vector<int> ranks;
    for (const std::string& name : names_in(round_folder())) {
      const auto rank = parse_count(name);
      if (rank && *rank < size_ && std::to_string(*rank) == name)
        ranks.push_back(static_cast<int>(*rank));
    }
    return ranks;
  }

  // No rank takes its answer back before there is a verdict, so this cannot turn false before one.
  bool is_complete() const { return present().size() == static_cast<std::size_t>(size_); }

  // Empty if there is none yet.
  std::string verdict() const {
    refresh(folder_);
    std::array<char, 32> text{};
    const ssize_t size = ::readlink(verdict_path(round_).c_str(), text.data(), text.size());
    return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
  }

  // It fails if another rank was first, and then that one's verdict holds.
  void decide(std::string_view text) const {
    [[maybe_unused]] const int result =
        ::symlink(std::string{text}.c_str(), verdict_path(round_).c_str());
  }

  void leave() const {
    remove(answer_of(rank_));
    ::rmdir(round_folder().c_str());
  }

  // Asks less often the longer it waits and the more ranks there are, to spare the file system.
  bool wait(Nanoseconds timeout, const std::function<bool()>& is_over) const {
    constexpr Nanoseconds millisecond = 1'000'000;
    const Nanoseconds began = steady_ns();
    const Nanoseconds shortest = millisecond * (1 + size_ / 64);
    const Nanoseconds longest = std::max(shortest, 250 * millisecond);
    while (!is_over()) {
      const Nanoseconds waited = steady_ns() - began;
      if (waited >= timeout) return false;
      const Nanoseconds pause =
          std::min(std::clamp(waited / 8, shortest, longest), timeout - waited);
      for (; steady_ns() - began < waited + pause; sleep_for(millisecond)) keep_alive_();
    }
    return true;
  }

  const std::string folder_;
  const int rank_;
  const int size_;
  const std::function<void()> keep_alive_;
  int round_ = 0;
  int collector_ = 0;
  bool missed_a_round_ = false;
};

}  // namespace ranklap::detail
