"""Messages over 2 GiB. It takes 9 GB of memory, and so is part of `make conformance`."""

import os

import pytest

from tests.cluster.launching import mpirun, needs_mpi, script

MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


@needs_mpi
@pytest.mark.skipif(MEMORY < 15e9, reason="the machine has less than 15 GB of memory")
def test_messages_over_2_gib():
    assert mpirun(2, *script("large_messages.py")).stdout == "done\n" * 2
