// Finds the memory that a call sends from, or receives into. It reads only the arguments that are
// significant on this rank, since the others may hold anything.
#pragma once

#include <mpi.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "call_sizes.hpp"
#include "datatypes.hpp"

#pragma GCC visibility push(hidden)
namespace ranklap::detail {

struct CallData {
  bool matters() const { return all.has_numbers || all.is_opaque; }

  Layout all;                      // whose offsets are addresses
  std::int64_t bytes = INT64_MAX;  // may end the message before that
};

// The host would fault on a GPU's memory, so the kernel reads it first. This call takes its mask
// before it refuses the first argument. It is ten times as fast as process_vm_readv, which some
// containers forbid.
inline bool is_page_readable(Word page) {
  return ::syscall(SYS_rt_sigprocmask, -1L, page + 8, 0L, long{_NSIG / 8}) != 0 && errno == EINVAL;
}

// Probing all the pages of a large buffer would take longer than searching it.
// NOLINTNEXTLINE(misc-no-recursion)
inline bool is_readable(Layout::Run run, std::int64_t bytes) {
  // What is sent from MPI_BOTTOM may be any number of separate arrays.
  if (run.offset == 0 && run.length == 1 && run.count == 1 && !run.part->runs.empty()) {
    for (const Layout::Run& part : run.part->runs) {
      if (part.part->has_numbers && !is_readable(part, bytes)) return false;
    }
    return true;
  }
  run.length = std::min(run.length, (bytes - 1) / run.part->size + 1);
  Layout span;
  span.add(run);
  constexpr Word page_size = 4096;
  const Word first = to_word(span.low) / page_size;
  const Word pages = to_word(span.high) / page_size - first;
  const Word steps = std::min<Word>(pages, span.size > span.high - span.low ? 16 : 1);
  for (Word step = 1; step <= steps; ++step) {
    if (!is_page_readable((first + pages * step / steps) * page_size)) return false;
  }
  return is_page_readable(first * page_size);
}

// gfortran passes this for a buffer of MPICH's mpi_f08. Only its first member is the same in the
// descriptors of other compilers.
struct ArrayDescriptor {
  Word address;
  std::int64_t offset, element_size;
  int version;
  signed char rank;
  std::int64_t span;
  struct {
    std::int64_t stride, lower, upper;
  } dimensions[15];  // NOLINT(modernize-avoid-c-arrays): only `rank` of them exist
};

// MPI takes an array section as if its elements had been copied together.
inline void spread_over_section(CallData& data, const ArrayDescriptor& array) {
  static const bool is_gfortran = global_symbol("_gfortran_stop_string") != nullptr;
  if (!data.all.has_numbers) return;
  bool is_known = is_gfortran && array.version == 0 && array.rank <= 15;
  bool is_contiguous = true;
  const Layout::Run whole = data.all.runs.front();
  Layout::Run run{0, 1, whole.part};
  for (std::int64_t i = 0, bytes = array.element_size; is_known && i < array.rank; ++i) {
    const auto [stride, lower, upper] = array.dimensions[i];
    is_contiguous = is_contiguous && (upper == lower || stride * array.span == bytes);
    bytes *= upper - lower + 1;
    const auto inner = std::make_shared<Layout>();
    inner->add(run);
    run = {0, 1, inner, upper - lower + 1, stride * array.span};
  }
  if (is_known && is_contiguous) return;
  is_known = is_known && data.all.runs.size() == 1 && to_word(whole.offset) == array.address &&
             whole.part->extent == array.element_size;
  data = {{}, whole.length * whole.part->size};
  run.offset = whole.offset;
  is_known ? data.all.add(run) : void(data.all.is_opaque = true);
}

// Says whether this rank sends or receives in a collective, and with how many others.
struct CollectiveShape {
  explicit CollectiveShape(MPI_Comm comm) {
    PMPI_Comm_test_inter(comm, &is_inter);
    PMPI_Comm_rank(comm, &rank);
    PMPI_Comm_size(comm, &members);
    peers = members;
    if (is_inter != 0) PMPI_Comm_remote_size(comm, &peers);
  }

