"""Products and convolutions cost as many FLOPs here as XLA says they do."""

import functools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from command import meshrun
from jax import lax


def einsum(formula):
    return functools.partial(jnp.einsum, formula)


def convolution(strides=(1, 1), padding="SAME", **options):
    return lambda x, w: lax.conv_general_dilated(x, w, strides, padding, **options)


IMAGES = (4, 6, 9, 11)
FILTERS = (8, 6, 3, 2)
CASES = {
    "vectors": (jnp.dot, (7,), (7,)),
    "matrices": (jnp.dot, (5, 7), (7, 3)),
    "empty": (jnp.dot, (5, 0), (0, 3)),
    "outer": (lambda a, b: lax.dot_general(a, b, (((), ()), ((), ()))), (5,), (3, 2)),
    "batched": (einsum("bij,bjk->bik"), (4, 5, 7), (4, 7, 3)),
    "two contractions": (einsum("ijk,jkl->il"), (4, 5, 7), (5, 7, 3)),
    "valid": (convolution(padding="VALID"), IMAGES, FILTERS),
    "same": (convolution(), IMAGES, FILTERS),
    "strided": (convolution((2, 3)), IMAGES, FILTERS),
    "cropped": (convolution(padding=[(-1, 4), (2, -3)]), IMAGES, FILTERS),
    "dilated": (convolution(rhs_dilation=(2, 3)), IMAGES, FILTERS),
    "transposed": (convolution(padding=[(2, 1), (1, 1)], lhs_dilation=(2, 3)), IMAGES, FILTERS),
    "feature groups": (convolution(feature_group_count=2), IMAGES, (8, 3, 3, 2)),
    "depthwise": (convolution(feature_group_count=6), IMAGES, (6, 1, 3, 3)),
    "batch groups": (convolution(batch_group_count=2), IMAGES, FILTERS),
    "channels last": (
        convolution(dimension_numbers=("NHWC", "HWIO", "NHWC")),
        (2, 8, 8, 3),
        (3, 3, 3, 5),
    ),
    "one axis": (convolution((2,)), (2, 3, 17), (4, 3, 5)),
    "three axes": (convolution((1, 2, 1)), (2, 3, 5, 6, 7), (4, 3, 2, 3, 3)),
}


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("name", CASES)
def test_flops_equal_those_of_xla(name, dtype, tmp_path):
    function, *shapes = CASES[name]
    lowered = jax.jit(function).lower(*(jax.ShapeDtypeStruct(shape, dtype) for shape in shapes))
    (tmp_path / "program.mlir").write_text(lowered.as_text())
    facts = json.loads(meshrun("inspect", tmp_path / "program.mlir", "--json"))
    assert facts["cost"]["flops"] == lowered.cost_analysis().get("flops", 0)
