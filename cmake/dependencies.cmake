find_package(Threads REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
if(MESHRUN_TENSOR_FILES)
  find_package(ZLIB REQUIRED)
  find_library(JANSSON_LIBRARY jansson REQUIRED)
elseif(NOT MESHRUN_RUNTIME_ONLY)
  message(FATAL_ERROR "Only a build with MESHRUN_RUNTIME_ONLY can leave out tensor files")
endif()

if(MESHRUN_RUNTIME_ONLY)
  return()
endif()

# nng, and the Mbed TLS under it, are opened when a connection is first made.
find_path(NNG_INCLUDE_DIR nng/nng.h REQUIRED)
find_path(MBEDTLS_INCLUDE_DIR mbedtls/x509_crt.h REQUIRED)

# Only LLVM's headers are needed to build. The library is opened when a program is first compiled.
find_program(LLVM_CONFIG NAMES llvm-config-19 llvm-config-20 llvm-config-21 llvm-config REQUIRED)
execute_process(COMMAND ${LLVM_CONFIG} --includedir OUTPUT_VARIABLE LLVM_INCLUDE_DIR
                OUTPUT_STRIP_TRAILING_WHITESPACE)
execute_process(COMMAND ${LLVM_CONFIG} --link-shared --libfiles OUTPUT_VARIABLE LLVM_LIBRARY
                OUTPUT_STRIP_TRAILING_WHITESPACE)
