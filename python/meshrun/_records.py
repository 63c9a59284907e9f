"""What programs, executables and memories tell about themselves. The C headers have the details."""

from dataclasses import dataclass
from typing import Any

from meshrun._elements import DType, dtype_of


@dataclass(frozen=True)
class Topology:
    """Machines to compile for."""

    triple: str | None = None
    cpu: str | None = None
    device_count: int = 1
    process_count: int = 1


@dataclass(frozen=True)
class Parameter:
    """An argument or a result. A symbolic dimension is None."""

    name: str
    element: int
    shape: tuple[int | None, ...]
    type_text: str
    layout: list[int]
    sharding: str
    memory_kind: str
    alias: int | None
    is_used: bool

    @property
    def dtype(self) -> DType:
        return dtype_of(self.element)


@dataclass(frozen=True)
class Signature:
    name: str
    arguments: tuple[Parameter, ...]
    results: tuple[Parameter, ...]
    replica_count: int
    partition_count: int
    is_symbolic: bool

    def __str__(self) -> str:
        arguments = (f"{p.name}: {p.type_text}".removeprefix(": ") for p in self.arguments)
        results = (result.type_text for result in self.results)
        return f"{self.name}({', '.join(arguments)}) -> ({', '.join(results)})"


@dataclass(frozen=True)
class Cost:
    flops: float
    transcendentals: float
    bytes_accessed: float
    argument_bytes: list[float]
    argument_utilization: list[float]
    result_bytes: list[float]
    optimal_seconds: float


@dataclass(frozen=True)
class MemoryStatistics:
    """What an executable needs on one device."""

    code_bytes: int
    constant_bytes: int
    argument_bytes: int
    result_bytes: int
    aliased_bytes: int
    temporary_bytes: int
    peak_bytes: int


@dataclass(frozen=True)
class Collective:
    """One that the partitioner put in. Its bytes are those of its results, on one device."""

    op: str
    group_size: int
    is_in_loop: bool
    bytes: int
    types: str
    source: str


@dataclass(frozen=True)
class GatheredOp:
    """An op that runs on whole operands, because it cannot be split as they are."""

    op: str
    source: str


@dataclass(frozen=True)
class AllocatorStatistics:
    """A figure that the back end does not have is None."""

    allocation_count: int | None
    bytes_in_use: int | None
    peak_bytes_in_use: int | None
    bytes_limit: int | None
    bytes_reserved: int | None
    peak_bytes_reserved: int | None
    bytes_reservable_limit: int | None
    pool_bytes: int | None
    peak_pool_bytes: int | None
    largest_allocation: int | None
    largest_free_block: int | None


def present(number: int) -> int | None:
    """The library marks what is absent with -1."""
    return None if number == -1 else number


def read_parameter(fields: dict[str, Any]) -> Parameter:
    element, shape = fields.pop("type")
    return Parameter(element=element, shape=shape, alias=present(fields.pop("alias")), **fields)


def read_signature(parts: Any) -> Signature:
    fields, arguments, results = parts
    return Signature(
        arguments=tuple(map(read_parameter, arguments)),
        results=tuple(map(read_parameter, results)),
        **fields,
    )
