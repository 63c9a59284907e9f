// What is kept of a program that a plugin has compiled, and getting it from and to the plugin.
// All need a guard.
#ifndef MESHRUN_BACKENDS_PJRT_CODE_H
#define MESHRUN_BACKENDS_PJRT_CODE_H

#include "backends/pjrt/bridge.h"
#include "backends/pjrt/client.h"

#define MR_PJRT_CODE_VERSION 1

typedef struct mr_pjrt_code {
  mr_bytes bytecode;    // For a plugin that cannot use `serialized`. An adopted program has none.
  mr_bytes overrides;   // The compile options, but for the devices.
  mr_bytes serialized;  // The plugin's own form. Empty if it has none.
  int64_t identity;     // Of the plugin that made that.
  mr_pjrt_calls calls;
} mr_pjrt_code;

// What it unpacks points into `bytes`.
mr_status mr_pjrt_code_unpack(mr_arena *arena, mr_bytes bytes, mr_pjrt_code *out_code);

// Serializes `executable` into `code`, and packs that into `program`, with its sizes.
mr_status mr_pjrt_code_store(const mr_client *client, mr_arena *arena, PJRT_Executable *executable,
                             mr_pjrt_code code, mr_device_program *program);

// Compiles the bytecode. The first is for a topology, and the second for a PJRT client. With no
// devices the result is portable.
mr_status mr_pjrt_compile_unloaded(const mr_client *client, mr_arena *scratch,
                                   const mr_pjrt_code *code, mr_device *const *devices, int count,
                                   PJRT_Executable **out_executable);
mr_status mr_pjrt_compile_loaded(const mr_client *client, mr_arena *scratch,
                                 const mr_pjrt_code *code, mr_device *const *devices, int count,
                                 PJRT_LoadedExecutable **out_executable);

// MR_OK unless it is known that the client cannot load it.
mr_status mr_pjrt_code_check(const mr_client *client, const mr_pjrt_code *code);

// Loads the serialized form where it can, and otherwise compiles.
mr_status mr_pjrt_code_load(const mr_client *client, mr_arena *scratch, const mr_pjrt_code *code,
                            mr_device *const *devices, int count,
                            PJRT_LoadedExecutable **out_executable);

// Destroy `executable` with the arena.
void mr_pjrt_keep_unloaded(mr_arena *arena, const PJRT_Api *api, PJRT_Executable *executable);
void mr_pjrt_keep_loaded(mr_arena *arena, const PJRT_Api *api, PJRT_LoadedExecutable *executable);

// The result goes with `arena`.
mr_status mr_pjrt_get_unloaded(mr_arena *arena, const PJRT_Api *api, PJRT_LoadedExecutable *loaded,
                               PJRT_Executable **out_executable);

#endif
