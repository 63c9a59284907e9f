"""Shardings in XLA's form."""

from typing import Self

from meshrun import _core
from meshrun._sharding import Mesh, Sharding

KINDS = ("replicated", "maximal", "tuple", "tiled", "manual", "unknown", "unreduced")


class XlaSharding:
    """An HloSharding, from its text or from the bytes of an OpSharding."""

    def __init__(self, source: str | bytes) -> None:
        text, proto, fields, elements = _core.xla_sharding_read(source)
        self._text: str = text.decode()
        self._proto: bytes = proto
        self.kind = KINDS[fields["kind"]]
        self.tile_dimensions: tuple[int, ...] = tuple(fields["tile_dimensions"])
        self.last_tile_kinds = tuple(KINDS[kind] for kind in fields["last_tile_kinds"])
        self.devices: tuple[int, ...] = tuple(fields["devices"])
        self.elements: tuple[XlaSharding, ...] = tuple(map(XlaSharding, elements))

    @classmethod
    def from_sharding(cls, sharding: Sharding) -> Self:
        return cls(sharding.to_xla())

    def to_sharding(self, mesh: Mesh | None = None) -> Sharding:
        """`mesh` is the one in which to spell it. One that lists no devices needs it."""
        return Sharding.from_text(self._text, mesh)

    def to_proto(self) -> bytes:
        return self._proto

    def __eq__(self, other: object) -> bool:
        return isinstance(other, XlaSharding) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"XlaSharding({self._text!r})"
