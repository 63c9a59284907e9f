"""`meshrun grad` against jax.grad on the speed suite, whose large cases `make bench` checks."""

import pytest

from bench.cases import check_results, run_case
from bench.gradients import LARGE, NAMES, export_gradients


@pytest.mark.parametrize("name", [name for name in NAMES if name not in LARGE])
def test_the_gradient_matches_jax(name, tmp_path):
    ours, _ = export_gradients(name, tmp_path)
    check_results(ours, run_case(ours))
