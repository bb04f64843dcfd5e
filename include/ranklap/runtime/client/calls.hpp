// This calls the runtime through its table. Nothing in this folder compiles the runtime.
#pragma once

#include <exception>

#include <ranklap/base/table_text.hpp>
#include <ranklap/record/attachment.hpp>

namespace ranklap::detail::client {

// Calls a function of the table. Returns an empty result if this part has no runtime.
template <class Result, class... Parameter, class... Argument>
Result call(Result (*RuntimeTable::*function)(Parameter...) noexcept,
            const Argument&... arguments) noexcept {
  const RuntimeTable* table = find_runtime();
  return table == nullptr ? Result() : (table->*function)(arguments...);
}

// Has the runtime run `work` as guarded() does, so that a program need not compile that. Returns
// false if memory ran out, or if this part has no runtime.
template <class Work>
bool run_guarded(const Work& work) noexcept {
  // The runtime may have another C++ library, and could not catch this part's exceptions.
  const auto run = [](const void* given) noexcept {
#ifdef __cpp_exceptions
    try {
      (*static_cast<const Work*>(given))();
    } catch (const std::exception&) {
      return false;
    }
#else
    (*static_cast<const Work*>(given))();
#endif
    return true;
  };
  return call(&RuntimeTable::run_guarded, +run, &work);
}

// Returns a sink that passes each text to `take`, which must outlive it.
template <class Take>
TextSink sink_for(Take& take) noexcept {
  return {&take, [](void* given, Text text) noexcept {
            run_guarded([&] { (*static_cast<Take*>(given))(to_view(text)); });
          }};
}

}  // namespace ranklap::detail::client
