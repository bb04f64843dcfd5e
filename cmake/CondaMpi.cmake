# Points FindMPI at the MPI that tools/dev has installed for the preset RANKLAP_CONDA_MPI. FindMPI
# only asks these wrappers for their flags, so the system's compilers do the compiling.
function(ranklap_use_conda_mpi)
  set(prefix "$ENV{RANKLAP_DEV_PREFIX}")
  if(NOT prefix AND NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
    set(prefix "$ENV{XDG_CACHE_HOME}/ranklap/conda")
  elseif(NOT prefix)
    set(prefix "$ENV{HOME}/.cache/ranklap/conda")
  endif()
  string(REGEX REPLACE "/$" "" prefix "${prefix}")
  set(programs "${prefix}-${RANKLAP_CONDA_MPI}/bin")
  if(NOT MPIEXEC_EXECUTABLE AND NOT EXISTS "${programs}/mpiexec")
    message(FATAL_ERROR "There is no ${programs}/mpiexec. "
      "`tools/dev test ${RANKLAP_CONDA_MPI}` installs it.")
  endif()
  set(MPIEXEC_EXECUTABLE "${programs}/mpiexec" CACHE FILEPATH "")
  set(MPI_C_COMPILER "${programs}/mpicc" CACHE FILEPATH "")
  set(MPI_CXX_COMPILER "${programs}/mpicxx" CACHE FILEPATH "")
  set(MPI_Fortran_COMPILER "${programs}/mpifort" CACHE FILEPATH "")
endfunction()

ranklap_use_conda_mpi()
