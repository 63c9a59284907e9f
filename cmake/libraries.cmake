# libmeshrun_rt loads and runs saved executables; libmeshrun adds the compiler.

function(meshrun_add_objects target)
  list(TRANSFORM ARGN REPLACE "(.+)" "src/\\1/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  list(FILTER sources EXCLUDE REGEX "src/(api/runtime_only|cluster/mpi|runtime/calls/shim)/")
  add_library(${target} OBJECT ${sources})
  target_include_directories(${target} PUBLIC include src)
  target_link_libraries(${target} PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})
endfunction()

# Gives a library the name meshrun::NAME, which it also has once it is installed.
function(meshrun_publish library name)
  add_library(meshrun::${name} ALIAS ${library})
  set_target_properties(${library} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  # The soname changes only with a break of packaging/abi.txt. A wheel cannot hold the links.
  if(NOT SKBUILD)
    set_target_properties(${library} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
  endif()
endfunction()

set(meshrun_static_dependencies -lm -lpthread -ldl)
meshrun_add_objects(meshrun_runtime_objects base sharding kernels runtime profile backends/cpu)
include(cmake/profile_page.cmake)
# A wide load of two fields that were just stored apart stalls, which shows in a small product.
file(GLOB product_drivers CONFIGURE_DEPENDS src/kernels/products/*.c)
set_source_files_properties(${product_drivers} PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
if(MESHRUN_TENSOR_FILES)
  file(GLOB tensor_file_sources CONFIGURE_DEPENDS src/tensor_files/*.c)
  target_sources(meshrun_runtime_objects PRIVATE ${tensor_file_sources})
  target_link_libraries(meshrun_runtime_objects PUBLIC ZLIB::ZLIB ${JANSSON_LIBRARY})
  list(PREPEND meshrun_static_dependencies -lz -ljansson)
endif()

# The unrolled kernels take longer to instrument than all the rest, so only `make sanitize` does.
# There AddressSanitizer watches their pointers, and UBSan only their arithmetic.
file(GLOB_RECURSE vector_kernels src/kernels/*.c)
list(FILTER vector_kernels INCLUDE REGEX "/vectors?/[^/]*$")
if(MESHRUN_FUZZ OR MESHRUN_SANITIZE STREQUAL thread)
  set_property(SOURCE ${vector_kernels} APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=all -O0)
elseif(MESHRUN_SANITIZE)
  set_property(SOURCE ${vector_kernels} APPEND PROPERTY COMPILE_OPTIONS
               -fno-sanitize=null,object-size,pointer-overflow)
endif()

# XLA's symbols for libraries of custom calls, as a library that the runtime carries inside.
add_library(meshrun_xla_symbols MODULE src/runtime/calls/shim/xla_symbols.c)
target_include_directories(meshrun_xla_symbols PRIVATE include src)
set(bare -fno-sanitize=all -fno-stack-protector)
target_compile_options(meshrun_xla_symbols PRIVATE ${bare})
target_link_options(meshrun_xla_symbols PRIVATE ${bare} -nostdlib -s -Wl,-z,noseparate-code)
set(shim_folder ${CMAKE_CURRENT_BINARY_DIR}/shim)
set_target_properties(meshrun_xla_symbols PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${shim_folder})
set(shim ${shim_folder}/libmeshrun_xla_symbols.so)
set_source_files_properties(src/runtime/calls/library.c PROPERTIES OBJECT_DEPENDS ${shim}
                            COMPILE_DEFINITIONS MR_SHIM_PATH="${shim}")
add_dependencies(meshrun_runtime_objects meshrun_xla_symbols)

add_library(meshrun_rt SHARED src/api/runtime_only/client.c)
add_library(meshrun_rt_static STATIC src/api/runtime_only/client.c)
set_target_properties(meshrun_rt_static PROPERTIES OUTPUT_NAME meshrun_rt)
target_link_libraries(meshrun_rt PRIVATE meshrun_runtime_objects)
target_link_libraries(meshrun_rt_static PRIVATE $<BUILD_INTERFACE:meshrun_runtime_objects>
                      "$<INSTALL_INTERFACE:${meshrun_static_dependencies}>")
meshrun_publish(meshrun_rt rt)
meshrun_publish(meshrun_rt_static rt_static)
# Calls within a library go straight to its own functions, whatever else the process has loaded.
target_link_options(meshrun_rt PRIVATE -Wl,-Bsymbolic)

if(MESHRUN_RUNTIME_ONLY)
  return()
endif()

meshrun_add_objects(meshrun_compiler_objects ir formats eval compiler network coordination
                    backends/remote cluster checkpoint api)
target_include_directories(meshrun_compiler_objects SYSTEM PUBLIC ${LLVM_INCLUDE_DIR}
                           ${NNG_INCLUDE_DIR} ${MBEDTLS_INCLUDE_DIR})
target_compile_definitions(meshrun_compiler_objects PRIVATE MR_LLVM_LIBRARY="${LLVM_LIBRARY}")

add_library(meshrun SHARED)
target_link_libraries(meshrun PRIVATE meshrun_runtime_objects meshrun_compiler_objects)
meshrun_publish(meshrun meshrun)
target_link_options(meshrun PRIVATE -Wl,-Bsymbolic)

# The same code with its internal symbols in reach, for the tests.
add_library(meshrun_internal STATIC EXCLUDE_FROM_ALL)
target_link_libraries(meshrun_internal PUBLIC meshrun_runtime_objects meshrun_compiler_objects)
