#include <ranklap/runtime/entry.hpp>  // Compiles the runtime.
