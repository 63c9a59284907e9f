"""The configuration of a pipeline, and its fragments."""

import json
import pathlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from meshrun import _core
from meshrun._client import Path, Settings
from meshrun._records import present
from meshrun._sharding import Mesh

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


def describe_fragment(fragment: Fragment) -> dict[str, Any]:
    return {name: value for name, value in asdict(fragment).items() if name != "is_remat"}


def encode_scope(scope: str | Fragment, overrides: Settings) -> dict[str, Any]:
    """A mesh by its name, or the fragments that have these origins."""
    if isinstance(scope, str):
        return {"mesh": scope, "overrides": overrides.items()}
    fields = {name: value for name, value in describe_fragment(scope).items() if value is not None}
    fields = {"stage": -1, "call_counter": -1, **fields, "split": SPLITS.index(scope.split)}
    return {"fragment": {**fields, "mesh": scope.mesh or None}, "overrides": overrides.items()}


@dataclass(frozen=True)
class Port:
    """Where an input or output lives. Only a partitioned program's has a sharding."""

    mesh: str
    sharding: str | None
    unreduced_axes: list[str]
    memory_kind: str | None
    is_donated: bool


@dataclass(frozen=True)
class Listing:
    fragments: list[Fragment]
    inputs: list[Port]
    outputs: list[Port]
    transfer_count: int


def read_listing(fields: dict[str, Any]) -> Listing:
    fragments = [read_fragment(fragment) for fragment in fields["fragments"]["items"]]
    inputs, outputs = ([Port(**port) for port in fields[name]] for name in ("inputs", "outputs"))
    return Listing(fragments, inputs, outputs, fields["transfer_count"])


def describe_meshes(meshes: Mapping[str, Any]) -> list[dict[str, Any]]:
    described: list[dict[str, Any]] = []
    taken = 0
    for name, mesh in meshes.items():
        if isinstance(mesh, int):
            mesh = {"x": mesh}
        if isinstance(mesh, Mapping):
            mesh = Mesh(mesh, [taken + index for index in Mesh(mesh).device_ids])
        elif not isinstance(mesh, Mesh):
            mesh = Mesh(mesh.shape, [device.id for device in mesh.devices.flat])
        taken = max(taken, max(mesh.device_ids) + 1)
        axes = [{"name": axis, "size": size} for axis, size in mesh.axes.items()]
        described.append({"name": name, "axes": axes, "devices": mesh.device_ids})
    return described


class Pipeline:
    """How to cut a program into stages across meshes. docs/pipelines.md explains the terms.

    `meshes` are in the pipeline's order. Each is a Mesh of JAX's or meshrun's; or else its axes
    and their sizes, or just a number of devices, which takes the next free ones. `assignment` maps
    a stage's name to a mesh, or to a mesh and a stage number. By default a stage is named after
    its mesh. The other keywords are switches, such as `infer_transfers`.
    """

    def __init__(
        self,
        meshes: Mapping[str, Any],
        assignment: Mapping[str, str | tuple[str, int]] | None = None,
        *,
        schedule: str = "GPipe",
        input_meshes: Sequence[str | None] = (),
        output_meshes: Sequence[str | None] = (),
        merge_rules: Sequence[tuple[Sequence[Fragment], Fragment]] = (),
        schedule_rules: Sequence[Sequence[Fragment]] = (),
        **switches: bool,
    ) -> None:
        places = assignment or {name: (name, stage) for stage, name in enumerate(meshes)}
        pairs = {name: (at, None) if isinstance(at, str) else at for name, at in places.items()}
        config = {
            "meshes": describe_meshes(meshes),
            "assignment": {name: {"mesh": at[0], "stage": at[1]} for name, at in pairs.items()},
            "schedule": schedule,
            "input_meshes": list(input_meshes),
            "output_meshes": list(output_meshes),
            "merge_rules": [{"sources": sources, "target": to} for sources, to in merge_rules],
            "schedule_rules": schedule_rules,
            "options": switches,
        }
        self._read(json.dumps(config, default=describe_fragment))

    def _read(self, text: str) -> None:
        self._handle = _core.pipeline_read(text)
        self.text = text
        self.device_count = _core.pipeline_device_count(self._handle)

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Reads the JSON that `meshrun --pipeline` takes, or "auto:N"."""
        pipeline = cls.__new__(cls)
        pipeline._read(text)
        return pipeline

    @classmethod
    def from_file(cls, path: Path) -> Self:
        return cls.from_text(pathlib.Path(path).read_text())

    def __repr__(self) -> str:
        return f"Pipeline.from_text({self.text!r})"


# A dict is the JSON's content, and a string is a path, JSON or "auto:N".
PipelineLike = Pipeline | Mapping[str, Any] | Path


def to_pipeline(value: PipelineLike | None) -> Pipeline | None:
    if value is None or isinstance(value, Pipeline):
        return value
    if isinstance(value, Mapping):
        return Pipeline.from_text(json.dumps(value))
    if isinstance(value, str) and value.lstrip().startswith(("auto:", "{")):
        return Pipeline.from_text(value)
    return Pipeline.from_file(value)
