// Gives the channels that a configuration string may name. Their table brings in the code of every
// channel, so the command compiles it once, in vocabulary.cpp.
#pragma once

#include <ranklap/config/parse.hpp>

namespace ranklap::command {

const detail::Vocabulary& vocabulary();

}  // namespace ranklap::command
