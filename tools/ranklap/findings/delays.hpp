// Divides the time in which ranks did not compute among its causes, from Profile::rank_usage.
//
// The kernel measured these times, while an imbalance or slow communication is only inferred from
// how long things took. So the delays take their part of the run first, and the inferred causes
// get what is left.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

#include <ranklap/base/metric_names.hpp>
#include <ranklap/profile/efficiency.hpp>

#include "findings/resource_use.hpp"
#include "findings/run_facts.hpp"

namespace ranklap::command {

// A Delay is the time that each rank loses to one cause.
struct Delay {
  std::vector<double> by_rank;  // parallel to Profile::ranks
  bool is_known = false;
  bool is_exact = false;  // or else only the lowest and highest values are their ranks' own
  double cost_ns = 0;     // the most that it adds to the run
  bool matters = false;

  std::size_t worst() const {
    return static_cast<std::size_t>(std::max_element(by_rank.begin(), by_rank.end()) -
                                    by_rank.begin());
  }
  double most() const { return by_rank[worst()]; }
  double least() const { return *std::min_element(by_rank.begin(), by_rank.end()); }
  double mean() const {
    return std::accumulate(by_rank.begin(), by_rank.end(), 0.0) /
           static_cast<double>(by_rank.size());
  }
  // A delay that has no finding explains nothing.
  double at_most(std::size_t place) const {
    return !matters ? 0 : is_exact ? by_rank[place] : most();
  }
  double above_mean(std::size_t place) const { return std::max(at_most(place) - mean(), 0.0); }
};

struct Delays {
  Delay queued;           // ready to run with no core, in MPI too
  Delay asleep;           // outside MPI where its calls were timed, and without `io`
  Delay io;               // in the kernel, blocked or formatting text, on ranks that move much data
  double bytes_read = 0;  // this and the next: by all ranks, without sockets
  double bytes_written = 0;
  double formatting_ns = 0;  // the most of any rank's `io` that was formatting
  double blocked_ns = 0;     // the most of any rank's `io` that was off the CPU
};

// A rank that moves its bytes more slowly than this may be blocked for any other reason.
inline constexpr double slowest_io_bytes_per_ns = 20 * mebibyte / 1e9;

inline std::size_t place_of_rank(const Profile& profile, int rank) {
  return static_cast<std::size_t>(
      std::lower_bound(profile.ranks.begin(), profile.ranks.end(), rank) - profile.ranks.begin());
}

// Ranks whose own values a merge has dropped share the rest of the sum equally.
inline Delay values_by_rank(const Profile& profile, const Measure* measure) {
  const std::size_t ranks = profile.ranks.size();
  Delay found{std::vector<double>(ranks)};
  if (measure == nullptr || static_cast<std::size_t>(measure->rank_count) != ranks) return found;
  found.is_known = true;
  found.is_exact = ranks <= 3 || measure->per_rank.size() == ranks;
  const Spread& all = measure->value;
  const double rest = all.sum - static_cast<double>(all.min) - static_cast<double>(all.max);
  for (std::size_t i = 0; i < ranks; ++i) {
    const int rank = profile.ranks[i];
    found.by_rank[i] = measure->per_rank.size() == ranks
                           ? static_cast<double>(measure->per_rank[i].second)
                       : rank == all.max_rank               ? static_cast<double>(all.max)
                       : rank == all.min_rank || ranks <= 2 ? static_cast<double>(all.min)
                                                            : rest / static_cast<double>(ranks - 2);
  }
  return found;
}

class DelaySearch {
 public:
  // `formatting_ns` is the CPU time that all ranks spent turning numbers into text.
  DelaySearch(const Profile& profile, double formatting_ns)
      : profile_(profile), formatting_ns_(formatting_ns) {}

  Delays find() && {
    find_queued();
    find_asleep();
    find_io();
    find_costs();
    return std::move(found_);
  }

 private:
  Delay usage(const char* name) const {
    return values_by_rank(profile_, find_measure(profile_.rank_usage, name));
  }

  std::vector<double> mpi_time(const char* name) const {
    return values_by_rank(profile_, detail::measure_of_all_ranks(profile_, name)).by_rank;
  }

