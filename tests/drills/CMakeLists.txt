add_library(drill_faults MODULE faults.c $<TARGET_OBJECTS:yield_when_idle>)
target_link_libraries(drill_faults PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(yield_when_idle PROPERTIES POSITION_INDEPENDENT_CODE ON)
ranklap_own_target(drill_faults MPI)
