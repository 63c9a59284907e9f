// What started this process, and the MPI library that goes with it.
#ifndef MESHRUN_CLUSTER_LAUNCHER_H
#define MESHRUN_CLUSTER_LAUNCHER_H

#include "cluster/mpi/interface.h"

// The module stays open, since MPI can be started only once.
mr_status mr_open_mpi(const mr_mpi **out_mpi);

// MR_OK if MPI has been started, and may be called from any thread.
mr_status mr_check_mpi_state(const mr_mpi *mpi);

// Under a launcher of another library, each process would run the whole job alone.
mr_status mr_check_launcher(const mr_mpi *mpi, int world_size);

#endif
