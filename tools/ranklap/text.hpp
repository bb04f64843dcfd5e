// The command uses these text functions of the headers so often that it names them unqualified.
#pragma once

#include <ranklap/base/text.hpp>
#include <ranklap/base/utf8.hpp>

namespace ranklap::command {

using detail::append;
using detail::concat;
using detail::counted;
using detail::fixed;
using detail::in_quotes;
using detail::printable;

}  // namespace ranklap::command
