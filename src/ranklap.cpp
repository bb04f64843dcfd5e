#include <ranklap/features/entry.hpp>  // Compiles the runtime.
