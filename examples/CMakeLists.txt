# Each folder is one program in BUILD/examples, on the public API alone.

add_executable(run_saved run_saved/main.c)
target_link_libraries(run_saved PRIVATE meshrun_rt)
if(MESHRUN_RUNTIME_ONLY)
  return()
endif()

add_executable(first_program first_program/main.c)
target_link_libraries(first_program PRIVATE meshrun)

add_executable(pipeline pipeline/main.c)
target_link_libraries(pipeline PRIVATE meshrun m)

# Naming the target compiles for its baseline CPU, so the binary runs on other machines too.
set(export ${CMAKE_CURRENT_SOURCE_DIR}/first_program/fit_line.jaxexport)
set(saved ${CMAKE_CURRENT_BINARY_DIR}/fit_line.mrx)
add_custom_command(
  OUTPUT ${saved}
  COMMAND meshrun_cli compile ${export} -o ${saved} --no-cache
          --target ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu
  DEPENDS meshrun_cli ${export}
  VERBATIM)
add_executable(embedded embedded/main.c)
set_source_files_properties(embedded/main.c PROPERTIES OBJECT_DEPENDS ${saved})
target_compile_definitions(embedded PRIVATE SAVED_EXECUTABLE="${saved}")
# By its file, since the target would bring zlib and Jansson, which only tensor files need.
target_link_libraries(embedded PRIVATE $<TARGET_FILE:meshrun_rt_static> m)
target_include_directories(embedded PRIVATE ../include)
add_dependencies(embedded meshrun_rt_static)

find_library(PCRE2_LIBRARY pcre2-8)
find_path(PCRE2_INCLUDE_DIR pcre2.h)
if(PCRE2_LIBRARY AND PCRE2_INCLUDE_DIR)
  add_executable(gpt2 gpt2/main.c gpt2/model.c gpt2/tokenizer.c)
  target_include_directories(gpt2 SYSTEM PRIVATE ${PCRE2_INCLUDE_DIR})
  target_link_libraries(gpt2 PRIVATE meshrun ${JANSSON_LIBRARY} ${PCRE2_LIBRARY})
endif()
