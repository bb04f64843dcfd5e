// Compiles the functions that run for each region, count or MPI call. The CMake targets link this
// ahead of ranklap.cpp, which they optimise less, and so these copies replace that file's.
#define RANKLAP_DETAIL_HOT_CODE_ONLY

#include <ranklap/channels/nvtx/channel.hpp>
#include <ranklap/features/loops/sink.hpp>
#include <ranklap/features/trace/sink.hpp>
#include <ranklap/runtime/hot_functions.hpp>
