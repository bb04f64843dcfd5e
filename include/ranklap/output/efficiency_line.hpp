// Writes the line on efficiency that ends a table with profile.mpi.
#pragma once

#include <string>

#include <ranklap/base/text.hpp>
#include <ranklap/profile/efficiency.hpp>

namespace ranklap::detail {

inline std::string whole_per_cent(double fraction) { return fixed(100 * fraction, 0) + "%"; }

// Returns text such as "62%: load balance 65%, communication 95%".
inline std::string efficiency_text(const Efficiency& efficiency) {
  return concat({whole_per_cent(efficiency.parallel()), ": load balance ",
                 whole_per_cent(efficiency.load_balance()), ", communication ",
                 whole_per_cent(efficiency.communication())});
}

inline void append_efficiency(std::string& out, const Profile& profile) {
  if (const auto efficiency = efficiency_of(profile))
    append(out, {"Parallel efficiency ", efficiency_text(*efficiency), ".\n"});
}

}  // namespace ranklap::detail
