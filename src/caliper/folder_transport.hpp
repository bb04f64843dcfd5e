// Carries the messages of a flush through a shared folder, for ranks that have no communicator.
// Each rank has a subfolder, in which the Nth message from rank R is the file R.N.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/base/transport_table.hpp>
#include <ranklap/collective/shared_folder.hpp>
#include <ranklap/system/guarded.hpp>

namespace ranklap::detail {

class FolderTransport {
 public:
  // `world_ranks` is sorted, and holds `own_world_rank`. `keep_alive` is called while polling.
  FolderTransport(SharedFiles& files, std::string folder, std::vector<int> world_ranks,
                  int own_world_rank, void (*keep_alive)())
      : files_(files),
        world_ranks_(std::move(world_ranks)),
        folders_(std::move(folder), size()),
        rank_(static_cast<int>(
            std::lower_bound(world_ranks_.begin(), world_ranks_.end(), own_world_rank) -
            world_ranks_.begin())),
        keep_alive_(keep_alive) {}

  CommHandle handle() { return reinterpret_cast<CommHandle>(this); }
  static FolderTransport& of(CommHandle handle) {
    return *reinterpret_cast<FolderTransport*>(handle);
  }

  int rank() const { return rank_; }
  int size() const { return static_cast<int>(world_ranks_.size()); }
  int world_rank(int rank) const { return world_ranks_[static_cast<std::size_t>(rank)]; }

  // If the write fails the message is lost, and the flush's deadline deals with that.
  void send(int to, std::string_view bytes) {
    files_.write(path_in(inbox_of(to), concat({rank_, ".", sent_[to]++})), bytes);
  }

  // Reads the next message that has come, if any. It stays in the folder until receive().
  bool probe(int& from, int& message_size) {
    keep_alive_();
    if (files_.now() < next_poll_) return false;
    for (const std::string& name : files_.list(inbox_of(rank_))) {
      from = parse_integer(std::string_view{name}.substr(0, name.find('.'))).value_or(-1);
      if (from < 0 || from >= size() || name != concat({from, ".", received_[from]})) continue;
      probed_path_ = path_in(inbox_of(rank_), name);
      std::optional<std::string> bytes = files_.read(probed_path_);
      if (!bytes) continue;
      probed_ = std::move(*bytes);
      message_size = static_cast<int>(probed_.size());
      return true;
    }
    next_poll_ = files_.now() + polling_interval();
    return false;
  }

  void receive(int from, char* bytes) {
    probed_.copy(bytes, probed_.size());
    std::string{}.swap(probed_);
    files_.remove(probed_path_);
    ++received_[from];
  }

  // Each rank removes its own subfolder, so that the one that tidies up at exit has little to do.
  void remove_inbox() { files_.remove(inbox_of(rank_)); }

 private:
  std::string inbox_of(int rank) const { return folders_.path_of_group(0, rank); }

  // All ranks together poll at most 10,000 times a second. A rank one level higher in the flush's
  // binomial tree polls 1.5 times as often, so the levels' delays add up to a few of a leaf's. No
  // rank may be so slow that another stops waiting for its answer.
  Nanoseconds polling_interval() const {
    const double of_leaf = std::min(2e5 * size(), 8e9);
    const double levels = std::log2(rank_ == 0 ? size() : rank_ & -rank_);
    return static_cast<Nanoseconds>(std::max(of_leaf / std::pow(1.5, levels), 1e6));
  }

  SharedFiles& files_;
  const std::vector<int> world_ranks_;
  const FolderTree folders_;
  const int rank_;
  void (*const keep_alive_)();
  std::map<int, int> sent_;
  std::map<int, int> received_;
  std::string probed_;
  std::string probed_path_;
  Nanoseconds next_poll_ = 0;
};

// Every send and receive is complete when it has been started.
inline constexpr TransportTable folder_transport_table{
    [](CommHandle comm) noexcept { return FolderTransport::of(comm).rank(); },
    [](CommHandle comm) noexcept { return FolderTransport::of(comm).size(); },
    [](CommHandle comm, int rank) noexcept { return FolderTransport::of(comm).world_rank(rank); },
    [](CommHandle comm, int to, const char* bytes, int size) noexcept {
      guarded([&] { FolderTransport::of(comm).send(to, {bytes, static_cast<std::size_t>(size)}); });
      return RequestHandle{};
    },
    [](CommHandle comm, int* from, int* size) noexcept {
      bool found = false;
      guarded([&] { found = FolderTransport::of(comm).probe(*from, *size); });
      return found;
    },
    [](CommHandle comm, int from, char* bytes, int /*size*/) noexcept {
      FolderTransport::of(comm).receive(from, bytes);
      return RequestHandle{};
    },
    [](RequestHandle* /*request*/) noexcept { return true; }};

}  // namespace ranklap::detail
