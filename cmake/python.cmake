# The Python package. Its extension is on the limited API, so one build serves every Python from
# 3.11 on. An ordinary build lays the package out in BUILD/python, and pip installs it (SKBUILD).

find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(NOT Python_Development.Module_FOUND OR NOT DLPACK_INCLUDE_DIR)
  set(advice "the headers of Python 3.11 or later and of DLPack (python3-dev and libdlpack-dev)")
  if(SKBUILD)
    message(FATAL_ERROR "The Python package needs ${advice}.")
  endif()
  message(STATUS "Leaving out the Python package, which needs ${advice}.")
  return()
endif()

set(package ${CMAKE_BINARY_DIR}/python/meshrun)
file(GLOB extension_sources CONFIGURE_DEPENDS python/extension/*.c)
add_library(meshrun_python MODULE ${extension_sources})
target_include_directories(meshrun_python SYSTEM PRIVATE ${Python_INCLUDE_DIRS}
                                                         ${DLPACK_INCLUDE_DIR})
target_compile_definitions(meshrun_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(meshrun_python PRIVATE meshrun m)
set_target_properties(meshrun_python PROPERTIES PREFIX "" OUTPUT_NAME _core SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)

foreach(library meshrun meshrun_rt meshrun_pjrt)
  if(TARGET ${library})
    list(APPEND package_libraries ${library})
  endif()
endforeach()
if(SKBUILD)
  include(cmake/wheel.cmake)
  return()
endif()

# Links, so that a change to a Python file needs no build.
file(MAKE_DIRECTORY ${package})
file(GLOB package_sources CONFIGURE_DEPENDS python/meshrun/*)
list(FILTER package_sources EXCLUDE REGEX __pycache__)
foreach(source ${package_sources})
  get_filename_component(name ${source} NAME)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
file(MAKE_DIRECTORY ${package}/bin ${package}/lib)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${package}/include SYMBOLIC)
file(CREATE_LINK ${CMAKE_BINARY_DIR}/meshrun ${package}/bin/meshrun SYMBOLIC)
foreach(library ${package_libraries})
  file(CREATE_LINK ${CMAKE_BINARY_DIR}/lib${library}.so ${package}/lib/lib${library}.so SYMBOLIC)
endforeach()
