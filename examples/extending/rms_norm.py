"""Runs one FFI library under JAX and under meshrun.

c++ -std=c++17 -O2 -shared -fPIC rms_norm.cc -o librms_norm.so \
  -isystem "$(python -c 'import jax; print(jax.ffi.include_dir())')"
python rms_norm.py ./librms_norm.so
"""

import ctypes
import sys

import jax
import numpy as np

import meshrun


def rms_norm(x: jax.Array) -> jax.Array:
    call = jax.ffi.ffi_call("rms_norm", jax.ShapeDtypeStruct(x.shape, x.dtype))
    return call(x, epsilon=np.float32(1e-5))


def main(library: str) -> None:
    x = np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4)
    meshrun.load_library(library)
    ours = meshrun.jit(rms_norm)(x)

    jax.ffi.register_ffi_target("rms_norm", jax.ffi.pycapsule(ctypes.CDLL(library).RmsNorm))
    np.testing.assert_array_equal(ours, jax.jit(rms_norm)(x))
    print(f"the same in JAX and in meshrun:\n{ours}")


if __name__ == "__main__":
    main(sys.argv[1])
