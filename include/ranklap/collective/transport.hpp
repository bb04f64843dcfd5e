// Messages between the ranks of one manager, with nothing of MPI in sight. Nothing here blocks,
// which is what lets every wait have a deadline.
#pragma once

#include <optional>
#include <string>

#include <ranklap/profile/spread.hpp>

namespace ranklap::detail {

struct Message {
  int from = 0;
  std::string bytes;
};

// The recorder's clock just before and after one barrier at set-up, so that some moment lies
// within every rank's ClockSync. Clocks of different hosts drift, and this is a second fixed point.
struct ClockSync {
  std::int64_t entered = 0;
  std::int64_t left = 0;
};

// Ranks here count from 0 within the manager's communicator. Letters from one rank arrive in
// order, but perhaps only in a later flush: put the flush's number in each, and drop stale ones.
class Transport {
 public:
  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual int world_rank(int rank) const = 0;

  // Send a large letter only to a rank that has asked for it.
  virtual void send(int to, std::string bytes) = 0;
  virtual std::optional<Message> receive() = 0;

  virtual Nanoseconds now() = 0;

  // Zeros if there was none.
  virtual ClockSync clock_sync() const { return {}; }

  // Call between polls: it yields the processor, the longer the less is happening.
  virtual void idle() = 0;
};

}  // namespace ranklap::detail
