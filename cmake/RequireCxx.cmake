# ranklap's targets add C++ sources to whatever links them. Without C++ enabled CMake skips those in
# silence, and the program would run and record nothing.
if(NOT CMAKE_CXX_COMPILER_LOADED)
  message(FATAL_ERROR
    "ranklap compiles a small C++ source in your build, and this project has not enabled C++. "
    "Add this line after project():\n"
    "  enable_language(CXX)\n")
endif()
