if(HOW STREQUAL "find_package")
  find_package(ranklap 0.2 REQUIRED)
elseif(HOW STREQUAL "add_subdirectory")
  add_subdirectory(${RANKLAP_SOURCE} ranklap)
else()
  include(FetchContent)
  FetchContent_Declare(ranklap SOURCE_DIR ${RANKLAP_SOURCE})
  FetchContent_MakeAvailable(ranklap)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_library(static_part STATIC ../../part.cpp)
target_link_libraries(static_part PRIVATE ranklap::ranklap)

add_executable(annotated ../../host.cpp)
target_link_libraries(annotated PRIVATE ranklap::ranklap)

# Nothing in this program refers to the runtime, except weakly from its library.
add_library(shared_part SHARED ../../part.cpp)
target_link_libraries(shared_part PRIVATE ranklap::annotate)
add_executable(through_shared_library ${PROJECT_BINARY_DIR}/main.cpp)
target_link_libraries(through_shared_library PRIVATE shared_part ranklap::ranklap)
