# What a wheel holds beside the Python files.

option(MESHRUN_BUNDLE "Put LLVM, OpenBLAS, nng and the libraries that they need into the wheel" ON)

install(TARGETS meshrun_python DESTINATION meshrun COMPONENT wheel)
set_target_properties(meshrun_cli PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS meshrun_cli DESTINATION meshrun/bin COMPONENT wheel)
install(DIRECTORY include DESTINATION meshrun COMPONENT wheel)
foreach(library ${package_libraries})
  set_target_properties(${library} PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS ${library} DESTINATION meshrun/lib COMPONENT wheel)
endforeach()

if(NOT MESHRUN_BUNDLE)
  return()
endif()
find_file(OPENBLAS_LIBRARY NAMES libopenblasp.so.0 libopenblas.so.0
          PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE} /usr/lib64 /usr/lib
          PATH_SUFFIXES openblas-pthread)
if(NOT OPENBLAS_LIBRARY)
  message(FATAL_ERROR "Found no pthread build of OpenBLAS for the wheel. On Debian and Ubuntu:\n"
                      "  ${install_command}\n"
                      "Or leave the libraries out: pip install -C cmake.define.MESHRUN_BUNDLE=OFF")
endif()
find_library(NNG_LIBRARY libnng.so.1 REQUIRED)
install(CODE "execute_process(COMMAND \"${Python_EXECUTABLE}\"
                \"${PROJECT_SOURCE_DIR}/scripts/bundle_libraries.py\"
                \"\${CMAKE_INSTALL_PREFIX}/meshrun\" \"${LLVM_LIBRARY}\" \"${OPENBLAS_LIBRARY}\"
                \"${NNG_LIBRARY}\" COMMAND_ERROR_IS_FATAL ANY)" COMPONENT wheel)
