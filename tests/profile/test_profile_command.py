"""`--profile` and `meshrun profile`."""

import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest

import meshrun

HOSTILE = "</script><img src=x onerror=alert(1)><!-- \"'&amp;\\ @PROFILE@ \u2028\x1b[2J"
SQUARE = """
func.func @main(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0]
      : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32> loc("SCOPE"("FILE":7:1))
  return %0 : tensor<64x64xf32>
}"""
SHARDED_SUM = """
module attributes {mhlo.num_partitions = 2 : i32} {
  sdy.mesh @mesh = <["x"=2]>
  func.func @main(%x: tensor<512xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"x"}]>})
      -> tensor<f32> {
    %0 = stablehlo.dot_general %x, %x, contracting_dims = [0] x [0]
        : (tensor<512xf32>, tensor<512xf32>) -> tensor<f32>
    return %0 : tensor<f32>
  }
}"""
CLOCK_AHEAD = """
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *now) {
  int result = syscall(SYS_clock_gettime, clock, now);
  if (clock == CLOCK_REALTIME) now->tv_sec += 100;
  return result;
}"""


@pytest.fixture
def run(tmp_path):
    def run(*arguments, status=0):
        command = [os.environ["MESHRUN"], *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    (tmp_path / "square.mlir").write_text(SQUARE)
    return run


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.data = [], None
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        if self.tags and self.tags[-1][1].get("id") == "data" and not self.data:
            self.data = json.loads(text)


def test_the_name_chooses_the_format(run, tmp_path):
    for name in ("a.json", "a.xplane.pb", "logs"):
        done = run("run", "square.mlir", "ones", "--profile", name)
        assert f"the profile is in {tmp_path / name}" in done.stderr
    names = {e["name"] for e in json.loads((tmp_path / "a.json").read_text())["traceEvents"]}
    assert {"compile main", "lower_products", "main", "dot_general", "download"} <= names
    (logged,) = tmp_path.glob("logs/plugins/profile/*/*.xplane.pb")
    for path in ("a.xplane.pb", logged):
        assert "FILE:7" in run("profile", path).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run missing.mlir --profile a.txt", "a.txt: a profile is saved as .html"),
        ("run square.mlir ones --profile a.json --host-trace 2", "off, brief or full"),
        ("run square.mlir ones --device-trace off", "need --profile"),
        ("profile square.mlir", "square.mlir: this is not a whole XSpace"),
    ],
)
def test_bad_usage(run, arguments, message):
    assert message in run(*arguments.split(), status=2).stderr


def test_names_from_a_program_stay_text(run, tmp_path):
    escaped = "".join(f"\\{byte:02X}" for byte in HOSTILE.encode() + b"\xff")
    program = SQUARE.replace("SCOPE", escaped).replace("FILE", escaped)
    (tmp_path / "<b>.mlir").write_text(program)
    run("run", "<b>.mlir", "ones", "--profile", "hostile.xplane.pb")
    assert "\x1b" not in run("profile", "hostile.xplane.pb", "-o", "hostile.html").stdout
    run("run", "square.mlir", "ones", "--profile", "plain.html")
    hostile, plain = Page(tmp_path / "hostile.html"), Page(tmp_path / "plain.html")
    assert hostile.tags == plain.tags
    assert ["dot_general", f"{HOSTILE}?:7", f"{HOSTILE}?"] in [
        label[2:5] for label in hostile.data["labels"]
    ]
    assert hostile.data["planes"][1][1]["peak_teraflops_per_second"] > 0

    # The script has no way to make markup of a text, and the page fetches nothing.
    text = (tmp_path / "plain.html").read_text()
    assert not re.search(r"innerHTML|outerHTML|insertAdjacent|document\.write|eval\(|https?:", text)
    assert not any({"src", "href"} & attributes.keys() for _, attributes in plain.tags)
    assert "/* include" not in text


