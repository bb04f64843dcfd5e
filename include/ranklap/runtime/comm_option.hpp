// Implements the options comm=world and comm=0-63, which make a communicator inside MPI_Init, so
// that the program need not bind one.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <optional>
#include <string>
#include <vector>

#include <ranklap/collective/roll_call.hpp>
#include <ranklap/runtime/mpi_state.hpp>

namespace ranklap::detail {

// Returns the first rank in `wanted` that MPI_COMM_WORLD lacks, if any. An open range such as "8-"
// ends at the last rank.
inline std::optional<std::int64_t> rank_outside(const Ranges& wanted, int world_size) {
  for (const auto& [first, last] : wanted.spans) {
    if (first >= world_size) return first;
    if (last >= world_size && last != INT64_MAX) return last;
  }
  return std::nullopt;
}

// `outcome` and `advice` follow the mistake. With strict, the process exits instead.
inline void report_bad_comm_option(Runtime& owner, const std::string& mistake,
                                   bool is_reporting_rank,
                                   std::string_view outcome = ", so each rank reports alone.",
                                   std::string_view advice = "") {
  const bool strict = owner.environment->session->process_settings()[option::strict];
  const std::string message =
      concat({mistake, strict ? "; exiting, since strict is set." : outcome, advice});
  owner.process.note_problem(problem::bad_configuration, message);
  if (is_reporting_rank) warn(message);
  if (!strict) return;
  // The launcher kills all ranks when one exits, so the others give the reporting rank time.
  if (!is_reporting_rank) sleep_for(2'000'000'000);
  std::fflush(nullptr);
  std::_Exit(1);
}

// All ranks leave MPI's own start-up at about the same time, so a longer wait than this is a
// mistake in the option.
inline constexpr Nanoseconds longest_wait_in_mpi_init = 10'000'000'000;

// The ranks that are present cannot go on without the others once they are in a collective call.
inline Stall stall_in_comm_option(const std::string& value) {
  return {
      SetUp::option, concat({"MPI_Init, for the ranks that comm=", value, " names"}),
      "Each of them must run ranklap's MPI wrappers with the same comm=. In a coupled job, name "
      "only this program's ranks, as in comm=0-63. Otherwise check that the variable reaches "
      "every host.",
      longest_wait_in_mpi_init,
      /*ends_process=*/runtime().environment->session->process_settings()[option::strict]};
}

// WorldRollCall finds the ranks that run ranklap with comm=world, and sends nothing to the others.
class WorldRollCall {
 public:
  explicit WorldRollCall(Runtime& owner) : owner_(owner) {}

  // Returns the ranks of `world` that answer, which is the same list on all of them. A rank that
  // is late, or cannot answer, gets only itself.
  std::vector<int> ranks_present(const std::vector<int>& world) {
    // A large job's file system needs time to take all the marks.
    const Nanoseconds timeout = std::min<Nanoseconds>(
        settings_[option::flush_timeout],
        longest_wait_in_mpi_init + Nanoseconds{self_.world_size()} * 1'000'000);
    const InSetUp in_set_up{SetUp::option};
    const RollCall::Result result = roll_call_.run(timeout, [] {});
    std::vector<int> present =
        result == RollCall::Result::all_present ? world : roll_call_.ranks_present();
    is_listed_ = !roll_call_.missed_a_round() &&
                 std::binary_search(present.begin(), present.end(), self_.rank());
    if (!is_listed_) {
      report_bad_comm_option(
          owner_,
          concat({"rank ", self_.rank(),
                  " was late for the roll call of comm=world, or cannot write in ",
                  folder_of(roll_call_.folder())}),
          true, ", so it reports alone.");
      return {self_.rank()};
    }
    if (present.size() < world.size()) report_absent_ranks(world, present, timeout);
    return present;
  }

  // The first of the ranks present calls this, once they have all made their communicator.
  void tidy_up() const {
    if (is_listed_) roll_call_.remove_folder();
  }

 private:
  void report_absent_ranks(const std::vector<int>& world, const std::vector<int>& present,
                           Nanoseconds waited) const {
    std::vector<int> absent;
    std::set_difference(world.begin(), world.end(), present.begin(), present.end(),
                        std::back_inserter(absent));
    report_bad_comm_option(
        owner_,
        concat({ranks_text(absent), " did not come within ",
                duration_text(static_cast<double>(waited)),
                " in MPI_Init, for the ranks that comm=world names"}),
        self_.rank() == present.front(),
        concat({"; the job goes on, with one report for ", ranks_text(present), "."}),
        concat({" In a coupled job, name only this program's ranks, as in comm=0-63. If all run "
                "ranklap but do not share ",
                folder_of(roll_call_.folder()), ", use comm=0- for all."}));
  }

  std::string make_folder() const {
    return roll_call_folder(".ranklap-world-" + short_hash(self_.launch.run_id),
                            {self_.launch.common_folder, self_.folder,
                             output_folder(settings_, {self_, self_.program, 0, 0})});
  }

  Runtime& owner_;
  const Identity& self_ = owner_.process.self;
  const Settings settings_ = owner_.environment->session->process_settings();
  SharedFiles files_;
  RollCall roll_call_{files_, make_folder(), self_.rank(), self_.world_size()};
  bool is_listed_ = false;
};

// Makes and binds the communicator that comm= asks for. It must be called straight after MPI_Init,
// before the program can have a wildcard receive pending.
inline void apply_comm_option(MpiState& state) {
  Runtime& owner = runtime();
  state.learn_identity();
  const std::string value = owner.environment->session->process_settings()[option::comm];
  if (value.empty()) return;

  const int rank = owner.process.self.rank();
  const int size = owner.process.self.world_size();
  const Ranges wanted = parse_ranges(value == "world" ? "0-" : value).value_or(Ranges{});
  std::vector<int> members;
  for (int member = 0; member < size; ++member) {
    if (wanted.contains(member)) members.push_back(member);
  }
  if (const auto outside = rank_outside(wanted, size)) {
    return report_bad_comm_option(
        owner,
        concat({"comm=", value, " names rank ", *outside, ", but the job has ",
                size == 1 ? "only rank 0" : concat({"ranks 0-", size - 1})}),
        rank == (members.empty() ? 0 : members.front()));
  }
  if (!wanted.contains(rank)) return;

  // Ranks that are named by number are taken on trust, and so need no folder.
  std::optional<WorldRollCall> roll_call;
  const Launch& launch = owner.process.self.launch;
  if (value == "world" && launch.has_several_programs && is_exact_run_id(launch.run_id))
    members = roll_call.emplace(owner).ranks_present(members);

  PrivateComm* comm = nullptr;
  {
    const auto count = static_cast<int>(members.size());
    const StallNotice notice{stall_in_comm_option(value), count};
    CommHandle own = 0;
    if (state.mpi.create(members.data(), count, &own)) comm = &state.adopt(own);
  }
  if (comm == nullptr) {
    return report_bad_comm_option(owner,
                                  concat({"MPI could not make the communicator for comm=", value}),
                                  rank == members.front());
  }
  if (roll_call && rank == members.front()) roll_call->tidy_up();
  state.bind(*comm, "", /*from_config=*/true);
}

}  // namespace ranklap::detail
