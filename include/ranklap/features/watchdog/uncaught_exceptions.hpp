// Saves the type and text of an exception that nothing catches. The preload library has a C++
// library of its own, so the program's is reached by its symbols.
#pragma once

#include <cxxabi.h>

#include <cstdlib>
#include <exception>
#include <typeinfo>

#include <ranklap/features/watchdog/deaths.hpp>
#include <ranklap/system/dynamic_linking.hpp>

namespace ranklap::detail {

class UncaughtExceptions {
 public:
  // Goes in front of the program's handler for std::terminate, for good.
  static void watch() noexcept {
    using Handler = std::terminate_handler;
    auto* const set = programs<Handler(Handler)>("_ZSt13set_terminatePFvvE");
    if (set != nullptr && earlier_ == nullptr) earlier_ = set(on_terminate);
  }

 private:
  template <class Type>
  static Type* programs(const char* symbol) {
    return reinterpret_cast<Type*>(global_symbol(symbol));
  }

  static void on_terminate() {
    auto* const current_type = programs<const std::type_info*()>("__cxa_current_exception_type");
    if (const std::type_info* const type = current_type != nullptr ? current_type() : nullptr) {
      char* const name = abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr);
      const char* const text = text_of(*type);
      Deaths::save_call({"exception"}, {"threw an uncaught exception of type ",
                                        name != nullptr ? name : type->name(),
                                        text != nullptr ? ": " : "", text != nullptr ? text : ""});
      std::free(name);
    }
    if (const std::terminate_handler earlier = earlier_) earlier();
  }

  // Returns what(), or null. Only libstdc++ has a way to find a base class without a throw.
  static const char* text_of([[maybe_unused]] const std::type_info& type) {
#ifdef __GLIBCXX__
    const auto* const base = programs<const std::type_info>("_ZTISt9exception");
    auto* const current = programs<std::exception_ptr()>("_ZSt17current_exceptionv");
    if (base == nullptr || current == nullptr ||
        global_symbol("__cxa_current_primary_exception") != nullptr)  // It is libc++'s.
      return nullptr;
    const std::exception_ptr thrown = current();
    void* object = *reinterpret_cast<void* const*>(&thrown);
    if (object != nullptr && base->__do_catch(&type, &object, 1))
      return static_cast<const std::exception*>(object)->what();
#endif
    return nullptr;
  }

  static inline std::atomic<std::terminate_handler> earlier_{nullptr};
};

}  // namespace ranklap::detail
