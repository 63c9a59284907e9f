// From a canonical module to one that a plugin reads.
#ifndef MESHRUN_BACKENDS_PJRT_LOWERING_LOWER_H
#define MESHRUN_BACKENDS_PJRT_LOWERING_LOWER_H

#include "formats/bytecode.h"

// Leaves plain StableHLO of `version` for replicas, with no CHLO, shardings or quantized types.
// The entry is `main`, and donates exactly what `result_aliases` says. It needs a guard.
mr_status mr_lower_for_plugin(mr_module *module, mr_stablehlo_version version,
                              const int *result_aliases);

#endif
