# The MPI module, which is built where an MPI library is found. libmeshrun opens it on first need.

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_search_module(MPI QUIET ${MESHRUN_MPI_PACKAGE})
endif()
if(NOT MPI_FOUND)
  message(STATUS "Leaving out the MPI module: pkg-config found no MPI. `make` installs MPICH.")
  add_custom_target(bench_all_reduce)
  return()
endif()
# The libraries after the first are MPI's own, and are needed only to link it statically.
list(GET MPI_LINK_LIBRARIES 0 mpi_library)
add_library(system_mpi INTERFACE)
target_include_directories(system_mpi SYSTEM INTERFACE ${MPI_INCLUDE_DIRS})
target_link_libraries(system_mpi INTERFACE ${mpi_library})

add_library(meshrun_mpi MODULE src/cluster/mpi/module.c)
target_include_directories(meshrun_mpi PRIVATE include src)
target_link_libraries(meshrun_mpi PRIVATE system_mpi)
add_dependencies(meshrun meshrun_mpi)

add_executable(bench_all_reduce EXCLUDE_FROM_ALL bench/programs/all_reduce.c)
target_link_libraries(bench_all_reduce PRIVATE meshrun system_mpi)
