# What `make install` and the Debian package hold. The installed tree may be moved as a whole.

if(SKBUILD OR NOT MESHRUN_INSTALL)
  return()
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_files ${PROJECT_BINARY_DIR}/packaging)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/meshrun)

# Every library that is linked or opened at run time, but the Python extension, which pip installs.
get_directory_property(targets BUILDSYSTEM_TARGETS)
add_custom_target(meshrun_installed)
foreach(target ${targets})
  get_target_property(type ${target} TYPE)
  if(target MATCHES "^meshrun(_rt|_rt_static|_cli)?$")
    install(TARGETS ${target} EXPORT meshrun INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  elseif(type STREQUAL MODULE_LIBRARY AND NOT target STREQUAL meshrun_python)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN)
    install(TARGETS ${target} DESTINATION ${CMAKE_INSTALL_LIBDIR})
  else()
    continue()
  endif()
  add_dependencies(meshrun_installed ${target})
endforeach()
install(DIRECTORY include/meshrun TYPE INCLUDE)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

install(EXPORT meshrun NAMESPACE meshrun:: FILE meshrunConfig.cmake DESTINATION ${cmake_folder})
write_basic_package_version_file(${package_files}/meshrunConfigVersion.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${package_files}/meshrunConfigVersion.cmake DESTINATION ${cmake_folder})

function(meshrun_install_pkg_config library description)
  set(folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
  file(RELATIVE_PATH path_to_headers ${folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  list(JOIN meshrun_static_dependencies " " static_dependencies)
  configure_file(packaging/library.pc.in ${package_files}/${library}.pc @ONLY)
  install(FILES ${package_files}/${library}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

meshrun_install_pkg_config(meshrun_rt "Runs saved tensor programs")
if(MESHRUN_RUNTIME_ONLY)
  return()
endif()
meshrun_install_pkg_config(meshrun "Compiles and runs tensor programs")

file(RELATIVE_PATH path_to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(meshrun_cli PROPERTIES INSTALL_RPATH $ORIGIN/${path_to_libraries})

if(NOT CMAKE_CROSSCOMPILING)
  set(page_sources ${PROJECT_SOURCE_DIR}/packaging/make_man_page.sh
                   ${PROJECT_SOURCE_DIR}/packaging/meshrun.1.in)
  add_custom_command(OUTPUT ${package_files}/meshrun.1
                     COMMAND sh ${page_sources} $<TARGET_FILE:meshrun_cli> ${package_files}/meshrun.1
                     DEPENDS meshrun_cli ${page_sources} VERBATIM)
  add_custom_target(meshrun_man_page ALL DEPENDS ${package_files}/meshrun.1)
  add_dependencies(meshrun_installed meshrun_man_page)
  install(FILES ${package_files}/meshrun.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/debian.cmake)
endif()
