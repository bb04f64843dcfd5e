// Words the findings about why ranks differ, and why they wait for each other.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include <ranklap/profile/names.hpp>

#include "findings/finding_writer.hpp"

namespace ranklap::command {

class RankFindings : FindingWriter {
 public:
  using FindingWriter::FindingWriter;

  void add_stagger() {
    if (causes_.stagger_ns == 0) return;
    add({"Uneven saves",
         concat({"the ranks were saved up to ", with_share(profile_, causes_.stagger_ns),
                 " apart, which makes their times differ and lowers the load balance. SIGUSR1 "
                 "saves all at once."})},
        unknown_cost);
  }

  void add_shared_cores() {
    if (causes_.shared_cores.empty()) return;
    const bool explains_imbalance = causes_.reason == Reason::shared_core;
    const SharedCores& group =
        explains_imbalance ? *group_of(causes_.shared_cores, causes_.imbalance->time.max_rank)
                           : causes_.shared_cores.front();
    const bool is_one_rank = group.ranks.size() == 1;
    std::string text =
        concat({detail::ranks_text(group.ranks), " on ", printable(group.host),
                is_one_rank ? " has " : " have ", counted(group.cores.size(), "core"), " for ",
                group.threads, " threads: ", group.cores.size() == 1 ? "core " : "cores ",
                detail::ranges_text(group.cores, 8), "."});
    std::vector<int> others;
    for (const SharedCores& other : causes_.shared_cores) {
      if (&other != &group) others.insert(others.end(), other.ranks.begin(), other.ranks.end());
    }
    std::sort(others.begin(), others.end());
    if (!others.empty()) append(text, {" The same goes for ", detail::ranks_text(others), "."});
    if (explains_imbalance) {
      const bool has_cpu = has_counter(profile_, cpu_time_counter);
      append(text, {has_cpu ? " That is probably why " : " That may be why ", loss_text(),
                    has_cpu ? "" : " profile.cpu would tell whether it also has more work."});
    }
    const Delay& queued = causes_.delays.queued;
    text += queued.is_known && !queued.matters
                ? " Waiting for a core costs this run little."
                : " Give each thread a core of its own before you trust these times.";
    const double lost = time_lost_to_sharing(profile_, causes_);
    add(explains_imbalance ? on_imbalance("Shared core", text) : Finding{"Shared core", text},
        !queued.is_known            ? unknown_cost
        : 2 * lost >= queued.most() ? queued.cost_ns
                                    : std::min(lost, queued.cost_ns / 2));
  }

  // Any MPI takes some tenths of a second to start, which matters only in a very short run.
  void add_start_of_mpi() {
    const int call = highest_region(profile_, [](const Region& region) {
      const bool starts = starts_or_ends_mpi(region) && starts_with(region.name, "MPI_Init");
      return starts ? static_cast<double>(region.self_ns.min) : 0;
    });
    if (call == no_parent) return;
    const auto time = static_cast<double>(at(call).self_ns.min);
    const Delay& queued = causes_.delays.queued;
    const double left = time - queued.at_most(queued.worst());
    if (!is_significant(profile_, left) || (left < 1e9 && share_of_run(profile_, left) < 0.5))
      return;
    add({"Starting MPI",
         concat({"every rank spends at least ", out_of_run(profile_, time), " in ", path_of(call),
                 ", which waits for the last process to start and connects them. A longer run "
                 "would not add to that."}),
         call, true},
        left);
  }

  void add_slow_hosts() {
    if (!causes_.slow_hosts) return;
    constexpr std::size_t most_names = 8;
    const SlowHosts& slow = *causes_.slow_hosts;
    std::string text = concat(
        {"on ", printable(slow.hosts.front()), ", all ", slow.slowest.rank_count,
         " ranks are slow ",
         slow.region == no_parent ? "outside MPI" : "in " + path_of(slow.region), ". They take ",
         long_duration_text(slow.slowest.mean()), " against ", long_duration_text(slow.typical_ns),
         " on a typical host, which is ", with_share(profile_, slow.loss()), " more."});
    for (std::size_t i = 1; i < std::min(slow.hosts.size(), most_names); ++i)
      append(text, {i == 1 ? " The same goes for " : ", ", printable(slow.hosts[i])});
    if (slow.hosts.size() > most_names)
      append(text, {" and ", slow.hosts.size() - most_names, " more"});
    if (slow.hosts.size() > 1) text += '.';
    const double queued = extra_time_queued(profile_, causes_.delays.queued, slow.hosts.front());
    if (queued >= slow.loss() / 10)
      append(text, {" Of the loss, ", long_duration_text(queued), " may be waiting for a core."});
    text += causes_.even_count.empty()
                ? " Unless these ranks have more work, which RANKLAP_COUNT would tell, try another "
                  "host."
                : concat({" The count of ", quoted_count(causes_.even_count),
                          " does not account for that, so try another host."});
    add({"Slow host", text, slow.region, false, profile_.hosts.at(slow.hosts.front()).front()},
        slow.loss() - queued);
  }

