// Finds out, within a deadline, whether every rank of the world has come to the same point.
//
// comm=world and a cali::ConfigManager need a private copy of MPI_COMM_WORLD, whose ranks may not
// all run ranklap. MPI has no safe way to give up on making one: an abandoned collective or a stray
// message on MPI_COMM_WORLD could match one of the program's own. So each rank first leaves a mark
// in a shared folder, and MPI is used only among ranks that have done so.
#pragma once

#include <ftw.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/collective/shared_folder.hpp>
#include <ranklap/system/environment.hpp>
#include <ranklap/system/time.hpp>

namespace ranklap::detail {

// Makes the folder of a roll call in the first of `parents` that allows it. It never fails, since a
// rank that held no roll call would wait in MPI for ranks that wait in a folder.
inline std::string roll_call_folder(std::string_view name,
                                    std::initializer_list<std::string_view> parents) {
  for (const std::string_view parent : parents) {
    std::string folder = path_in(parent, name);
    if (!parent.empty() && make_folders(folder) == 0) return folder;
  }
  const std::string_view temporary = env_variable("TMPDIR");
  return path_in(temporary.empty() ? "/tmp" : temporary, name);
}

// Each attempt is a round, which ends when one rank records its result. The result is a symbolic
// link, since that appears whole and only once on any file system. A rank joins the first round
// that has no result, so having skipped a flush does not put it out of step.
//
// docs/caliper.md states the load on the file system. The marks lie in a FolderTree. A rank that
// finds its group complete marks the group in the folder above, and so on up, so no rank lists more
// than a few small folders. At the deadline, one rank is chosen to list those that are incomplete.
class RollCall {
 public:
  enum class Result { all_present, some_absent, cannot_write };

  RollCall(SharedFiles& files, std::string folder, int rank, int size)
      : files_(files), folder_(std::move(folder)), rank_(rank), size_(size) {}

  const std::string& folder() const { return folder_; }

  // Returns the latest round that this rank has joined, counted from 1.
  int round() const { return round_; }

  // `keep_alive` is called often while waiting.
  Result run(Nanoseconds timeout, void (*keep_alive)()) {
    std::optional<Result> result = join(timeout);
    for (; !result; result = poll()) {
      for (; files_.now() < next_poll_; sleep_for(millisecond)) keep_alive();
    }
    return *result;
  }

  // This and poll() are the steps of run(). They return nothing while the round goes on.
  std::optional<Result> join(Nanoseconds timeout) {
    missed_a_round_ = false;
    for (++round_; read_result(); ++round_) {
      // A killed job with the same key may have left this rank's mark. The others have then counted
      // this rank as present, and are waiting for it on MPI_COMM_WORLD.
      if (result_ == everyone) return Result::all_present;
      missed_a_round_ = true;
    }
    if (!mark_group(0)) return Result::cannot_write;
    level_ = 1;
    elections_ = 0;
    start_waiting(timeout);
    return mark_complete_groups() ? std::optional{finish()} : std::nullopt;
  }

  Nanoseconds next_poll() const { return next_poll_; }

  std::optional<Result> poll() {
    if (read_result()) return leave();
    // Two ranks that came at once may have missed each other's mark, so a group's first looks
    // again.
    const bool is_first = FolderTree::first_of_group(level_, rank_) == rank_;
    if (is_first && mark_complete_groups()) return finish();
    if (files_.now() < deadline_) {
      plan_next_poll();
    } else if (end_round()) {
      return finish();
    }
    return std::nullopt;
  }

  // One rank calls this, once all who are listed have read the result. The folder goes in one
  // step, so that a late rank never finds the marks of a round without its result.
  void remove_folder() const {
    const auto remove = [](const char* path, const struct stat*, int, FTW*) {
      std::remove(path);
      return 0;
    };
    const std::string removed = concat({folder_, ".removed-", rank_});
    const bool has_moved = std::rename(folder_.c_str(), removed.c_str()) == 0;
    ::nftw((has_moved ? removed : folder_).c_str(), remove, 4, FTW_DEPTH | FTW_PHYS);
  }

  // The other functions apply after the result some_absent.
  bool ended_the_round() const { return result_ == std::to_string(rank_); }
  bool missed_a_round() const { return missed_a_round_; }
  std::string message_folder() const { return concat({round_folder(), ".messages"}); }

  // Returns the sorted ranks that had answered when the round was ended. All ranks get the same
  // list, which lacks any that answered a moment too late.
  std::vector<int> ranks_present() const {
    std::vector<int> ranks;
    const std::string list = files_.read(list_path(result_)).value_or("");
    for (const std::string_view range : split(list, ',')) {
      const std::vector<std::string_view> ends = split(range, '-');
      if (ends.empty()) continue;
      const int last = std::min(parse_integer(ends.back()).value_or(-1), size_ - 1);
      for (int rank = parse_integer(ends.front()).value_or(size_); rank <= last; ++rank)
        ranks.push_back(rank);
    }
    return ranks;
  }

 private:
  static constexpr std::string_view everyone = "everyone";
  static constexpr Nanoseconds millisecond = 1'000'000;

