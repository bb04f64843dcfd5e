// Finds what this host offers to MPI: its addresses and its fabric.
#pragma once

#include <ifaddrs.h>

#include <set>
#include <string>
#include <vector>

#include "tcp_sockets.hpp"

#pragma GCC visibility push(hidden)
namespace ranklap::detail {

inline std::set<std::string> host_addresses() {
  std::set<std::string> found;
  ifaddrs* all = nullptr;
  if (::getifaddrs(&all) != 0) return found;
  for (const ifaddrs* each = all; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr != nullptr) found.insert(tcp_end_at(each->ifa_addr).address);
  }
  ::freeifaddrs(all);
  found.erase("");
  return found;
}

inline std::vector<std::string> paths_in(const std::string& folder) {
  std::vector<std::string> paths;
  visit_names_in(ProcFile{folder.c_str()}, [&](std::string_view name) {
    if (name[0] != '.') paths.push_back(concat({folder, "/", name}));
    return true;
  });
  return paths;
}

// Returns the name of a fabric that has an active port, or an empty text. Many Ethernet cards are
// RDMA devices too, on networks that are not set up for it, so those do not count.
inline std::string usable_fabric() {
  if (!paths_in("/sys/class/cxi").empty()) return "slingshot";
  for (const std::string& device : paths_in("/sys/class/infiniband")) {
    for (const std::string& port : paths_in(device + "/ports")) {
      const std::string link = proc_text((port + "/link_layer").c_str());
      if (starts_with(link, "Ethernet") ||
          proc_text((port + "/state").c_str()).find("ACTIVE") == std::string::npos)
        continue;
      if (device.find("/hfi1") != std::string::npos) return "omni-path";
      return starts_with(link, "InfiniBand") ? "infiniband" : "rdma";
    }
  }
  return "";
}

}  // namespace ranklap::detail
#pragma GCC visibility pop