  void add_imbalance() {
    if (!causes_.imbalance || causes_.reason == Reason::shared_core || is_only_a_delay()) return;
    const Imbalance& imbalance = *causes_.imbalance;
    if (causes_.evens_out) {
      found_.push_back(on_imbalance(
          "Balance", concat({"in ", path_of(imbalance.region), ", ",
                             rank_and_host(profile_, imbalance.time.max_rank), " takes ",
                             long_duration_text(imbalance.loss()),
                             " more than the mean, but other regions make up for that. The ranks "
                             "hardly wait, unless they do so outside MPI."})));
      return;
    }
    if (imbalance.is_slight) {
      found_.push_back(on_imbalance(
          "Balance", concat({"the ranks", of_part(), " differ little. They differ most in ",
                             path_of(imbalance.region), ", which loses ",
                             with_share(profile_, imbalance.loss()), "."})));
      return;
    }
    std::string text = loss_text() + reason_text();
    if (causes_.reason != Reason::delayed && causes_.delayed_ns >= imbalance.loss() / 10) {
      append(text, {" Of the loss, ", long_duration_text(causes_.delayed_ns), " may be ",
                    causes_.slowed_by == &Delays::queued ? "waiting for a core."
                    : causes_.slowed_by == &Delays::io   ? "I/O."
                                                         : "time off the CPU."});
    }
    if (causes_.lacks_host_times)
      text += " per_rank or profile.mpi would tell whether its whole host is slow.";
    add(on_imbalance("Imbalance", text), cost_of_imbalance());
  }

  // The POP model takes an efficiency under 80% as worth a look.
  void add_communication() {
    const double loss = causes_.communication_ns;
    if (!causes_.efficiency || loss <= 0.2 * causes_.efficiency->elapsed_ns) return;
    if (!is_significant(profile_, loss)) return;
    // Times do not show which calls hold the wait for another program.
    const bool waits = causes_.efficiency->coupled_ns > 0;
    const int call = highest_region(profile_, [&](const Region& region) {
      const bool counts = waits ? is_file_call(region) : is_communication(region);
      return counts ? static_cast<double>(region.self_ns.min) * region.rank_count : 0;
    });
    std::string text = concat({"even with the same work on every rank, MPI would take ",
                               with_share(profile_, loss), "."});
    if (call != no_parent) {
      append(text, {" Every rank that calls ", path_of(call), " spends at least ",
                    long_duration_text(at(call).self_ns.min), " there."});
    }
    text += why_mpi_is_slow(call);
    if (const double rest = causes_.delayed_in_mpi_ns; rest > 0) {
      append(text, {" The first figure leaves out ", long_duration_text(rest),
                    " in which a rank had no core, slept or did I/O."});
    }
    if (waits) text += " The wait under Coupling is not counted as communication.";
    add({"Communication", text, call, true}, loss);
  }

