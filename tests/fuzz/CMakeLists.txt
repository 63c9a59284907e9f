# Each NAME_fuzzer.c is one libFuzzer program. `make fuzz` builds and runs them.

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c ../support/random_*.c ../support/fenced.c)
list(FILTER support_sources EXCLUDE REGEX random_shardings)
add_library(fuzz_support STATIC ${support_sources})
target_include_directories(fuzz_support PUBLIC ..)
target_link_libraries(fuzz_support PUBLIC meshrun_internal)
target_link_options(fuzz_support INTERFACE -fsanitize=fuzzer)

add_custom_target(fuzzers)
file(GLOB fuzzer_sources CONFIGURE_DEPENDS *_fuzzer.c)
foreach(source ${fuzzer_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzz_support)
  add_dependencies(fuzzers ${name})
endforeach()
