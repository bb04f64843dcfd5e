// Finds what a reader would look for first in a profile, and says it in plain sentences.
#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ranklap/output/unassigned_bytes.hpp>
#include <ranklap/profile/estimates.hpp>
#include <ranklap/profile/names.hpp>
#include <ranklap/profile/outside.hpp>
#include <ranklap/profile/tree.hpp>

#include "findings/causes.hpp"
#include "findings/delay_findings.hpp"
#include "findings/finding.hpp"
#include "findings/words.hpp"
#include "input/component.hpp"

namespace ranklap::command {

class Findings {
 public:
  Findings(const Profile& profile, Causes causes, const CallTree& samples)
      : profile_(profile), causes_(std::move(causes)), samples_(samples) {}

  // Findings are sorted by the time that they account for. One that shows another's time again, as
  // waiting shows an imbalance, is added later and with no more than that one's cost.
  std::vector<Finding> list() && {
    add_stagger();
    add_shared_cores();
    if (causes_.delays.queued.matters) found_.push_back(delay_findings_.waiting_for_a_core());
    add_io();
    add_time_off_the_cpu();
    add_start_of_mpi();
    add_slow_hosts();
    add_imbalance();
    add_communication();
    add_waiting();
    add_work_of_few_ranks();
    add_memory();
    add_most_self_time();
    add_main_loop();
    mark_estimates();
    std::stable_sort(found_.begin(), found_.end(),
                     [](const Finding& a, const Finding& b) { return a.cost_ns > b.cost_ns; });
    return std::move(found_);
  }

 private:
  // A finding that changes what all times mean, by an unknown amount, comes first.
  static constexpr double unknown_cost = std::numeric_limits<double>::infinity();

  void add(Finding finding, double cost_ns) {
    finding.cost_ns = cost_ns;
    found_.push_back(std::move(finding));
  }

  // Returns the cost of a finding that is there already, or else `otherwise`.
  double cost_of(std::string_view topic, double otherwise) const {
    const auto found = std::find_if(found_.begin(), found_.end(),
                                    [&](const Finding& each) { return each.topic == topic; });
    return found == found_.end() ? otherwise : found->cost_ns;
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
  // region in which a rank sleeps or writes is news, and that in which it was queued is chance.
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
          "Balance",
          concat({"the ranks differ little. They differ most in ", path_of(imbalance.region),
                  ", which loses ", with_share(profile_, imbalance.loss()), "."})));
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