  void add_waiting() {
    const bool has_cause = causes_.has_imbalance();
    if (profile_.ranks.size() < 2 || (causes_.stagger_ns > 0 && !has_cause)) return;
    if (is_only_a_delay() ||
        (causes_.reason == Reason::shared_core && causes_.delays.queued.matters))
      return;
    const int region = has_cause ? find_waiting_for(profile_, *causes_.imbalance)
                                 : find_waiting_without_cause(profile_);
    const bool is_in_mpi = region != no_parent && differs_in_mpi(at(region));
    if ((has_cause && !is_in_mpi && add_waiting_in_all_calls()) || region == no_parent) return;
    const double left = wait_in(at(region)) - causes_.coupled_wait_ns() - causes_.delayed_in_mpi_ns;
    if (!has_cause && !is_significant(profile_, left)) return;
    const Spread& time = at(region).self_ns;
    std::string text = concat(
        {has_cause ? concat({"rank ", time.min_rank}) : rank_and_host(profile_, time.min_rank),
         " is the quickest in ", path_of(region), ", by up to ",
         long_duration_text(time.max - time.min)});
    if (!has_cause) {
      text += ": the others probably wait for it there, and no region shows why it is late.";
    } else if (is_in_mpi) {
      text += ": the others wait for it there.";
    } else {
      append(text, {", so one of these two regions probably waits for the other.",
                    causes_.efficiency ? "" : " profile.mpi would tell which."});
    }
    add({"Waiting", text, region, true, time.min_rank},
        has_cause ? cost_of_imbalance() : std::min(left, cost_of("Communication", left)));
  }

  // The mean covers only the ranks that entered a region, so this would not show as imbalance.
  void add_work_of_few_ranks() {
    const std::size_t ranks = profile_.ranks.size();
    const int longest = highest_region(profile_, [&](const Region& region) {
      const bool few = 2 * static_cast<std::size_t>(region.rank_count) <= ranks;
      return few && region.kind != RegionKind::mpi ? static_cast<double>(region.inclusive_ns.max)
                                                   : 0;
    });
    if (longest == no_parent) return;
    const Region& region = at(longest);
    const auto time = static_cast<double>(region.inclusive_ns.max);
    if (share_of_run(profile_, time) < 0.01 || is_made_up_for(profile_, time / 2)) return;
    double cost = time;
    if (causes_.has_imbalance()) cost = std::min(cost, cost_of_imbalance());
    for (const Finding& earlier : found_) {
      if (earlier.region == longest) cost = std::min(cost, earlier.cost_ns);
    }
    add({"Few ranks",
         concat({path_of(longest), " runs on only ", region.rank_count, " of ",
                 counted(ranks, "rank"), of_part(), ", and takes ", out_of_run(profile_, time),
                 " on ", rank_and_host(profile_, region.inclusive_ns.max_rank), "."}),
         longest},
        cost);
  }

 private:
  std::string of_part() const {
    return causes_.part_profile ? " of " + printable(detail::shortened(causes_.part->name, 40))
                                : "";
  }

  // Returns the cost of whatever makes the slowest rank slow.
  double cost_of_imbalance() const {
    const double loss = causes_.imbalance->loss();
    switch (causes_.reason) {
      case Reason::shared_core:
        return std::min(cost_of("Shared core", loss), cost_of("Waiting for a core", loss));
      case Reason::slow_host:
        return std::min(loss - causes_.delayed_ns, cost_of("Slow host", loss));
      case Reason::delayed:
        return std::min(loss, (causes_.delays.*causes_.slowed_by).cost_ns);
      case Reason::same_cpu_time:
        return std::min(loss - causes_.delayed_ns, cost_of("Off the CPU", loss));
      default:
        return loss - causes_.delayed_ns;
    }
  }

  // Returns whether a delay's own finding says all that there is to say about the imbalance. The
  // region in which a rank sleeps or writes is worth naming, and that in which it was queued is
  // chance.
  bool is_only_a_delay() const {
    return causes_.reason == Reason::delayed &&
           (causes_.imbalance->region == no_parent || causes_.slowed_by == &Delays::queued);
  }

  bool leaves_out_mpi_calls(const Imbalance& imbalance) const {
    return imbalance.region != no_parent && !imbalance.in_self &&
           at(imbalance.region).outside_mpi_ns;
  }

  Finding on_imbalance(const char* topic, const std::string& text) const {
    const Imbalance& found = *causes_.imbalance;
    const char* const metric = leaves_out_mpi_calls(found) ? outside_mpi_title : "";
    return {topic, text, found.region, found.in_self, found.time.max_rank, metric};
  }

