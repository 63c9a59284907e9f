"""Does in Python with JAX what examples/run_saved does in C.

usage: run_export.py PROGRAM.jaxexport <ARGUMENTS >RESULTS
"""

import sys

import jax
import numpy as np

if __name__ == "__main__":
    with open(sys.argv[1], "rb") as file:
        exported = jax.export.deserialize(bytearray(file.read()))
    arguments = []
    for like in exported.in_avals:
        data = sys.stdin.buffer.read(like.size * like.dtype.itemsize)
        arguments.append(np.frombuffer(data, like.dtype).reshape(like.shape))
    for result in jax.tree.leaves(exported.call(*arguments)):
        sys.stdout.buffer.write(np.asarray(result).tobytes())
    sys.stdout.buffer.flush()
