# The PJRT back end, which is built where pjrt_c_api.h is found. `make` installs the wheel
# xla-cpu-pjrt, which holds that header and the plugin that the tests use.

set(MESHRUN_PJRT_PACKAGES "" CACHE PATH "A folder of Python packages that holds xla-cpu-pjrt")
set(pjrt_packages ${MESHRUN_PJRT_PACKAGES} $ENV{MESHRUN_PJRT_PACKAGES})
if(NOT pjrt_packages)
  file(GLOB pjrt_packages ${PROJECT_SOURCE_DIR}/.venv/jax-0.10/lib/python3*/site-packages)
endif()
list(POP_FRONT pjrt_packages pjrt_folder)
set(pjrt_wheel ${pjrt_folder}/xla_plugins/xla_cpu_pjrt)
if(NOT EXISTS ${PJRT_INCLUDE_DIR}/pjrt_c_api.h)
  unset(PJRT_INCLUDE_DIR CACHE)
endif()
find_path(PJRT_INCLUDE_DIR pjrt_c_api.h HINTS ${pjrt_wheel}/include PATH_SUFFIXES xla/pjrt/c)

file(GLOB_RECURSE pjrt_sources CONFIGURE_DEPENDS src/backends/pjrt/*.c)
if(PJRT_INCLUDE_DIR)
  list(FILTER pjrt_sources EXCLUDE REGEX "/pjrt/absent/")
  target_include_directories(meshrun_compiler_objects SYSTEM PUBLIC ${PJRT_INCLUDE_DIR})
  set_property(SOURCE src/backends/pjrt/search.c PROPERTY COMPILE_DEFINITIONS
               MR_PJRT_BUILD_PACKAGES="${pjrt_folder}")
else()
  message(STATUS "Leaving out the PJRT back end: found no pjrt_c_api.h. `make` installs it.")
  list(FILTER pjrt_sources INCLUDE REGEX "/pjrt/absent/")
endif()
target_sources(meshrun_compiler_objects PRIVATE ${pjrt_sources})

function(meshrun_test_on_pjrt name)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT MESHRUN_TEST_BACKEND=pjrt:cpu)
  if(NOT PJRT_INCLUDE_DIR)
    set_tests_properties(${name} PROPERTIES DISABLED ON)
  endif()
endfunction()
