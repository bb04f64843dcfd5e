// A Transport carries messages between the ranks of one manager, and hides MPI. None of its
// functions blocks, which is what lets every wait have a deadline.
#pragma once

#include <optional>
#include <string>

#include <ranklap/profile/spread.hpp>

namespace ranklap::detail {

struct Message {
  int from = 0;
  std::string bytes;
};

// ClockSync holds the recorder's clock just before and after one barrier at set-up. Some moment
// lies within every rank's interval, which gives a second fixed point for clocks that drift apart.
struct ClockSync {
  std::int64_t entered = 0;
  std::int64_t left = 0;
};

// Ranks here count from 0 within the manager's communicator. Messages from one rank arrive in
// order, but perhaps only in a later flush, so each must carry its flush's number.
class Transport {
 public:
  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual int world_rank(int rank) const = 0;

  // Send a large message only to a rank that has asked for it.
  virtual void send(int to, std::string bytes) = 0;
  virtual std::optional<Message> receive() = 0;

  virtual Nanoseconds now() = 0;

  // Returns the clock readings from set-up, or zeros if set-up had no barrier.
  virtual ClockSync clock_sync() const { return {}; }

  // Yields the processor between polls. The longer nothing has arrived, the longer it sleeps.
  virtual void idle() = 0;
};

}  // namespace ranklap::detail
