// Finds that MPI's messages took a slower way than the hosts offer, or not the same on all of them.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "findings/finding_writer.hpp"

namespace ranklap::command {

class NetworkFindings : FindingWriter {
 public:
  using FindingWriter::FindingWriter;

  void add_network() {
    // A profile of some of the ranks does not show where their partners are.
    const bool is_partial = profile_.ranks.size() < static_cast<std::size_t>(profile_.world_size);
    double bytes = 0;
    for (const NetworkUse& use : profile_.network) {
      bytes += static_cast<double>(use.tcp_bytes);
      for (const auto& [host, ranks] : profile_.hosts) {
        const auto is_in_use = [&](int rank) { return detail::has_rank(use.ranks, rank); };
        if (std::none_of(ranks.begin(), ranks.end(), is_in_use)) continue;
        if (use.has_local_tcp && (ranks.size() > 1 || is_partial)) with_local_tcp_.insert(host);
        if (use.transport == "tcp") transport_of_[host] = use.transport;
        if (detail::order_of_transport(use.transport) > 1)
          transport_of_.emplace(host, use.transport);
        if (use.transport != "unknown") by_fabric_[use.fabric].insert(host);
      }
    }
    constexpr double few_bytes = 16 * 1024;
    std::string why = with_local_tcp_.empty()
                          ? ""
                          : concat({" Ranks", on(with_local_tcp_),
                                    " use it within their host, where shared memory is faster."});
    if (profile_.hosts.size() > 1 || (is_partial && why.empty())) why += unused_fabric();
    if (bytes < few_bytes) why.clear();
    why += differences();
    if (why.empty()) return;
    const std::string text =
        bytes == 0 ? "the hosts do not all use the same transport."
                   : concat({"MPI sends ", detail::bytes_text(bytes), " through TCP."});
    const char* const advice =
        " Check MPI's settings, in the environment and in the site's configuration files, with "
        "`ompi_info --all` or `ucx_info -c`.";
    add({"Network", text + why + advice}, cost_of_tcp(bytes));
  }

 private:
  using Hosts = std::set<std::string>;

  static std::string on(const Hosts& hosts) { return on_named_hosts({hosts.begin(), hosts.end()}); }

  std::string unused_fabric() const {
    if (by_fabric_.empty() || by_fabric_.rbegin()->first.empty()) return "";
    const std::string fabric = printable(by_fabric_.rbegin()->first);
    const auto without = by_fabric_.find("");
    if (without == by_fabric_.end())
      return concat({" The hosts have a faster fabric, ", fabric, "."});
    return concat({" No fabric has an active port", on(without->second), ", while there is ",
                   fabric, on(by_fabric_.rbegin()->second), "."});
  }

  std::string differences() const {
    std::map<std::string, Hosts> by_transport;
    for (const auto& [host, transport] : transport_of_) by_transport[transport].insert(host);
    if (by_transport.size() < 2) return "";
    std::string text;
    for (const auto& [transport, hosts] : by_transport)
      append(text, {text.empty() ? " It uses " : ", and ", printable(transport), on(hosts)});
    return text + ".";
  }

  // Without profile.mpi, the kernel's time stands in. Even small messages take under 1 us a byte.
  double cost_of_tcp(double bytes) const {
    const Measure* const system = find_measure(profile_.rank_usage, detail::rank_usage::system);
    const double in_kernel = system != nullptr ? system->value.sum / system->rank_count : 0;
    const double time = causes_.efficiency ? causes_.communication_ns : in_kernel;
    return bytes == 0 ? time : std::min(time, 1000 * bytes);
  }

  Hosts with_local_tcp_;
  // A rank that talks only within its host may name a device that MPI has opened and does not use.
  // So a host goes by TCP if any of its ranks does, and never by shared memory.
  std::map<std::string, std::string> transport_of_;
  std::map<std::string, Hosts> by_fabric_;
};

}  // namespace ranklap::command
