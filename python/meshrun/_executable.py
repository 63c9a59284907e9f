"""Executables: what they tell about themselves, and calling them."""

import difflib
import os
import pathlib
import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from meshrun import _core
from meshrun._array import Array, check_output, device_put, has_shape, to_dense
from meshrun._client import Client, Memory, Path
from meshrun._elements import ELEMENTS, element_of, spell_type
from meshrun._errors import ArgumentError, Error, NotFoundError
from meshrun._execution import ExecuteOptions, Execution, encode_execute_options
from meshrun._plan import Plan, read_plan
from meshrun._program import encode_path
from meshrun._records import (
    Collective,
    Cost,
    GatheredOp,
    MemoryStatistics,
    Parameter,
    Topology,
    present,
    read_signature,
)
from meshrun._sharding import Sharding

Target = Memory | Sharding | None

# A program whose roofline is below this, with no loop or call out, is run with the GIL held.
BRIEF_SECONDS = 20e-6
UNBOUNDED_OPS = re.compile(r"stablehlo\.(while|custom_call)|mr_user_")


def describe_types(examples: Sequence[Any]) -> list[tuple[int, tuple[int, ...]]]:
    return [(element_of(example.dtype), tuple(example.shape)) for example in examples]


def convert_argument(parameter: Parameter, value: Any) -> Any:
    """Checks an argument. Python's numbers and lists take the parameter's type, if they can."""
    if isinstance(value, int | float | complex | list | tuple):
        found = np.asarray(value).dtype
        order = "biufc"
        kind = parameter.dtype.kind.replace("V", "f" if "float" in parameter.dtype.name else "i")
        if found.kind in order and order.find(found.kind.replace("u", "i")) <= order.find(kind):
            value = np.asarray(value, parameter.dtype)
    if not isinstance(value, Array):
        given, value = type(value).__name__, to_dense(value)
        if value.dtype not in ELEMENTS:
            raise ArgumentError(f"expected {parameter.type_text}, got a {given}")
    is_shaped = has_shape(value, parameter.shape)
    if not is_shaped or value.dtype != parameter.dtype:
        expected = parameter.dtype.name + parameter.type_text[parameter.type_text.index("[") :]
        cure = f"; convert it with .astype('{parameter.dtype}')" if is_shaped else ""
        raise ArgumentError(
            f"expected {expected}, got {spell_type(value.dtype, value.shape)}{cure}"
        )
    return value


def adapt_argument(
    client: Client,
    targets: Sequence[Target],
    names: Sequence[str],
    convert: Callable[[int, Any], Any],
    index: int,
    value: Any,
) -> Array:
    """Makes an array that fits an argument from a value that does not, as it is."""
    try:
        value = convert(index, value)
        return device_put(value, targets[index], client=client, copy=not isinstance(value, Array))
    except Error as error:
        raise type(error)(f"argument {names[index]}: {error}") from None
    except (OverflowError, RuntimeError, ValueError) as error:
        raise ArgumentError(f"argument {names[index]}: {error}") from None


