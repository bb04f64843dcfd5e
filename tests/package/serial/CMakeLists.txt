# A user's project in which no file includes more than annotate.hpp, and where the program `serial`
# gets ranklap only through a static library. The old policies are the harder case: they drop a
# PRIVATE dependency's link options.
cmake_minimum_required(VERSION 3.16)
project(serial LANGUAGES CXX)

find_package(ranklap REQUIRED)
find_package(ranklap REQUIRED) # As when two of a project's folders each ask.

add_library(part STATIC ../part.cpp)
target_link_libraries(part PRIVATE ranklap::ranklap)

file(WRITE ${PROJECT_BINARY_DIR}/main.cpp "extern \"C\" void work(); int main() { work(); }")
add_executable(serial ${PROJECT_BINARY_DIR}/main.cpp)
target_link_libraries(serial PRIVATE part)

add_executable(host ../host.cpp)
target_link_libraries(host PRIVATE ranklap::ranklap)
add_library(plugin MODULE ../part.cpp)
target_link_libraries(plugin PRIVATE ranklap::ranklap)
