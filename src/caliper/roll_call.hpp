// Finds out, within a deadline, whether every rank of the world has come to a flush.
//
// A cali::ConfigManager first needs MPI_COMM_WORLD when it flushes, so it has no private
// communicator until then. MPI has no safe way to give up on making one: an abandoned collective or
// a stray message on MPI_COMM_WORLD could match one of the program's own. So each rank first writes
// a file in a shared folder, and the ranks use MPI_COMM_WORLD only once all have done so.
#pragma once

#include <dirent.h>
#include <ftw.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/system/time.hpp>

#include "shared_folder.hpp"

namespace ranklap::detail {

// Each attempt is a round, which ends when one rank records its result. The result is a symbolic
// link, since that appears whole and only once on any file system. A rank joins the first round
// that has no result, so having skipped a flush does not put it out of step.
class RollCall {
 public:
  enum class Result { all_present, some_absent, cannot_write };

  // `keep_alive` is called often while waiting.
  RollCall(std::string folder, int rank, int size, void (*keep_alive)())
      : folder_(std::move(folder)), rank_(rank), size_(size), keep_alive_(keep_alive) {}

  const std::string& folder() const { return folder_; }

  // Returns the latest round that this rank has joined, counted from 1.
  int round() const { return round_; }

  Result run(Nanoseconds timeout) {
    missed_a_round_ = false;
    for (++round_; !result().empty(); ++round_) {
      // A killed job with the same key may have left this rank's answer. The others have then
      // counted this rank as present, and are waiting for it on MPI_COMM_WORLD.
      if (result() == everyone) return Result::all_present;
      missed_a_round_ = true;
    }
    if (write_file(path_in(round_folder(), std::to_string(rank_)), "") != 0)
      return Result::cannot_write;
    if (!wait_for_result(timeout)) end_round();
    return result() == everyone ? Result::all_present : Result::some_absent;
  }

  // One rank calls this, once no other can be in a round or come to one.
  void remove_folder() const {
    const auto remove = [](const char* path, const struct stat*, int, FTW*) {
      std::remove(path);
      return 0;
    };
    ::nftw(folder_.c_str(), remove, 4, FTW_DEPTH | FTW_PHYS);
  }

  // The other functions apply after run() has returned some_absent.
  bool ended_the_round() const { return result() == std::to_string(rank_); }
  bool missed_a_round() const { return missed_a_round_; }
  std::string message_folder() const { return concat({round_folder(), ".messages"}); }

  // Returns the sorted ranks that had answered when the round was ended. All ranks get the same
  // list, which lacks any that answered a moment too late.
  std::vector<int> ranks_present() const {
    std::vector<int> ranks;
    const std::string list = file_contents(list_path(result())).value_or("");
    for (const std::string_view rank : split(list, ',')) {
      if (const std::optional<int> number = parse_integer(rank)) ranks.push_back(*number);
    }
    return ranks;
  }

 private:
  static constexpr std::string_view everyone = "everyone";

  std::string round_folder() const { return path_in(folder_, std::to_string(round_)); }
  std::string result_path() const { return concat({round_folder(), ".verdict"}); }
  std::string list_path(std::string_view rank) const {
    return concat({round_folder(), ".present.", rank});
  }

  std::vector<int> answered() const {
    std::vector<int> ranks;
    for (const std::string& name : names_in(round_folder())) {
      const int rank = parse_integer(name).value_or(-1);
      if (rank >= 0 && rank < size_) ranks.push_back(rank);
    }
    std::sort(ranks.begin(), ranks.end());
    return ranks;
  }

  // Returns `everyone`, the rank that gave up waiting first, or an empty text if the round goes on.
  std::string result() const {
    if (DIR* open = ::opendir(folder_.c_str())) ::closedir(open);  // NFS then drops its cache.
    std::array<char, 32> text{};
    const ssize_t size = ::readlink(result_path().c_str(), text.data(), text.size());
    return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
  }

  // This fails if another rank was first, and then that rank's result holds.
  void record_result(std::string_view text) const {
    [[maybe_unused]] const int status = ::symlink(std::string{text}.c_str(), result_path().c_str());
  }

  void end_round() const {
    const std::vector<int> ranks = answered();
    if (ranks.size() == static_cast<std::size_t>(size_)) return record_result(everyone);
    std::string list;
    for (const int rank : ranks) append(list, {rank, ","});
    write_file(list_path(std::to_string(rank_)), list);
    record_result(std::to_string(rank_));
  }

  // Polls for the round's result, less often the longer it has waited. Returns false on a timeout.
  bool wait_for_result(Nanoseconds timeout) const {
    constexpr Nanoseconds millisecond = 1'000'000;
    const Nanoseconds began = steady_ns();
    const Nanoseconds shortest = polling_interval(size_);
    const Nanoseconds longest = std::max(shortest, 250 * millisecond);
    for (;;) {
      if (rank_ == 0 && answered().size() == static_cast<std::size_t>(size_))
        record_result(everyone);
      if (!result().empty()) return true;
      const Nanoseconds waited = steady_ns() - began;
      if (waited >= timeout) return false;
      const Nanoseconds pause =
          std::min(std::clamp(waited / 8, shortest, longest), timeout - waited);
      for (; steady_ns() - began < waited + pause; sleep_for(millisecond)) keep_alive_();
    }
  }

  const std::string folder_;
  const int rank_;
  const int size_;
  void (*const keep_alive_)();
  int round_ = 0;
  bool missed_a_round_ = false;
};

}  // namespace ranklap::detail
