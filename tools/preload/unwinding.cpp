// Lets the program unwind through this library's frames, as it does when its MPI error handler
// throws or its thread is cancelled.
//
// The library has a private C++ library and unwinder. But only the unwinder that is walking the
// stack can read its own description of a frame, and the program's may be LLVM's or another GCC's.
// So the linker sends the private C++ library's calls here (--wrap), and they go to that unwinder.
#include <dlfcn.h>
#include <unwind.h>

#include <cstdint>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names
extern "C" {
[[gnu::visibility("hidden")]] extern const char __ehdr_start, __etext;

_Unwind_Reason_Code __real___gxx_personality_v0(int, _Unwind_Action, std::uint64_t,
                                                _Unwind_Exception*, _Unwind_Context*);
decltype(_Unwind_GetLanguageSpecificData) __real__Unwind_GetLanguageSpecificData;
decltype(_Unwind_GetRegionStart) __real__Unwind_GetRegionStart;
decltype(_Unwind_GetIPInfo) __real__Unwind_GetIPInfo;
decltype(_Unwind_SetGR) __real__Unwind_SetGR;
decltype(_Unwind_SetIP) __real__Unwind_SetIP;
decltype(_Unwind_Resume) __real__Unwind_Resume;
}

namespace {

// An unwinder is a handle from dlopen. Null stands for the private one.
struct Unwinding {
  void* unwinder;
  const _Unwind_Exception* exception;
};

thread_local void* asking_unwinder = nullptr;  // set while a frame is being examined
thread_local Unwinding programs_unwinding{};   // resumed when a frame's destructors have run

bool is_own_code(std::uintptr_t address) {
  return address >= reinterpret_cast<std::uintptr_t>(&__ehdr_start) &&
         address < reinterpret_cast<std::uintptr_t>(&__etext);
}

void* library_holding(const void* address) {
  Dl_info module{};
  if (dladdr(address, &module) == 0) return nullptr;
  void* library = dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) dlerror();  // NOLINT(concurrency-mt-unsafe): clears this thread's error
  return library;
}

// An unwinder that was linked statically exports nothing, so the private one stands in for it.
template <class Function>
Function* function_of(void* unwinder, const char* name, Function* own) {
  if (unwinder == nullptr) return own;
  if (void* found = dlsym(unwinder, name)) return reinterpret_cast<Function*>(found);
  dlerror();  // NOLINT(concurrency-mt-unsafe): clears this thread's error
  return own;
}

// The private unwinder learns the sizes of the registers at its first walk, and aborts if it has to
// set one before that.
void prepare_own_unwinder() {
  _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_END_OF_STACK; }, nullptr);
}

}  // namespace

#define RANKLAP_FUNCTION_OF(unwinder, name) function_of(unwinder, #name, __real_##name)

extern "C" {

std::uintptr_t __wrap__Unwind_GetLanguageSpecificData(_Unwind_Context* frame) {
  return reinterpret_cast<std::uintptr_t>(
      RANKLAP_FUNCTION_OF(asking_unwinder, _Unwind_GetLanguageSpecificData)(frame));
}

std::uintptr_t __wrap__Unwind_GetRegionStart(_Unwind_Context* frame) {
  return RANKLAP_FUNCTION_OF(asking_unwinder, _Unwind_GetRegionStart)(frame);
}

std::uintptr_t __wrap__Unwind_GetIPInfo(_Unwind_Context* frame, int* was_interrupted) {
  return RANKLAP_FUNCTION_OF(asking_unwinder, _Unwind_GetIPInfo)(frame, was_interrupted);
}

void __wrap__Unwind_SetGR(_Unwind_Context* frame, int index, std::uintptr_t value) {
  RANKLAP_FUNCTION_OF(asking_unwinder, _Unwind_SetGR)(frame, index, value);
}

void __wrap__Unwind_SetIP(_Unwind_Context* frame, std::uintptr_t address) {
  RANKLAP_FUNCTION_OF(asking_unwinder, _Unwind_SetIP)(frame, address);
}

void __wrap__Unwind_Resume(_Unwind_Exception* exception) {
  void* unwinder = nullptr;
  if (programs_unwinding.exception == exception) {
    unwinder = programs_unwinding.unwinder;
    programs_unwinding = {};
  }
  RANKLAP_FUNCTION_OF(unwinder, _Unwind_Resume)(exception);
}

// An unwinder calls this for each frame of this library that has destructors to run.
_Unwind_Reason_Code __wrap___gxx_personality_v0(int version, _Unwind_Action actions,
                                                std::uint64_t kind, _Unwind_Exception* exception,
                                                _Unwind_Context* frame) {
  const void* caller = __builtin_return_address(0);
  if (is_own_code(reinterpret_cast<std::uintptr_t>(caller)))
    return __real___gxx_personality_v0(version, actions, kind, exception, frame);

  prepare_own_unwinder();
  asking_unwinder = library_holding(caller);
  _Unwind_Reason_Code result = _URC_CONTINUE_UNWIND;
  int was_interrupted = 0;
  // A frame that cannot be read is passed over, since its destructors matter less than the program.
  if (is_own_code(__wrap__Unwind_GetIPInfo(frame, &was_interrupted)))
    result = __real___gxx_personality_v0(version, actions, kind, exception, frame);
  if (result == _URC_INSTALL_CONTEXT) programs_unwinding = {asking_unwinder, exception};
  asking_unwinder = nullptr;
  return result;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
