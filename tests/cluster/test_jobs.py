"""The command, C programs and Python programs under mpirun."""

import ctypes
import json
import os
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.cluster.launching import MESHRUN, PROGRAMS, finish, mpirun, needs_mpi, script, start

pytestmark = needs_mpi

CORPUS = Path(os.environ.get("MESHRUN_CORPUS", "../shared")) / "pipelines"
CASES = [case for case in sorted(CORPUS.glob("*_*")) if not case.name.startswith("reject_")]
EXAMPLE = Path("examples/pipeline")
SUM = PROGRAMS / "sum.mlir"
PLAIN = "examples/first_program/fit_line.jaxexport", "[0,1,2,3]", "[1,3,5,7]"


def alone(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.skipif(not CASES, reason=f"there are no cases in {CORPUS}")
@pytest.mark.parametrize("count", [2, 4])
def test_every_pipeline_case_gives_the_results_of_one_process(count):
    lines = mpirun(count, *script("pipeline_cases.py", *CASES)).stdout.splitlines()
    assert sorted(lines) == sorted(f"{case.name} agrees" for case in CASES)


def test_the_api(tmp_path):
    assert mpirun(3, *script("joint_calls.py", tmp_path)).stdout.count("is done") == 3


@pytest.mark.parametrize("count", [2, 4], ids=["fewer ranks than devices", "more"])
def test_rank_0_alone_prints_the_results(count):
    output = mpirun(count, MESHRUN, "run", SUM, "ones", "2").stdout
    assert output == "arr_0: f32[4] = [36, 36, 36, 36]\n"


def test_what_needs_one_process_runs_once():
    assert mpirun(2, MESHRUN, "run", *PLAIN).stdout == alone(MESHRUN, "run", *PLAIN)
    assert mpirun(2, MESHRUN, "inspect", SUM).stdout == alone(MESHRUN, "inspect", SUM)


def test_a_rank_reads_only_its_own_shards(tmp_path):
    size = 96 << 20
    kind = f"tensor<{size}xi8>"
    (tmp_path / "count.mlir").write_text(f"""
    module attributes {{mhlo.num_partitions = 4 : i32}} {{
      sdy.mesh @mesh = <["x"=4]>
      func.func @main(%x: {kind} {{sdy.sharding = #sdy.sharding<@mesh, [{{"x"}}]>}})
          -> tensor<i8> {{
        %zero = stablehlo.constant dense<0> : tensor<i8>
        %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
            : ({kind}, tensor<i8>) -> tensor<i8>
        return %sum : tensor<i8>
      }}
    }}""")
    header = json.dumps({"arr_0": {"dtype": "I8", "shape": [size], "data_offsets": [0, size]}})
    with open(tmp_path / "x.safetensors", "wb") as file:
        file.write(len(header).to_bytes(8, "little") + header.encode())
        file.seek(size - 1, os.SEEK_CUR)
        file.write(b"\7")
    alone(MESHRUN, "compile", tmp_path / "count.mlir", "-o", tmp_path / "count.mrx")
    command = MESHRUN, "run", tmp_path / "count.mrx", tmp_path / "x.safetensors"
    done = mpirun(4, "/usr/bin/time", "-a", "-o", tmp_path / "peaks", "-f", "%M", *command)
    assert done.stdout == "arr_0: i8[] = 7\n"
    # A quarter is mapped and a quarter is on the device, beside the process itself.
    assert max(map(int, (tmp_path / "peaks").read_text().split())) * 1024 < size


def test_bench_keeps_the_ranks_in_step():
    flags = "--pipeline", EXAMPLE / "pipeline.json", "--seconds", "0.05", "--json"
    done = mpirun(2, MESHRUN, "bench", EXAMPLE / "train_step.jaxexport", *flags)
    assert json.loads(done.stdout)["calls"] >= 3


def test_bad_input_on_one_rank_is_told_once():
    good, bad = (["-n", 1, MESHRUN, "run", SUM, word, 1] for word in ("ones", "absent.npy"))
    done = finish(start(*good, ":", *bad))
    assert done.returncode == 2
    assert done.stderr.startswith("meshrun: rank 1: absent.npy: cannot open")
    assert done.stderr.count("\n") == 1


def test_a_time_out_on_one_rank_ends_the_job():
    endless = "-n", 1, MESHRUN, "run", SUM, "ones", 2**31 - 1
    done = finish(start(*endless, ":", *endless, "--timeout", 0.2))
    assert done.returncode != 0
    assert "rank 1 failed: " in done.stderr
    assert "past its deadline" in done.stderr


def test_ranks_that_loop_differently_do_not_hang():
    short, long = (["-n", 1, MESHRUN, "run", SUM, "ones", count] for count in (2, 3))
    done = finish(start(*short, ":", *long, MESHRUN_HEARTBEAT_SECONDS="0.15"))
    assert done.returncode != 0
    assert "rank 1 waits for rank 0, which has ended its program" in done.stderr


def test_another_librarys_launcher_is_refused():
    variables = os.environ | {"OMPI_COMM_WORLD_SIZE": "2"}
    done = subprocess.run([MESHRUN, "devices"], env=variables, capture_output=True, text=True)
    assert done.returncode == 2
    assert "Open MPI's mpirun started 2 processes, but MPICH sees each" in done.stderr
    subprocess.run([MESHRUN, "devices"], env=variables | {"MESHRUN_MPI": "off"}, check=True)


def test_the_pipeline_example_runs_unchanged(build):
    files = [EXAMPLE / name for name in ("train_step.jaxexport", "pipeline.json", "gettysburg.txt")]
    command = build / "examples/pipeline", *files, "20"
    lines = mpirun(2, *command).stdout.splitlines()
    assert sorted(lines) == sorted(2 * alone(*command).splitlines())


def test_a_c_application_hands_over_its_communicator(build):
    application = build / "tests/mpi_application"
    assert mpirun(4, application, SUM).stdout == "108\n"
    refusal = finish(start("-n", 2, application, SUM, "without threads"))
    assert refusal.returncode != 0
    assert "MPI_THREAD_MULTIPLE" in refusal.stderr


@pytest.mark.skipif(not find_spec("mpi4py"), reason="there is no mpi4py")
def test_a_python_application_hands_over_its_communicator(tmp_path):
    # The wheel of mpi4py asks for MPICH by a name that Debian does not give it.
    ctypes.CDLL("libmpich.so.12")
    maps = Path("/proc/self/maps").read_text().split()
    (tmp_path / "libmpi.so.12").symlink_to(next(word for word in maps if "libmpich.so" in word))
    done = mpirun(4, *script("own_communicator.py"), LD_LIBRARY_PATH=str(tmp_path))
    assert done.stdout == "[0, 36.0, 36.0, 36.0]\n"