  // What a root scatters to itself, or a lone rank gets back, has been seen as it was sent.
  bool takes_part(const CallArguments& call, Direction direction) const {
    const bool sends = direction == Direction::send;
    if (!sends && members == 1 && is_inter == 0) return false;
    if (!call.has(Arg::root))
      return sends || rank > 0 || call.plan().blocks(direction) != Blocks::one_except_on_rank_0;
    const int root = call.integer(Arg::root);
    const bool is_root = root == (is_inter != 0 ? MPI_ROOT : rank);
    if (sends == call.plan().is_from_root()) return is_root;
    return is_root ? sends && is_inter == 0 : root != MPI_PROC_NULL;
  }

  int is_inter = 0;
  int rank = 0;
  int members = 1;
  int peers = 1;
};

inline CallData data_of(const CallArguments& whole, Direction direction, bool has_descriptors) {
  CallData data;
  const Blocks given = whole.plan().blocks(direction);
  const Arg peer = direction == Direction::send ? Arg::dest : Arg::source;
  if (given == Blocks::no_blocks || (whole.has(peer) && whole.integer(peer) == MPI_PROC_NULL))
    return data;
  std::optional<CollectiveShape> shape;
  if (whole.plan().action >= Action::collective &&
      !shape.emplace(whole.comm()).takes_part(whole, direction))
    return data;

  // With MPI_IN_PLACE the data is in the receive buffer, and but for a reduction so is its shape.
  CallPlan plan = whole.plan().part(direction);
  const CallArguments call = whole.with(plan);
  const bool is_in_place = call.buffer(has_descriptors) == to_word(MPI_IN_PLACE);
  if (is_in_place && (direction != Direction::send || !shape)) return data;
  if (is_in_place) plan = whole.plan().part(Direction::receive);
  const Word buffer = call.buffer(has_descriptors);
  const auto* const descriptor = from_word<const ArrayDescriptor*>(call.word(Arg::buffer));
  if (is_in_place && whole.has(Arg::operation)) plan = whole.plan().part(direction);
  const Blocks blocks =
      is_in_place && !whole.has(Arg::operation) ? plan.blocks(Direction::receive) : given;
  for (const Arg list : {Arg::counts, Arg::places, Arg::types}) {
    if (call.has(list) && call.word(list) == 0) return data;
  }

  std::optional<Neighbors> neighbors;
  int count = blocks == Blocks::per_peer     ? shape->peers
              : blocks == Blocks::per_member ? shape->members
                                             : 1;
  if (blocks == Blocks::per_neighbor)
    count = neighbors.emplace(whole.comm(), shape->rank).count(direction);
  LayoutPointer layout;
  for (std::int64_t i = 0, next = 0; i < count; ++i) {
    const int index = blocks == Blocks::one && shape ? shape->rank : static_cast<int>(i);
    const std::int64_t length =
        call.has(Arg::counts) ? call.count_at(Arg::counts, index) : call.count(Arg::count);
    const std::int64_t place =
        call.has(Arg::places) ? call.place_at(index) : std::exchange(next, next + length);
    if (length <= 0 || (neighbors && !neighbors->exists(index)) ||
        (blocks != given && given == Blocks::one && index != shape->rank))
      continue;
    MPI_Datatype type = call.has(Arg::types) ? call.type_at(index) : call.type(Arg::type);
    if (type == MPI_DATATYPE_NULL || to_word(type) == 0) break;
    if (!layout || call.has(Arg::types)) layout = layout_of(type);
    const std::int64_t offset = place * (call.has(Arg::types) ? 1 : layout->extent);
    data.all.add({static_cast<std::int64_t>(buffer) + offset, length, layout});
  }
  if (has_descriptors && buffer != 0) spread_over_section(data, *descriptor);
  return data;
}

}  // namespace ranklap::detail
#pragma GCC visibility pop
