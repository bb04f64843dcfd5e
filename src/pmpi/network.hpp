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
#include <vector>

#include <ranklap/profile/mpi_activity.hpp>
#include <ranklap/runtime/client/process.hpp>
#include <ranklap/system/launchers.hpp>
#include <ranklap/system/memory_maps.hpp>

#include "call_plan.hpp"
#include "host_network.hpp"

#pragma GCC visibility push(hidden)
namespace ranklap::detail {

// MpiNetwork is made when MPI has started. Any thread may then read it.
class MpiNetwork {
 public:
  // `earlier` has the descriptors that were open before.
  explicit MpiNetwork(const std::set<int>& earlier) {
    visit_numbers_in(ProcPath{{"fd"}}, [&](int descriptor) {
      if (earlier.count(descriptor) != 0) return;
      std::array<char, 64> buffer;
      const std::string_view file = link_target(ProcPath{{"fd/", descriptor}}, buffer);
      if (file == "anon_inode:[eventpoll]") epoll_sets_.push_back(descriptor);
      for (const char* device : {"/dev/infiniband/uverbs", "/dev/cxi", "/dev/hfi1", "/dev/kgni"})
        has_device_ = has_device_ || starts_with(file, device);
    });
    for (const TcpSocket& socket : tcp_sockets()) {
      const bool is_new = earlier.count(socket.descriptor) == 0;
      if (is_new && socket.listens()) listeners_.push_back(socket);
      at_start_[socket.name()] = is_new ? std::optional{socket.info} : std::nullopt;
    }
    MapsBuffer buffer;
    visit_mappings(buffer, [&](const MemoryMapping& mapping) {
      const auto has = [&](const char* part) {
        return mapping.path.find(part) != std::string::npos;
      };
      has_segment_ = (has("/dev/shm/") || has("/SYSV") || has("_segment.")) && !has("pmix");
      return !has_segment_;
    });
  }

  // Adds to what earlier readings saw, since a connection that is closed leaves no trace.
  void read() {
    const bool has_fabric = has_device_ && !fabric_.empty();
    // Connecting takes some bytes, and MPI may exchange a fabric's addresses over TCP.
    const std::uint64_t for_set_up = has_fabric ? 65536 : 512;
    std::uint64_t all_sent = 0;
    for (const TcpSocket& socket : connections()) {
      const auto known = at_start_.find(socket.name());
      const tcp_info start = known == at_start_.end() ? tcp_info{} : *known->second;
      const std::uint64_t sent = socket.info.tcpi_bytes_acked - start.tcpi_bytes_acked;
      const std::uint64_t received = socket.info.tcpi_bytes_received - start.tcpi_bytes_received;
      all_sent += sent;
      if (!has_fabric) may_use_tcp_ = true;
      if (sent + received <= for_set_up && (has_fabric || !socket.gets_no_answer())) continue;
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
      const State trouble = socket.connects() ? State::connecting : State::retransmitting;
      found.push_back({socket.gets_no_answer() ? trouble : State::open, socket.local.text(),
                       socket.peer.text()});
    }
    for (const TcpSocket& listener : listeners_) {
      for (const std::string& address : addresses_) {
        const char* const any = address.find(':') == std::string::npos ? "0.0.0.0" : "::";
        if (listener.local.address == address || listener.local.address == any)
          found.push_back({State::listening, Endpoint{address, listener.local.port}.text(), ""});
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

  // Leaves out the connections of the program and of the launcher.
  std::vector<TcpSocket> connections() const {
    std::vector<TcpSocket> found;
    if (listeners_.empty()) return found;
    std::set<int> polled;
    for (const int descriptor : epoll_sets_) {
      const std::string text = proc_text(ProcPath{{"fdinfo/", descriptor}});
      for (const std::string_view line : split(text, '\n')) {
        if (starts_with(line, "tfd:")) polled.insert(static_cast<int>(number_after(line, ":")));
      }
    }
    for (TcpSocket& socket : tcp_sockets()) {
      const auto known = at_start_.find(socket.name());
      const bool is_older = known != at_start_.end() && !known->second;
      if (socket.peer.port != 0 && !is_older && is_of_mpi(socket, polled))
        found.push_back(std::move(socket));
    }
    return found;
  }

  // MPI has accepted a connection on one of its ports, or has made it. Where MPI waits with epoll,
  // the kernel lists those that are made. Otherwise they go to a port like this rank's own.
  bool is_of_mpi(const TcpSocket& socket, const std::set<int>& polled) const {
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
      if (polled.count(socket.descriptor) != 0) return true;
      return (polled.count(listener.descriptor) == 0 || socket.connects()) &&
             (std::abs(own - theirs) < most_ranks_on_a_host ||
              std::min(own, theirs) >= first_ephemeral_port);
    });
  }

  // Under mpirun, Slurm's step is that of the daemons.
  static bool is_on_one_host(int world_size) {
    const std::optional<int> here = env_integer({"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"});
    return here ? *here == world_size : env_integer({"SLURM_STEP_NUM_NODES"}) == 1;
  }

  const int world_size_ = client::process_info().value_or(ProcessInfo{}).world_size;
  const bool is_on_one_host_ = is_on_one_host(world_size_);
  const std::string fabric_ = usable_fabric();
  const std::set<std::string> addresses_ = host_addresses();
  std::vector<int> epoll_sets_;
  std::vector<TcpSocket> listeners_;
  std::map<std::string, std::optional<tcp_info>> at_start_;  // no value if it is older than MPI
  bool has_device_ = false;                                  // a fabric's
  bool has_segment_ = false;                                 // of shared memory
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
      guarded([&] { network->read(); });
    const bool begins = action == Action::init || action == Action::begin_session;
    if (!begins || MpiNetwork::has_begun.exchange(true)) return;
    guarded([&] {
      std::set<int> open;
      visit_numbers_in(ProcPath{{"fd"}}, [&](int descriptor) { open.insert(descriptor); });
      earlier_.emplace();
      // The list has the descriptor through which it was read.
      for (const int descriptor : open) {
        if (::syscall(SYS_fcntl, descriptor, F_GETFD) >= 0) earlier_->insert(descriptor);
      }
    });
  }
  NetworkSurvey(const NetworkSurvey&) = delete;
  NetworkSurvey& operator=(const NetworkSurvey&) = delete;
  ~NetworkSurvey() {
    if (earlier_) guarded([&] { MpiNetwork::started = new MpiNetwork{*earlier_}; });
  }

 private:
  std::optional<std::set<int>> earlier_;
};

inline void report_network(Report* report) {
  if (MpiNetwork* const network = MpiNetwork::started) return network->add_to(report);
  if (MpiNetwork::has_begun)
    client::call(&RuntimeTable::report_network, report, to_text("unknown"), to_text(""), false, 0);
}

}  // namespace ranklap::detail
#pragma GCC visibility pop
