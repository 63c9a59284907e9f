// Programs as StableHLO's portable artifacts: MLIR bytecode in the versioned dialect VHLO, which
// may be mixed with Shardy's. Both directions need a guard.
#ifndef MESHRUN_FORMATS_BYTECODE_H
#define MESHRUN_FORMATS_BYTECODE_H

#include "ir/module.h"

bool mr_is_bytecode(mr_bytes contents);

// Gives the IR that the same program gives as text, keeping no pointer into `contents`. It does not
// verify. An op from a newer version comes out as MR_OP_UNKNOWN, under its name in VHLO.
mr_status mr_read_bytecode(mr_arena *arena, mr_bytes contents, mr_module **out_module);

typedef struct mr_stablehlo_version {
  int major;
  int minor;
  int patch;
} mr_stablehlo_version;

#define MR_OLDEST_STABLEHLO ((mr_stablehlo_version){0, 9, 0})
#define MR_NEWEST_STABLEHLO ((mr_stablehlo_version){1, 25, 0})

// Writes a verified module for a reader of version `target`, or of the newest that we know if that
// is older. An op, type or attribute that the version lacks is an error that names it. No version
// has CHLO, so lower that first.
mr_status mr_write_bytecode(mr_writer *writer, const mr_module *module,
                            mr_stablehlo_version target);

#endif
