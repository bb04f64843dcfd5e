# A user's header-only project at -O2, whose two targets `bench` builds in turn.
cmake_minimum_required(VERSION 3.20)
project(one_file LANGUAGES CXX)
add_compile_options(-O2)
add_subdirectory(../../.. ranklap)

foreach(program first second)
  add_executable(${program} one_file.cpp)
  target_link_libraries(${program} PRIVATE ranklap::mpi)
endforeach()
