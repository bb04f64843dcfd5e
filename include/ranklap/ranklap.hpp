// Annotations and the runtime, without MPI: ChannelManager, environment() and metadata().
// One file of a program must include this for its annotations to record; any number may.
#pragma once

#include <ranklap/annotate.hpp>
#include <ranklap/base/version.hpp>
#include <ranklap/runtime/channel_manager.hpp>
#include <ranklap/runtime/metadata.hpp>
