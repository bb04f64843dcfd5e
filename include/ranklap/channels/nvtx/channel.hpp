// The channel nvtx, which emits regions as NVTX ranges in the domain "ranklap".
#pragma once

#include <memory>

#include <ranklap/channels/nvtx/library.hpp>
#include <ranklap/channels/nvtx/range_sink.hpp>
#include <ranklap/system/dynamic_linking.hpp>

namespace ranklap::detail {

class RangeChannel final : public Channel {
 public:
  RangeChannel(const ChannelSetup& setup, Profiler& profiler)
      : process_(setup.process), settings_(setup.settings), profiler_(profiler) {}
  ~RangeChannel() override {
    if (sink_ != nullptr && !process_.self.is_forked_child()) sink_->release();
  }

  void start() override {
    if (sink_ == nullptr && has_room_for_sink(process_.recorder, sizeof(RangeSink)))
      sink_ = new RangeSink{{process_, settings_}, profiler_};
    if (sink_ == nullptr) return;
    sink_->rules().window.start();
    subscribe_or_warn(process_, *sink_, "nvtx");
  }

  void stop() override {
    if (sink_ == nullptr) return;
    process_.recorder.control.unsubscribe(*sink_);
    sink_->rules().window.stop();
  }

  void on_exit(int /*status*/) override {
    if (sink_ == nullptr) return;
    sink_->rules().window.stop();
    sink_->rules().warn_if_empty("nvtx");
  }

 private:
  Process& process_;
  const Settings settings_;
  Profiler& profiler_;
  RangeSink* sink_ = nullptr;  // made at the first start, and never destroyed (see Sink)
};

// Returns null if no part of the process was compiled with NVTX.
inline const NvtxTable* find_nvtx() {
  auto* get_table = optional_symbol(&ranklap_nvtx_table_v1, "ranklap_nvtx_table_v1");
  const NvtxTable* table = get_table == nullptr ? nullptr : get_table();
  return table != nullptr && table->version == table_version ? table : nullptr;
}

// Returns null if no NVTX tool is attached.
inline std::unique_ptr<Channel> make_nvtx(const ChannelSetup& setup) {
  static Profiler* const profiler = []() -> Profiler* {
    const NvtxTable* nvtx = find_nvtx();
    void* domain = nvtx == nullptr ? nullptr : nvtx->create_domain();
    if (domain == nullptr) return nullptr;
    pin_module_of(nvtx);
    return new Profiler{*nvtx, domain};
  }();
  return profiler == nullptr ? nullptr : std::make_unique<RangeChannel>(setup, *profiler);
}

namespace need {
inline constexpr Need nvtx_headers{
    "NVTX, and this program was built without it. Put <nvtx3/nvToolsExt.h> on the include path and "
    "rebuild.",
    "a program built with NVTX's headers"};
}  // namespace need

inline void check_for_nvtx(Vocabulary& vocabulary) {
  if (find_nvtx() == nullptr) vocabulary.unmet_needs.push_back(&need::nvtx_headers);
}

constexpr void add_nvtx(Registry& registry) {
  registry.add_options(option::max_ranges);
  registry.vocabulary_rules.add(check_for_nvtx);
  ChannelType& type =
      registry.add_channel("nvtx", "filter|sources|window|nvtx",
                           "Emits NVTX ranges in the domain ranklap. It starts by itself when a "
                           "tool is attached; name it to limit what it emits.");
  type.needs = &need::nvtx_headers;
  type.make = make_nvtx;
  type.traits = channel_trait::starts_by_itself;
}
RANKLAP_DETAIL_REGISTER_FEATURE(add_nvtx)

}  // namespace ranklap::detail
