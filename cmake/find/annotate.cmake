# Makes the target ranklap::exports. An executable exports nothing by default, and a plugin would
# then not find its runtime.

include(${CMAKE_CURRENT_LIST_DIR}/libraries.cmake)

function(ranklap_add_exports)
  if(ranklap_linker_exports_patterns)
    set(flag "-Wl,--export-dynamic-symbol=ranklap_*_v1")
  else()
    # A shared object must not get this flag: it would bind all its other symbols to itself.
    ranklap_source_folder(folder)
    set(is_executable "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>")
    set(flag "$<${is_executable}:-Wl$<COMMA>--dynamic-list=\"${folder}exports.list\">")
  endif()
  add_library(ranklap::exports INTERFACE IMPORTED)
  set_target_properties(ranklap::exports PROPERTIES INTERFACE_LINK_LIBRARIES "${flag}")
endfunction()

if(NOT TARGET ranklap::exports)
  ranklap_add_exports()
endif()
