add_library(solver MODULE solver.cpp)
target_link_libraries(solver PRIVATE ranklap::annotate)
ranklap_own_target(solver)
