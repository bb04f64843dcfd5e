// Names the libraries that read and write files through MPI. One call of theirs may make thousands
// of MPI calls while the program stands still.
#pragma once

#include <string_view>

#include <ranklap/base/text.hpp>

namespace ranklap::detail {

inline bool is_io_library(std::string_view file_name) {
  for (const std::string_view prefix : {"libpnetcdf", "libnetcdf", "libhdf5", "libadios", "libpioc",
                                        "libpiof", "libcgns", "libexodus"}) {
    if (starts_with(file_name, prefix)) return true;
  }
  return false;
}

}  // namespace ranklap::detail