def test_a_saved_executable_has_its_kernels_on_the_runtime_alone(run, build, tmp_path):
    run("compile", "square.mlir", "-o", "square.mrx")
    source = """
#include <meshrun/meshrun.h>
int main(void) {
  static float x[64 * 64], y[64 * 64];
  mr_client *client;
  mr_executable *square;
  mr_profile *profile;
  return mr_client_create(NULL, &client) || mr_executable_open(client, "square.mrx", NULL, &square)
      || mr_profile_start(NULL, &profile)
      || mr_execute_on_host(square, (const void *[]){x}, (void *[]){y})
      || mr_profile_stop(profile) || mr_profile_save(profile, "a.pb", NULL);
}"""
    flags = [f"-I{meshrun.include_directory()}", f"-L{build}", f"-Wl,-rpath,{build}"]
    compiler = ["cc", "-x", "c", "-", *flags, "-lmeshrun_rt", "-o", tmp_path / "host"]
    subprocess.run(compiler, input=source, text=True, check=True)
    subprocess.run([tmp_path / "host"], cwd=tmp_path, check=True)
    lines = {line.source: line for line in meshrun.load_profile(tmp_path / "a.pb").lines}
    assert (lines["FILE:7"].count, lines["FILE:7"].flops) == (1, 2 * 64**3)


def test_a_pipeline_has_its_fragments_and_transfers(run, tmp_path):
    folder = os.path.abspath("examples/pipeline")
    flags = ["--pipeline", f"{folder}/pipeline.json", "--seconds", "0.001", "--profile", "a.pb"]
    run("bench", f"{folder}/train_step.jaxexport", *flags, "--device-trace", "brief")
    events = meshrun.load_profile(tmp_path / "a.pb").events
    for device, stage in enumerate(["front", "back"]):
        own = [event for event in events if event.place == f"/device:CUSTOM:cpu:{device}"]
        assert any(stage in event.name for event in own if event.category == "fragment")
        assert {"send", "receive"} <= {event.name for event in own if event.bytes}
    assert not any(event.category == "kernel" for event in events)


def test_perf_gets_the_names_of_generated_code(tmp_path):
    (tmp_path / "a.mlir").write_text(
        "func.func @main(%x: tensor<4096xf32>) -> tensor<4096xf32> {"
        "%0 = stablehlo.sine %x : tensor<4096xf32> return %0 : tensor<4096xf32> }"
    )
    command = [os.environ["MESHRUN"], "run", tmp_path / "a.mlir", "ones"]
    process = subprocess.Popen(command, env=os.environ | {"MESHRUN_PERF_MAP": "1"})
    assert process.wait() == 0
    names = np.loadtxt(path := f"/tmp/perf-{process.pid}.map", str)[:, 2]
    os.remove(path)
    assert "meshrun_main" in names and any("sine" in name for name in names)


@pytest.mark.skipif(not shutil.which("mpirun.mpich"), reason="MPICH is not installed")
def test_ranks_are_merged_on_one_clock_though_theirs_differ(tmp_path):
    (tmp_path / "sum.mlir").write_text(SHARDED_SUM)
    shim = tmp_path / "ahead.so"
    compiler = ["cc", "-x", "c", "-", "-shared", "-fPIC", "-o", shim]
    subprocess.run(compiler, input=CLOCK_AHEAD, text=True, check=True)
    rank = [os.environ["MESHRUN"], "run", "sum.mlir", "ones", "--profile", "a.pb"]
    job = ["mpirun.mpich", "-n", "1", *rank, ":", "-n", "1", "env", f"LD_PRELOAD={shim}", *rank]
    done = subprocess.run(job, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("the profile is in") == 1
    events = meshrun.load_profile(tmp_path / "a.pb").events
    sums = sorted((e for e in events if e.category == "collective"), key=lambda e: e.place)
    assert [e.place for e in sums] == [f"/device:CUSTOM:cpu:{i} [rank {i}]" for i in range(2)]
    # Neither can end before the other has begun. The slack is for the meetings on a loaded machine.
    assert max(e.start for e in sums) < min(e.start + e.duration for e in sums) + 50_000_000
