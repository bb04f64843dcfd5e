find_package(ranklap REQUIRED)
add_library(physics STATIC physics.f90)
target_link_libraries(physics PRIVATE ranklap::fortran)
