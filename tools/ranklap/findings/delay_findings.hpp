// Words the findings about the time in which whole ranks did not compute.
#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <utility>

#include "findings/causes.hpp"
#include "findings/finding.hpp"
#include "findings/words.hpp"

namespace ranklap::command {

class DelayFindings {
 public:
  DelayFindings(const Profile& profile, const Causes& causes)
      : profile_(profile), causes_(causes), delays_(causes.delays) {}

  Finding waiting_for_a_core() const {
    const Delay& delay = delays_.queued;
    std::string text = concat({who(delay), " is ready to run but has no core for ", amount(delay),
                               on_other_ranks(delay), on_few_hosts(delay)});
    if (const int region = causes_.queued_region; region != no_parent)
      append(text, {" ", quoted_path(profile_.regions, region), " loses the most of any region."});
    text += effect_on_imbalance(&Delays::queued);
    if (profile_.ranks.size() > 1) text += " If partners wait for it, that counts as time in MPI.";
    const double shared = time_lost_to_sharing(profile_, causes_);
    if (shared >= 0.8 * delay.most()) {
      text += " The shared cores account for that.";
    } else {
      if (shared > 0)
        append(text, {" The shared cores account for ", long_duration_text(shared), "."});
      text +=
          " Look for other processes, threads or virtual machines on its cores, and for a CPU "
          "quota.";
    }
    return finding("Waiting for a core", text, delay);
  }

  Finding asleep() const {
    const Delay& delay = delays_.asleep;
    const bool may_be_in_mpi = has_untimed_mpi(profile_);
    std::string text = concat({who(delay), " sleeps or is blocked for ", amount(delay),
                               on_other_ranks(delay), effect_on_imbalance(&Delays::asleep)});
    text += may_be_in_mpi ? " profile.mpi would tell how much of that is in MPI, as in MPI_Init."
                          : " It may wait for a timer, a file, a GPU or another process.";
    if (has_own_regions(profile_) && would_profile_cpu_help(profile_))
      text += " profile.cpu would tell in which region.";
    return finding("Off the CPU", text, delay);
  }

  Finding io() const {
    const Delay& delay = delays_.io;
    const double all = delays_.bytes_read + delays_.bytes_written;
    const bool is_one = profile_.ranks.size() == 1;
    std::string text = is_one ? "the rank" : "the ranks";
    const char* separator = " ";
    for (const auto& [verb, bytes] :
         {std::pair{"read", delays_.bytes_read}, {"write", delays_.bytes_written}}) {
      if (bytes < 0.01 * all) continue;
      append(text, {std::exchange(separator, " and "), verb, is_one ? "s " : " ",
                    detail::bytes_text(bytes)});
    }
    append(text, {", which takes ", who(delay), " roughly ", amount(delay), "."});
    if (delays_.formatting_ns > delay.most() / 10)
      append(text,
             {" Formatting text takes ", long_duration_text(delays_.formatting_ns), " of that."});
    if (profile_.code.cpu_ns == 0 && delays_.bytes_written > delays_.bytes_read)
      text += " If it formats text, profile.samples would add the time for that.";
    if (delays_.blocked_ns > delay.most() / 4) {
      append(text, {" That includes all time in which it is blocked, up to ",
                    long_duration_text(delays_.blocked_ns), ", even if that is not for files."});
    }
    text += effect_on_imbalance(&Delays::io);
    if (has_own_regions(profile_) && !has_io_counters(profile_))
      text += " profile.io would tell in which region.";
    return finding("I/O", text, delay);
  }

 private:
  int worst_rank(const Delay& delay) const { return profile_.ranks[delay.worst()]; }
  std::string who(const Delay& delay) const { return rank_and_host(profile_, worst_rank(delay)); }

  Finding finding(const char* topic, const std::string& text, const Delay& delay) const {
    return {topic, text, no_parent, false, worst_rank(delay), {}, delay.cost_ns};
  }

  // The share is that by which the finding is sorted.
  std::string amount(const Delay& delay) const {
    if (delay.cost_ns >= 0.9 * delay.most()) return with_share(profile_, delay.most());
    return concat({long_duration_text(delay.most()), ", of which at most ",
                   with_share(profile_, delay.cost_ns), " holds the run up"});
  }

  std::string on_other_ranks(const Delay& delay) const {
    if (profile_.ranks.size() == 1) return ".";
    if (delay.least() >= delay.most() / 4)
      return concat({". Every rank does so for at least ", long_duration_text(delay.least()), "."});
    return concat({". The mean over the ranks is ", long_duration_text(delay.mean()), "."});
  }

  std::string on_few_hosts(const Delay& delay) const {
    constexpr std::size_t most_names = 8;
    const double half = delay.most() / 2;
    std::set<std::string> hosts;
    for (const auto& [host, ranks] : profile_.hosts) {
      for (const int rank : ranks) {
        if (delay.by_rank[place_of_rank(profile_, rank)] >= half) hosts.insert(printable(host));
      }
    }
    if (!delay.is_exact || hosts.size() == profile_.hosts.size() || hosts.size() > most_names)
      return "";
    std::string names;
    for (const std::string& host : hosts) append(names, {names.empty() ? "" : ", ", host});
    return concat({" Only ranks on ", names, " wait even half as long."});
  }

  std::string effect_on_imbalance(Delay Delays::*delay) const {
    if (causes_.reason != Reason::delayed || causes_.slowed_by != delay) return "";
    const Imbalance& imbalance = *causes_.imbalance;
    const bool is_run = imbalance.region == no_parent;
    return concat({" That may be why rank ", imbalance.time.max_rank, " is the slowest ",
                   is_run ? "outside MPI" : "in " + quoted_path(profile_.regions, imbalance.region),
                   "."});
  }

  const Profile& profile_;
  const Causes& causes_;
  const Delays& delays_;
};

}  // namespace ranklap::command
