# Builds the `ranklap` command. Users of the headers need neither it nor its libraries.
if(RANKLAP_BUILD_TOOLS)
  find_package(CLI11 2 QUIET)
  find_package(nlohmann_json 3.9 QUIET)
  find_path(RANKLAP_DW_INCLUDE_DIR elfutils/libdwfl.h)
  find_library(RANKLAP_DW_LIBRARY dw)
  find_library(RANKLAP_ELF_LIBRARY elf)
  if(CLI11_FOUND AND nlohmann_json_FOUND AND RANKLAP_DW_INCLUDE_DIR AND RANKLAP_DW_LIBRARY
      AND RANKLAP_ELF_LIBRARY)
    add_subdirectory(tools/ranklap)
  else()
    message(WARNING "The ranklap command needs CLI11, nlohmann/json and elfutils' libdw (Debian: "
      "libcli11-dev, nlohmann-json3-dev, libdw-dev), and will not be built. The headers work "
      "without it; -DRANKLAP_BUILD_TOOLS=OFF silences this.")
  endif()
endif()
