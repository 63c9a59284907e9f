// The compile cache: a directory of .mrx files, each named after its key.
//
// Processes need no lock. An entry appears whole, by a rename, and is checked whenever it is read.
// Nothing here can fail a compilation: trouble is logged, and the program is compiled.
#ifndef MESHRUN_COMPILER_CACHE_H
#define MESHRUN_COMPILER_CACHE_H

#include "compiler/backend.h"

// Stands for this build of meshrun, and for what the client's back end compiles for.
uint64_t mr_cache_identify_compiler(const mr_client *client);

// Both need a guard, and the image's source and fingerprint.
// The first gives an image for the caller to release, or NULL.
mr_image *mr_cache_find(const mr_compilation *compilation);
void mr_cache_store(const mr_compilation *compilation);

#endif