  // Covers waits that are spread over many calls, or in calls that the slowest rank never
  // makes. Returns whether there is one.
  bool add_waiting_in_all_calls() {
    const int slowest = causes_.imbalance->time.max_rank;
    const double wait = others_extra_time_in_mpi(profile_, slowest);
    const int call = find_longest_wait_in_mpi(profile_);
    if (wait < causes_.imbalance->loss() / 2 || call == no_parent) return false;
    add({"Waiting",
         concat({"the others spend ", with_share(profile_, wait), " longer in MPI than rank ",
                 slowest, " on average, above all in ", path_of(call),
                 ": they wait for it there."}),
         call, true, at(call).self_ns.max_rank},
        cost_of_imbalance());
    return true;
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
    const double left = wait_in(at(region)) - delays_in_mpi(profile_, causes_.delays);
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

  std::string why_mpi_is_slow(int longest_call) const {
    if (!causes_.shared_cores.empty() && !causes_.delays.queued.is_known)
      return " A rank in MPI also waits for ranks that have no core just then.";
    if (longest_call != no_parent && is_file_call(at(longest_call))) {
      return concat({" That call is file I/O.",
                     has_io_counters(profile_) ? "" : " profile.io would tell how many bytes."});
    }
    const bool has_counts =
        has_counter(profile_, "mpi.messages.sent") || has_counter(profile_, "mpi.collectives");
    return concat(
        {" The messages are slow or many, or the ranks take turns to be late.",
         has_counts
             ? ""
             : " mpi.message.count and mpi.message.size would tell how many and how large."});
  }

  // The POP model takes an efficiency under 80% as worth a look.
  void add_communication() {
    const double loss = causes_.communication_ns;
    if (!causes_.efficiency || loss <= 0.2 * causes_.efficiency->elapsed_ns) return;
    if (!is_significant(profile_, loss)) return;
    const int call = highest_region(profile_, [](const Region& region) {
      return is_communication(region) ? static_cast<double>(region.self_ns.min) * region.rank_count
                                      : 0;
    });
    std::string text = concat({"even with the same work on every rank, MPI would take ",
                               with_share(profile_, loss), "."});
    if (call != no_parent) {
      append(text, {" Every rank that calls ", path_of(call), " spends at least ",
                    long_duration_text(at(call).self_ns.min), " there."});
    }
    text += why_mpi_is_slow(call);
    if (const double rest = delays_in_mpi(profile_, causes_.delays); rest > 0) {
      append(text, {" The first figure leaves out ", long_duration_text(rest),
                    " in which a rank had no core, slept or did I/O."});
    }
    add({"Communication", text, call, true}, loss);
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
                 counted(ranks, "rank"), ", and takes ", out_of_run(profile_, time), " on ",
                 rank_and_host(profile_, region.inclusive_ns.max_rank), "."}),
         longest},
        cost);
  }

  std::string why_off_the_cpu(const Region& region, const CpuUse& use) const {
    const OffCpuCause cause = cause_of_off_cpu(profile_, use);
    const std::string preempted = concat(
        {" It was preempted ", counted(static_cast<std::uint64_t>(use.preemptions), "time")});
    if (cause == OffCpuCause::preempted) {
      return preempted + (causes_.shared_cores.empty()
                              ? ", so other threads or processes probably use its core."
                              : ", so it probably waits for a shared core.");
    }
    const std::string how =
        cause == OffCpuCause::unknown
            ? preempted + ", so it may sleep, be blocked or wait for a core."
            : concat({" It seldom waits for a core, so it sleeps or is blocked",
                      has_threads(profile_) ? ", perhaps until another thread is done." : "."});
    if (const double bytes = bytes_moved_by(region); bytes > 0)
      return concat({how, " It reads and writes ", detail::bytes_text(bytes), "."});
    if (!has_io_counters(profile_)) return how + " profile.io would tell whether it waits for I/O.";
    const bool others_do = !detail::note_on_bytes_in_no_region(profile_).empty();
    return how +
           (others_do ? " It may wait for the I/O that is in no region." : " It does no I/O.");
  }

  double cost_of_off_cpu() const {
    const OffCpu& off = causes_.off_cpu;
    return std::max({off.use.off_cpu_ns() / at(off.region).rank_count, off.slowest_rank_ns,
                     has_threads(profile_) ? 0 : off.all_regions_ns});
  }

  void add_time_off_the_cpu() {
    const OffCpu& off = causes_.off_cpu;
    const Delay& asleep = causes_.delays.asleep;
    if (asleep.matters && (off.region == no_parent || asleep.cost_ns > 2 * cost_of_off_cpu()))
      return found_.push_back(delay_findings_.asleep());
    if (off.region == no_parent) return;
    const Region& region = at(off.region);
    const double mean = off.use.off_cpu_ns() / region.rank_count;
    std::string text =
        concat({path_of(off.region), " spends ",
                mean_with_share(profile_, off.use.off_cpu_ns(), region.rank_count),
                " off the CPU, which is ", fixed(100 * off.use.off_cpu_ns() / off.use.time_ns, 0),
                "% of its own time."});
    if (off.slowest_rank_ns > 1.25 * mean) {
      append(text, {" That is the mean; ", rank_and_host(profile_, region.self_ns.max_rank),
                    " spends at least ", long_duration_text(off.slowest_rank_ns), "."});
    }
    text += why_off_the_cpu(region, off.use);
    if (off.all_regions_ns > 1.25 * mean && !has_threads(profile_))
      append(text, {" In all regions, a rank is off the CPU for ",
                    with_share(profile_, off.all_regions_ns), "."});
    add({"Off the CPU", text, off.region, true}, cost_of_off_cpu());
  }

  // A region may do much else, so its I/O costs only as much as the kernel's times or its bytes
  // allow.
  double cost_of_io_in(int index) const {
    const Region& region = at(index);
    const double longest = std::min(time_of_counters(profile_, index),
                                    bytes_moved_by(region) / slowest_io_bytes_per_ns);
    const Delay& io = causes_.delays.io;
    const double cost = io.is_known ? std::min(longest, io.cost_ns) : longest;
    const bool is_blocked = index == causes_.off_cpu.region && cost_of_off_cpu() <= longest;
    return is_blocked ? std::max(cost, cost_of_off_cpu()) : cost;
  }

  void add_io() {
    const int most = find_most_io(profile_);
    const Delays& delays = causes_.delays;
    // Starting MPI reads some mebibytes, so reading counts only if it takes long.
    const bool writes_much =
        delays.bytes_written >= 4 * mebibyte &&
        is_significant(profile_, delays.bytes_written / slowest_io_bytes_per_ns);
    if (most == no_parent ? delays.io.matters || writes_much
                          : delays.io.matters && delays.io.cost_ns > 2 * cost_of_io_in(most))
      return found_.push_back(delay_findings_.io());
    if (most == no_parent) return;
    const Region& region = at(most);
    const double bytes = bytes_moved_by(region);
    std::string moved;
    for (const auto& [verb, name] :
         {std::pair{" reads ", read_counter}, {" writes ", written_counter}}) {
      if (const double amount = counter_of(region, name).sum; amount >= 0.01 * bytes)
        append(moved, {moved.empty() ? "" : " and", verb, detail::bytes_text(amount)});
    }
    if (!is_file_call(region) && 2 * detail::socket_bytes(profile_) >= bytes &&
        bytes > delays.bytes_read + delays.bytes_written + 4 * mebibyte)
      moved += " (perhaps through MPI's sockets)";
    if (unmeasured_time_in(profile_, most) > 0) {
      return add({"I/O",
                  concat({"something in ", path_of(most), moved,
                          ". The calls inside it are too short to tell which, or how fast."}),
                  most},
                 cost_of_io_in(most));
    }
    const auto time = static_cast<double>(std::max<Nanoseconds>(region.self_ns.max, 1));
    add({"I/O",
         concat({path_of(most), moved,
                 region.rank_count > 1 ? " over all ranks, in up to " : " in ",
                 out_of_run(profile_, time), ". That is ", detail::bytes_text(bytes * 1e9 / time),
                 "/s."}),
         most, true},
        cost_of_io_in(most));
  }

  void add_memory() {
    const int most = find_most_growth(profile_);
    if (most == no_parent) return;
    const Spread growth = counter_of(at(most), growth_counter);
    const double mean = growth.sum / at(most).rank_count;
    found_.push_back(
        {"Memory",
         concat({"the peak rises most in ", path_of(most),
                 unmeasured_time_in(profile_, most) > 0 ? " or the short calls inside it" : "",
                 ", by ", detail::bytes_text(static_cast<double>(growth.max)), " on ",
                 rank_and_host(profile_, growth.max_rank),
                 at(most).rank_count > 1 ? " against a mean of " + detail::bytes_text(mean) : "",
                 "."}),
         most, false, growth.max_rank, growth_counter});
  }

  const char* how_to_see_functions() const {
    return profile_.code.cpu_ns > 0 ? "`ranklap report --functions` shows its functions."
                                    : "profile.samples would show its functions.";
  }

  // `time_ns` is the region's self time on all ranks.
  std::string largest_functions(int region, double time_ns) const {
    if (profile_.code.cpu_ns == 0) return concat({" ", how_to_see_functions()});
    const CallTree tree = std::move(trees_of_regions(samples_)[region]);
    const double sampled = static_cast<double>(tree.nodes[0].inclusive_ns) / time_ns;
    std::string text;
    if (sampled < 0.5)
      text =
          concat({" Its samples cover only ", detail::whole_per_cent(sampled), " of that time."});
    const auto functions = functions_of(tree);
    for (std::size_t i = 0; i < std::min<std::size_t>(functions.size(), 3); ++i) {
      append(text, {i > 0          ? ", "
                    : text.empty() ? " Its samples fall most in "
                                   : " They fall most in ",
                    detail::shortened(printable(functions[i].first), 60), " (",
                    detail::whole_per_cent(functions[i].second), ")"});
    }
    return functions.empty() ? text : text + ". `ranklap report --functions` shows the rest.";
  }

  // Names the options that would show what a region's own time goes to.
  std::string advice_on(int region, double time_ns) const {
    if (region != no_parent && at(region).kind == RegionKind::mpi) {
      if (causes_.delays.queued.matters) return " Some of that is waiting for a core.";
      const bool lacks_line = is_communication(at(region)) && !detail::is_call_site(at(region));
      return lacks_line ? " mpi.sites would tell which lines call it." : "";
    }
    std::string text = largest_functions(region, time_ns);
    if (would_profile_cpu_help(profile_) && !causes_.delays.asleep.is_known)
      text += " profile.cpu would tell whether it computes all that time.";
    if (profile_.ranks.size() > 1 && !causes_.efficiency)
      text += " profile.mpi would show any MPI calls in it.";
    return text;
  }

  void add_most_self_time() {
    int most = highest_region(profile_, [](const Region& region) { return region.self_ns.sum; });
    const double outside = detail::outside_sum(profile_);
    if (most != no_parent && outside > at(most).self_ns.sum) most = no_parent;
    const bool is_outside = most == no_parent;
    const double sum = is_outside ? outside : at(most).self_ns.sum;
    const bool has_choice = profile_.regions.size() > (is_outside ? 0 : 1);
    if (sum <= 0 || (!has_choice && profile_.code.cpu_ns == 0)) return;
    const int ranks = is_outside ? static_cast<int>(profile_.ranks.size()) : at(most).rank_count;
    const bool is_large = is_outside || share_of_run(profile_, sum / ranks) >= 0.25;
    found_.push_back(
        {"Most self time",
         concat({is_outside ? in_quotes(detail::outside_name) : path_of(most), ", ",
                 mean_with_share(profile_, sum, ranks), ".", is_large ? advice_on(most, sum) : ""}),
         most, true});
  }

  void add_main_loop() {
    const auto loop = std::max_element(
        profile_.loops.begin(), profile_.loops.end(),
        [](const Loop& a, const Loop& b) { return a.time_ns.sum < b.time_ns.sum; });
    if (loop == profile_.loops.end() || loop->iterations.sum == 0) return;
    const double each = loop->time_ns.sum / static_cast<double>(loop->iterations.sum);
    found_.push_back({"Loop", concat({"start-up takes ",
                                      with_share(profile_, loop->before_ns.sum / loop->rank_count),
                                      ", then ", in_quotes(detail::shortened(loop->name, 60)),
                                      " runs ", counted(loop->iterations.max, "iteration"), " of ",
                                      long_duration_text(each), " on average."})});
  }

  void mark_estimates() {
    const std::vector<double> errors = detail::self_errors(profile_.regions);
    for (Finding& finding : found_) {
      const double error = finding.region == no_parent
                               ? detail::exact_time
                               : errors[static_cast<std::size_t>(finding.region)];
      if (error >= 0)
        append(finding.text, {" Its self time is an estimate, with a standard error of ",
                              long_duration_text(error), "."});
    }
  }

  const Region& at(int index) const { return region_at(profile_, index); }
  std::string path_of(int index) const { return quoted_path(profile_.regions, index); }

  const Profile& profile_;
  const Causes causes_;
  const CallTree& samples_;
  const DelayFindings delay_findings_{profile_, causes_};
  std::vector<Finding> found_;
};

