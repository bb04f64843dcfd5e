// Every kind of NVTX range, with known counts. The first argument picks a case.
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <thread>

namespace {

nvtxEventAttributes_t attributes(nvtxMessageType_t type, nvtxMessageValue_t message) {
  nvtxEventAttributes_t all{};
  all.version = NVTX_VERSION;
  all.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  all.messageType = type;
  all.message = message;
  return all;
}

nvtxEventAttributes_t registered(nvtxStringHandle_t handle) {
  nvtxMessageValue_t message{};
  message.registered = handle;
  return attributes(NVTX_MESSAGE_TYPE_REGISTERED, message);
}

void pushes() {
  nvtxDomainHandle_t solver = nvtxDomainCreateA("solver");
  nvtxDomainHandle_t wide = nvtxDomainCreateW(L"größe");
  nvtxMessageValue_t message{};
  message.unicode = L"時間 😀";
  const auto in_wide = attributes(NVTX_MESSAGE_TYPE_UNICODE, message);
  const auto sweep = registered(nvtxDomainRegisterStringA(solver, "sweep"));
  const auto plain = registered(nvtxDomainRegisterStringW(nullptr, L"registered"));
  for (int step = 0; step < 3; ++step) {
    nvtxRangePushA("step");
    const int depth = nvtxRangePushW(L"wide");
    if (nvtxRangePop() != depth || depth != 1) std::puts("wrong depth");
    nvtxRangePushEx(&plain);
    nvtxRangePop();
    for (int i = 0; i < 1000; ++i) {
      nvtxDomainRangePushEx(solver, &sweep);
      nvtxDomainRangePop(solver);
    }
    nvtxDomainRangePushEx(wide, &in_wide);
    nvtxDomainRangePop(wide);
    nvtxMarkA("a mark is no range");
    nvtxRangePop();
  }
}

void starts() {
  const nvtxRangeId_t first = nvtxRangeStartA("transfer");
  const nvtxRangeId_t second = nvtxRangeStartW(L"transfer");
  usleep(100'000);
  nvtxRangeEnd(first);
  std::thread{[&] { nvtxRangeEnd(second); }}.join();
  nvtxDomainHandle_t io = nvtxDomainCreateA("io");
  const auto write = registered(nvtxDomainRegisterStringA(io, "write"));
  nvtxDomainRangeEnd(io, nvtxDomainRangeStartEx(io, &write));
  nvtxRangeStartA("never ended");
}

void mistakes() {
  nvtxDomainHandle_t other = nvtxDomainCreateA("other");
  const auto inner = registered(nvtxDomainRegisterStringA(other, "inner"));
  nvtxRangePushA("outer");
  nvtxDomainRangePushEx(other, &inner);
  nvtxRangePop();
  nvtxDomainRangePop(other);
  nvtxRangePop();
  nvtxRangeEnd(12345);
  nvtxRangePushA(nullptr);
  nvtxRangePop();
}

void payloads() {
  nvtxDomainHandle_t io = nvtxDomainCreateA("io");
  const int bytes = 4;
  const nvtxPayloadData_t data{NVTX_TYPE_PAYLOAD_SCHEMA_RAW, sizeof bytes, &bytes};
  nvtxEventAttributes_t only_number = attributes(NVTX_MESSAGE_UNKNOWN, {});
  only_number.payloadType = NVTX_PAYLOAD_TYPE_INT32;
  nvtxRangePushA("step");
  nvtxRangePushPayload(nullptr, &data, 1);
  nvtxRangePopPayload(nullptr, &data, 1);
  nvtxRangePushPayload(nullptr, &data, 1);
  nvtxRangePop();
  nvtxRangePushEx(&only_number);
  nvtxRangePop();
  nvtxRangePop();
  nvtxRangeEndPayload(io, nvtxRangeStartPayload(io, &data, 1), &data, 1);
}

void long_names() {
  for (const char* name : {"transfer in", "transfer out", "transfer out"})
    nvtxRangeEnd(nvtxRangeStartA(name));
}

void many_names() {
  for (int i = 0; i < 100; ++i) nvtxRangeEnd(nvtxRangeStartA(std::to_string(i).c_str()));
}

void many_long_names() {
  for (int i = 0; i < 2000; ++i) {
    const std::string name = std::to_string(i) + std::string(4000, 'x');
    nvtxDomainRegisterStringA(nullptr, name.c_str());
    nvtxRangeEnd(nvtxRangeStartA(name.c_str()));
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string name = argc > 1 ? argv[1] : "pushes";
  if (name == "pushes") pushes();
  if (name == "starts") starts();
  if (name == "mistakes") mistakes();
  if (name == "payloads") payloads();
  if (name == "long-names") long_names();
  if (name == "many-names") many_names();
  if (name == "many-long-names") many_long_names();
}
