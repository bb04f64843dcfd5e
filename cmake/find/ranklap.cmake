# Makes the target ranklap::runtime, and finds what it needs: threads, and the NVTX3 headers if this
# machine has them. ranklap uses NVTX whenever it can include it, so only the folder is passed on.

include(${CMAKE_CURRENT_LIST_DIR}/libraries.cmake)

find_package(Threads QUIET)
if(NOT TARGET Threads::Threads)
  set(ranklap_missing "no thread library was found")
endif()

function(ranklap_find_nvtx)
  set(RANKLAP_NVTX_INCLUDE_DIR "" CACHE INTERNAL "The folder that ranklap takes NVTX from")
  add_library(ranklap::nvtx_headers INTERFACE IMPORTED)
  if(DEFINED RANKLAP_USE_NVTX AND NOT RANKLAP_USE_NVTX)
    target_compile_definitions(ranklap::nvtx_headers INTERFACE RANKLAP_NO_NVTX)
    set(nvtx_status "NVTX is off (RANKLAP_USE_NVTX). Timers still work." PARENT_SCOPE)
    return()
  endif()

  set(header nvtx3/nvToolsExt.h)
  set(suffixes include targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include targets/sbsa-linux/include)
  if(RANKLAP_NVTX_ROOT)
    find_path(ranklap_nvtx_folder ${header} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
      PATHS ${RANKLAP_NVTX_ROOT} PATH_SUFFIXES ${suffixes})
    if(NOT ranklap_nvtx_folder)
      message(FATAL_ERROR "RANKLAP_NVTX_ROOT is ${RANKLAP_NVTX_ROOT}, which has no ${header}.")
    endif()
  else()
    # The toolkit that compiles the user's CUDA code is tried first, and ordinary prefixes last.
    find_program(ranklap_nvcc nvcc)
    cmake_path(GET ranklap_nvcc PARENT_PATH nvcc_folder)
    find_path(ranklap_nvtx_folder ${header}
      HINTS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES} ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_ROOT}
        ENV CUDAToolkit_ROOT ENV CUDA_HOME ENV CUDA_PATH ENV CONDA_PREFIX
      PATHS ${nvcc_folder}/.. /usr/local/cuda
      PATH_SUFFIXES ${suffixes})
  endif()

  if(ranklap_nvtx_folder)
    target_include_directories(ranklap::nvtx_headers INTERFACE ${ranklap_nvtx_folder})
    set(RANKLAP_NVTX_INCLUDE_DIR ${ranklap_nvtx_folder} CACHE INTERNAL "")
    set(nvtx_status "NVTX from ${ranklap_nvtx_folder}" PARENT_SCOPE)
  else()
    string(CONCAT status "NVTX was not found, so Nsight Systems will show no ranges. Timers "
      "still work. To add it, set RANKLAP_NVTX_ROOT to a folder that holds ${header}.")
    set(nvtx_status "${status}" PARENT_SCOPE)
  endif()
  # Each run of CMake searches afresh.
  unset(ranklap_nvcc CACHE)
  unset(ranklap_nvtx_folder CACHE)
endfunction()

# Says whether the installed libranklap has NVTX, and warns if this project expects the opposite.
function(ranklap_report_nvtx_of_library)
  if(ranklap_LIBRARY_HAS_NVTX AND DEFINED RANKLAP_USE_NVTX AND NOT RANKLAP_USE_NVTX)
    message(WARNING "RANKLAP_USE_NVTX is off, but the prebuilt libranklap has NVTX. Turn "
      "RANKLAP_PREBUILT off to leave it out, or put nvtx=off in RANKLAP_CONFIG.")
  elseif(ranklap_LIBRARY_HAS_NVTX)
    message(STATUS "ranklap: NVTX from the prebuilt libranklap")
  elseif(RANKLAP_NVTX_INCLUDE_DIR)
    message(WARNING "This project has NVTX (${RANKLAP_NVTX_INCLUDE_DIR}), but the prebuilt "
      "libranklap was built without it, so Nsight Systems will show no ranges. Turn "
      "RANKLAP_PREBUILT off, or build ranklap again with RANKLAP_NVTX_ROOT set.")
  else()
    message(STATUS "ranklap: the prebuilt libranklap has no NVTX. Timers still work.")
  endif()
endfunction()

