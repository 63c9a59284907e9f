# The page of a profile's report goes into the library as bytes, with its style and scripts inside.

set(page_folder ${PROJECT_SOURCE_DIR}/src/profile/page)
file(READ ${page_folder}/report.html page)
file(GLOB page_parts CONFIGURE_DEPENDS RELATIVE ${page_folder} ${page_folder}/*)
foreach(name ${page_parts})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_folder}/${name})
  file(READ ${page_folder}/${name} part)
  string(REPLACE "/* include ${name} */" "${part}" page "${page}")
endforeach()
string(HEX "${page}" page)
string(REGEX REPLACE "(..)" "0x\\1," page "${page}")
file(CONFIGURE OUTPUT generated/profile_page.inc CONTENT "${page}\n")
target_include_directories(meshrun_runtime_objects PRIVATE ${PROJECT_BINARY_DIR}/generated)