// Returns the deepest region of `view` on the path of a region of `whole`, or no_parent.
inline int shown_region(const Profile& whole, int region, detail::PathIndex& view) {
  int shown = no_parent;
  for (const Region* step : path_to(whole.regions, region)) {
    if (const int found = view.find(shown, step->full_name()); found != no_parent) shown = found;
  }
  return shown;
}

// Returns each component's findings. They come from the whole profile, so no view changes them. A
// finding about a region that the view hides points to the nearest one that it shows.
inline std::vector<std::vector<Finding>> findings_in(const std::vector<Component>& components) {
  std::vector<std::vector<Finding>> all;
  for (const Component& component : components) {
    const Profile& whole = component.whole();
    std::vector<const Profile*> others;
    for (const Component& other : components) {
      if (&other != &component && !whole.run_id.empty() && other.profile.run_id == whole.run_id)
        others.push_back(&other.profile);
    }
    const CallTree& tree = component.samples;
    all.push_back(
        Findings{whole, find_causes(whole, component.host_times, tree, others), tree}.list());
    if (!component.unfiltered) continue;
    detail::PathIndex view{component.profile.regions};
    for (Finding& finding : all.back()) finding.region = shown_region(whole, finding.region, view);
  }
  return all;
}

}  // namespace ranklap::command
