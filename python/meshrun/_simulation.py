"""Predicting a call on a cluster. docs/simulator.md has the model."""

from dataclasses import asdict, dataclass

from meshrun import _core
from meshrun._executable import Executable


@dataclass(frozen=True)
class Link:
    """By default it takes no time."""

    bytes_per_second: float | None = None
    latency_seconds: float | None = None


@dataclass(frozen=True)
class SimulatedMesh:
    """For each of its devices. The three times add up to that of the call."""

    name: str
    device_count: int
    compute_seconds: float
    collective_seconds: float
    idle_seconds: float
    sent_bytes: float
    peak_bytes: int
    host_peak_bytes: int


@dataclass(frozen=True)
class Simulation:
    seconds: float
    utilization: float
    meshes: tuple[SimulatedMesh, ...]
    unknown_loop_count: int


def simulate(
    executable: Executable,
    *,
    flops_per_second: float | None = None,
    bytes_per_second: float | None = None,
    fragment_seconds: float | None = None,
    link: Link | None = None,
    host_link: Link | None = None,
    devices_per_host: int | None = None,
) -> Simulation:
    """The keywords are the fields of mr_cluster_model in include/meshrun/simulate.h."""
    model = {
        "flops_per_second": flops_per_second,
        "bytes_per_second": bytes_per_second,
        "fragment_seconds": fragment_seconds,
        "link": asdict(link) if link else None,
        "host_link": asdict(host_link) if host_link else None,
        "devices_per_host": devices_per_host,
    }
    fields = _core.simulate(executable._handle, model)
    meshes = tuple(SimulatedMesh(**mesh) for mesh in fields.pop("meshes"))
    return Simulation(meshes=meshes, **fields)
