# Under pip, nothing has installed the system's packages, so say at once all that is missing.

find_program(LLVM_CONFIG NAMES llvm-config-19 llvm-config-20 llvm-config-21 llvm-config)
foreach(header dlpack/dlpack.h jansson.h mbedtls/x509_crt.h nng/nng.h xxhash.h zlib.h)
  find_path(found_${header} ${header})
  if(NOT found_${header})
    list(APPEND missing ${header})
  endif()
endforeach()
if(NOT LLVM_CONFIG)
  list(APPEND missing "LLVM 19 or later")
endif()

file(STRINGS requirements/apt/core.txt packages REGEX "^[a-z]")
list(JOIN packages " " packages)
set(install_command "apt-get install ${packages} libdlpack-dev python3-dev")
if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR "Building meshrun from source needs what was not found: ${missing}. "
                      "On Debian and Ubuntu, this installs it all:\n  ${install_command}\n")
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND ${Python_EXECUTABLE} -c
                "import xla_plugins, os; print(os.path.dirname(xla_plugins.__path__[0]), end='')"
                OUTPUT_VARIABLE build_packages ERROR_QUIET)
set(MESHRUN_PJRT_PACKAGES "${build_packages}" CACHE PATH "" FORCE)