  // The metric of profile.cpu adds up a rank's threads, so it only stands in.
  void find_queued() {
    found_.queued = usage(detail::rank_usage::queued);
    if (!found_.queued.is_known && !has_threads(profile_)) {
      found_.queued =
          values_by_rank(profile_, find_measure(profile_.measures, detail::queued_time_metric));
    }
    for (double& time : found_.queued.by_rank) time = std::min(time, run_ns_);
  }

  // MPI_Init mostly sleeps. Other calls spin in most MPIs, but only samples can show that.
  void find_asleep() {
    double starting = 0;
    double in_calls = 0;
    double sampled = 0;
    for (const Region& region : profile_.regions) {
      if (starts_or_ends_mpi(region)) starting += region.self_ns.sum / region.rank_count;
      if (!is_communication(region)) continue;
      in_calls += region.self_ns.sum;
      for (const AddressSamples& each : region.samples) sampled += static_cast<double>(each.cpu_ns);
    }
    const double may_sleep = std::max(1 - sampled / std::max(in_calls, 1.0), 0.0);
    found_.asleep = usage(detail::rank_usage::asleep);
    for (std::size_t i = 0; i < in_mpi_.size(); ++i) {
      double& time = found_.asleep.by_rank[i];
      time = std::clamp(time - starting - may_sleep * in_mpi_[i], 0.0, run_ns_);
    }
  }

  // If profile.io has found the regions that move the data, the I/O lasts no longer than they do.
  double longest_io_by_regions() const {
    double bytes = 0;
    double time = 0;
    for (const Region& region : profile_.regions) {
      if (!moves_much_data(profile_, region)) continue;
      bytes += bytes_moved_by(region);
      time += time_of_counters(profile_, static_cast<int>(&region - profile_.regions.data()));
    }
    return bytes >= 0.8 * (found_.bytes_read + found_.bytes_written) ? time : run_ns_;
  }

  // What a rank spends there beyond the quickest may be waiting for the others.
  double time_in_file_calls() const {
    double time = 0;
    for (const Region& region : profile_.regions) {
      if (is_file_call(region)) time += static_cast<double>(region.self_ns.min) * region.rank_count;
    }
    return time / static_cast<double>(profile_.ranks.size());
  }

  void find_io() {
    const auto ranks = static_cast<double>(profile_.ranks.size());
    const Delay read = usage(detail::rank_usage::read);
    const Delay written = usage(detail::rank_usage::written);
    const Delay stored = usage(detail::rank_usage::stored);
    const double sockets = std::min(detail::socket_bytes(profile_) / ranks, read.mean());
    found_.bytes_read = ranks * (read.mean() - sockets);
    found_.bytes_written = ranks * (written.mean() - sockets);
    const double in_files = 1 - 2 * sockets / std::max(read.mean() + written.mean(), 1.0);
    const double in_regions = longest_io_by_regions();
    const double in_file_calls =
        found_.bytes_read + found_.bytes_written < 4 * mebibyte ? 0 : time_in_file_calls();
    found_.io = usage(detail::rank_usage::system);
    found_.io.is_known = found_.io.is_known && written.is_known;
    for (std::size_t i = 0; i < in_mpi_.size(); ++i) {
      const double bytes = in_files * (read.by_rank[i] + written.by_rank[i]);
      const double longest =
          bytes < 4 * mebibyte ? 0 : std::min(bytes / slowest_io_bytes_per_ns, in_regions);
      double& time = found_.io.by_rank[i];
      // The kernel also serves page faults and MPI, but it copies 0.1 to 1 bytes a nanosecond.
      time = std::min({std::max(time - in_mpi_[i], std::min(time, bytes)), 10 * bytes, longest});
      if (time + found_.asleep.by_rank[i] <= longest) {
        found_.blocked_ns = std::max(found_.blocked_ns, found_.asleep.by_rank[i]);
        time += std::exchange(found_.asleep.by_rank[i], 0);
      }
      time = std::max(time, in_file_calls);
    }
    if (found_.bytes_written >= 4 * mebibyte)
      add_formatting(2 * ranks * stored.mean() >= found_.bytes_written ? stored : written);
    for (double& time : found_.io.by_rank) time = std::min(time, run_ns_);
  }

