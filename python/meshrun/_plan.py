"""What each mesh of a compiled pipeline will do."""

from dataclasses import dataclass, field
from typing import Any

from meshrun._client import Settings
from meshrun._pipeline import Fragment, read_fragment
from meshrun._records import Cost, MemoryStatistics


@dataclass(frozen=True)
class FragmentProgram:
    """What equal fragments run. The cost is the mesh's, and the memory each device's."""

    name: str
    text: str = field(repr=False)
    cost: Cost | None
    memory: MemoryStatistics | None
    bound_function: str | None
    overrides: Settings


@dataclass(frozen=True)
class PlannedFragment:
    info: Fragment
    program: FragmentProgram
    start_seconds: float
    end_seconds: float

    @property
    def cost(self) -> Cost | None:
        return self.program.cost


@dataclass(frozen=True)
class PlannedMesh:
    name: str
    fragments: tuple[PlannedFragment, ...]
    devices: list[int]
    transfers_to: list[int]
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
    programs: tuple[FragmentProgram, ...]
    argument_meshes: list[int]
    result_meshes: list[int]
    text: str = field(repr=False)
    transfer_count: int
    seconds: float
    bubble: float

    def __str__(self) -> str:
        return self.text


def read_program(fields: dict[str, Any]) -> FragmentProgram:
    cost, memory = fields.pop("cost"), fields.pop("memory")
    return FragmentProgram(
        cost=Cost(**cost) if cost else None,
        memory=MemoryStatistics(**memory) if memory else None,
        overrides=dict(fields.pop("overrides")),
        **fields,
    )


def read_plan(parts: Any) -> Plan:
    fields, meshes, listed, argument_meshes, result_meshes, text = parts
    programs = {key: read_program(program) for key, program in listed}

    def read_planned(fragment: dict[str, Any], key: int) -> PlannedFragment:
        return PlannedFragment(read_fragment(fragment.pop("info")), programs[key], **fragment)

    planned = tuple(
        PlannedMesh(fragments=tuple(read_planned(*pair) for pair in fragments), **mesh)
        for mesh, fragments in meshes
    )
    text = text.decode(errors="replace")
    return Plan(planned, tuple(programs.values()), argument_meshes, result_meshes, text, **fields)
