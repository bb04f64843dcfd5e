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
    has_device_ = !descriptors_of("/dev/infiniband/uverbs|/dev/cxi|/dev/hfi1|/dev/kgni").empty();
    for (const TcpSocket& socket : new_sockets()) {
      if (socket.listens()) listeners_.push_back(socket);
      if (has_device_) at_start_[socket.name()] = socket.info;
    }
    const int ranks = client::process_info().value_or(ProcessInfo{}).world_size;
    shares_memory_ = ranks == 1 || count_segments() > older_segments_;
    // Under mpirun, Slurm's step is that of the daemons.
    const std::optional<int> here = env_integer({"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"});
    is_on_one_host_ =
        ranks == 1 || (here ? *here == ranks : env_integer({"SLURM_STEP_NUM_NODES"}) == 1);
    started = this;
  }

  // Adds to what earlier readings saw, since a connection that is closed leaves no trace. After the
  // last reading, MPI's ports and descriptors may become the program's.
  void read(bool is_last = false) {
    if (has_ended_) return;
    if (is_last) has_ended_ = true;
    // MPI may exchange a fabric's addresses over TCP. It may also connect to ranks that it reaches
    // through memory, and only greet them.
    const std::uint64_t few_bytes = has_device_ ? 65536 : 1024;
    constexpr std::uint64_t greeting = 128;
    std::uint64_t all_sent = 0;
    for (const TcpSocket& socket : connections()) {
      const auto known = at_start_.find(socket.name());
      const tcp_info start = known == at_start_.end() ? tcp_info{} : known->second;
      const auto since_start = [&](auto count) {
        return socket.info.*count - std::min(start.*count, socket.info.*count);
      };
      const std::uint64_t sent = since_start(&tcp_info::tcpi_bytes_acked);
      all_sent += sent;
      const std::uint64_t moved = sent + since_start(&tcp_info::tcpi_bytes_received);
      const bool is_only_way = has_communicated && !reaches_through_memory(socket.peer);
      if (moved > few_bytes || (!has_device_ && (moved > greeting || is_only_way)))
        uses_tcp_ = true;
      if (moved > few_bytes && is_local(socket.peer)) has_local_tcp_ = true;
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
    if (!is_on_one_host_ && !has_communicated) return "unknown";
    if (!is_on_one_host_ && has_device_) return fabric_.empty() ? "rdma" : fabric_;
    return shares_memory_ ? "shared-memory" : "unknown";
  }

  bool is_local(const TcpEnd& end) const { return addresses_.count(end.address) != 0; }
  bool reaches_through_memory(const TcpEnd& end) const { return shares_memory_ && is_local(end); }

  static int count_segments() {
    int count = 0;
    MapsBuffer buffer;
    visit_mappings(buffer, [&](const MemoryMapping& mapping) {
      const auto has = [&](const char* part) {
        return mapping.path.find(part) != std::string::npos;
      };
      if ((has("/dev/shm/") || has("/SYSV") || has("_segment.")) && !has("pmix")) ++count;
      return true;
    });
    return count;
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
      const auto owns = [&](const TcpSocket& listener) { return belongs_to(listener, socket); };
      if (socket.peer.port != 0 && std::any_of(listeners_.begin(), listeners_.end(), owns))
        found.push_back(std::move(socket));
    }
    return found;
  }

  // Returns whether MPI has accepted the connection on this port of its own, or has made it.
  bool belongs_to(const TcpSocket& listener, const TcpSocket& socket) const {
    constexpr int first_free_port = 1024;
    constexpr int first_ephemeral_port = 32768;
    constexpr int most_ranks_on_a_host = 400;
    const int own = listener.local.port;
    const int theirs = socket.peer.port;
    if (socket.local.port == own) return true;
    // Every MPI sets this option, and PMIx does not.
    if (!socket.has(IPPROTO_TCP, TCP_NODELAY) || theirs < first_free_port) return false;
    if (socket.is_polled) return true;
    // The kernel does not list what MPI waits for with poll, or is still connecting. Such a socket
    // is set up as MPI does it, and goes to a port like this rank's own.
    const bool is_like_libfabrics = socket.has(SOL_SOCKET, SO_REUSEADDR);
    if (!socket.connects() && (socket.blocks() || (listener.is_polled && !is_like_libfabrics)))
      return false;
    if (std::min(own, theirs) >= first_ephemeral_port) return true;
    // Open MPI takes the lowest free port.
    return std::abs(own - theirs) < most_ranks_on_a_host && !reaches_through_memory(socket.peer);
  }

  static constexpr const char* epoll_name = "anon_inode:[eventpoll]";

  const std::string fabric_ = usable_fabric();
  const std::set<std::string> addresses_ = host_addresses();
  const int older_segments_ = count_segments();
  std::set<int> epoll_sets_;
  std::set<std::string> older_;  // the sockets from before MPI
  std::vector<TcpSocket> listeners_;
  std::map<std::string, tcp_info> at_start_;  // only with a device
  bool is_on_one_host_ = false;
  bool has_device_ = false;  // a fabric's
  bool shares_memory_ = false;
  std::atomic<bool> has_ended_{false};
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
