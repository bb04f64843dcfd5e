# The runtime and the C, Fortran and Caliper interfaces are each compiled once in the user's build
# tree, as a static library that is built only if something links it.

# Sets `result` to the folder src/, in the checkout or in the installed package.
function(ranklap_source_folder result)
  if(TARGET ranklap_annotate)
    cmake_path(SET folder NORMALIZE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../src/)
  else()
    cmake_path(SET folder NORMALIZE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../../ranklap/src/)
  endif()
  set(${result} ${folder} PARENT_SCOPE)
endfunction()

# ranklap_add_library(<name> <file under src/>... [FAST <file under src/>...])
# Makes ranklap_<name>_library. Exported targets name it as ranklap::<name>_library, which is
# imported, since an export cannot hold a library that is not installed.
function(ranklap_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FAST")
  ranklap_source_folder(folder)
  list(TRANSFORM arg_UNPARSED_ARGUMENTS PREPEND ${folder} OUTPUT_VARIABLE sources)
  list(TRANSFORM arg_FAST PREPEND ${folder} OUTPUT_VARIABLE fast_sources)

  set(library ranklap_${name}_library)
  add_library(${library} STATIC EXCLUDE_FROM_ALL ${sources} ${fast_sources})
  set_target_properties(${library} PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)
  # These files are always optimised, so that a region costs the same in every build type.
  set_source_files_properties(${fast_sources} PROPERTIES COMPILE_OPTIONS -O2)
  if(RANKLAP_TESTING)
    ranklap_own_target(${library})
  endif()

  add_library(ranklap::${name}_library INTERFACE IMPORTED GLOBAL)
  target_link_libraries(ranklap::${name}_library INTERFACE ${library})
endfunction()

# Links a C++ library with the runtime, and with `target` if there is MPI.
function(ranklap_link_runtime library target)
  target_link_libraries(${library} PUBLIC ranklap::ranklap)
  if(TARGET ranklap::mpi)
    target_link_libraries(${library} PRIVATE ${target} PUBLIC MPI::MPI_CXX)
  else()
    target_compile_definitions(${library} PUBLIC RANKLAP_NO_MPI)
  endif()
endfunction()

# Makes a library of one Fortran module, which calls the library named `callee`.
function(ranklap_add_module name source callee)
  ranklap_add_library(${name} FAST fortran/${source})
  set(library ranklap_${name}_library)
  set(modules ${CMAKE_CURRENT_BINARY_DIR}/${library}.modules)
  file(MAKE_DIRECTORY ${modules})
  set_target_properties(${library} PROPERTIES
    Fortran_MODULE_DIRECTORY ${modules}
    Fortran_FORMAT FREE)
  target_include_directories(${library} INTERFACE ${modules})
  target_link_libraries(${library} PUBLIC ranklap_${callee}_library)
endfunction()

# Warns if two languages have found different MPIs. A program with both would link, and then crash
# at its first MPI call.
function(ranklap_check_one_mpi)
  foreach(language C Fortran)
    set(theirs ${MPI_${language}_LIB_NAMES})
    list(FILTER theirs INCLUDE REGEX mpi) # This drops hwloc and others that any MPI may link.
    set(only_theirs ${theirs})
    list(REMOVE_ITEM only_theirs ${MPI_CXX_LIB_NAMES} "")
    if(theirs AND MPI_CXX_LIB_NAMES AND theirs STREQUAL only_theirs)
      message(WARNING "This project's MPI for ${language} (${theirs}) is not the one that ranklap "
        "has for C++ (${MPI_CXX_LIB_NAMES}). Set MPI_CXX_COMPILER to the same MPI's mpicxx, in a "
        "new build folder.")
    endif()
  endforeach()
endfunction()