class Executable:
    """A compiled program. It may be called from many threads at once.

    A call takes the arguments by position or by name, moves each to where it is needed, and gives
    a tuple of the results, or the result itself if there is just one.
    """

    def __init__(self, client: Client, _handle: _core.Handle) -> None:
        facts = _core.executable_describe(_handle)
        self._handle = _handle
        self.client = client
        self.name: str = facts["name"]
        self.platform: str = facts["platform"]
        self.fingerprint: str = facts["fingerprint"]
        self.origin: str = facts["origin"]
        self.release: str = facts["release"]
        self.signature = read_signature(facts["signature"])
        self.compile_options: dict[str, Any] = facts["options"]
        self.topology = Topology(**facts["topology"])
        self.memory = MemoryStatistics(**facts["memory"]) if facts["memory"] else None
        self.cost = Cost(**facts["cost"]) if facts["cost"] else None
        self.devices = tuple(map(client.device, facts["device_ids"]))

    @property
    def is_loaded(self) -> bool:
        return bool(self.devices)

    @cached_property
    def text(self) -> str | None:
        """The optimised program. None while the shapes are symbolic, as `memory` and `cost` are."""
        return _core.executable_text(self._handle)

    @cached_property
    def plan(self) -> Plan | None:
        """None unless it is a pipeline."""
        parts = _core.executable_plan(self._handle)
        return read_plan(parts) if parts else None

    @cached_property
    def _shardings(self) -> list[tuple[Sharding | None, ...]]:
        return [
            tuple(Sharding._wrap(handle) if handle else None for handle in handles)
            for handles in _core.executable_shardings(self._handle)
        ]

    @property
    def argument_shardings(self) -> tuple[Sharding | None, ...]:
        return self._shardings[0]

    @property
    def result_shardings(self) -> tuple[Sharding | None, ...]:
        return self._shardings[1]

    @property
    def collectives(self) -> list[Collective]:
        return [Collective(**fields) for fields in _core.executable_partitioning(self._handle)[0]]

    @property
    def gathered_ops(self) -> list[GatheredOp]:
        return [GatheredOp(**fields) for fields in _core.executable_partitioning(self._handle)[1]]

    def least_free_bytes(self, device_index: int = 0) -> int | None:
        """What the device's memory limit, if it has one, leaves at the peak of a call."""
        return present(_core.executable_least_free_bytes(self._handle, device_index))

    def keep_alive(self, value: object) -> None:
        """Holds `value` until the executable is gone and its calls have ended."""
        _core.executable_keep_alive(self._handle, value)

    @property
    def profile_path(self) -> pathlib.Path | None:
        """The last profile that was saved with a run of it. Its `as_uri` gives a link."""
        try:
            return pathlib.Path(os.fsdecode(_core.executable_profile_path(self._handle)))
        except NotFoundError:
            return None

    def serialize(self) -> bytes:
        return _core.executable_serialize(self._handle)

    def save(self, path: Path) -> None:
        """Writes the file that `meshrun run`, `mr_executable_open` and `meshrun.load` read."""
        _core.executable_save(self._handle, encode_path(path))

    def specialize(self, *examples: Any) -> "Executable":
        """Binds symbolic shapes, from things with a shape and a dtype, as a call would."""
        options = {"argument_types": describe_types(examples)}
        return Executable(self.client, _core.specialize(self._handle, options))

    def check_loadable(self, client: Client) -> None:
        """Raises the reason why `client` could not load it, if there is one."""
        _core.can_load(client._handle, self._handle)

    def _find_target(self, index: int) -> Target:
        if not self.devices or self.compile_options["is_portable"]:
            return None
        sharding = self.argument_shardings[index] if len(self.devices) > 1 else None
        is_all_here = all(device.is_addressable for device in self.devices)
        if sharding and (len(sharding.device_ids) > 1 or not is_all_here):
            return sharding
        device = self.client.device(sharding.device_ids[0]) if sharding else self.devices[0]
        return device.memory(self.signature.arguments[index].memory_kind)

    def _find_brief_memory(self) -> Memory | None:
        signature = self.signature
        is_plain = (
            self.client.backend == "cpu"
            and not self.client.is_asynchronous
            and len(self.devices) == 1
            and not self.compile_options["is_portable"]
            and all(p.alias is None for p in signature.arguments)
            and all(p.memory_kind in ("", "device") for p in signature.results)
        )
        if not is_plain or not self.cost or self.cost.optimal_seconds > BRIEF_SECONDS:
            return None
        return None if UNBOUNDED_OPS.search(self.text or "") else self.devices[0].memory()

    def _bind(
        self,
        names: Sequence[str],
        convert: Callable[[int, Any], Any],
        leaves: Sequence[int],
        rebuild: Callable[[list[Array]], Any] | None,
        weak_results: Sequence[bool],
    ) -> _core.Binding:
        """`leaves` gives each argument's place among the leaves of a call."""
        targets = [self._find_target(index) for index in range(len(leaves))]
        rows = tuple(
            (
                target._handle if isinstance(target, Memory) else None,
                target._handle if isinstance(target, Sharding) else None,
                leaf,
            )
            for target, leaf in zip(targets, leaves, strict=True)
        )
        brief_memory = self._find_brief_memory()
        return _core.Binding(
            self._handle,
            self.client,
            rows,
            partial(adapt_argument, self.client, targets, names, convert),
            rebuild,
            bytes(weak_results),
            brief_memory._handle if brief_memory else None,
            self.client.is_asynchronous,
        )

    @cached_property
    def _binding(self) -> _core.Binding:
        arguments = self.signature.arguments
        return self._bind(
            [f"{i} ('{p.name}')" if p.name else str(i) for i, p in enumerate(arguments)],
            lambda index, value: convert_argument(arguments[index], value),
            range(len(arguments)),
            tuple,
            [False] * len(self.signature.results),
        )

    def _order(self, arguments: Sequence[Any], named: dict[str, Any]) -> tuple[Any, ...]:
        rest = self.signature.arguments[len(arguments) :]
        if unknown := named.keys() - {parameter.name for parameter in rest}:
            near = difflib.get_close_matches(min(unknown), [p.name for p in rest], n=1)
            hint = f"; did you mean '{near[0]}'?" if near else ""
            raise ArgumentError(f"{self.signature} has no further argument '{min(unknown)}'{hint}")
        for index, parameter in enumerate(rest, len(arguments)):
            if parameter.name not in named:
                raise ArgumentError(f"{self.signature} lacks argument {parameter.name or index}")
        if len(arguments) > len(self.signature.arguments):
            raise ArgumentError(f"{self.signature} got {len(arguments)} arguments")
        return (*arguments, *(named[parameter.name] for parameter in rest))

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        if named or len(arguments) != len(self.signature.arguments):
            arguments = self._order(arguments, named)
        results = self._binding.call(arguments, None)
        return results[0] if len(results) == 1 else results

    def execute(
        self, arguments: Sequence[Any], **options: Unpack[ExecuteOptions]
    ) -> tuple[Array, ...]:
        """A call with options, which always gives a tuple."""
        arguments = self._order(arguments, {})
        if (device := options.get("device")) and self.compile_options["is_portable"]:
            values = map(convert_argument, self.signature.arguments, arguments)
            arguments = tuple(device_put(v, device, copy=not isinstance(v, Array)) for v in values)
        results: tuple[Array, ...] = self._binding.call(arguments, encode_execute_options(options))
        return results

    def execute_into(
        self,
        arguments: Sequence[Any],
        out: Sequence[NDArray[Any]],
        **options: Unpack[ExecuteOptions],
    ) -> None:
        """Runs on one device, and writes the results into row-major NumPy arrays.

        It consumes no argument. To update a donated one in place, pass it as its result too.
        """
        results = self.signature.results
        if len(out) != len(results) or len(self.devices) != 1:
            raise ArgumentError(f"{self.signature} needs one device and an output for each result")
        for index, (parameter, target) in enumerate(zip(results, out, strict=True)):
            check_output(target, parameter.dtype, parameter.shape)
            if any(np.may_share_memory(target, other) for other in out[:index]):
                raise ArgumentError(f"output {index} overlaps another")
        device = options.get("device") or self.devices[0]
        outputs = [
            device_put(target, device.memory(parameter.memory_kind), copy=False)
            for parameter, target in zip(results, out, strict=True)
        ]
        inputs = []
        for parameter, value in zip(
            self.signature.arguments, self._order(arguments, {}), strict=True
        ):
            if parameter.alias is not None and value is out[parameter.alias]:
                inputs.append(outputs[parameter.alias])
                continue
            value = convert_argument(parameter, value)
            is_on_host = not isinstance(value, Array) or value._is_shareable
            overlaps = is_on_host and any(np.may_share_memory(value, target) for target in out)
            inputs.append(device_put(value, device.memory(parameter.memory_kind), copy=overlaps))
        encoded = encode_execute_options(options)
        _core.execute_into(self._handle, tuple(inputs), tuple(outputs), encoded)
        for array, target in zip(outputs, out, strict=True):
            if not np.may_share_memory(values := array.numpy(), target):
                target[...] = values

    def execute_per_device(
        self, arguments: Sequence[Sequence[Array]], **options: Unpack[ExecuteOptions]
    ) -> Execution:
        """Takes a list of arrays for each addressable device, which lie on that device."""
        count = len(self.signature.arguments)
        if any(len(arrays) != count for arrays in arguments):
            raise ArgumentError(f"{self.signature} needs {count} arrays for each device")
        flat = tuple(array for arrays in arguments for array in arrays)
        encoded = encode_execute_options(options)
        handle = _core.execute_per_device(self._handle, flat, len(arguments), encoded)
        return Execution(self.client, len(self.signature.results), handle)

    def __repr__(self) -> str:
        return f"<meshrun.Executable {self.signature}>"
