// Gives ranklap's inline functions symbols of this release's own. Otherwise the dynamic linker
// would mix them with another release's in the same process, whose classes may be laid out
// otherwise. It comes before any other mention of ranklap::detail, which then means this namespace.
#pragma once

namespace ranklap {
inline namespace release_2 {
namespace detail {}
}  // namespace release_2
}  // namespace ranklap
