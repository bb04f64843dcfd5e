# A program with GPTL's timers, linked in each way that a model may be.
find_package(OpenMP REQUIRED COMPONENTS C)
foreach(name gptl_stand_in gptl_model)
  add_library(${name}_code OBJECT ${name}.c)
  target_link_libraries(${name}_code PUBLIC OpenMP::OpenMP_C)
  set_target_properties(${name}_code PROPERTIES POSITION_INDEPENDENT_CODE ON)
  ranklap_own_target(${name}_code)
endforeach()
add_library(gptl_shared SHARED)
add_library(gptl_static STATIC)
add_library(gptl_plugin MODULE $<TARGET_OBJECTS:gptl_model_code>) # with a GPTL of its own
foreach(library gptl_shared gptl_static gptl_plugin)
  target_link_libraries(${library} PRIVATE gptl_stand_in_code)
  ranklap_own_target(${library})
endforeach()

ranklap_add_program(gptl_model LINK gptl_model_code gptl_shared)
ranklap_add_program(gptl_model_static LINK gptl_model_code gptl_static)
ranklap_add_program(gptl_model_linked LINK gptl_model_code gptl_static ranklap::gptl)
ranklap_add_program(timers_and_scopes SOURCES timers_and_scopes.cpp LINK gptl_shared ranklap::gptl)

# A test compiles this with each PETSc. The target gives clang-tidy its flags.
add_library(petsc_solve_code OBJECT EXCLUDE_FROM_ALL petsc_solve.c)
target_include_directories(petsc_solve_code SYSTEM PRIVATE ${MPI_CXX_INCLUDE_DIRS})
ranklap_own_target(petsc_solve_code)
