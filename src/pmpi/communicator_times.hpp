// Sums the time of calls on communicators that hold only some of the job's ranks, by their first
// and last world rank. A rank does not know which ranks run its program, but the command does. So
// it can tell a program's own communication from its waiting for another.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <string>

#include <ranklap/annotate.hpp>
#include <ranklap/base/metric_names.hpp>
#include <ranklap/system/guarded.hpp>

#include "handle_table.hpp"
#include "world_ranks.hpp"

#pragma GCC visibility push(hidden)
namespace ranklap::detail {

// It is constant-initialised. Times are added with no lock, so threads may lose one another's.
class CommunicatorTimes {
 public:
  struct Span {
    int first = 0;
    int last = 0;
    Ticks ticks = 0;
  };

  // Returns where a call's time goes. Most calls name a communicator that is known.
  [[gnu::always_inline]] Span& span_of(const CallArguments& call) noexcept {
    if (!call.has(Arg::comm))
      return call.plan().action == Action::complete ? span_of_requests(call) : others_;
    if (call.plan().frees_handle()) return forget(call.handle());
    MPI_Comm comm = call.comm();
    if (comm == MPI_COMM_WORLD) return others_;
    Span** const known = communicators_.find(to_word(comm));
    Span* const span = known != nullptr ? acquire(*known) : nullptr;
    return span != nullptr ? *span : learn(comm);
  }

  [[gnu::noinline]] void note_request(MPI_Request request, Span& span) noexcept {
    if (Span** const known = requests_.find_or_add(to_word(request))) release(*known, &span);
  }

  // MPI may reuse handles while calls go untimed.
  void forget_communicators() noexcept {
    communicators_.for_each([](Span*& span) { set_relaxed<Span*>(span, nullptr); });
  }

  // Asks for the place of this rank's program in the launcher's command.
  void note_program() noexcept {
    int* number = nullptr;
    int is_set = 0;
    if (mpi::phase() != MpiPhase::usable) return;
    PMPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &number, &is_set);
    set_relaxed(program_, is_set != 0 ? std::max(*number, 0) : 0);
  }

  void add_to(Report* report) const {
    if (const int program = relaxed(program_); program >= 0)
      client::call(&RuntimeTable::report_program, report, program);
    for (std::size_t i = 0; i < acquire(count_); ++i) {
      const Span& span = spans_[i];
      const std::string key = concat({rank_usage::communicator, span.first, "-", span.last});
      client::call(&RuntimeTable::report_usage, report, to_text(key), relaxed(span.ticks));
    }
  }

 private:
  [[gnu::noinline]] Span& learn(MPI_Comm comm) noexcept {
    if (comm == MPI_COMM_NULL || to_word(comm) == 0) return others_;
    Span** const known = communicators_.find_or_add(to_word(comm));
    if (known == nullptr) return others_;
    Span& span = look_up(comm);
    release(*known, &span);
    return span;
  }

  [[gnu::noinline]] Span& forget(Word comm) noexcept {
    if (Span** const known = communicators_.find(comm)) set_relaxed<Span*>(*known, nullptr);
    return others_;
  }

  // One request with another program is enough to wait for that. Only the first few are looked at,
  // since an array may hold thousands.
  [[gnu::noinline]] Span& span_of_requests(CallArguments call) noexcept {
    Span* found = nullptr;
    for (int i = 0, count = std::min(call.request_count(), 16); i < count && found != &others_;
         ++i) {
      MPI_Request request = call.request_at(i);
      if (Span** const known =
              request == MPI_REQUEST_NULL ? nullptr : requests_.find(to_word(request)))
        found = acquire(*known);
    }
    return found != nullptr ? *found : others_;
  }

  // Once the list is full, a span that holds the communicator stands in.
  Span& look_up(MPI_Comm comm) noexcept {
    std::array<int, 2> ends{};
    guarded([&] { ends = world_ranks().ends_of_part(comm); });
    const auto [first, last] = std::minmax(ends[0], ends[1]);
    if (first < 0 || first == last) return others_;
    const Lock lock{mutex_};
    const bool is_full = count_ == spans_.size();
    for (std::size_t i = 0; i < count_; ++i) {
      Span& span = spans_[i];
      if (is_full ? span.first <= first && last <= span.last
                  : span.first == first && span.last == last)
        return span;
    }
    if (is_full) return others_;
    spans_[count_] = {first, last};
    release(count_, count_ + 1);  // publishes the span to add_to()
    return spans_[count_ - 1];
  }

  int program_ = -1;  // until MPI_Init has returned
  Mutex mutex_;
  std::array<Span, 16> spans_{};
  std::size_t count_ = 0;
  Span others_;
  HandleTable<Span*, 6> communicators_;
  HandleTable<Span*, 12> requests_;
};

RANKLAP_DETAIL_LOCAL inline CommunicatorTimes communicator_times;

// A CallRegion is the region of one MPI call, whose time may also go to its communicator.
class CallRegion {
 public:
  [[gnu::always_inline]] CallRegion(Site& site, const CallArguments& call,
                                    bool by_communicator) noexcept
      : span_(by_communicator ? &communicator_times.span_of(call) : nullptr), node_(enter(site)) {}
  CallRegion(const CallRegion&) = delete;
  CallRegion& operator=(const CallRegion&) = delete;

  [[gnu::always_inline]] ~CallRegion() {
    if (node_ == nullptr) return;
    const Ticks before = relaxed(node_->net_ticks);
    leave(*node_);
    if (span_ == nullptr || span_->first == span_->last) return;
    // A call that overhead= has left untimed counts as the mean of the others.
    const auto timed = static_cast<Ticks>(relaxed(node_->calls) - relaxed(node_->untimed_calls));
    const Ticks took = before < 0 ? relaxed(node_->net_ticks) - before - relaxed(node_->start)
                                  : before / std::max<Ticks>(timed, 1);
    set_relaxed(span_->ticks, relaxed(span_->ticks) + took);
  }

  void note_result(const CallArguments& call, int result) const noexcept {
    if (span_ != nullptr && call.plan().makes_request &&
        (call.is_fortran() || result == MPI_SUCCESS))
      communicator_times.note_request(call.new_request(), *span_);
  }

  const Node* node() const noexcept { return node_; }

 private:
  CommunicatorTimes::Span* const span_;
  Node* const node_;
};

}  // namespace ranklap::detail
#pragma GCC visibility pop
