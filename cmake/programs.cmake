# The command, which sees the public API alone.
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(meshrun_cli ${cli_sources})
set_target_properties(meshrun_cli PROPERTIES OUTPUT_NAME meshrun EXPORT_NAME command)
add_executable(meshrun::command ALIAS meshrun_cli)
target_link_libraries(meshrun_cli PRIVATE meshrun ${JANSSON_LIBRARY} m)

# Benchmarks of single kernels, built on request: bench/kernels/NAME.c is bench_NAME.
file(GLOB kernel_benchmarks CONFIGURE_DEPENDS bench/kernels/*.c)
foreach(source ${kernel_benchmarks})
  get_filename_component(name ${source} NAME_WE)
  add_executable(bench_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(bench_${name} PRIVATE meshrun_internal)
endforeach()
