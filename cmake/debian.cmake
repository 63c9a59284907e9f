# The Debian package, which `make deb` builds.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The meshrun project" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "runtime and compiler for StableHLO tensor programs")
set(CPACK_PACKAGE_DESCRIPTION
    "meshrun runs programs exported from JAX on one device, sharded, or as a pipeline.
This package holds the command, the libraries and their headers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

# These are opened at run time, so no tool finds them.
execute_process(COMMAND ${LLVM_CONFIG} --version OUTPUT_VARIABLE llvm_version)
string(REGEX MATCH "^[0-9]+" llvm_version "${llvm_version}")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libllvm${llvm_version}, libnng1, libopenblas0-pthread")
include(CPack)
