// nvtx: regions as NVTX ranges in the domain "ranklap". This is the only file that includes NVTX.
// Files of one program may differ in having it, so the rest of ranklap reaches it through one weak
// symbol, which any file that has NVTX defines.
#pragma once

#include <memory>

#include <ranklap/channels/channel.hpp>
#include <ranklap/channels/linkage.hpp>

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

#include <array>
#include <vector>

namespace ranklap::detail {

class NvtxSink final : public Sink {
 public:
  NvtxSink(nvtxDomainHandle_t domain, const Identity& self)
      : Sink(Interest::regions), domain_(domain), self_(self) {}

  bool begin(const Event& event) noexcept override {
    static thread_local bool named = false;
    if (!named) {
      named = true;
      const std::string name =
          concat({"rank ", decimal(self_.rank()), " thread ", decimal(event.lane.number)});
      nvtxNameOsThreadA(static_cast<std::uint32_t>(event.lane.os_thread), name.c_str());
    }
    const StoredName& name = stored(*event.node.name);
    nvtxEventAttributes_t range{};
    range.version = NVTX_VERSION;
    range.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
    range.colorType = NVTX_COLOR_ARGB;
    range.color = 0xff404040U | name.text_hash;
    range.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    range.message.registered = handle_of(name);
    if (event.index != nullptr) {
      range.payloadType = NVTX_PAYLOAD_TYPE_INT64;
      range.payload.llValue = *event.index;
    }
    nvtxDomainRangePushEx(domain_, &range);
    return true;
  }

  void end(const Event& /*event*/) noexcept override { nvtxDomainRangePop(domain_); }

 private:
  nvtxStringHandle_t handle_of(const StoredName& name) {
    const std::lock_guard<std::mutex> lock{mutex_};
    if (name.id >= handles_.size()) handles_.resize(name.id + 1);
    if (handles_[name.id] == nullptr) {
      handles_[name.id] = nvtxDomainRegisterStringA(domain_, valid_utf8(text_of(name)).c_str());
    }
    return handles_[name.id];
  }

  nvtxDomainHandle_t domain_;
  const Identity& self_;
  std::mutex mutex_;
  std::vector<nvtxStringHandle_t> handles_;
};

class NvtxChannel final : public Channel {
 public:
  NvtxChannel(nvtxDomainHandle_t domain, Process& process)
      : process_(process), sink_(*new NvtxSink{domain, process.self}) {}

  void start() override { process_.recorder.switchboard.subscribe(sink_); }
  void stop() override { process_.recorder.switchboard.unsubscribe(sink_); }

 private:
  Process& process_;
  NvtxSink& sink_;
};

// NOLINTNEXTLINE(misc-definitions-in-headers): weak
extern "C" Channel* ranklap_nvtx_v1(const ChannelSetup* setup) {
  nvtxDomainHandle_t domain = nvtxDomainCreateA("ranklap");
  return domain == nullptr ? nullptr : new NvtxChannel{domain, setup->process};
}

}  // namespace ranklap::detail
#endif
