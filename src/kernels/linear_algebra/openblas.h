// Finding LAPACK's routines in OpenBLAS, which is opened on first need and never closed.
#ifndef MESHRUN_KERNELS_LINEAR_ALGEBRA_OPENBLAS_H
#define MESHRUN_KERNELS_LINEAR_ALGEBRA_OPENBLAS_H

#include "base/status.h"

// The address of a routine with Fortran's calling convention, such as "dgeqrf". It runs on the
// calling thread alone. MESHRUN_OPENBLAS may name the library's file. Safe from any thread.
mr_status mr_openblas_find(const char *routine, void **out_function);

#endif
