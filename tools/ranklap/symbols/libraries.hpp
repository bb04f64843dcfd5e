// Tells by a file's name whose code it is. A file that is in none of these lists counts as the
// program's, wherever it is installed, so its frames are never hidden.
#pragma once

#include <algorithm>
#include <string_view>

#include <ranklap/sources/io_libraries.hpp>

#include "text.hpp"

namespace ranklap::command {

// The system's libraries are the C library, the dynamic linker, the compilers' runtimes and
// drivers.
enum class Vendor { program, system, mpi, ranklap };

// A `helper` runs threads that serve only itself. A `toolkit` is a well-known library that programs
// call. Its frames are shown like the program's, but a user looks for the line that has called it.
enum class LibraryRole { none, openmp, gpu, helper, toolkit };

inline constexpr std::string_view system_libraries =
    "[vdso] ld-linux ld-2. libc. libc-2. libm. libm-2. libmvec libpthread libdl. libdl-2. librt. "
    "librt-2. libstdc++ libc++ libgcc_s libgfortran libquadmath libifcore libifport libimf. "
    "libsvml. libintlc libflang libnvf. libnvc. libatomic. libasan libtsan libubsan";
inline constexpr std::string_view openmp_libraries =
    "libgomp libomp. libomp- libomp5 libiomp5 libnvomp libcraymp libxlsmp";
inline constexpr std::string_view gpu_libraries =
    "libcuda. libcudart libcudadebugger libcupti libnvidia- libnccl libnvshmem libcufile "
    "libamdhip64 "
    "libhsa-runtime libhsakmt libamd_comgr libamdocl librccl libroctracer librocprofiler libdrm "
    "libze_ libigdrcl libOpenCL libsycl libur_ libpi_ libomptarget libgomp-plugin libaccdev";
inline constexpr std::string_view helper_libraries =
    "libjemalloc libtcmalloc liblttng-ust libToolsInjection";
inline constexpr std::string_view toolkit_libraries =
    "libblas libcblas libopenblas liblapack libscalapack libmkl_ libblis libflexiblas libsci_ "
    "libfftw libpetsc libslepc libHYPRE libmetis libparmetis libkokkos libtrilinos_ libz. libsz. "
    "libcublas libcufft libcusparse libcusolver librocblas librocfft libpython";
inline constexpr std::string_view mpi_libraries =
    "libmpi. libmpi_ libmpich libmpifort libmpicxx libopen-pal libopen-rte libopen_mpi libompi "
    "libmca_ mca_ libpmi libprrte libucp. libucs. libuct libucm. libucc libhcoll libfabric libpsm "
    "libibverbs libmlx5 librdmacm libcxi libxpmem libevent_core libevent_pthreads libhwloc "
    "libsharp libpals libportals libpami libugni libefa. libgdrapi";

// `prefixes` are separated by spaces.
inline bool starts_with_any(std::string_view text, std::string_view prefixes) {
  while (!prefixes.empty()) {
    const std::string_view prefix = prefixes.substr(0, prefixes.find(' '));
    if (starts_with(text, prefix)) return true;
    prefixes.remove_prefix(std::min(prefix.size() + 1, prefixes.size()));
  }
  return false;
}

inline LibraryRole role_of(std::string_view file_name) {
  if (starts_with_any(file_name, gpu_libraries)) return LibraryRole::gpu;
  if (starts_with_any(file_name, openmp_libraries)) return LibraryRole::openmp;
  if (starts_with_any(file_name, helper_libraries)) return LibraryRole::helper;
  return starts_with_any(file_name, toolkit_libraries) || detail::is_io_library(file_name)
             ? LibraryRole::toolkit
             : LibraryRole::none;
}

inline Vendor vendor_of(std::string_view file_name) {
  if (starts_with_any(file_name, "libranklap. libranklap-")) return Vendor::ranklap;
  const LibraryRole role = role_of(file_name);
  if (role == LibraryRole::toolkit) return Vendor::program;
  if (role != LibraryRole::none || starts_with_any(file_name, system_libraries))
    return Vendor::system;
  const bool is_library = file_name.find(".so") != std::string_view::npos;
  return is_library && starts_with_any(file_name, mpi_libraries) ? Vendor::mpi : Vendor::program;
}

}  // namespace ranklap::command
