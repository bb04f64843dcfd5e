// The channel nvtx, which emits regions as NVTX ranges in the domain "ranklap".
#pragma once

#include <memory>

#include <ranklap/channels/nvtx/library.hpp>
#include <ranklap/channels/nvtx/range_sink.hpp>
#include <ranklap/system/dynamic_linking.hpp>

namespace ranklap::detail {

class NvtxProfiler final : public Profiler {
 public:
  NvtxProfiler(const NvtxTable& nvtx, void* domain) : nvtx_(nvtx), domain_(domain) {}

  void* register_name(const char* name) noexcept override {
    return nvtx_.register_name(domain_, name);
  }
  void name_thread(long os_thread, const char* name) noexcept override {
    nvtx_.name_thread(os_thread, name);
  }
  RANKLAP_DETAIL_HOT_ENTRY void push(const RangeStyle& style,
                                     const std::int64_t* payload) noexcept override {
    nvtx_.push(domain_, &style, payload);
  }
  RANKLAP_DETAIL_HOT_ENTRY void pop() noexcept override { nvtx_.pop(domain_); }
  std::uint64_t start(const RangeStyle& style) noexcept override {
    return nvtx_.start(domain_, &style);
  }
  void finish(std::uint64_t range) noexcept override { nvtx_.finish(domain_, range); }
  void mark(const char* text) noexcept override {
    const RangeStyle red{nullptr, text, 0xffe03030U};
    nvtx_.mark(domain_, &red);
  }

 private:
  const NvtxTable& nvtx_;
  void* const domain_;
};

// Returns null if no part of the process was compiled with NVTX.
inline const NvtxTable* find_nvtx() {
  auto* get_table = optional_symbol(&ranklap_nvtx_table_v1, "ranklap_nvtx_table_v1");
  const NvtxTable* table = get_table == nullptr ? nullptr : get_table();
  return table != nullptr && table->version == table_version ? table : nullptr;
}

// Returns null if no NVTX tool is attached.
inline std::unique_ptr<Channel> make_nvtx(const ChannelSetup& setup) {
  static NvtxProfiler* const profiler = []() -> NvtxProfiler* {
    const NvtxTable* nvtx = find_nvtx();
    void* domain = nvtx == nullptr ? nullptr : nvtx->create_domain();
    if (domain == nullptr) return nullptr;
    pin_module_of(nvtx);
    return new NvtxProfiler{*nvtx, domain};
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
