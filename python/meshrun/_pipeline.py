"""The configuration of a pipeline, and its plan."""

from dataclasses import dataclass, field
from typing import Any

from meshrun._records import Cost, present

SPLITS = (None, "keep_transferred", "drop_transferred")


@dataclass(frozen=True)
class Origin:
    name: str
    transpose_count: int = 0


@dataclass(frozen=True)
class Fragment:
    """What identifies a fragment, in a listing and in a rule."""

    mesh: str
    origins: tuple[Origin, ...]
    stage: int | None = None
    call_counter: int | None = None
    split: str | None = None
    is_remat: bool = field(default=False, compare=False)


def read_fragment(fields: dict[str, Any]) -> Fragment:
    origins = tuple(Origin(**origin) for origin in fields["origins"])
    stage, counter = present(fields["stage"]), present(fields["call_counter"])
    split = SPLITS[fields["split"]]
    return Fragment(fields["mesh"], origins, stage, counter, split, fields["is_remat"])


@dataclass(frozen=True)
class PlannedFragment:
    info: Fragment
    cost: Cost | None
    start_seconds: float
    end_seconds: float


@dataclass(frozen=True)
class PlannedMesh:
    name: str
    fragments: tuple[PlannedFragment, ...]
    devices: list[int]
    busy_seconds: float
    most_live_activations: int
    argument_bytes: int
    result_bytes: int
    peak_bytes: int
    host_argument_bytes: int
    host_result_bytes: int
    host_peak_bytes: int
    peak_place: str


@dataclass(frozen=True)
class Plan:
    """What each mesh of a pipeline will do. Times are estimates from the fragments' costs."""

    meshes: tuple[PlannedMesh, ...]
    text: str = field(repr=False)
    transfer_count: int
    seconds: float
    bubble: float

    def __str__(self) -> str:
        return self.text


def read_planned_fragment(fields: dict[str, Any], cost: dict[str, Any] | None) -> PlannedFragment:
    info = read_fragment(fields.pop("info"))
    return PlannedFragment(info, Cost(**cost) if cost else None, **fields)


def read_plan(parts: Any) -> Plan:
    fields, meshes, text = parts
    planned = tuple(
        PlannedMesh(fragments=tuple(read_planned_fragment(*pair) for pair in fragments), **mesh)
        for mesh, fragments in meshes
    )
    return Plan(planned, text.decode(errors="replace"), **fields)
