#include <ranklap/ranklap.hpp>  // Puts the runtime into programs that include only annotate.hpp.
