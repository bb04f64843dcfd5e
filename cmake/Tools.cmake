# Looks at the C++ compiler, and at the linker that it runs. It sets these variables:
#   ranklap_too_old                   a message that names a tool that is too old, or nothing
#   ranklap_linker_exports_patterns   whether the linker takes a pattern of symbols to export
function(ranklap_check_tools)
  separate_arguments(flags UNIX_COMMAND
    "${CMAKE_CXX_COMPILER_ARG1} ${CMAKE_CXX_FLAGS} ${CMAKE_EXE_LINKER_FLAGS}")
  execute_process(COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C
    ${CMAKE_CXX_COMPILER} ${flags} -Wl,--version OUTPUT_VARIABLE linker ERROR_QUIET)
  set(ld_version "")
  if(linker MATCHES "GNU ld (version|\\([^\n]*\\)) ([0-9]+\\.[0-9]+)")
    set(ld_version ${CMAKE_MATCH_2})
  endif()

  set(problem "")
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 8)
    string(CONCAT problem "ranklap needs GCC 8 or later, and ${CMAKE_CXX_COMPILER} is GCC "
      "${CMAKE_CXX_COMPILER_VERSION}. Set CXX to a newer compiler, in a new build folder.")
  elseif(ld_version AND ld_version VERSION_LESS 2.30)
    string(CONCAT problem "ranklap needs binutils 2.30 or later, and ${CMAKE_CXX_COMPILER} links "
      "with GNU ld ${ld_version}. Use a newer binutils, lld or mold.")
  endif()
  set(ranklap_too_old "${problem}" PARENT_SCOPE)

  if(linker MATCHES "GNU gold" OR (ld_version AND ld_version VERSION_LESS 2.35))
    set(ranklap_linker_exports_patterns FALSE PARENT_SCOPE)
  else()
    set(ranklap_linker_exports_patterns TRUE PARENT_SCOPE)
  endif()
endfunction()

ranklap_check_tools()
