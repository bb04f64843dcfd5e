// slow-calls counts the calls of regions that take longer than a threshold. A profile holds only
// totals, so this channel subscribes a Sink. Its count is a metric, which the flush merges.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include <ranklap/channels/selection.hpp>

namespace ranklap::detail {

namespace option {
inline constexpr Option<Nanoseconds> slow_threshold{
    {"slow", "slow.threshold", ValueType::duration, "1s", "Count calls that take longer."}};
}  // namespace option

class SlowCallSink final : public Sink {
 public:
  SlowCallSink(const Clock& clock, Nanoseconds threshold)
      : Sink(Interest::regions), clock_(clock), threshold_(static_cast<double>(threshold)) {}

  RANKLAP_DETAIL_HOT_ENTRY bool begin(const Event& /*event*/) noexcept override { return true; }

  // ns_per_tick() takes several clock reads. A sink that must be fast keeps ticks until add_to().
  RANKLAP_DETAIL_HOT_ENTRY void end(const Event& event) noexcept override {
    const Ticks ticks = event.now - relaxed(event.node.start);
    if (static_cast<double>(ticks) * clock_.ns_per_tick() > threshold_) ++count_;
  }

  std::int64_t count() const noexcept { return count_; }

 private:
  const Clock& clock_;
  const double threshold_;
  std::atomic<std::int64_t> count_{0};  // shared by all threads
};

class SlowCallChannel final : public Channel {
 public:
  explicit SlowCallChannel(const ChannelSetup& setup)
      : process_(setup.process),
        sink_(*new SlowCallSink{process_.recorder.clock, setup.settings[option::slow_threshold]}) {}

  void start() override { subscribe_or_warn(process_, sink_, "slow-calls"); }
  void stop() override { process_.recorder.control.unsubscribe(sink_); }

  // The report's own channel is asked first, so emplace keeps its count if there are two.
  void add_to(Profile& profile) override {
    const int rank = process_.self.rank();
    profile.measures.emplace("slow.calls", rank_measure("count", sink_.count(), rank, Rule::sum));
  }

 private:
  Process& process_;
  SlowCallSink& sink_;  // never destroyed, since a region may end after stop()
};

inline std::string render_slow_calls(const Profile& profile, const Settings& /*settings*/) {
  const auto found = profile.measures.find("slow.calls");
  const double total = found == profile.measures.end() ? 0 : total_of(found->second);
  std::string text = concat({"slow calls: ", rounded(total), "\n"});
  for (const Problem& problem : profile.problems) append(text, {printable(problem.message), "\n"});
  return text;
}

constexpr void add_slow_calls(Registry& registry) {
  registry.add_options(option::slow_threshold);
  ChannelType& type = registry.add_channel("slow-calls", "file|slow",
                                           "Prints the number of slow calls, on stderr.");
  type.default_output = "stderr";
  type.render = render_slow_calls;
  type.make = make_channel<SlowCallChannel>;
  type.data_groups = "slow";  // Ranks with different thresholds are not added up.
  type.traits = channel_trait::prints_problems;
}
RANKLAP_DETAIL_REGISTER_FEATURE(add_slow_calls)

}  // namespace ranklap::detail
