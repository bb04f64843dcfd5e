# A user's project for RANKLAP_PREBUILT, linked with --as-needed. Only its folder physics/ looks for
# ranklap, so the program here gets it through a library alone.
cmake_minimum_required(VERSION 3.16)
project(prebuilt LANGUAGES C CXX)
set(RANKLAP_PREBUILT ON)
set(CMAKE_EXE_LINKER_FLAGS -Wl,--as-needed)
add_subdirectory(physics)

file(WRITE ${PROJECT_BINARY_DIR}/main.cpp "extern \"C\" void work(); int main() { work(); }")
add_executable(through_static_library ${PROJECT_BINARY_DIR}/main.cpp)
target_link_libraries(through_static_library PRIVATE static_part)
