// loop-report shows the time per iteration over the run.
#pragma once

#include <string>

#include <ranklap/features/loops/loop_table.hpp>
#include <ranklap/features/loops/sink.hpp>

namespace ranklap::detail {

class LoopChannel final : public Channel {
 public:
  explicit LoopChannel(const ChannelSetup& setup)
      : process_(setup.process), settings_(setup.settings) {}
  ~LoopChannel() override {
    if (sink_ != nullptr && !process_.self.is_forked_child()) sink_->release();
  }

  void start() override {
    if (sink_ == nullptr && has_room_for_sink(process_.recorder, sizeof(LoopSink)))
      sink_ = new LoopSink{process_, settings_};
    if (sink_ != nullptr) subscribe_or_warn(process_, *sink_, "loop-report");
  }

  void stop() override {
    if (sink_ != nullptr) process_.recorder.control.unsubscribe(*sink_);
  }

  // Of two channels that follow one loop, the first to be asked supplies its series.
  void add_to(Profile& profile) override {
    const int rank = process_.self.rank();
    std::size_t room = report_room().bytes / 2;
    for (Loop& loop : profile.loops) {
      if (sink_ == nullptr || loop.block_size != 0) continue;
      const bool is_made = try_with_memory([&] { sink_->add_to(loop, rank); }, spare_bytes);
      if (const std::size_t size = loop.blocks.size() * loop_block_size; is_made && size <= room) {
        room -= size;
        continue;
      }
      remove_series(loop);
      mark_as_shortened(profile, 1, is_made ? Shortage::max_memory : Shortage::out_of_memory, rank);
    }
  }

 private:
  Process& process_;
  const Settings settings_;
  LoopSink* sink_ = nullptr;  // made at the first start, and never destroyed (see Sink)
};

inline std::string render_loop_report(const Profile& profile, const Settings& settings) {
  return loop_report(profile, {settings[option::target_loops], settings[option::summary],
                               settings[option::timeseries],
                               static_cast<std::size_t>(settings[option::timeseries_maxrows])});
}

constexpr void add_loops(Registry& registry) {
  registry.add_options(option::iteration_interval, option::time_interval, option::target_loops,
                       option::summary, option::timeseries, option::timeseries_maxrows,
                       option::timeseries_max_blocks);
  ChannelType& type = registry.add_channel(
      "loop-report", "file|loop", "Prints the time per iteration over the run, on stderr.");
  type.default_output = "stderr";
  type.render = render_loop_report;
  type.make = make_channel<LoopChannel>;
  type.data_groups = "loop";
}
RANKLAP_DETAIL_REGISTER_FEATURE(add_loops)

}  // namespace ranklap::detail
