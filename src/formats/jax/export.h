// A serialized jax.export.Exported as a plain module, in the form that formats/program.h describes.
#ifndef MESHRUN_FORMATS_JAX_EXPORT_H
#define MESHRUN_FORMATS_JAX_EXPORT_H

#include "ir/module.h"

bool mr_is_jax_export(mr_bytes contents);

// Needs a guard.
mr_status mr_read_jax_export(mr_arena *arena, mr_bytes contents, const char *platform,
                             mr_module **out_module);

#endif
