// Hurwitz's zeta function and the polygamma functions in a fixed number of elementwise ops.
#ifndef MESHRUN_BACKENDS_PJRT_LOWERING_ZETA_H
#define MESHRUN_BACKENDS_PJRT_LOWERING_ZETA_H

#include "ir/builder.h"

// The value of `op`. That of a polygamma still uses lgamma, digamma and zeta.
mr_value *mr_build_zeta_or_polygamma(const mr_builder *builder, const mr_op *op);

#endif
