"""An application on mpi4py hands meshrun all of its ranks but the first."""

from pathlib import Path

from mpi4py import MPI

world = MPI.COMM_WORLD
workers = world.Split(0 if world.rank else MPI.UNDEFINED)
total = 0
if workers:
    import meshrun

    with meshrun.Cluster(workers) as cluster:
        assert (cluster.rank, cluster.rank_count) == (world.rank - 1, 3)
        client = meshrun.Client(cluster=cluster)
        executable = meshrun.compile(Path(__file__).with_name("sum.mlir"), client=client)
        total = float(executable([[1.0] * 4] * 6, 2)[0])
totals = world.gather(total)
if world.rank == 0:
    print(totals)
