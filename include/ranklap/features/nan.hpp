// The runtime's side of mpi.nan. The wrappers of src/pmpi check the data. This adds where the
// program was to a rank's first NaN, makes that known at once, and puts it into every profile.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <string>

#include <ranklap/features/mpi_calls.hpp>
#include <ranklap/output/job_folder.hpp>
#include <ranklap/output/nan_place.hpp>
#include <ranklap/profile/code_addresses.hpp>
#include <ranklap/profile/codec.hpp>
#include <ranklap/system/save_requests.hpp>

namespace ranklap::detail {

// Keeps the index of each thread's outermost open iteration.
class OpenIteration final : public Sink {
 public:
  OpenIteration() : Sink(Interest::iterations) {}

  bool begin(const Event& event) noexcept override {
    if (name != nullptr) return false;
    name = event.node.name;
    index = *event.index;
    return true;
  }
  void end(const Event& /*event*/) noexcept override { name = nullptr; }

  static inline thread_local const Name* name = nullptr;
  static inline thread_local std::int64_t index = 0;
};

class NanService final : public Service {
 public:
  explicit NanService(Process& process) : process_(process) {}

  void follow(const std::vector<const Settings*>& running) override {
    const auto asks = std::find_if(running.begin(), running.end(),
                                   [](const Settings* each) { return (*each)[option::mpi_nan]; });
    if (asks == running.end() || service != nullptr) return;
    settings_ = **asks;
    process_.recorder.control.subscribe(iteration_);
    service = this;
  }

  void add_to(Profile& profile, const Snapshot& /*recording*/, const View& /*view*/,
              const Settings& /*settings*/) const override {
    const NanChecks* const checks = offered;
    if (checks == nullptr || !relaxed(checks->has_begun)) return;
    const int rank = profile.ranks.front();
    if (!relaxed(checks->has_sent_unchecked)) profile.nan.checked_ranks = {rank};
    if (relaxed(checks->has_summed_infinity)) profile.nan.infinite_ranks = {rank};
    if (has_event_) {
      profile.nan.events.emplace_back(event_).rank = rank;
      combine(profile.code.files, files_);
    }
    if (const std::uint64_t count = relaxed(checks->unchecked)) {
      add_problem(
          profile.problems,
          {problem::nan_unchecked, count,
           "mpi.nan could not check some data: it was MPI_BYTE or MPI_PACKED, one-sided, in "
           "a GPU's memory, uninitialised, taken by another PMPI tool, or of a rare kind.",
           rank});
    }
  }

  // The wrappers call this at most once.
  static void note(Text encoded, Site* wrapper, const void* caller) noexcept {
    guarded([&] {
      NanService& self = *service;
      if (!decode(to_view(encoded), self.event_)) return;
      const Site* const site = self.process_.call_sites.find(*wrapper, caller);
      const CallSite* const call = site != nullptr ? as_call_site(*site->name) : nullptr;
      self.add_place(self.event_, call);
      self.has_event_ = true;
      self.print(self.event_, caller);
      // Another rank may abort as soon as it has the NaN, and MPICH then kills this one.
      SaveRequests::get().save_checkpoint();
    });
  }

  // These are used rarely, so every access is sequentially consistent.
  static inline std::atomic<const NanChecks*> offered{nullptr};
  static inline std::atomic<NanService*> service{nullptr};

 private:
  void add_place(NanEvent& event, const CallSite* call) {
    constexpr std::size_t longest_path = 200;
    event.host = process_.self.host;
    event.unix_ns = unix_ns();
    if (call != nullptr) event.place = place_of_call_site(*call, files_, event.address);
    const auto* const lane = static_cast<const ThreadLane*>(ranklap_thread_state_v1.lane);
    std::string& path = event.region;
    for (const PathNode* node = lane != nullptr ? &lane->top() : nullptr;
         node != nullptr && node->depth > 0 && path.size() < longest_path; node = &node->up())
      path = concat({RegionNames{*node->name}.short_name, path.empty() ? "" : " > ", path});
    if (OpenIteration::name == nullptr) return;
    event.loop = RegionNames{*OpenIteration::name}.short_name;
    event.iteration = OpenIteration::index;
  }

  // The job may die before it writes any file that the command could find the line from.
  std::string source_line_advice(const void* caller) const {
    Dl_info symbol{};
    void* file = nullptr;
    if (files_.empty() || dladdr1(caller, &symbol, &file, RTLD_DL_LINKMAP) == 0) return {};
    const std::uintptr_t address =
        reinterpret_cast<std::uintptr_t>(caller) - 1 - static_cast<const link_map*>(file)->l_addr;
    return concat({" For the source line: addr2line -e ", printable(shell_word(files_[0].path)),
                   " 0x", hexadecimal(address)});
  }

  // A sender takes its turn before it sends, so receivers print only if no sender has.
  void print(const NanEvent& event, const void* caller) const {
    constexpr int most_senders = 8;
    const Identity& self = process_.self;
    const bool is_sent = event.kind == NanEvent::Kind::sent;
    const JobFolder folder{settings_, {self, self.program, 0, self.rank()}};
    if (!folder.try_become_reporter("nan", is_sent ? most_senders : 1)) return;
    const std::string_view what =
        !is_sent                  ? "received a NaN "
        : event.follows_unchecked ? "sent a NaN, after receiving data that could not be checked, "
                                  : "sent a NaN without having received one, ";
    warn(self, concat({what, nan_place_text(event), ".", source_line_advice(caller)}));
  }

  Process& process_;
  Settings settings_;
  OpenIteration iteration_;
  NanEvent event_;
  std::vector<CodeFile> files_;
  std::atomic<bool> has_event_{false};  // publishes the two above
};

constexpr void add_nan_check(Registry& registry) {
  registry.services.add(make_service<NanService>);
}
RANKLAP_DETAIL_REGISTER_FEATURE(add_nan_check)

}  // namespace ranklap::detail
