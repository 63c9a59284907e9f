// Timing the steps of generated code.
//
// The code calls these two functions around its kernels and loops. The loader turns those calls
// into no-ops, so they cost nothing; a call that is being profiled runs a second mapping of the
// same objects, which keeps them.
#ifndef MESHRUN_BACKENDS_CPU_PROBES_H
#define MESHRUN_BACKENDS_CPU_PROBES_H

#include "backends/cpu/loader.h"
#include "base/trace.h"

#define MR_PROBE_FUNCTIONS(X) X(mr_probe_enter) X(mr_probe_leave)

// Starts a step, and ends the one before unless that is a loop. Probe 0 is the whole program.
void mr_probe_enter(int32_t probe);

// Ends the innermost step.
void mr_probe_leave(void);

// Only the calling thread's steps are timed. While other threads run the same steps on other tiles,
// each of its own stands for so many of theirs too.
void mr_probe_set_peers(int count);

// No more probes than this lie inside one another, the program's included.
#define MR_DEEPEST_PROBE 16

// The second mapping, which is made when it is first called.
typedef struct mr_probed_code mr_probed_code;

// It goes with `arena`, which `native` and its first mapping must last as long as. Needs a guard.
mr_probed_code *mr_probed_code_create_in(mr_arena *arena, const mr_native_program *native,
                                         const mr_loaded_code *plain);

// Runs the program and reports its steps. Where there is no second mapping to be had, it runs
// the first.
mr_status mr_probed_code_call(mr_probed_code *code, mr_trace_device device, mr_context *context,
                              void *const *buffers, char *arena);

#endif
