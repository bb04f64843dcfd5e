// Provides the annotations, ChannelManager, environment() and metadata(). It does not need MPI.
//
// Each file that includes this compiles the runtime, unless RANKLAP_PREBUILT or
// RANKLAP_SEPARATE_RUNTIME says that it is compiled elsewhere. The CMake targets define one of
// them.
#pragma once

#include <ranklap/annotate.hpp>
#include <ranklap/base/version.hpp>
#include <ranklap/runtime/client/channel_manager.hpp>
#include <ranklap/runtime/client/metadata.hpp>

#ifndef RANKLAP_DETAIL_DECLARATIONS_ONLY
#include <ranklap/features/entry.hpp>
#endif
