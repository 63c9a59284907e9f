// Compiling the one program that each device of a mesh runs on its shards.
#ifndef MESHRUN_COMPILER_DEVICE_PROGRAM_H
#define MESHRUN_COMPILER_DEVICE_PROGRAM_H

#include "compiler/backend.h"
#include "compiler/passes/collectives/groups.h"
#include "compiler/spmd/spmd.h"

// Partitions a canonical module with static shapes, and has the back end compile it. `program`
// comes as for mr_compiler_vtable.compile, and loses each alias whose two shards differ in type.
// The shardings live in the compilation's scratch arena, and their device ids are partition ids.
// With one partition each sharding is that of device 0 alone.
mr_status mr_compile_device_program(mr_compilation *compilation, mr_module *module,
                                    const mr_spmd_options *options, mr_device_program *program,
                                    mr_spmd_signature *out_signature);

#endif
