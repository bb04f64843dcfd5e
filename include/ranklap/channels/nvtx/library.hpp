// The only file that includes NVTX. The files and shared objects of one program may differ in
// having it, so the runtime reaches it through one weak table of C functions, which any of them may
// define.
#pragma once

#include <cstdint>

#include <ranklap/base/runtime_table.hpp>

namespace ranklap::detail {

// RangeStyle is a region's name and colour as the profiler knows them.
struct RangeStyle {
  void* handle = nullptr;  // null if the profiler registers no names.
  const char* text = nullptr;
  std::uint32_t colour = 0;
};

struct NvtxTable {
  std::uint32_t version;
  void* (*create_domain)() noexcept;  // Returns null if no NVTX tool is attached.
  void* (*register_name)(void* domain, const char* name) noexcept;
  void (*name_thread)(long os_thread, const char* name) noexcept;
  void (*push)(void* domain, const RangeStyle*, const std::int64_t* payload) noexcept;
  void (*pop)(void* domain) noexcept;
  // Such a range belongs to no thread, and so need not nest with any other.
  std::uint64_t (*start)(void* domain, const RangeStyle*) noexcept;
  void (*finish)(void* domain, std::uint64_t range) noexcept;
  void (*mark)(void* domain, const RangeStyle*) noexcept;
};

extern "C" [[gnu::weak, gnu::visibility("default")]] const NvtxTable*
ranklap_nvtx_table_v1() noexcept;

}  // namespace ranklap::detail

#if __has_include(<nvtx3/nvToolsExt.h>) && !defined(NVTX_DISABLE) && !defined(RANKLAP_NO_NVTX)
#include <nvtx3/nvToolsExt.h>

namespace ranklap::detail {

inline nvtxEventAttributes_t nvtx_attributes(const RangeStyle& style,
                                             const std::int64_t* payload = nullptr) noexcept {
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
  if (payload != nullptr) {
    attributes.payloadType = NVTX_PAYLOAD_TYPE_INT64;
    attributes.payload.llValue = *payload;
  }
  return attributes;
}

// NOLINTNEXTLINE(misc-definitions-in-headers): it is weak
extern "C" const NvtxTable* ranklap_nvtx_table_v1() noexcept {
  using Domain = nvtxDomainHandle_t;
  static constexpr NvtxTable table{
      table_version,
      []() noexcept -> void* { return nvtxDomainCreateA("ranklap"); },
      [](void* domain, const char* name) noexcept -> void* {
        return nvtxDomainRegisterStringA(static_cast<Domain>(domain), name);
      },
      [](long thread, const char* name) noexcept {
        nvtxNameOsThreadA(static_cast<std::uint32_t>(thread), name);
      },
      [](void* domain, const RangeStyle* style, const std::int64_t* payload) noexcept {
        const nvtxEventAttributes_t range = nvtx_attributes(*style, payload);
        nvtxDomainRangePushEx(static_cast<Domain>(domain), &range);
      },
      [](void* domain) noexcept { nvtxDomainRangePop(static_cast<Domain>(domain)); },
      [](void* domain, const RangeStyle* style) noexcept -> std::uint64_t {
        const nvtxEventAttributes_t range = nvtx_attributes(*style);
        return nvtxDomainRangeStartEx(static_cast<Domain>(domain), &range);
      },
      [](void* domain, std::uint64_t range) noexcept {
        nvtxDomainRangeEnd(static_cast<Domain>(domain), range);
      },
      [](void* domain, const RangeStyle* style) noexcept {
        const nvtxEventAttributes_t event = nvtx_attributes(*style);
        nvtxDomainMarkEx(static_cast<Domain>(domain), &event);
      }};
  return &table;
}

}  // namespace ranklap::detail
#endif