  // Samples are merged over the ranks, so they do not say which ranks formatted the text. It goes
  // to those that wrote, or to all if those had no time for it. The busiest get it first, so that
  // no imbalance is claimed that it could explain.
  void add_formatting(const Delay& output) {
    std::vector<double> work = mpi_time(detail::time_outside_mpi_metric);
    std::vector<double> of_writers(work.size());
    for (std::size_t i = 0; i < work.size(); ++i) {
      work[i] = detail::has_efficiency(profile_) ? work[i] - found_.io.by_rank[i] : run_ns_;
      if (output.by_rank[i] >= output.most() / 4) of_writers[i] = work[i];
    }
    const auto sum_above = [](const std::vector<double>& times, double level) {
      double sum = 0;
      for (const double time : times) sum += std::max(time - level, 0.0);
      return sum;
    };
    if (sum_above(of_writers, 0) >= formatting_ns_) work = of_writers;
    double level = 0;
    for (int halvings = 0; halvings < 40; ++halvings) {
      const double higher = level + std::ldexp(run_ns_, -halvings);
      if (sum_above(work, higher) > formatting_ns_) level = higher;
    }
    for (std::size_t i = 0; i < work.size() && formatting_ns_ > 0; ++i) {
      const double time = std::max(work[i] - level, 0.0);
      found_.io.by_rank[i] += time;
      found_.formatting_ns = std::max(found_.formatting_ns, time);
    }
  }

  // With no delays the run would still last as long as its busiest rank works. So a delay costs
  // nothing on a rank that would only have waited for that one.
  double most_to_gain() const {
    if (!detail::has_efficiency(profile_)) return run_ns_;
    const std::vector<double> outside = mpi_time(detail::time_outside_mpi_metric);
    const double elapsed = detail::efficiency_of(profile_)->elapsed_ns;
    double gain = run_ns_;
    for (std::size_t i = 0; i < outside.size(); ++i) {
      gain = std::min(gain, elapsed - outside[i] + found_.queued.by_rank[i] +
                                found_.asleep.by_rank[i] + found_.io.by_rank[i]);
    }
    return gain;
  }

  void find_costs() {
    const double gain = most_to_gain();
    for (Delay* delay : {&found_.asleep, &found_.io, &found_.queued})
      delay->cost_ns = std::min(delay->most(), gain);
    // A rank that is queued in MPI may be waiting there for one that sleeps or writes.
    double outside_mpi = 0;
    for (std::size_t i = 0; i < in_mpi_.size(); ++i)
      outside_mpi = std::max(outside_mpi, found_.queued.by_rank[i] - in_mpi_[i]);
    const double left = gain - found_.asleep.cost_ns - found_.io.cost_ns;
    found_.queued.cost_ns = std::min(found_.queued.cost_ns, std::max(left, outside_mpi));
    found_.queued.matters = is_significant(profile_, found_.queued.cost_ns);
    found_.io.matters = is_significant(profile_, found_.io.cost_ns);
    // Short sleeps are usual, and MPI_Init passes for sleep unless it was timed.
    constexpr double usual_start_ns = 500e6;
    found_.asleep.matters = is_significant(profile_, found_.asleep.cost_ns / 2) &&
                            (!has_untimed_mpi(profile_) || found_.asleep.cost_ns > usual_start_ns);
  }

  const Profile& profile_;
  const double formatting_ns_;
  const double run_ns_ = static_cast<double>(profile_.wall_ns.max);
  const std::vector<double> in_mpi_ = mpi_time(detail::time_in_mpi_metric);  // zeros if unknown
  Delays found_;
};

// Returns the most time that ranks may have spent in MPI because of delays, beyond the load
// imbalance. Ranks that lack a core do so at different moments, and each holds the others up.
inline double delays_in_mpi(const Profile& profile, const Delays& delays) {
  const Measure* outside = find_measure(profile.measures, detail::time_outside_mpi_metric);
  double queued = 0;
  double other = 0;
  for (std::size_t i = 0; i < profile.ranks.size(); ++i) {
    if (share_of_run(profile, delays.queued.at_most(i)) >= 0.01) queued += delays.queued.at_most(i);
    if (outside == nullptr || profile.ranks[i] != outside->value.max_rank)
      other = std::max(other, delays.asleep.at_most(i) + delays.io.at_most(i));
  }
  return queued + other;
}

}  // namespace ranklap::command
