// Surrogates for what is made from LU and QR factors.
//
// A solve or a determinant needs no derivative of all the LU factors, which would cost several
// times as much as making them. The reflectors of a QR factorisation have none where a column is
// already reduced, but Q and R do.
#ifndef MESHRUN_COMPILER_AUTODIFF_FACTORS_H
#define MESHRUN_COMPILER_AUTODIFF_FACTORS_H

#include "compiler/autodiff/surrogate_op.h"
#include "compiler/autodiff/sweep.h"

// Adds one if `op`, which has one result, ends such a chain. The builders insert around it.
void mr_try_factor_surrogates(const mr_builder *before, const mr_builder *after, mr_op *op);

mr_value *mr_factor_surrogate_tangent(const mr_derivation *at, mr_surrogate_kind kind);

#endif
