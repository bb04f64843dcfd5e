# libFuzzer needs clang, whatever compiles the rest. The object library is for clang-tidy.
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL config.cpp message.cpp)
target_link_libraries(fuzz_targets PRIVATE ranklap_headers)
ranklap_own_target(fuzz_targets)

find_program(RANKLAP_CLANG clang++)
ranklap_in_variant(taken)
if(RANKLAP_CLANG AND taken)
  # The first runs slowly unless it is optimised, and the second is slow to compile if it is.
  set(optimise_config -O1)
  set(optimise_message -O0)
  foreach(name config message)
    set(program ${PROJECT_BINARY_DIR}/bin/fuzz_${name})
    add_custom_command(OUTPUT ${program} DEPENDS ${name}.cpp DEPFILE ${name}.d
      COMMAND ${RANKLAP_CLANG} -std=c++17 ${optimise_${name}} -gline-tables-only -DRANKLAP_NO_NVTX
        -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
        -I${PROJECT_SOURCE_DIR}/include -MD -MF ${name}.d
        ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cpp -o ${program})
    add_custom_target(build_fuzz_${name} ALL DEPENDS ${program})
  endforeach()
endif()
