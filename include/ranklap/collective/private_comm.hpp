// PrivateComm is ranklap's own copy of a user's communicator. It sorts the messages that arrive on
// it by the manager and channel that they are for.
#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/base/buffers.hpp>
#include <ranklap/base/transport_table.hpp>
#include <ranklap/collective/transport.hpp>
#include <ranklap/system/mutex.hpp>
#include <ranklap/system/threads.hpp>

namespace ranklap::detail {

// Which manager, and which of its channels (0 for the reduction), a message is for.
using BoxAddress = std::pair<std::int32_t, std::uint32_t>;

// No receive is posted before its message is known, so none is ever abandoned. Sends are
// synchronous, so that drain() knows when the last has been taken out of MPI.
class PrivateComm {
 public:
  PrivateComm(const TransportTable& transport, CommHandle own, const ClockSync& at_set_up)
      : clock_sync(at_set_up),
        transport_(transport),
        comm_(own),
        rank_(transport.rank(own)),
        size_(transport.size(own)) {}

  CommHandle handle() const { return comm_; }
  int rank() const { return rank_; }
  int size() const { return size_; }
  int world_rank(int rank) const { return transport_.world_rank(comm_, rank); }

  // Set-up is collective, so all ranks number their managers alike.
  std::int32_t open_manager() {
    const Lock lock{mutex_};
    managers_.insert(next_manager_);
    return next_manager_++;
  }

  // Calls no MPI. Messages that still come for it are dropped.
  void close_manager(std::int32_t manager) {
    // A signal handler may have called exit() in the middle of a flush.
    const std::unique_lock<Mutex> lock{mutex_, std::try_to_lock};
    if (!lock.owns_lock()) return;
    managers_.erase(manager);
    boxes_.erase(boxes_.lower_bound({manager, 0}), boxes_.lower_bound({manager + 1, 0}));
  }

  void send(BoxAddress address, int to, std::string bytes) {
    const Lock lock{mutex_};
    for (; bytes.size() > largest_piece; bytes.erase(0, largest_piece)) {
      send_piece({address.first, address.second, 1}, to, bytes.substr(0, largest_piece));
    }
    send_piece({address.first, address.second, 0}, to, std::move(bytes));
  }

  std::optional<Message> receive(BoxAddress address) {
    const Lock lock{mutex_};
    std::deque<Message>& box = boxes_[address];
    if (box.empty()) progress();
    if (box.empty()) return std::nullopt;
    Message message = std::move(box.front());
    box.pop_front();
    return message;
  }

  // Soon after the last message it only yields; a long wait sleeps, so as not to hold a core.
  void idle() const {
    const Nanoseconds quiet = steady_ns() - last_activity_.load(std::memory_order_relaxed);
    if (quiet < 1'000'000) {
      sched_yield();
    } else {
      sleep_for(std::min<Nanoseconds>(quiet / 16, 1'000'000));
    }
  }

  // Collective, inside MPI_Finalize: takes every stale message out of MPI, which would otherwise
  // warn of it or hang. Once a rank's own sends have all been received it joins a barrier.
  void drain(const MpiTable& mpi) {
    RequestHandle barrier = 0;
    for (bool joined = false, over = false; !over || !receives_.empty(); idle()) {
      const Lock lock{mutex_};
      progress();
      if (!joined && sends_.empty()) {
        joined = true;
        barrier = mpi.start_barrier(comm_);
      }
      over = joined && is_complete(barrier);
    }
    mpi.free(comm_);
  }

  const ClockSync clock_sync;

 private:
  static constexpr std::size_t largest_piece = std::size_t{1} << 30U;  // MPI counts in an int

  // It follows the bytes, which spares moving them.
  struct Envelope {
    std::int32_t manager;
    std::uint32_t stream;
    std::uint32_t more_follows;
  };

  struct Transfer {
    std::string bytes;
    int peer = 0;
    RequestHandle request = 0;
  };

