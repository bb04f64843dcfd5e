// This calls the runtime through its table. Nothing in this folder compiles the runtime.
#pragma once

#include <ranklap/record/attachment.hpp>
#include <ranklap/system/text_conversion.hpp>

namespace ranklap::detail::client {

// Calls a function of the table. Returns an empty result if this part has no runtime.
template <class Result, class... Parameter, class... Argument>
Result call(Result (*RuntimeTable::*function)(Parameter...) noexcept,
            const Argument&... arguments) noexcept {
  const RuntimeTable* table = find_runtime();
  return table == nullptr ? Result() : (table->*function)(arguments...);
}

}  // namespace ranklap::detail::client