# Makes the static library that holds the runtime. hot_code.cpp has the build's own optimisation,
# and ranklap.cpp, which is many times larger, a level that takes half the time or less.
function(ranklap_add_static_runtime)
  ranklap_add_library(runtime hot_code.cpp ranklap.cpp)
  target_link_libraries(ranklap_runtime_library
    PRIVATE ranklap::annotate ranklap::nvtx_headers Threads::Threads)
  # Hidden symbols need no look-up, and no other shared object's copy can replace them.
  set_target_properties(ranklap_runtime_library PROPERTIES
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  # GCC saves another seventh without its garbage collector and the passes that gain least.
  set(is_gcc "$<CXX_COMPILER_ID:GNU>")
  target_compile_options(ranklap_runtime_library PRIVATE
    "$<${is_gcc}:--param=ggc-min-heapsize=1000000>")
  set(passes tree-fre tree-ccp tree-copy-prop tree-sink tree-coalesce-vars forward-propagate
    guess-branch-probability ipa-pure-const ipa-reference cprop-registers shrink-wrap dse dce)
  if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 11)
    list(APPEND passes ipa-modref)
  endif()
  list(TRANSFORM passes PREPEND -fno-)
  set(cheaply "$<$<CXX_COMPILER_ID:GNU,Clang,IntelLLVM>:-Og>"
    "$<${is_gcc}:${passes};-fira-algorithm=priority;-fira-region=one>")
  # Another target of this folder, such as libranklap, may compile the same file.
  set(is_here "$<STREQUAL:$<TARGET_PROPERTY:NAME>,ranklap_runtime_library>")
  ranklap_source_folder(folder)
  set_property(SOURCE ${folder}ranklap.cpp PROPERTY COMPILE_OPTIONS "$<${is_here}:${cheaply}>")
endfunction()

# Sets `result` to what links that library. Both of its files hold the hot functions, and a linker
# keeps the first copy that it loads, so it must load them in their order, whatever refers to them.
function(ranklap_static_runtime_items result)
  set(file "$<TARGET_FILE:ranklap_runtime_library>")
  set(${result} "-Wl,--whole-archive \"${file}\" -Wl,--no-whole-archive" ranklap_runtime_library
    PARENT_SCOPE)
endfunction()

# Makes ranklap::runtime link it. A target with the property RANKLAP_HAS_RUNTIME compiles the
# runtime in its files that include ranklap.hpp instead. So does the program of a try_compile,
# which runs before the library has been built.
function(ranklap_use_static_runtime)
  # try_compile evaluates this twice: for a stand-in here, and then in a project of its own.
  set(is_stand_in "$<STREQUAL:$<TARGET_PROPERTY:NAME>,try_compile_dummy_exe>")
  set(has_library "$<AND:$<TARGET_EXISTS:ranklap_runtime_library>,$<NOT:${is_stand_in}>>")
  set(needed "$<AND:${has_library},$<NOT:$<BOOL:$<TARGET_PROPERTY:RANKLAP_HAS_RUNTIME>>>>")
  ranklap_static_runtime_items(items)
  list(TRANSFORM items REPLACE ".+" "$<${needed}:\\0>")
  set_target_properties(ranklap::runtime PROPERTIES
    INTERFACE_COMPILE_DEFINITIONS "$<${needed}:RANKLAP_SEPARATE_RUNTIME>"
    INTERFACE_LINK_LIBRARIES "${items};-Wl,-u,ranklap_attach_v1")
endfunction()

# Makes ranklap::runtime link `library`, and keep it under --as-needed. A program may refer to the
# runtime only through plugins, or through libraries that link ranklap::annotate.
function(ranklap_use_shared_runtime library)
  set_target_properties(ranklap::runtime PROPERTIES
    INTERFACE_COMPILE_DEFINITIONS RANKLAP_PREBUILT
    INTERFACE_LINK_LIBRARIES
      "-Wl,--push-state,--no-as-needed,\"$<TARGET_FILE:${library}>\",--pop-state;${library}")
endfunction()

function(ranklap_add_runtime)
  ranklap_find_nvtx()
  add_library(ranklap::runtime INTERFACE IMPORTED)
  if(RANKLAP_PREBUILT AND NOT TARGET ranklap_annotate)
    add_library(ranklap::library SHARED IMPORTED)
    set_target_properties(ranklap::library PROPERTIES
      IMPORTED_LOCATION ${ranklap_LIBRARY_FILE} IMPORTED_SONAME libranklap.so.2)
    ranklap_use_shared_runtime(ranklap::library)
    ranklap_report_nvtx_of_library()
    return()
  endif()
  message(STATUS "ranklap: ${nvtx_status}")
  if(RANKLAP_PREBUILT)
    ranklap_use_shared_runtime(ranklap_library)
    return()
  endif()
  if(NOT TARGET ranklap_runtime_library) # Another folder may have found ranklap too.
    ranklap_add_static_runtime()
  endif()
  ranklap_use_static_runtime()
endfunction()

if(RANKLAP_PREBUILT AND NOT TARGET ranklap_annotate AND NOT EXISTS "${ranklap_LIBRARY_FILE}")
  message(FATAL_ERROR "RANKLAP_PREBUILT is on, but this installation of ranklap has no "
    "${ranklap_LIBRARY_FILE}. Build ranklap before installing it, or turn RANKLAP_PREBUILT off.")
elseif(NOT TARGET ranklap::runtime)
  ranklap_add_runtime()
endif()
