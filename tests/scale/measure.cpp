#include "measure.hpp"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <new>

#include <ranklap/collective/private_comm.hpp>
#include <ranklap/collective/reduction.hpp>
#include <ranklap/mpi/transport.hpp>
#include <ranklap/profile/merge.hpp>

namespace {

using namespace ranklap::detail;

struct alignas(16) Allocation {
  Heap* owner;
  std::int64_t size;
};

class CountingTransport final : public Transport {
 public:
  explicit CountingTransport(PrivateComm& comm) : real_(comm, {comm.open_manager(), 0}) {}

  int rank() const override { return real_.rank(); }
  int size() const override { return real_.size(); }
  int world_rank(int rank) const override { return rank; }
  ranklap::Nanoseconds now() override {
    return static_cast<ranklap::Nanoseconds>(MPI_Wtime() * 1e9);
  }
  void idle() override { pause_rank(); }

  void send(int to, std::string letter) override {
    count(letter);
    real_.send(to, std::move(letter));
  }

  std::optional<Message> receive() override {
    std::optional<Message> letter = real_.receive();
    if (letter) count(letter->bytes);
    return letter;
  }

  std::int64_t messages = 0;
  std::int64_t bytes = 0;

 private:
  void count(const std::string& letter) {
    ++messages;
    bytes += static_cast<std::int64_t>(letter.size());
  }

  Endpoint real_;
};

class OneProfile final : public Payload {
 public:
  static constexpr int paths = 200;

  explicit OneProfile(int rank) {
    profile_.ranks = profile_.hosts["node" + std::to_string(rank / 128)] = {rank};
    for (int path = 0; path < paths; ++path) {
      ranklap::Region& region = profile_.regions.emplace_back();
      region.name = "region " + std::to_string(path);
      region.parent = path / 8 - 1;
      region.rank_count = 1;
      region.calls = count_of(100'000);
      region.inclusive_ns = region.self_ns = spread_of(1'000'000'000 + rank * path, rank);
    }
  }

  void pack(Encoder& encoder) const override { encoder(profile_); }

  bool merge(Decoder& packed) override {
    ranklap::Profile theirs;
    packed(theirs);
    if (!packed.finished()) return false;
    merge_into(profile_, theirs);
    return true;
  }

  void report(std::int64_t /*flush*/, bool /*provisional*/) override {
    reported_ranks = profile_.regions.back().rank_count;
  }
  void save(std::int64_t /*flush*/) override {}

  int reported_ranks = 0;

 private:
  ranklap::Profile profile_;
};

}  // namespace

void* operator new(std::size_t size) {
  auto* header = static_cast<Allocation*>(std::malloc(sizeof(Allocation) + size));
  if (header == nullptr) throw std::bad_alloc{};
  *header = {current_heap(), static_cast<std::int64_t>(size)};
  if (Heap* heap = header->owner) heap->peak = std::max(heap->peak, heap->now += header->size);
  return header + 1;
}

void operator delete(void* memory) noexcept {
  if (memory == nullptr) return;
  Allocation* header = static_cast<Allocation*>(memory) - 1;
  if (header->owner != nullptr) header->owner->now -= header->size;
  std::free(header);
}

void operator delete(void* memory, std::size_t /*size*/) noexcept { operator delete(memory); }

void measure_flush() {
  MPI_Comm own = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &own);
  PrivateComm comm{mpi::table.transport, mpi::handle_of(own), {}};
  CountingTransport transport{comm};
  Heap& heap = *current_heap();
  const std::int64_t before = heap.peak = heap.now;
  OneProfile payload{comm.rank()};
  FlushHistory history;
  Reduction{transport, history, payload, 600'000'000'000, Reduction::Mode::by_deadline}.run();

  const std::array<std::int64_t, 3> costs{transport.messages, transport.bytes, heap.peak - before};
  std::array<std::int64_t, 3> most{};
  MPI_Allreduce(costs.data(), most.data(), 3, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
  if (comm.rank() == 0) {
    std::puts(concat({std::to_string(payload.reported_ranks), " ", std::to_string(most[0]), " ",
                      std::to_string(most[1]), " ", std::to_string(most[2])})
                  .c_str());
  }
}
