// Every channel and option, for the verbs that read a configuration string. The table of channels
// is slow to compile, so only vocabulary.cpp includes it.
#pragma once

#include <ranklap/config/parse.hpp>

namespace ranklap::command {

const detail::Vocabulary& vocabulary();

}  // namespace ranklap::command
