"""Files as people really have them, and the messages for those that cannot serve."""

import json
import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest
from test_command import MESHRUN, identity, meshrun

STORED = Path(__file__).resolve().parents[1] / "stored/programs"
PIPELINED = STORED / "pipelined.mlir"
CONFIGURATION = json.loads((STORED / "pipeline.json").read_text())

NEGATE = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.negate %x : tensor<2xf32>
  return %0 : tensor<2xf32>
}
"""
LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("negate.mlir").write_text(NEGATE)
    np.save("x.npy", np.array([1, 2], np.float32))


@pytest.mark.parametrize(
    "text",
    [
        NEGATE.replace("\n", "\r\n"),
        "\ufeff// Negates.\r" + NEGATE.replace("\n", " // Why not?\r"),
        f"module @m {{\n{NEGATE.expandtabs()}}}\n\n\n",
        NEGATE.replace("@main", "@negate").rstrip(),
    ],
)
def test_text_in_any_style_runs_from_any_path(text):
    Path("my files").mkdir()
    Path("my files/a b.txt").write_bytes(text.encode())
    for program, stdin in (("my files/a b.txt", ""), ("-", text)):
        assert meshrun("run", program, "x.npy", stdin=stdin).stdout == "arr_0: f32[2] = [-1, -2]\n"


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(CONFIGURATION, separators=(",", ":"), sort_keys=True),
        "\ufeff" + json.dumps(CONFIGURATION, indent="\t").replace("\n", "\r\n"),
        json.dumps(CONFIGURATION).replace("[1]", "[1.0]"),
        "\n " + json.dumps(dict(reversed(CONFIGURATION.items()))),
    ],
)
def test_json_in_any_style_is_read(text):
    done = meshrun("run", PIPELINED, "[1,2,1,0]", "[1,2,3,4]", "--pipeline", "-", stdin=text)
    assert done.stdout == "arr_0: f32[4] = [2, 32, 10, 0]\n"


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ('// Two stages.\n{"auto": 2}', "no comments"),
        ('{"auto": 2,}', "comma"),
        (str({"auto": 2}), "double quotes"),
        ('{"auto": "2"}', "without quotes"),
    ],
)
def test_what_is_nearly_json_gets_the_cure(text, cure):
    assert cure in meshrun("inspect", PIPELINED, "--pipeline", "-", stdin=text, status=2).stderr


def calling(target):
    call = f"stablehlo.custom_call @{target}(%x) : (tensor<2xf32>) -> tensor<2xf32>"
    return NEGATE.replace("stablehlo.negate %x : tensor<2xf32>", call)


@pytest.mark.parametrize(
    ("text", "cause", "cure"),
    [
        ("// Dumped.\nHloModule jit_f\n", "HLO text", "jax.export"),
        (LFS_POINTER, "Git LFS pointer", "git lfs pull"),
        (f"```mlir\n{NEGATE}```\n", "Markdown", "remove"),
        (f"/* Negates. */\n{NEGATE}", "comments", "//"),
        (calling("cusolver_syevd_ffi"), "GPU", "platforms=['cpu']"),
        (
            NEGATE.replace("(%x", '(%p: tensor<i32> {jax.global_constant = "_platform_index"}, %x'),
            "several platforms",
            "serialize()",
        ),
    ],
)
def test_other_programs_get_the_cause_and_the_cure(text, cause, cure):
    message = meshrun("run", "-", "x.npy", stdin=text, status=2).stderr
    assert cause in message and cure in message


@pytest.mark.parametrize(
    ("write", "cause", "cure"),
    [
        (lambda file: np.save(file, np.zeros(2)), "got f64[2]", "astype('float32')"),
        (lambda file: np.save(file, np.zeros(2, int)), "got i64[2]", "change the array's type"),
        (lambda file: np.save(file, np.array([{}])), "pickled", "numpy.savez"),
        (lambda file: pickle.dump(np.zeros(2), file), "pickle", "numpy.save"),
        (lambda file: pickle.dump(np.zeros(2), file, protocol=0), "pickle", "numpy.save"),
        (lambda file: file.write(LFS_POINTER.encode()), "Git LFS pointer", "git lfs pull"),
    ],
)
def test_other_inputs_get_the_cause_and_the_cure(write, cause, cure):
    with open("input", "wb") as file:
        write(file)
    message = meshrun("run", "negate.mlir", "input", status=2).stderr
    assert cause in message and cure in message


def test_standard_input_serves_one_file():
    assert "only one file" in meshrun("run", "-", "x=-", stdin=NEGATE, status=2).stderr


@pytest.mark.parametrize(
    ("change", "meant"),
    [
        ({"schedule": "1f1bb"}, "1F1B"),
        ({"schedule": "ZeroBubleV"}, "ZeroBubbleV"),
        ({"shcedule": "GPipe"}, "schedule"),
        ({"options": {"infer_transfer": True}}, "infer_transfers"),
    ],
)
def test_a_slip_in_a_configuration_gets_a_suggestion(change, meant):
    text = json.dumps(CONFIGURATION | change)
    done = meshrun("inspect", PIPELINED, "--pipeline", "-", stdin=text, status=2)
    assert f"did you mean '{meant}'?" in done.stderr


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        ("rnu negate.mlir", "run"),
        ("run negate.mlir --thraeds 1", "--threads"),
        ("run negate.mlir --backend CPU", "cpu"),
        ("opt negate.mlir --passes inline,simplfy", "simplify"),
        ("compile negate.mlir -o a.mrx --target x86_64-linux-gnu --cpu x86-64v3", "x86-64-v3"),
    ],
)
def test_a_slip_on_the_command_line_gets_a_suggestion(words, meant):
    assert f"did you mean '{meant}'?" in meshrun(*words.split(), status=2).stderr


@pytest.mark.parametrize(
    "words", ["run big.mlir ones", "run big.mlir ones -o -", "opt big.mlir", "inspect big.mlir"]
)
def test_a_closed_pipe_or_a_full_disk_is_an_error(words):
    Path("big.mlir").write_text(identity("9000xf32"))
    reader, writer = os.pipe()
    os.close(reader)
    for output, cause in ((writer, "Broken pipe"), ("/dev/full", "No space left")):
        with open(output, "wb") as stdout:
            command = [MESHRUN, *words.split()]
            done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True)
        assert done.returncode == 1
        assert cause in done.stderr
