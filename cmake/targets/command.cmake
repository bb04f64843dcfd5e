# Builds the `ranklap` command. Users of the headers need neither it nor its two libraries.
if(RANKLAP_BUILD_TOOLS)
  find_package(CLI11 2 QUIET)
  find_package(nlohmann_json 3.9 QUIET)
  if(CLI11_FOUND AND nlohmann_json_FOUND)
    add_subdirectory(tools/ranklap)
  else()
    message(WARNING "The ranklap command needs CLI11 and nlohmann/json (Debian: libcli11-dev, "
      "nlohmann-json3-dev), and will not be built. The headers work without it; "
      "-DRANKLAP_BUILD_TOOLS=OFF silences this.")
  endif()
endif()
