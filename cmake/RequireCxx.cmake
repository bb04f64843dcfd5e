# ranklap's targets add C++ sources to whatever links them. If C++ is not enabled, CMake skips them
# without a message, and the program would run and record nothing.
if(NOT CMAKE_CXX_COMPILER_LOADED)
  message(FATAL_ERROR
    "ranklap compiles a small C++ source in your build, and this project has not enabled C++. "
    "Add this line after project():\n"
    "  enable_language(CXX)\n")
endif()
