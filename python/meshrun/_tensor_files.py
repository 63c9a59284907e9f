"""Files of named tensors: .npy, .npz and safetensors."""

from collections.abc import Mapping
from typing import Any

from meshrun import _core
from meshrun._array import Array, device_put, resolve, to_dense
from meshrun._client import Device, Memory, Path
from meshrun._elements import element_of
from meshrun._program import encode_path


def load_tensors(
    source: Path | bytes, placement: Device | Memory | None = None, *, untyped: Any = None
) -> dict[str, Array]:
    """Reads a file, or its content.

    A large file is mapped and used in place, so do not overwrite it while the arrays live.

    NumPy's files give only the width of bfloat16 and the like. Such a tensor comes as unsigned
    integers, or as the dtype `untyped`.
    """
    client, memory = resolve(placement, 0, None)
    tensors = {}
    data = source if isinstance(source, bytes) else encode_path(source)
    for name, array, is_untyped in _core.tensors_read(
        client, memory._handle, data, data is not source
    ):
        is_retyped = is_untyped and untyped is not None
        tensors[name] = device_put(array.view(untyped), memory, copy=False) if is_retyped else array
    return tensors


def save_tensors(path: Path, tensors: Mapping[str, Any]) -> None:
    """The format goes by the ending: .npy, .safetensors, and otherwise .npz."""
    arrays = {name: to_dense(value) for name, value in tensors.items()}
    items = ((name, (element_of(a.dtype), a.shape), a) for name, a in arrays.items())
    _core.tensors_write(encode_path(path), tuple(items))
