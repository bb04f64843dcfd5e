// A Service is the part of a feature that exists once in a process, whatever channels run: a
// sampler, for example. Its constructor must have no effect outside the object.
#pragma once

#include <memory>
#include <vector>

#include <ranklap/config/settings.hpp>
#include <ranklap/profile/build.hpp>

namespace ranklap::detail {

class Process;

class Service {
 public:
  Service() = default;
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  virtual ~Service() = default;

  // These three run under the runtime's lock. follow() comes after each start or stop of a manager.
  virtual void start() {}
  virtual void follow(const std::vector<const Settings*>& /*of_running_channels*/) {}
  virtual void before_report() {}

  // Runs on a thread that has just entered its first region.
  virtual void on_new_lane(const ThreadLane& /*lane*/) {}

  // Adds to a rank's profile, which has its regions. Other threads may be stopped anywhere, so this
  // must not wait for a lock.
  virtual void add_to(Profile& /*profile*/, const Snapshot& /*recording*/, const View& /*view*/,
                      const Settings& /*settings*/) const {}

  // A process that enters no region writes no report, unless a service has data. The first says
  // that one is recording, and the second is asked once, at exit. Both must be async-signal-safe.
  virtual bool records_without_regions() const noexcept { return false; }
  virtual bool wants_report_at_exit() const noexcept { return false; }
};

template <class Kind>
std::unique_ptr<Service> make_service(Process& process) {
  return std::make_unique<Kind>(process);
}

}  // namespace ranklap::detail
