// Keeps this rank's slot in its host's file of heartbeats, and watches the ranks of the other
// slots. Any call may hang with the file system, so only the heartbeat's thread makes one.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include <ranklap/features/watchdog/heartbeat_format.hpp>
#include <ranklap/features/watchdog/mapped_vector.hpp>
#include <ranklap/output/job_folder.hpp>
#include <ranklap/system/proc.hpp>

namespace ranklap::detail {

class HeartbeatFile {
 public:
  HeartbeatFile(std::string folder, const Identity& self)
      : folder_(std::move(folder)),
        path_(path_in(folder_, concat({file_safe(self.host), ".", launch_tag(self.launch.run_id),
                                       heartbeat_suffix}))) {}

  bool has_slot() const { return offset_ >= 0; }

  // Takes a slot if need be. After a failure, the next call tries again.
  void write(Heartbeat& beat) {
    if ((!file_ || !file_->is_open()) && !open(beat)) return file_.reset();
    ++beat.sequence;
    seal(beat);
    const std::int64_t place = offset_ + (beat.sequence % 2 == 0 ? 0 : slot_size / 2);
    if (file_->write(&beat, sizeof beat, place)) return;
    --beat.sequence;  // The other record must stay whole.
    file_.reset();
  }

  void sync() const {
    if (file_) file_->sync();
  }

  // Adds the ranks that have gone since the last call to `gone`. One counts only if it was seen
  // alive, so a slot of an earlier launch never does.
  void look_for_gone(const Heartbeat& own, GoneRanks& gone) {
    if (!file_ || own.pid_space == 0) return;
    HeartbeatSlot slot;
    for (std::size_t i = 0; i < neighbours_.size() || read(i, slot); ++i) {
      if (i == neighbours_.size()) neighbours_.push_back(unknown);
      int& pid = neighbours_[i];
      const bool was_alive = pid > 0;
      if (pid == ignored || (was_alive && is_alive(pid))) continue;
      const Heartbeat* const last = read(i, slot) ? latest_in(slot) : nullptr;
      if (last == nullptr) continue;
      const bool is_watched = !was_alive && last->pid_space == own.pid_space && is_alive(last->pid);
      pid = is_watched ? last->pid : ignored;
      if (!was_alive || last->state > RankState::stalled ||
          last->phase == HeartbeatPhase::finalised)
        continue;
      if (gone.count == 0) gone.first_unix_ns = unix_ns();
      if (const auto place = static_cast<std::size_t>(gone.count++); place < gone.first.size())
        gone.first[place] = last->rank;
    }
  }

  // Each rank writes its end before it reads the others', so the last one sees them all.
  void close_and_remove_if_last() {
    if (!has_tried_) return;
    if (!file_) file_.emplace(path_.c_str(), O_RDONLY | O_NOFOLLOW);
    bool is_last = file_->is_open() || errno == ENOENT;
    HeartbeatSlot slot;
    for (std::size_t i = 0; is_last && read(i, slot); ++i) {
      const Heartbeat* const last = latest_in(slot);
      is_last = last == nullptr || (last->state == RankState::ended && last->exit_status == 0);
    }
    file_.reset();
    if (!is_last) return;
    offset_ = -1;
    ::unlink(path_.c_str());
    // If another rank still had the file open, NFS keeps it under a hidden name until that one has
    // closed it. That rank finds itself the last too, and comes here afterwards.
    if (::rmdir(folder_.c_str()) != 0 && errno == ENOTEMPTY) JobFolder::remove_if_unused(folder_);
  }

 private:
  static constexpr std::int64_t slot_size = sizeof(HeartbeatSlot);
  static constexpr int unknown = 0;
  static constexpr int ignored = -1;

  // The folder has two links and one for each thread, of which a dead process keeps the first. A
  // rank with a heartbeat has more than one.
  static bool is_alive(int pid) {
    struct stat status {};
    return ::stat(ProcPath{{"../", pid, "/task"}}, &status) == 0 ? status.st_nlink > 3
                                                                 : errno != ENOENT;
  }

  bool read(std::size_t index, HeartbeatSlot& slot) const {
    return file_->read(&slot, sizeof slot, index * sizeof slot) == sizeof slot;
  }

  bool open(Heartbeat& own) {
    has_tried_ = true;
    neighbours_.clear();
    // A rank that tidies up may remove the folder at any time.
    for (int attempt = 0; attempt < 4; ++attempt) {
      file_.emplace(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW);
      if (file_->is_open() || errno != ENOENT) break;
      make_folders(folder_);
    }
    own.inode = static_cast<std::uint32_t>(file_->inode());
    HeartbeatSlot slot;
    if (has_slot() && read(static_cast<std::size_t>(offset_ / slot_size), slot)) {
      const Heartbeat* const last = latest_in(slot);
      if (last == nullptr || (last->pid == own.pid && last->pid_space == own.pid_space))
        return true;
    }
    // One kernel does all the appending, which makes it atomic on NFS too. If a full disk has cut
    // an earlier slot short, twice the size is sure to hold one in its proper place.
    static constexpr std::array<char, 2 * slot_size> zeros{};
    for (const std::int64_t size : {slot_size, 2 * slot_size}) {
      const std::int64_t end = file_->append(zeros.data(), static_cast<std::size_t>(size));
      offset_ = end < size ? -1 : end - end % slot_size - slot_size;
      if (!has_slot() || offset_ >= end - size) break;
    }
    return has_slot();
  }

  const std::string folder_;
  const std::string path_;
  std::optional<BareFile> file_;
  bool has_tried_ = false;
  std::int64_t offset_ = -1;
  MappedVector<int> neighbours_;  // by slot: the pid of a rank that was alive, or one of the above
};

}  // namespace ranklap::detail
