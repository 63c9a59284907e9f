// The table through which a back end compiles. The one through which it runs is runtime/backend.h.
#ifndef MESHRUN_COMPILER_BACKEND_H
#define MESHRUN_COMPILER_BACKEND_H

#include "ir/module.h"
#include "runtime/client.h"
#include "runtime/image.h"

// One run of the compiler. All of it happens under a guard.
typedef struct mr_compilation {
  mr_client *client;
  mr_image *image;    // What is being made. Its options are the compilation's.
  mr_arena *scratch;  // Lasts until the compilation ends.
  int stage_count;    // Numbers the dumps.
  int64_t stage_start;
  const mr_binding *bindings;  // The options', with their executables, which no image keeps.
  bool is_partial;             // A pipeline's fragments are left out unless this rank runs them.
} mr_compilation;

typedef struct mr_compiler_vtable {
  // Optional. Opens the libraries that `compile` would otherwise open.
  mr_status (*prepare)(mr_client *client);

  // Optional. Refuses overrides that the back end does not know.
  mr_status (*check_options)(const mr_client *client, const mr_compile_options *options);

  // Stands for whatever else decides the code, beside the program, the options, the client's
  // platform and topology, and this build of meshrun. It is part of the cache's key.
  uint64_t (*identify_target)(const mr_client *client);

  // Compiles the entry of a canonical module with static shapes, which it may change. The program
  // comes with its name, argument count and aliases. The back end fills in the rest, in the image's
  // arena.
  mr_status (*compile)(mr_compilation *compilation, mr_module *module, mr_device_program *program);

  // In place of `compile` and of all the stages before it: fills in the rest of the image from its
  // source and options. The types, if there are any, bind its symbolic shapes.
  mr_status (*compile_image)(mr_compilation *compilation, const mr_array_type *types,
                             int type_count);
} mr_compiler_vtable;

#endif
