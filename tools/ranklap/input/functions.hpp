// Turns a profile's samples into the functions and lines that each region's own time went to, and
// gives the regions of mpi.sites the lines that made their calls.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "notes.hpp"
#include "symbols/binaries.hpp"

namespace ranklap::command {

struct SampleTotal {
  std::uint64_t count = 0;
  std::uint64_t cpu_ns = 0;

  void add(const SampleTotal& more) {
    count += more.count;
    cpu_ns += more.cpu_ns;
  }
};

struct LineSamples : SampleTotal {
  std::string source;   // "heat.cpp:42", or without debug information the binary's name
  std::string inlined;  // the inlined function that has the line, if any
};

// A function includes the code that was inlined into it, but not the functions that it calls.
struct FunctionSamples : SampleTotal {
  std::string name;
  std::string binary;  // such as "libm.so.6"; may be empty
  std::vector<LineSamples> lines;
};

// Functions, and the lines of each, are sorted with the most CPU time first.
struct RegionFunctions : SampleTotal {
  std::vector<FunctionSamples> functions;
};

// A FunctionFinder serves one profile. Its texts are as the binaries have them, so each output
// must escape them.
class FunctionFinder {
 public:
  FunctionFinder(Binaries& binaries, const ProfiledCode& code) : binaries_(binaries), code_(code) {}

  // `samples` are a Region's, or the profile's outside_samples.
  RegionFunctions functions_in(const Samples& samples);

  // Returns a place such as "halo.cpp:42", or an empty text if the binary cannot say more than the
  // address does.
  std::string place_of_call(const CodeAddress& address);

  // Adds a note for each binary that has been needed so far and could not be used, if it has none.
  void add_notes_to(Notes& notes) const;

 private:
  struct Location {
    std::string function;
    std::string binary{};
    std::string source{};
    std::string inlined{};
  };

  Binary* binary_of(const CodeAddress& address);
  Location locate(const CodeAddress& address);

  Binaries& binaries_;
  const ProfiledCode& code_;
  std::map<std::uint64_t, Binary*> used_;
};

struct PathFunctions : RegionFunctions {
  int region = no_parent;
  std::string_view name{};  // what no_parent stands for
};

// Returns the paths that have samples, with the most first. If `is_flat`, one path has them all.
std::vector<PathFunctions> functions_by_path(const Profile& profile, FunctionFinder& finder,
                                             bool is_flat);

// Returns a note if much of the ranks' CPU time has no samples, and otherwise none.
Notes notes_on_unsampled_time(const Profile& profile);

// Renames "MPI_Send (model+0x1a2b)" to "MPI_Send (halo.cpp:42)", adds up the calls that one line
// made, and adds to `notes`. Returns whether min and max are still exact.
bool name_call_sites(Profile& profile, Binaries& binaries, Notes& notes);

}  // namespace ranklap::command
