// Defines the functions by which NVTX finds and calls a tool. NVTX's binary interface is fixed, and
// the part that ranklap needs is declared again here, so the tool builds without NVTX's headers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <ranklap/sources/linkage.hpp>
#include <ranklap/sources/nvtx_tool.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): only preload.cpp includes this
namespace ranklap::detail {
namespace nvtx_tool {

// This is laid out as nvtxEventAttributes_t.
struct Attributes {
  enum MessageType : std::int32_t { ascii = 1, wide = 2, registered = 3 };

  std::uint16_t version;
  std::uint16_t size;
  std::uint32_t category;
  std::int32_t color_type;
  std::uint32_t color;
  std::int32_t payload_type;
  std::int32_t reserved;
  std::uint64_t payload;
  MessageType message_type;
  const void* message;
};

inline std::string utf8_of(const Attributes* attributes) {
  if (attributes == nullptr || attributes->size < sizeof(Attributes)) return {};
  const void* message = attributes->message;
  switch (message == nullptr ? 0 : attributes->message_type) {
    case Attributes::ascii:
      return static_cast<const char*>(message);
    case Attributes::wide:
      return utf8_of(static_cast<const wchar_t*>(message));
    case Attributes::registered:
      return *static_cast<Registered>(message);
    default:
      return {};
  }
}

// `Message` is a plain string, a wide one, or attributes.
template <class Message>
int push_in(Domain domain, const Message* message) {
  return result_of([&] { return push(domain, utf8_of(message)); }, -1);
}

template <class Message>
int push_in_default_domain(const Message* message) {
  return push_in(nullptr, message);
}

inline int pop_in(Domain domain) {
  return result_of([&] { return pop(domain); }, -1);
}

inline int pop_in_default_domain() { return pop_in(nullptr); }

template <class Message>
std::uint64_t start_in(Domain domain, const Message* message) {
  return result_of([&] { return start(domain, utf8_of(message)); });
}

template <class Message>
std::uint64_t start_in_default_domain(const Message* message) {
  return start_in(nullptr, message);
}

inline void end_in(Domain /*domain*/, std::uint64_t id) { end(id); }

template <class Character>
Registered register_string(Domain /*domain*/, const Character* text) {
  return result_of([&] { return intern(utf8_of(text), max_names()); });
}

// A null handle tells ranklap's own nvtx channel that no tool listens, so that regions do not come
// back as ranges.
template <class Character>
Domain create_domain(const Character* text) {
  return result_of(
      [&] { return utf8_of(text) == "ranklap" ? nullptr : intern(utf8_of(text), SIZE_MAX); });
}

// A Module is one of NVTX's tables of callbacks, which a tool fills in.
class Module {
 public:
  using Slot = void (*)();

  // This is laid out as NvtxExportTableCallbacks.
  struct Callbacks {
    std::size_t size;
    int (*get_table)(int module, Slot*** table, unsigned* last);
  };

  Module(const Callbacks& callbacks, int number) { callbacks.get_table(number, &slots_, &last_); }

  template <class Function>
  void set(unsigned id, Function* function) const {
    if (slots_ != nullptr && id <= last_ && slots_[id] != nullptr)
      *slots_[id] = reinterpret_cast<Slot>(function);
  }

 private:
  Slot** slots_ = nullptr;
  unsigned last_ = 0;
};

// Each shared object that uses NVTX calls this once. NVTX turns the calls not set here into no-ops.
extern "C" int InitializeInjectionNvtx2(const void* (*get_export_table)(std::uint32_t)) {
  const auto* callbacks = static_cast<const Module::Callbacks*>(get_export_table(1));
  if (callbacks == nullptr) return 0;
  const Module core{*callbacks, 1};                  // NVTX_CB_MODULE_CORE
  core.set(4, start_in_default_domain<Attributes>);  // nvtxRangeStartEx
  core.set(5, start_in_default_domain<char>);        // nvtxRangeStartA
  core.set(6, start_in_default_domain<wchar_t>);     // nvtxRangeStartW
  core.set(7, end);                                  // nvtxRangeEnd
  core.set(8, push_in_default_domain<Attributes>);   // nvtxRangePushEx
  core.set(9, push_in_default_domain<char>);         // nvtxRangePushA
  core.set(10, push_in_default_domain<wchar_t>);     // nvtxRangePushW
  core.set(11, pop_in_default_domain);               // nvtxRangePop
  const Module domains{*callbacks, 5};               // NVTX_CB_MODULE_CORE2
  domains.set(2, start_in<Attributes>);              // nvtxDomainRangeStartEx
  domains.set(3, end_in);                            // nvtxDomainRangeEnd
  domains.set(4, push_in<Attributes>);               // nvtxDomainRangePushEx
  domains.set(5, pop_in);                            // nvtxDomainRangePop
  domains.set(10, register_string<char>);            // nvtxDomainRegisterStringA
  domains.set(11, register_string<wchar_t>);         // nvtxDomainRegisterStringW
  domains.set(12, create_domain<char>);              // nvtxDomainCreateA
  domains.set(13, create_domain<wchar_t>);           // nvtxDomainCreateW
  return 1;
}

// The ranges of NVTX's payload extension carry binary data in place of a name.
inline constexpr const char* payload_range_name = "(payload)";

inline int push_payload(Domain domain, const void* /*payloads*/, std::size_t /*count*/) {
  return push_in(domain, payload_range_name);
}

inline int pop_payload(Domain domain, const void* /*payloads*/, std::size_t /*count*/) {
  return pop_in(domain);
}

inline std::uint64_t start_payload(Domain domain, const void* /*payloads*/, std::size_t /*count*/) {
  return start_in(domain, payload_range_name);
}

inline void end_payload(Domain /*domain*/, std::uint64_t id, const void* /*payloads*/,
                        std::size_t /*count*/) {
  end(id);
}

// This is laid out as the start of nvtxExtModuleInfo_t.
struct Extension {
  struct Segment {
    std::size_t id;
    std::size_t slot_count;
    std::intptr_t* slots;
  };

  std::uint16_t nvtx_version;
  std::uint16_t size;
  std::uint16_t module;
  std::uint16_t compatibility;
  std::size_t segment_count;
  Segment* segments;
};

// Each shared object calls this once for each extension of NVTX that it uses.
extern "C" int InitializeInjectionNvtxExtension(const Extension* extension) {
  constexpr std::uint16_t payload_module = 2;
  if (extension->module != payload_module || extension->segment_count == 0 ||
      extension->segments->slot_count <= 6)
    return 1;
  std::intptr_t* const slots = extension->segments->slots;
  slots[3] = reinterpret_cast<std::intptr_t>(push_payload);   // nvtxRangePushPayload
  slots[4] = reinterpret_cast<std::intptr_t>(pop_payload);    // nvtxRangePopPayload
  slots[5] = reinterpret_cast<std::intptr_t>(start_payload);  // nvtxRangeStartPayload
  slots[6] = reinterpret_cast<std::intptr_t>(end_payload);    // nvtxRangeEndPayload
  return 1;
}

}  // namespace nvtx_tool

RANKLAP_DETAIL_SOURCE(ranklap_nvtx_source_v1, nvtx_tool::apply_options, nvtx_tool::add_to_report,
                      nullptr)

}  // namespace ranklap::detail
// NOLINTEND(misc-definitions-in-headers)
