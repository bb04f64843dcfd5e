// Keeps the ranks that a call or a request is waiting for, so that the watchdog can print them
// without calling MPI.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include <ranklap/base/text.hpp>
#include <ranklap/runtime/client/table_memory.hpp>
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

// Translates ranks to world ranks. That can take time in proportion to the communicator's size, so
// the answers are cached in an attribute, which MPI deletes with the communicator.
class WorldRanks {
 public:
  // Returns the world rank, or nothing if `comm` has no such rank. The program's own call reports
  // that error.
  std::optional<int> of(MPI_Comm comm, int rank) {
    if (comm == MPI_COMM_WORLD) return rank;
    if (comm == MPI_COMM_NULL || to_word(comm) == 0) return std::nullopt;
    const std::lock_guard<std::mutex> lock{mutex_};
    Cache& known = cache_of(comm);
    if (const auto entry = known.ranks.find(rank); entry != known.ranks.end()) return entry->second;
    const std::optional<int> world = translate(comm, rank);
    if (known.memory.add(48, Dropped::nothing)) known.ranks.emplace(rank, world);
    return world;
  }

 private:
  struct Cache {
    std::unordered_map<int, std::optional<int>> ranks;
    TableMemory memory;
  };

  Cache& cache_of(MPI_Comm comm) {
    if (key_ == MPI_KEYVAL_INVALID)
      PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &key_, nullptr);
    void* known = nullptr;
    int found = 0;
    PMPI_Comm_get_attr(comm, key_, static_cast<void*>(&known), &found);
    if (found == 0) {
      known = new Cache;
      PMPI_Comm_set_attr(comm, key_, known);
    }
    return *static_cast<Cache*>(known);
  }

  static int forget(MPI_Comm /*comm*/, int /*key*/, void* known, void* /*extra*/) {
    static_cast<Cache*>(known)->memory.clear();
    delete static_cast<Cache*>(known);
    return MPI_SUCCESS;
  }

  static std::optional<int> translate(MPI_Comm comm, int rank) {
    int is_inter = 0;
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Group world = MPI_GROUP_NULL;
    PMPI_Comm_test_inter(comm, &is_inter);
    is_inter != 0 ? PMPI_Comm_remote_group(comm, &group) : PMPI_Comm_group(comm, &group);
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    int size = 0;
    int found = MPI_UNDEFINED;
    PMPI_Group_size(group, &size);
    if (rank < size) PMPI_Group_translate_ranks(group, 1, &rank, world, &found);
    PMPI_Group_free(&group);
    PMPI_Group_free(&world);
    if (rank >= size) return std::nullopt;
    // A rank of another MPI_COMM_WORLD keeps its number.
    return found == MPI_UNDEFINED ? rank : found;
  }

  std::mutex mutex_;
  int key_ = MPI_KEYVAL_INVALID;
};

// This describes a point-to-point request, from the call that made it to the one that ends it.
struct KnownRequest {
  Peer peer;
  bool receives = false;
  bool persistent = false;
  std::int64_t bytes = 0;  // It is set only for a persistent send.
  // It tells requests apart, since another thread may get the same handle before this is forgotten.
  std::uint64_t serial = 0;
};

class KnownRequests {
 public:
  void add(MPI_Request handle, KnownRequest request) {
    const std::lock_guard<std::mutex> lock{mutex_};
    request.serial = ++serial_;
    const auto [entry, is_new] = requests_.insert_or_assign(handle, request);
    if (is_new && !memory_.add(entry_size, Dropped::mpi_request)) requests_.erase(entry);
  }

  std::optional<KnownRequest> find(MPI_Request handle) {
    const std::lock_guard<std::mutex> lock{mutex_};
    const auto entry = requests_.find(handle);
    if (entry == requests_.end()) return std::nullopt;
    return entry->second;
  }

  void forget(MPI_Request handle, const KnownRequest& request) {
    const std::lock_guard<std::mutex> lock{mutex_};
    const auto entry = requests_.find(handle);
    if (entry == requests_.end() || entry->second.serial != request.serial) return;
    requests_.erase(entry);
    memory_.remove(entry_size);
  }

  // Forgets all requests. Once calls go unwatched, MPI may reuse a handle without this knowing.
  void clear() {
    const std::lock_guard<std::mutex> lock{mutex_};
    requests_.clear();
    memory_.clear();
  }

 private:
  static constexpr std::size_t entry_size = sizeof(KnownRequest) + 48;

  std::mutex mutex_;
  TableMemory memory_;
  std::uint64_t serial_ = 0;
  std::unordered_map<MPI_Request, KnownRequest> requests_;
};

}  // namespace ranklap::detail
