// Measures what carries MPI's messages. It notes what MPI opens as it starts, and asks the kernel
// about those sockets at each report and before MPI closes them. No other MPI call takes part.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <ranklap/profile/mpi_activity.hpp>
#include <ranklap/runtime/client/process.hpp>
#include <ranklap/system/launchers.hpp>
#include <ranklap/system/memory_maps.hpp>

#include "call_plan.hpp"
#include "host_network.hpp"

#pragma GCC visibility push(hidden)
namespace ranklap::detail {

// MpiNetwork is made just before MPI starts. Once it is `started`, any thread may read it.
class MpiNetwork {
 public:
  MpiNetwork() : epoll_sets_(descriptors_of(epoll_name)) {
    for (const TcpSocket& socket : tcp_sockets()) older_.insert(socket.name());
  }

  void note_start() {
    const std::set<int> older = std::exchange(epoll_sets_, descriptors_of(epoll_name));
    for (const int descriptor : older) epoll_sets_.erase(descriptor);
    for (const TcpSocket& socket : new_sockets()) {
      if (socket.listens()) listeners_.push_back(socket);
      at_start_[socket.name()] = socket.info;
    }
    has_device_ = !descriptors_of("/dev/infiniband/uverbs|/dev/cxi|/dev/hfi1|/dev/kgni").empty();
    MapsBuffer buffer;
    visit_mappings(buffer, [&](const MemoryMapping& mapping) {
      const auto has = [&](const char* part) {
        return mapping.path.find(part) != std::string::npos;
      };
      has_segment_ = (has("/dev/shm/") || has("/SYSV") || has("_segment.")) && !has("pmix");
      return !has_segment_;
    });
    world_size_ = client::process_info().value_or(ProcessInfo{}).world_size;
    // Under mpirun, Slurm's step is that of the daemons.
    const std::optional<int> here = env_integer({"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"});
    is_on_one_host_ = here ? *here == world_size_ : env_integer({"SLURM_STEP_NUM_NODES"}) == 1;
    started = this;
  }

  // Adds to what earlier readings saw, since a connection that is closed leaves no trace. After the
  // last reading, MPI's ports and descriptors may become the program's.
  void read(bool is_last = false) {
    if (has_ended_) return;
    if (is_last) has_ended_ = true;
    const bool has_fabric = has_device_ && !fabric_.empty();
    // Connecting takes some bytes, and MPI may exchange a fabric's addresses over TCP.
    const std::uint64_t for_set_up = has_fabric ? 65536 : 512;
    std::uint64_t all_sent = 0;
    for (const TcpSocket& socket : connections()) {
      const auto known = at_start_.find(socket.name());
      const tcp_info start = known == at_start_.end() ? tcp_info{} : known->second;
      const auto since_start = [&](auto count) {
        return socket.info.*count - std::min(start.*count, socket.info.*count);
      };
      const std::uint64_t sent = since_start(&tcp_info::tcpi_bytes_acked);
      all_sent += sent;
      if (!has_fabric) may_use_tcp_ = true;
      const std::uint64_t moved = sent + since_start(&tcp_info::tcpi_bytes_received);
      if (moved <= for_set_up && (has_fabric || !socket.gets_no_answer())) continue;
      uses_tcp_ = true;
      if (addresses_.count(socket.peer.address) != 0) has_local_tcp_ = true;
    }
    if (uses_tcp_ && all_sent > sent_) sent_ = all_sent;
  }

  void add_to(Report* report) {
    read();
    client::call(&RuntimeTable::report_network, report, to_text(transport()), to_text(fabric_),
                 has_local_tcp_.load(), static_cast<std::int64_t>(sent_));
  }

  // Returns what lets the command name a connection's peer. Those with no answer come first.
  std::vector<MpiSocket> sockets() const {
    using State = MpiSocket::State;
    constexpr std::size_t most = 64;
    std::vector<MpiSocket> found;
    for (const TcpSocket& socket : connections()) {
      const State state = socket.gets_no_answer() ? State::retransmitting : State::open;
      found.push_back(
          {socket.connects() ? State::connecting : state, socket.local.text(), socket.peer.text()});
    }
    for (const TcpSocket& listener : listeners_) {
      for (const std::string& address : addresses_) {
        const char* const any = address.find(':') == std::string::npos ? "0.0.0.0" : "::";
        if (listener.local.address == address || listener.local.address == any)
          found.push_back({State::listening, TcpEnd{address, listener.local.port}.text(), ""});
      }
    }
    std::stable_sort(found.begin(), found.end(),
                     [](const MpiSocket& a, const MpiSocket& b) { return a.state > b.state; });
    found.resize(std::min(found.size(), most));
    return found;
  }

