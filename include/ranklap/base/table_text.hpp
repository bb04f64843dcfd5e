// Converts between C++ strings and Text, the plain pointer and size that the C functions of
// base/runtime_table.hpp take and return.
#pragma once

#include <string_view>

#include <ranklap/base/runtime_table.hpp>

namespace ranklap::detail {

inline Text to_text(std::string_view text) noexcept { return {text.data(), text.size()}; }
inline std::string_view to_view(Text text) noexcept { return {text.data, text.size}; }

}  // namespace ranklap::detail
