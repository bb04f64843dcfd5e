// Keeps what each request will add to the counts of messages and bytes.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <optional>
#include <unordered_map>

#include <ranklap/runtime/client/table_memory.hpp>
#include <ranklap/system/mutex.hpp>

#include "call_arguments.hpp"

namespace ranklap::detail {

enum class Direction { to, from };

// This describes a request, from the call that made it to the one that ends it.
struct KnownRequest {
  // It says what the request adds to the counts of messages.
  enum class Counts {
    on_completion,  // It is a receive.
    message_on_start,
    collective_on_start,
    left_out_on_start,  // It is a partitioned message.
  };

  Counts counts = Counts::on_completion;
  bool persistent = false;
  std::optional<std::int64_t> bytes{};  // This is what each start moves, if that is known.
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

  // Forgets all requests. Once calls go uncounted, MPI may reuse a handle without this knowing.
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
