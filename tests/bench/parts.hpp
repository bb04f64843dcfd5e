// The parts of the program `bench`. Only main.cpp includes the runtime, as in a user's program.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <ranklap/profile/profile.hpp>

namespace bench {

// Where the reports go that nobody reads. It is removed at the end.
inline const std::string report_file = "ranklap-bench.tmp";

// Runs `work` under a manager with that configuration, and returns what it recorded.
ranklap::Profile recorded(const std::string& config, const std::function<void()>& work);

// Collective on the world: the nanoseconds of each of several flushes of what `work` records.
std::vector<double> flush_ns(const std::function<void()>& work);

void region_rows();
void sampling_rows();
void print_flush_costs();  // on the ranks of an MPI job, for flush_rows
void flush_rows(const std::string& folder, double most_floors);
void solver_rows(const std::string& folder);
void build_rows(const std::string& folder);
double floors_in_library();

}  // namespace bench
