# meshrun as a PJRT plugin. It stands alone, so that a host without Python needs only this file.

if(NOT PJRT_INCLUDE_DIR)
  return()
endif()
file(GLOB plugin_sources CONFIGURE_DEPENDS src/plugin/*.c)
add_library(meshrun_pjrt MODULE ${plugin_sources})
target_link_libraries(meshrun_pjrt PRIVATE meshrun_runtime_objects meshrun_compiler_objects)
target_link_options(meshrun_pjrt PRIVATE
                    -Wl,--version-script=${PROJECT_SOURCE_DIR}/src/plugin/exports.map)