  std::string round_folder() const { return path_in(folder_, std::to_string(round_)); }
  FolderTree marks() const { return {round_folder(), size_}; }
  std::string result_path() const { return concat({round_folder(), ".verdict"}); }
  std::string list_path(std::string_view rank) const {
    return concat({round_folder(), ".present.", rank});
  }

  static std::string_view mark_suffix(int level) { return level == 0 ? "" : ".complete"; }

  std::string mark_path(int level) const {
    return concat({marks().path_of_group(level, rank_), mark_suffix(level)});
  }

  // Marks this rank's group of that level as complete. Returns false if it cannot.
  bool mark_group(int level) const {
    const Errno error = files_.make_link(mark_path(level), "present");
    return error == 0 || error == EEXIST;
  }

  // Lists the folder of a group, and calls visit(first rank, is complete, has a folder) for each of
  // the groups one level below.
  template <class Visit>
  void for_each_member(int level, int first, const Visit& visit) const {
    const FolderTree tree = marks();
    const std::vector<std::string> listed = files_.list(tree.path_of_group(level, first));
    const std::set<std::string> names(listed.begin(), listed.end());
    for (int rank = first; rank < tree.end_of_group(level, first);
         rank = tree.end_of_group(level - 1, rank)) {
      const std::string name = FolderTree::name_of_group(level - 1, rank);
      visit(rank, names.count(concat({name, mark_suffix(level - 1)})) != 0, names.count(name) != 0);
    }
  }

  // Goes up the tree as far as this rank's groups are complete. Returns true if all ranks are
  // there.
  bool mark_complete_groups() {
    for (const int top = marks().top_level(); level_ <= top; ++level_) {
      bool all = true;
      for_each_member(
          level_, FolderTree::first_of_group(level_, rank_),
          [&](int /*first*/, bool is_complete, bool /*has_folder*/) { all = all && is_complete; });
      if (!all || (level_ < top && !mark_group(level_))) return false;
    }
    record_result(everyone);
    return true;
  }

  // Appends the ranks of a group that have answered, as in "0-63,65,66,". Returns their number.
  int list_answers(int level, int first, std::string& list) const {
    int count = 0;
    for_each_member(level, first, [&](int member, bool is_complete, bool has_folder) {
      if (is_complete) {
        const int end = marks().end_of_group(level - 1, member);
        append(list, {member, level == 1 ? "" : concat({"-", end - 1}), ","});
        count += end - member;
      } else if (has_folder) {
        count += list_answers(level - 1, member, list);
      }
    });
    return count;
  }

  // The result is `everyone`, or the rank that ended the round. Returns whether there is one.
  bool read_result() {
    result_ = files_.read_link(result_path());
    return !result_.empty();
  }

  // This fails if another rank was first, and then that rank's result holds.
  void record_result(std::string_view text) const {
    files_.make_link(result_path(), std::string{text});
  }

  // Acts on the deadline. Returns false if another rank has been chosen to end the round, and this
  // one is to wait for it. If three such ranks fail, the round ends with no list, and each rank
  // saves its own data.
  bool end_round() {
    constexpr int most_elections = 3;
    const std::string own = std::to_string(rank_);
    if (++elections_ <= most_elections) {
      const Errno error = files_.make_link(concat({round_folder(), ".ending.", elections_}), own);
      if (error == EEXIST) {
        start_waiting(5000 * millisecond + size_ * millisecond / 4);
        return false;
      }
      std::string list;
      if (error == 0 && list_answers(marks().top_level(), 0, list) == size_) {
        record_result(everyone);
        return true;
      }
      if (error == 0) files_.write(list_path(own), list);
    }
    record_result(own);
    return true;
  }

  // Returns the result after this rank has tried to record one.
  Result finish() {
    read_result();
    return leave();
  }

  // Each rank removes its own mark, so that the one that removes the folder has little to do.
  Result leave() const {
    // With no result, this rank has given up, so no mark may say that its groups are complete.
    const int levels = result_.empty() ? marks().top_level() : 1;
    for (int level = 0; level < levels; ++level) files_.remove(mark_path(level));
    return result_ == everyone ? Result::all_present : Result::some_absent;
  }

  void start_waiting(Nanoseconds timeout) {
    began_ = files_.now();
    deadline_ = began_ + std::min(timeout, INT64_MAX - began_);
    plan_next_poll();
  }

  // All ranks together poll at most 10,000 times a second at first, and a tenth of that once they
  // have waited for a while. Their first polls are spread out in time.
  void plan_next_poll() {
    const Nanoseconds now = files_.now();
    const Nanoseconds shortest = std::max(millisecond, size_ * millisecond / 10);
    const Nanoseconds longest = std::max(250 * millisecond, size_ * millisecond);
    Nanoseconds pause = std::clamp((now - began_) / 4, shortest, longest);
    if (now - began_ < shortest) pause += shortest * (rank_ % 16) / 16;
    next_poll_ = std::min(now + pause, deadline_);
  }

  SharedFiles& files_;
  const std::string folder_;
  const int rank_;
  const int size_;
  int round_ = 0;
  bool missed_a_round_ = false;
  std::string result_;
  int level_ = 1;  // the lowest level at which this rank's group may be incomplete
  int elections_ = 0;
  Nanoseconds began_ = 0;
  Nanoseconds deadline_ = 0;
  Nanoseconds next_poll_ = 0;
};

}  // namespace ranklap::detail
