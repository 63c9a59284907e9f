# Each NAME_test.c is one cmocka program, named after its path: ir/type_test.c is ir_type_test.

find_library(CMOCKA_LIBRARY cmocka REQUIRED)

# GCC notes the ABI of wide vectors in inline functions, and no pragma silences that.
add_compile_options($<$<C_COMPILER_ID:GNU>:-Wno-psabi>)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
if(MESHRUN_SANITIZE STREQUAL thread)
  list(FILTER support_sources EXCLUDE REGEX _wide_) # Slow to build, and no concurrent test's need.
endif()
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC meshrun_internal ${CMOCKA_LIBRARY})

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.c)
if(NOT PJRT_INCLUDE_DIR)
  list(FILTER test_sources EXCLUDE REGEX "^backends/pjrt/")
endif()
if(MESHRUN_SANITIZE STREQUAL thread)
  set(concurrent "asynchronous|collectives|custom_call|execute|profile|run|sharded|thread_pool")
  list(FILTER test_sources INCLUDE REGEX "^concurrency/|^api/pipeline|/(${concurrent})_test")
endif()
foreach(source ${test_sources})
  string(REGEX REPLACE "\\.c$" "" name ${source})
  string(REPLACE "/" "_" name ${name})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

# ThreadSanitizer cannot follow a plugin's threads.
if(MESHRUN_SANITIZE STREQUAL thread)
  return()
endif()

# The API suite runs again through a server, and on PJRT plugins. Without a plugin, those tests are
# reported as skipped.
foreach(source ${test_sources})
  string(REGEX REPLACE "\\.c$" "" name ${source})
  string(REPLACE "/" "_" name ${name})
  if(source MATCHES "^api/")
    add_test(NAME ${name}_on_pjrt COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    meshrun_test_on_pjrt(${name}_on_pjrt)
    add_test(NAME ${name}_on_remote COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name}_on_remote PROPERTIES ENVIRONMENT MESHRUN_TEST_BACKEND=remote)
    if(TARGET meshrun_pjrt)
      add_test(NAME ${name}_on_own_plugin COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
      set_tests_properties(${name}_on_own_plugin PROPERTIES ENVIRONMENT
                           MESHRUN_TEST_BACKEND=pjrt:$<TARGET_FILE:meshrun_pjrt>)
    endif()
  elseif(source MATCHES "^backends/pjrt/")
    meshrun_test_on_pjrt(${name})
  endif()
endforeach()

if(TARGET system_mpi)
  add_executable(mpi_application cluster/programs/application.c)
  target_link_libraries(mpi_application PRIVATE meshrun system_mpi)
endif()
