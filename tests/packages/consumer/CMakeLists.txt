# A user's project, which fetches meshrun from a git URL and builds it as a part of itself.
cmake_minimum_required(VERSION 3.25)
project(consumer C)

include(FetchContent)
FetchContent_Declare(meshrun GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${REVISION})
FetchContent_MakeAvailable(meshrun)

add_executable(consumer ${meshrun_SOURCE_DIR}/examples/first_program/main.c)
target_link_libraries(consumer PRIVATE meshrun::meshrun)
