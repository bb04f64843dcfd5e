# `bench` prints the table: its own rows, then those of each program named bench_* beside it. Such
# a program is for what needs a process of its own, and is declared in a *.cmake file here.
ranklap_add_benchmark(bench SOURCES main.cpp LINK ranklap::ranklap HAS_RUNTIME)

file(GLOB parts CONFIGURE_DEPENDS *.cmake)
foreach(part IN LISTS parts)
  include(${part})
endforeach()

get_directory_property(programs BUILDSYSTEM_TARGETS)
list(FILTER programs INCLUDE REGEX "^bench_")
if(programs)
  add_dependencies(bench ${programs})
endif()
