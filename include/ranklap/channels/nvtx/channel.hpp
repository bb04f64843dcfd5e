// nvtx: regions as NVTX ranges in the domain "ranklap". This is the only file that includes NVTX.
// Files of one program may differ in having it, so the rest of ranklap reaches it through one weak
// symbol, which any file that has NVTX defines.
#pragma once

#include <memory>

#include <ranklap/channels/channel.hpp>
#include <ranklap/system/dynamic_linking.hpp>

namespace ranklap::detail {

// Null if no NVTX tool is attached; else the caller owns it.
extern "C" [[gnu::weak, gnu::visibility("default")]] Channel* ranklap_nvtx_v1(
    const ChannelSetup* setup);

inline auto* nvtx_factory() { return optional_symbol(&ranklap_nvtx_v1, "ranklap_nvtx_v1"); }

inline std::unique_ptr<Channel> make_nvtx(const ChannelSetup& setup) {
  auto* factory = nvtx_factory();
  return std::unique_ptr<Channel>{factory == nullptr ? nullptr : factory(&setup)};
}

}  // namespace ranklap::detail

#if __has_include(<nvtx3/nvToolsExt.h>) && !defined(NVTX_DISABLE) && !defined(RANKLAP_NO_NVTX)
#include <nvtx3/nvToolsExt.h>

#include <ranklap/channels/nvtx/range_sink.hpp>

namespace ranklap::detail {

class NvtxProfiler final : public Profiler {
 public:
  explicit NvtxProfiler(nvtxDomainHandle_t domain) : domain_(domain) {}

  void* register_name(const char* name) noexcept override {
    return nvtxDomainRegisterStringA(domain_, name);
  }

  void name_thread(long os_thread, const char* name) noexcept override {
    nvtxNameOsThreadA(static_cast<std::uint32_t>(os_thread), name);
  }

  void push(const RangeStyle& style, const std::int64_t* payload) noexcept override {
    nvtxEventAttributes_t range = attributes_of(style);
    if (payload != nullptr) {
      range.payloadType = NVTX_PAYLOAD_TYPE_INT64;
      range.payload.llValue = *payload;
    }
    nvtxDomainRangePushEx(domain_, &range);
  }

  void pop() noexcept override { nvtxDomainRangePop(domain_); }

  std::uint64_t start(const RangeStyle& style) noexcept override {
    const nvtxEventAttributes_t range = attributes_of(style);
    return nvtxDomainRangeStartEx(domain_, &range);
  }

  void finish(std::uint64_t range) noexcept override { nvtxDomainRangeEnd(domain_, range); }

  void mark(const char* text) noexcept override {
    const nvtxEventAttributes_t event = attributes_of({nullptr, text, 0xffe03030U});
    nvtxDomainMarkEx(domain_, &event);
  }

 private:
  static nvtxEventAttributes_t attributes_of(const RangeStyle& style) noexcept {
    nvtxEventAttributes_t attributes{};
    attributes.version = NVTX_VERSION;
    attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
    attributes.colorType = NVTX_COLOR_ARGB;
    attributes.color = style.colour;
    if (style.handle != nullptr) {
      attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
      attributes.message.registered = static_cast<nvtxStringHandle_t>(style.handle);
    } else {
      attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
      attributes.message.ascii = style.text;
    }
    return attributes;
  }

  nvtxDomainHandle_t domain_;
};

// NOLINTNEXTLINE(misc-definitions-in-headers): weak
extern "C" Channel* ranklap_nvtx_v1(const ChannelSetup* setup) {
  static NvtxProfiler* const profiler = []() -> NvtxProfiler* {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("ranklap");
    if (domain == nullptr) return nullptr;
    pin_module_of(&profiler);
    return new NvtxProfiler{domain};
  }();
  return profiler == nullptr ? nullptr : new RangeChannel{*setup, *profiler};
}

}  // namespace ranklap::detail
#endif
