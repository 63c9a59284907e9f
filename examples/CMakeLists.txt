# Each folder is one program in BUILD/examples, on the public API alone.
# This folder also builds by itself, against an installed meshrun.
cmake_minimum_required(VERSION 3.25)
project(meshrun_examples C)
if(PROJECT_IS_TOP_LEVEL)
  find_package(meshrun REQUIRED)
  add_compile_definitions(_GNU_SOURCE)
endif()

add_executable(run_saved run_saved/main.c)
target_link_libraries(run_saved PRIVATE meshrun::rt)
if(MESHRUN_RUNTIME_ONLY)
  return()
endif()

add_executable(first_program first_program/main.c)
target_link_libraries(first_program PRIVATE meshrun::meshrun)

add_executable(build_and_link build_and_link/main.c)
target_link_libraries(build_and_link PRIVATE meshrun::meshrun)

add_executable(pipeline pipeline/main.c)
target_link_libraries(pipeline PRIVATE meshrun::meshrun m)

# Naming the target compiles for its baseline CPU, so the binary runs on other machines too.
set(export ${CMAKE_CURRENT_SOURCE_DIR}/first_program/fit_line.jaxexport)
set(saved ${CMAKE_CURRENT_BINARY_DIR}/fit_line.mrx)
add_custom_command(
  OUTPUT ${saved}
  COMMAND meshrun::command compile ${export} -o ${saved} --no-cache
          --target ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu
  DEPENDS meshrun::command ${export}
  VERBATIM)
add_executable(embedded embedded/main.c)
set_source_files_properties(embedded/main.c PROPERTIES OBJECT_DEPENDS ${saved})
target_compile_definitions(embedded PRIVATE SAVED_EXECUTABLE="${saved}")
# By its file, since the target would bring zlib and Jansson, which only tensor files need.
target_link_libraries(embedded PRIVATE $<TARGET_FILE:meshrun::rt_static> m)
target_include_directories(embedded PRIVATE
                           $<TARGET_PROPERTY:meshrun::rt_static,INTERFACE_INCLUDE_DIRECTORIES>)
add_dependencies(embedded meshrun::rt_static)

find_library(JANSSON_LIBRARY jansson)
find_library(PCRE2_LIBRARY pcre2-8)
find_path(PCRE2_INCLUDE_DIR pcre2.h)
if(JANSSON_LIBRARY AND PCRE2_LIBRARY AND PCRE2_INCLUDE_DIR)
  add_executable(gpt2 gpt2/main.c gpt2/model.c gpt2/tokenizer.c)
  target_include_directories(gpt2 SYSTEM PRIVATE ${PCRE2_INCLUDE_DIR})
  target_link_libraries(gpt2 PRIVATE meshrun::meshrun ${JANSSON_LIBRARY} ${PCRE2_LIBRARY})
endif()
