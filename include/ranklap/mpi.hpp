// All of <ranklap/ranklap.hpp>, and reports for a communicator: bind_communicator and
// MpiChannelManager. ranklap communicates only on a private copy of the communicator it is given.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include <ranklap/mpi/setup.hpp>
#include <ranklap/ranklap.hpp>

namespace ranklap {

class MpiChannelManager : public ChannelManager {
 public:
  // Collective on `comm`, unless that is MPI_COMM_NULL, which gives a manager that does nothing.
  explicit MpiChannelManager(MPI_Comm comm, detail::OptionalName name = {}) noexcept
      : ChannelManager(comm == MPI_COMM_NULL
                           ? ChannelManager{MpiChannelManager{nullptr, nullptr, false}}
                           : ChannelManager{name}) {
    with_reporter([&](detail::Reporter& /*reporter*/) {
      if (detail::PrivateComm* own =
              detail::MpiState::get().join(comm, "the constructor of MpiChannelManager")) {
        membership_.reset(new detail::Membership{*own}, [](detail::Membership* membership) {
          if (!detail::runtime().process.self.is_forked_child())
            membership->comm.close_manager(membership->manager);
          delete membership;
        });
        set_speaks(own->rank() == 0);
      }
    });
  }

  // Writes one report for the communicator. Every rank of it should call this; those that have not
  // within flush.timeout are named as missing, and the others return. It resets nothing.
  void collective_flush() noexcept {
    with_reporter([&](detail::Reporter& reporter) {
      const detail::ActiveChannels channels = reporter.session->channels();
      const bool shares = std::any_of(channels.begin(), channels.end(), [](const auto& channel) {
        return channel->has_output() && channel->aggregates();
      });
      // Where this rank has added nothing, another may have, and would be waiting.
      if (membership_ == nullptr || (!shares && (is_bound_ || !channels.empty())))
        return reporter.flush_own();
      if (const std::string_view why = detail::MpiState::get().obstacle(); !why.empty()) {
        if (shares)
          detail::warn(reporter.self, detail::concat({"collective_flush: ", why,
                                                      ", so this rank reports alone."}));
        return reporter.flush_own();
      }
      detail::CollectiveFlush{reporter, *membership_}.run(detail::Reduction::Mode::by_deadline);
    });
  }

 private:
  friend MpiChannelManager& bind_communicator(MPI_Comm comm, detail::OptionalName name) noexcept;

  MpiChannelManager(std::shared_ptr<detail::Reporter> reporter,
                    std::shared_ptr<detail::Membership> membership, bool is_reporting_rank) noexcept
      : ChannelManager(std::move(reporter), is_reporting_rank),
        membership_(std::move(membership)),
        is_bound_(true) {}

  std::shared_ptr<detail::Membership> membership_;  // null if it reports alone
  bool is_bound_ = false;
};

// Collective on `comm`. The channels of RANKLAP_CONFIG then write one report for it, inside
// MPI_Finalize. The report covers all that the process has recorded; the name only labels it.
// Binding a communicator again returns the same manager.
inline MpiChannelManager& bind_communicator(MPI_Comm comm,
                                            detail::OptionalName name = {}) noexcept {
  static MpiChannelManager inert{nullptr, nullptr, false};
  MpiChannelManager* manager = &inert;
  detail::guarded([&] {
    detail::Runtime& runtime = detail::runtime();
    if (comm == MPI_COMM_NULL || runtime.process.self.is_forked_child()) return;
    detail::MpiState& mpi = detail::MpiState::get();
    if (void* known = mpi.obstacle().empty() ? mpi.attached_to(comm) : nullptr) {
      manager = static_cast<MpiChannelManager*>(known);
      return;
    }
    const std::string label = detail::valid_utf8(name.text());
    if (detail::PrivateComm* own = mpi.join(comm, "bind_communicator")) {
      const detail::Binding binding = mpi.bind(*own, label, false);
      manager = new MpiChannelManager{binding.reporter, binding.membership, own->rank() == 0};
      mpi.attach_to(comm, manager);
    } else {
      if (!label.empty()) runtime.environment->name = label;
      manager = new MpiChannelManager{runtime.environment, nullptr, runtime.is_first_rank()};
    }
    mpi.keep(std::shared_ptr<MpiChannelManager>{manager});
  });
  return *manager;
}

}  // namespace ranklap
