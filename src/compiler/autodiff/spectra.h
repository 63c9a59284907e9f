// Forward rules for LAPACK's eigenvalue and singular value decompositions.
#ifndef MESHRUN_COMPILER_AUTODIFF_SPECTRA_H
#define MESHRUN_COMPILER_AUTODIFF_SPECTRA_H

#include "compiler/autodiff/sweep.h"

mr_status mr_forward_eigh(const mr_derivation *at);
mr_status mr_forward_eig(const mr_derivation *at);  // For the values alone.
mr_status mr_forward_svd(const mr_derivation *at);

#endif
