# libmeshrun_rt loads and runs saved executables; libmeshrun adds the compiler.

function(meshrun_add_objects target)
  list(TRANSFORM ARGN REPLACE "(.+)" "src/\\1/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_library(${target} OBJECT ${sources})
  target_include_directories(${target} PUBLIC include src)
  target_link_libraries(${target} PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})
endfunction()

meshrun_add_objects(meshrun_runtime_objects base tensor_files sharding kernels runtime backends/cpu)
target_link_libraries(meshrun_runtime_objects PUBLIC ZLIB::ZLIB ${JANSSON_LIBRARY})
meshrun_add_objects(meshrun_compiler_objects ir formats eval compiler backends/pjrt api)
target_include_directories(meshrun_compiler_objects SYSTEM PUBLIC ${LLVM_INCLUDE_DIR})
target_compile_definitions(meshrun_compiler_objects PRIVATE MR_LLVM_LIBRARY="${LLVM_LIBRARY}")

add_library(meshrun_rt SHARED)
target_link_libraries(meshrun_rt PRIVATE meshrun_runtime_objects)
target_include_directories(meshrun_rt PUBLIC include)

add_library(meshrun SHARED)
target_link_libraries(meshrun PRIVATE meshrun_runtime_objects meshrun_compiler_objects)
target_include_directories(meshrun PUBLIC include)

# The same code with its internal symbols in reach, for the tests.
add_library(meshrun_internal STATIC EXCLUDE_FROM_ALL)
target_link_libraries(meshrun_internal PUBLIC meshrun_runtime_objects meshrun_compiler_objects)
