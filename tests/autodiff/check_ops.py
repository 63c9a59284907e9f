"""The derivative of each kind of op, against JAX's."""

import pytest
from cases import CASES
from oracle import compare_with_jax


@pytest.mark.parametrize("name", CASES)
def test_both_modes_match_jax(name):
    compare_with_jax(*CASES[name])
