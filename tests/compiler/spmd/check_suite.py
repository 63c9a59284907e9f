"""The sharded cases of the speed suite, on four devices."""

import json

import pytest
from test_sharded_programs import assert_matches_across_ranks, eight_devices  # noqa: F401

from bench.cases import MESHRUN, call, check_results, run_case
from bench.sharded_cases import SHARDED_CASES, count_xla_bytes, export_sharded


@pytest.mark.parametrize("name", SHARDED_CASES)
def test_the_suite_matches_one_device_and_moves_no_more_than_xla(tmp_path, name):
    case = export_sharded(name, 4, tmp_path)
    check_results(case, run_case(case))
    assert_matches_across_ranks(case)
    report = json.loads(call(MESHRUN, "inspect", case.program.with_suffix(".mrx"), "--json"))
    moved = sum(collective["bytes"] for collective in report["collectives"])
    assert 0 < moved <= 1.1 * count_xla_bytes(case)
