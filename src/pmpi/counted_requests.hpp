// Keeps the ranks that a call or a request is waiting for, so that the watchdog can print them
// without calling MPI.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include <ranklap/base/text.hpp>
#include <ranklap/runtime/client/table_memory.hpp>
#include <ranklap/system/mutex.hpp>
#include <ranklap/system/table_text.hpp>

#include "call_arguments.hpp"

namespace ranklap::detail {

enum class Direction { to, from };

// A peer is the other end of a message, packed into one of a PendingCall's values. Zero means none.
class Peer {
 public:
  Peer() = default;
  explicit Peer(std::int64_t value) : bits_(static_cast<std::uint64_t>(value)) {}

  // A negative rank or tag is a wildcard.
  Peer(Direction direction, int world_rank, int tag)
      : bits_(known | (direction == Direction::to ? outgoing : 0) |
              field(world_rank) << rank_shift | field(tag)) {}

  std::int64_t value() const { return static_cast<std::int64_t>(bits_); }

  std::string text() const {
    const std::uint64_t rank = (bits_ & (outgoing - 1)) >> rank_shift;
    const std::uint64_t tag = bits_ & UINT32_MAX;
    return concat({(bits_ & outgoing) != 0 ? "to " : "from ",
                   rank == 0 ? "any rank" : concat({"rank ", rank - 1}), ", ",
                   tag == 0 ? "any tag" : concat({"tag ", tag - 1})});
  }

 private:
  static constexpr std::uint64_t known = std::uint64_t{1} << 63U;
  static constexpr std::uint64_t outgoing = std::uint64_t{1} << 62U;
  static constexpr unsigned rank_shift = 32;

  static std::uint64_t field(int number) {
    return number < 0 ? 0 : static_cast<std::uint64_t>(number) + 1;
  }

  std::uint64_t bits_ = 0;
};

// Describes the peers of a pending call. The first value is their number, and the other values are
// the first few of them.
inline void describe_peers(const std::int64_t* values, TextSink sink) noexcept {
  guarded([&] {
    std::string text;
    std::int64_t shown = 0;
    for (std::size_t i = 1; i < std::size(PendingCall{}.values) && values[i] != 0; ++i, ++shown)
      append(text, {text.empty() ? "" : "; ", Peer{values[i]}.text()});
    if (values[0] > shown) append(text, {"; and ", values[0] - shown, " more"});
    write_to(sink, text);
  });
}

// This describes a request, from the call that made it to the one that ends it.
struct KnownRequest {
  // It says what the request adds to the counts of messages.
  enum class Counts {
    nothing,
    on_completion,  // It is a receive.
    message_on_start,
    collective_on_start,
    left_out_on_start,  // It is a partitioned message.
  };

  Peer peer;
  Counts counts = Counts::nothing;
  bool persistent = false;
  std::optional<std::int64_t> bytes{};  // This is what each start moves, if that is known.
  Peer second_peer{};                   // Only MPI_Isendrecv has two.
  // It tells requests apart, since another thread may get the same handle before this is forgotten.
  std::uint64_t serial = 0;

  bool receives() const { return counts == Counts::on_completion; }
};

class KnownRequests {
 public:
  void add(MPI_Request handle, KnownRequest request) {
    const Lock lock{mutex_};
    request.serial = ++serial_;
    const auto [entry, is_new] = requests_.insert_or_assign(handle, request);
    if (is_new && !memory_.add(entry_size, Dropped::mpi_request)) requests_.erase(entry);
  }

  std::optional<KnownRequest> find(MPI_Request handle) {
    const Lock lock{mutex_};
    const auto entry = requests_.find(handle);
    if (entry == requests_.end()) return std::nullopt;
    return entry->second;
  }

  void forget(MPI_Request handle, const KnownRequest& request) {
    const Lock lock{mutex_};
    const auto entry = requests_.find(handle);
    if (entry == requests_.end() || entry->second.serial != request.serial) return;
    requests_.erase(entry);
    memory_.remove(entry_size);
  }

  // Forgets all requests. Once calls go unwatched, MPI may reuse a handle without this knowing.
  void clear() {
    const Lock lock{mutex_};
    requests_.clear();
    memory_.clear();
  }

 private:
  static constexpr std::size_t entry_size = sizeof(KnownRequest) + 48;

  Mutex mutex_;
  TableMemory memory_;
  std::uint64_t serial_ = 0;
  std::unordered_map<MPI_Request, KnownRequest> requests_;
};

}  // namespace ranklap::detail
