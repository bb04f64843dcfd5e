// What the preloaded bridges add to one of ESMF's regions and one of PETSc's events, while those
// libraries time nothing. Each is measured in a process of its own, since their MPIs differ: first
// alone, and then again with the bridge and that figure as an argument.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>

#include "bench.hpp"

namespace {

template <class Function>
Function* find(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

double esmf_floors() {
  auto* const enter = find<void(const char*, int*, std::size_t)>("c_esmftrace_region_enter_");
  auto* const leave = find<void(const char*, int*, std::size_t)>("c_esmftrace_region_exit_");
  int rc = 0;
  return bench::floors([&] {
    enter("apply_stencil", &rc, 13);
    leave("apply_stencil", &rc, 13);
  });
}

double petsc_floors() {
  auto* const begin = find<void(int*, int*)>("petsclogeventbegin_");
  auto* const end = find<void(int*, int*)>("petsclogeventend_");
  int event = 0;
  int error = 0;
  find<int()>("PetscInitializeNoArguments")();
  find<int(const char*, int, int*)>("PetscLogEventRegister")("apply_stencil", 0, &event);
  const double floors = bench::floors([&] {
    begin(&event, &error);
    end(&event, &error);
  });
  find<int()>("PetscFinalize")();
  return floors;
}

}  // namespace

int main(int count, char** words) {
  const std::string self = words[0];
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  if (count == 1) return std::system((self + " esmf && " + self + " petsc").c_str()) != 0 ? 1 : 0;

  const std::string name = words[1];
  const bool is_esmf = name == "esmf";
  if (dlopen(is_esmf ? ESMF_LIBRARY : "libpetsc_real.so.3.18", RTLD_LAZY | RTLD_GLOBAL) == nullptr)
    return 0;  // It is not installed.
  const double floors = is_esmf ? esmf_floors() : petsc_floors();
  if (count == 3) {
    bench::row(
        is_esmf ? "an ESMF region, more than ESMF's own" : "a PETSc event, more than PETSc's own",
        floors - std::stod(words[2]), "floors", 2);
    return 0;
  }
  const std::string bridge = LIBRARIES "/libranklap-bridge-" + name + ".so";
  if (access(bridge.c_str(), R_OK) != 0) return 1;  // The dynamic linker would go on without it.
  const std::string preload = "LD_PRELOAD=" LIBRARIES "/libranklap-preload.so:" + bridge;
  const std::string config = "RANKLAP_CONFIG=runtime-report(output=/dev/null),profile." + name;
  execlp("env", "env", preload.c_str(), config.c_str(), words[0], words[1],
         std::to_string(floors).c_str(), nullptr);
  return 1;
}