  static inline std::atomic<bool> has_begun{false};
  static inline std::atomic<MpiNetwork*> started{nullptr};  // never destroyed
  static inline std::atomic<bool> has_communicated{false};

 private:
  std::string transport() const {
    if (uses_tcp_) return "tcp";
    if (may_use_tcp_ || !has_communicated || world_size_ == 1) return "unknown";
    if (has_device_ && !is_on_one_host_) return fabric_.empty() ? "rdma" : fabric_;
    return has_segment_ ? "shared-memory" : "unknown";
  }

  std::vector<TcpSocket> new_sockets() const {
    std::set<int> polled;
    for (const int descriptor : epoll_sets_) {
      const std::string text = proc_text(ProcPath{{"fdinfo/", descriptor}});
      for (const std::string_view line : split(text, '\n')) {
        if (starts_with(line, "tfd:")) polled.insert(static_cast<int>(number_after(line, ":")));
      }
    }
    std::vector<TcpSocket> found;
    for (TcpSocket& socket : tcp_sockets()) {
      socket.is_polled = polled.count(socket.descriptor) != 0;
      if (older_.count(socket.name()) == 0) found.push_back(std::move(socket));
    }
    return found;
  }

  // Leaves out the connections of the program and of the launcher.
  std::vector<TcpSocket> connections() const {
    std::vector<TcpSocket> found;
    if (listeners_.empty()) return found;
    for (TcpSocket& socket : new_sockets()) {
      if (socket.peer.port != 0 && is_of_mpi(socket)) found.push_back(std::move(socket));
    }
    return found;
  }

  // MPI has accepted a connection on one of its ports, or has made it. Where MPI waits with epoll,
  // the kernel lists those that are made. Otherwise they go to a port like this rank's own.
  bool is_of_mpi(const TcpSocket& socket) const {
    constexpr int first_free_port = 1024;
    constexpr int first_ephemeral_port = 32768;
    constexpr int most_ranks_on_a_host = 400;
    int has_no_delay = 0;  // Every MPI sets it, and PMIx does not.
    socket.get(IPPROTO_TCP, TCP_NODELAY, has_no_delay);
    return std::any_of(listeners_.begin(), listeners_.end(), [&](const TcpSocket& listener) {
      const int own = listener.local.port;
      const int theirs = socket.peer.port;
      if (socket.local.port == own) return true;
      if (has_no_delay == 0 || theirs < first_free_port) return false;
      if (socket.is_polled) return true;
      return (!listener.is_polled || socket.connects()) &&
             (std::abs(own - theirs) < most_ranks_on_a_host ||
              std::min(own, theirs) >= first_ephemeral_port);
    });
  }

  static constexpr const char* epoll_name = "anon_inode:[eventpoll]";

  const std::string fabric_ = usable_fabric();
  const std::set<std::string> addresses_ = host_addresses();
  std::set<int> epoll_sets_;
  std::set<std::string> older_;  // the sockets from before MPI
  std::vector<TcpSocket> listeners_;
  std::map<std::string, tcp_info> at_start_;
  int world_size_ = 0;
  bool is_on_one_host_ = false;
  bool has_device_ = false;   // a fabric's
  bool has_segment_ = false;  // of shared memory
  std::atomic<bool> has_ended_{false};
  std::atomic<bool> may_use_tcp_{false};
  std::atomic<bool> uses_tcp_{false};
  std::atomic<bool> has_local_tcp_{false};
  std::atomic<std::uint64_t> sent_{0};
};

// A NetworkSurvey lasts as long as a call that may begin or end MPI.
class NetworkSurvey {
 public:
  explicit NetworkSurvey(Action action) noexcept {
    MpiNetwork* const network = MpiNetwork::started;
    if (network != nullptr && (action == Action::finalize || action == Action::end_session))
      guarded([&] { network->read(action == Action::finalize); });
    const bool begins = action == Action::init || action == Action::begin_session;
    if (begins && !MpiNetwork::has_begun.exchange(true))
      guarded([&] { starting_ = new MpiNetwork; });
  }
  NetworkSurvey(const NetworkSurvey&) = delete;
  NetworkSurvey& operator=(const NetworkSurvey&) = delete;
  ~NetworkSurvey() {
    if (starting_ != nullptr) guarded([&] { starting_->note_start(); });
  }

 private:
  MpiNetwork* starting_ = nullptr;
};

inline void report_network(Report* report) {
  if (MpiNetwork* const network = MpiNetwork::started) return network->add_to(report);
  if (MpiNetwork::has_begun)
    client::call(&RuntimeTable::report_network, report, to_text("unknown"), to_text(""), false, 0);
}

}  // namespace ranklap::detail
#pragma GCC visibility pop
