// Attaches as a plugin of an earlier release does, and prints whether it was switched off. Commit
// 7a45e51 asks for the table, and release 0.1 passes its own state.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

struct PartInfo {
  std::uint32_t table_size;
  std::uint32_t table_version;
  std::uint64_t layout;
  const void* address;
};

struct State {
  const unsigned* gate;
  unsigned own_gate;
  void* recorder;
  void* runtime;
};

extern "C" const void* ranklap_runtime_v1(const PartInfo*);
extern "C" void ranklap_attach_v1(State*);

extern "C" [[gnu::visibility("default")]] void work() {
  static State state{&state.own_gate, 3, nullptr, nullptr};
  const PartInfo part{456, 1, 0xdbc161799a4e1aedU, &state};
  bool is_off = false;
  if (std::getenv("AS_RELEASE_0_1") == nullptr) {  // NOLINT(concurrency-mt-unsafe)
    is_off = ranklap_runtime_v1(&part) == nullptr;
  } else {
    for (int call = 0; call < 2; ++call) ranklap_attach_v1(&state);
    is_off = *state.gate == 0 && state.recorder == nullptr && state.runtime == nullptr;
  }
  std::puts(is_off ? "off" : "on");
}