  bool is_complete(RequestHandle& request) const { return transport_.is_complete(&request); }

  void note_activity() { last_activity_.store(steady_ns(), std::memory_order_relaxed); }

  void send_piece(const Envelope& envelope, int to, std::string bytes) {
    bytes.append(reinterpret_cast<const char*>(&envelope), sizeof envelope);
    Transfer& send = sends_.emplace_back(Transfer{std::move(bytes), to});
    send.request =
        transport_.start_send(comm_, to, send.bytes.data(), static_cast<int>(send.bytes.size()));
    note_activity();
  }

  void progress() {
    for (int from = 0, size = 0; transport_.probe(comm_, &from, &size);) {
      std::string room;
      resize_mapped(room, static_cast<std::size_t>(size));
      Transfer& receive = receives_.emplace_back(Transfer{std::move(room), from});
      receive.request = transport_.start_receive(comm_, from, receive.bytes.data(), size);
      note_activity();
    }
    std::set<int> behind;  // peers with an earlier message still on its way
    receives_.remove_if([&](Transfer& receive) {
      if (behind.count(receive.peer) != 0 || !is_complete(receive.request)) {
        behind.insert(receive.peer);
        return false;
      }
      deliver_piece(receive);
      return true;
    });
    // Sends to absent ranks pile up, so each poll looks at only a few, in turn.
    for (std::size_t left = std::min<std::size_t>(sends_.size(), 64); left > 0; --left) {
      if (is_complete(sends_.front().request)) {
        sends_.pop_front();
        note_activity();
      } else {
        sends_.splice(sends_.end(), sends_, sends_.begin());
      }
    }
  }

  void deliver_piece(Transfer& piece) {
    note_activity();
    if (piece.bytes.size() < sizeof(Envelope)) return;
    Envelope envelope{};
    const std::size_t size = piece.bytes.size() - sizeof envelope;
    std::memcpy(&envelope, piece.bytes.data() + size, sizeof envelope);
    piece.bytes.resize(size);
    if (const auto begun = unfinished_.find(piece.peer); begun != unfinished_.end()) {
      piece.bytes = std::move(begun->second) + piece.bytes;
      unfinished_.erase(begun);
    }
    if (envelope.more_follows != 0) {
      unfinished_[piece.peer] = std::move(piece.bytes);
    } else if (envelope.manager >= next_manager_ || managers_.count(envelope.manager) != 0) {
      boxes_[{envelope.manager, envelope.stream}].push_back({piece.peer, std::move(piece.bytes)});
    }
  }

  const TransportTable& transport_;
  const CommHandle comm_;
  const int rank_;
  const int size_;
  std::atomic<Nanoseconds> last_activity_{0};  // relaxed: it only paces the polling
  Mutex mutex_;  // managers on one communicator may flush in different threads
  std::int32_t next_manager_ = 0;
  std::set<std::int32_t> managers_;
  std::list<Transfer> sends_;
  std::list<Transfer> receives_;
  std::map<int, std::string> unfinished_;
  std::map<BoxAddress, std::deque<Message>> boxes_;
};

// An endpoint is the transport of one address on a private communicator.
class Endpoint final : public Transport {
 public:
  Endpoint(PrivateComm& comm, BoxAddress address) : comm_(comm), address_(std::move(address)) {}

  int rank() const override { return comm_.rank(); }
  int size() const override { return comm_.size(); }
  int world_rank(int rank) const override { return comm_.world_rank(rank); }
  void send(int to, std::string bytes) override { comm_.send(address_, to, std::move(bytes)); }
  std::optional<Message> receive() override { return comm_.receive(address_); }
  Nanoseconds now() override { return steady_ns(); }
  ClockSync clock_sync() const override { return comm_.clock_sync; }
  void idle() override { comm_.idle(); }

 private:
  PrivateComm& comm_;
  BoxAddress address_;
};

}  // namespace ranklap::detail