  // Returns two sentences that begin with the region's path.
  std::string loss_text() const {
    const Imbalance& imbalance = *causes_.imbalance;
    const bool is_run = imbalance.region == no_parent;
    return concat({is_run ? "the work outside MPI" : path_of(imbalance.region), " loses ",
                   with_share(profile_, imbalance.loss()),
                   imbalance.in_self                 ? " in its self time"
                   : leaves_out_mpi_calls(imbalance) ? " outside its MPI calls"
                                                     : "",
                   ". The slowest, ", rank_and_host(profile_, imbalance.time.max_rank), ", takes ",
                   long_duration_text(imbalance.time.max), " against a mean of ",
                   long_duration_text(imbalance.mean()), "."});
  }

  std::string reason_text() const {
    const Imbalance& imbalance = *causes_.imbalance;
    switch (causes_.reason) {
      case Reason::more_counted: {
        const Spread count = counter_of(at(imbalance.region), causes_.uneven_count);
        return concat({" The work is uneven: it counts ", count.max, " of ",
                       quoted_count(causes_.uneven_count), " against a mean of ",
                       fixed(count.sum / imbalance.rank_count, 0), "."});
      }
      case Reason::more_cpu_time:
        return concat({" The work is uneven: it uses ", long_duration_text(causes_.extra_cpu_ns),
                       " more CPU time there than the mean."});
      case Reason::same_cpu_time:
        return " CPU time does not account for that, so the rank is off the CPU for longer.";
      case Reason::may_share_a_core:
        return " The work is uneven, or the rank waits for a core; profile.cpu would tell.";
      case Reason::delayed:
        return causes_.slowed_by == &Delays::io
                   ? " Its I/O may account for that."
                   : " The rank is off the CPU for longer than the others.";
      case Reason::slow_host:
        return " Its whole host is slow, so the work may well be even.";
      case Reason::shared_core:
      case Reason::unknown:
        break;
    }
    if (imbalance.region == no_parent) {
      return concat({causes_.delays.asleep.is_known
                         ? " It computes for longer, so the work is probably uneven."
                         : "",
                     " No region shows where. ", how_to_see_functions()});
    }
    if (!would_profile_cpu_help(profile_))
      return " Its calls are too short for profile.cpu; RANKLAP_COUNT would compare the work.";
    return " The work is probably uneven; profile.cpu would tell whether the rank computes for "
           "longer.";
  }

  // Covers waits that are spread over many calls, or in calls that the slowest rank never
  // makes. Returns whether there is one.
  bool add_waiting_in_all_calls() {
    const int slowest = causes_.imbalance->time.max_rank;
    const double wait = others_extra_time_in_mpi(profile_, slowest);
    // A part's profile has no times of the calls that other parts make too.
    const int call = causes_.part_profile ? no_parent : find_longest_wait_in_mpi(profile_);
    if (wait < causes_.imbalance->loss() / 2 || (call == no_parent && !causes_.part_profile))
      return false;
    const bool has_call = call != no_parent;
    add({"Waiting",
         concat({"the others", of_part(), " spend ", with_share(profile_, wait),
                 " longer in MPI than rank ", slowest, " on average",
                 has_call ? ", above all in " + path_of(call) : "", ": they wait for it there."}),
         call, has_call, has_call ? at(call).self_ns.max_rank : slowest},
        cost_of_imbalance());
    return true;
  }

  std::string why_mpi_is_slow(int longest_call) const {
    if (!causes_.shared_cores.empty() && !causes_.delays.queued.is_known)
      return " A rank in MPI also waits for ranks that have no core just then.";
    if (longest_call != no_parent && is_file_call(at(longest_call))) {
      return concat({" That call is file I/O.",
                     has_io_counters(profile_) ? "" : " profile.io would tell how many bytes."});
    }
    if (2 * cost_of("Network", 0) >= causes_.communication_ns)
      return " The transport may account for that, so mend it first.";
    if (causes_.coupling && 2 * causes_.coupling->exchanges_ns >= causes_.communication_ns)
      return " The job's parts exchange data slowly, or take turns to wait for each other.";
    const bool has_counts =
        has_counter(profile_, "mpi.messages.sent") || has_counter(profile_, "mpi.collectives");
    return concat(
        {" The messages are slow or many, or the ranks take turns to be late.",
         has_counts
             ? ""
             : " mpi.message.count and mpi.message.size would tell how many and how large."});
  }
};

}  // namespace ranklap::command
