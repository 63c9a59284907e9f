"""An application on mpi4py gives each half of its six ranks a client."""

from pathlib import Path

import numpy as np
from mpi4py import MPI

import meshrun

world = MPI.COMM_WORLD
half = world.Split(world.rank % 2)
with meshrun.Cluster(half) as cluster:
    assert (cluster.rank, cluster.rank_count) == (half.rank, 3)
    client = meshrun.Client(cluster=cluster)
    executable = meshrun.compile(Path(__file__).with_name("sum.mlir"), client=client)
    total = float(executable(np.ones((6, 4), np.float32), 1 + world.rank % 2)[0])
totals = world.gather(total)
if world.rank == 0:
    print(totals)
