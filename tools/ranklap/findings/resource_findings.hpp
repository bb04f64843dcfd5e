// Words the findings about the regions' I/O, time off the CPU and memory.
#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include <ranklap/output/unassigned_bytes.hpp>

#include "findings/delay_findings.hpp"
#include "findings/finding_writer.hpp"

namespace ranklap::command {

class ResourceFindings : FindingWriter {
 public:
  using FindingWriter::FindingWriter;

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

 private:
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

  double cost_of_off_cpu() const {
    const OffCpu& off = causes_.off_cpu;
    return std::max({off.use.off_cpu_ns() / at(off.region).rank_count, off.slowest_rank_ns,
                     has_threads(profile_) ? 0 : off.all_regions_ns});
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

  const DelayFindings delay_findings_{profile_, causes_};
};

}  // namespace ranklap::command
