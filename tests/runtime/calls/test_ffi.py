"""Libraries built against jaxlib's headers, in Python, in the command and under the plugin."""

import ctypes
import gc
import os
import runpy
import subprocess
from pathlib import Path

import jax
import numpy as np
import pytest

import meshrun

X = np.linspace(0, 1, 6, dtype=np.float32).reshape(2, 3)
SCALAR = jax.ShapeDtypeStruct((), np.float32)
EXAMPLES = Path("examples/extending")


def compile_library(source, path):
    flags = ["-std=c++17", "-w", "-shared", "-fPIC", "-isystem", jax.ffi.include_dir()]
    return subprocess.Popen(["g++", *flags, source, "-o", path])


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """The first only exports a symbol. The second has that symbol too, and registers others."""
    folder = tmp_path_factory.mktemp("ffi")
    paths = folder / "librms_norm.so", folder / "libhandlers.so"
    sources = EXAMPLES / "rms_norm.cc", Path(__file__).with_name("handlers.cc")
    builds = [compile_library(*pair) for pair in zip(sources, paths, strict=True)]
    assert [build.wait() for build in builds] == [0, 0]
    meshrun.load_library(paths[1])
    return paths


@pytest.fixture(params=["cpu", "pjrt:cpu"])
def client(request, libraries):
    return meshrun.Client(request.param)


def normalize(x, target="rms_norm"):
    return jax.ffi.ffi_call(target, jax.typeof(x))(x, epsilon=np.float32(1e-5))


def normalized(x):
    return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + np.float32(1e-5))


def reverse(x, **options):
    call = jax.ffi.ffi_call("self.reverse", jax.typeof(x), input_output_aliases={0: 0}, **options)
    return call(x)


def count(target):
    return lambda: jax.ffi.ffi_call(target, SCALAR, has_side_effect=True)(start=np.float32(5))


def test_the_example_gives_the_same_in_jax_and_here(libraries, capsys):
    runpy.run_path(str(EXAMPLES / "rms_norm.py"))["main"](str(libraries[0]))
    assert "the same" in capsys.readouterr().out


def test_attributes_of_each_kind(client):
    def read():
        call = jax.ffi.ffi_call("self.attributes", jax.ShapeDtypeStruct((7,), np.float32))
        numbers = {"flag": True, "byte": np.uint8(200), "long": -7, "real": np.float64(0.5)}
        return call(**numbers, text="abc", list=np.int32([1, 9]), nested={"inner": np.float32(2)})

    assert meshrun.jit(read, client=client)().tolist() == [1, 200, -7, 0.5, 3, 9, 2]


def test_layouts_aliases_scratch_and_futures(client):
    def function(x):
        return reverse(x), reverse(x, input_layouts=[(1, 0)], output_layouts=(1, 0)), x + 1

    by_rows, by_columns, kept = meshrun.jit(function, client=client)(X)
    np.testing.assert_array_equal(by_rows, X[::-1, ::-1])
    np.testing.assert_array_equal(by_columns, X[::-1, ::-1])
    np.testing.assert_array_equal(kept, X + 1)


def test_a_layout_decides_what_the_handler_sees_as_rows(libraries):
    def function(x):
        call = jax.ffi.ffi_call("seen", jax.typeof(x), input_layouts=[(2, 0, 1)])
        return call(x, epsilon=np.float32(1e-5))

    capsule = jax.ffi.pycapsule(ctypes.CDLL(libraries[0]).RmsNorm)
    jax.ffi.register_ffi_target("seen", capsule)  # meshrun takes it from there.
    x = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    np.testing.assert_array_equal(meshrun.jit(function)(x), jax.jit(function)(x))


def test_errors_have_their_code_and_line_and_spare_the_client(client):
    jitted = meshrun.jit(reverse, client=client)
    with pytest.raises(meshrun.OutOfRangeError, match=r"test_ffi.py:\d+.*starts below zero"):
        jitted(X - 1).block_until_ready()
    with pytest.raises(meshrun.InvalidArgumentError, match=r"(?s)test_ffi.py:\d+.*buffer dtype"):
        meshrun.jit(normalize, client=client)(np.int32([1])).block_until_ready()
    np.testing.assert_array_equal(jitted(X), X[::-1, ::-1])


def test_a_legacy_function_fails_through_its_status(client):
    def function(x):
        return jax.ffi.ffi_call("legacy_failure", SCALAR, custom_call_api_version=2)(x)

    with pytest.raises(meshrun.InternalError, match=r"@legacy_failure: out of luck$"):
        meshrun.jit(function, client=client)(X).block_until_ready()


def test_a_state_lasts_as_long_as_its_executable(libraries):
    live = ctypes.c_int.in_dll(ctypes.CDLL(libraries[1]), "live_counters")
    counter = meshrun.jit(count("self.count"))
    assert [counter().item() for _ in range(3)] == [5, 6, 7]
    assert live.value == 1
    del counter
    gc.collect()
    assert live.value == 0


def test_a_target_of_the_plugins_platform_is_passed_to_it(libraries, build):
    client = meshrun.Client(f"pjrt:{build}/libmeshrun_pjrt.so")
    counter = meshrun.jit(count("self.passed"), client=client)
    assert [counter().item() for _ in range(2)] == [5, 6]
    with pytest.raises(meshrun.NotFoundError, match=r"@self.passed, at .*test_ffi.py:\d+"):
        meshrun.jit(count("self.passed"))()


def test_a_capsule(libraries):
    meshrun.register_custom_call("given", jax.ffi.pycapsule(ctypes.CDLL(libraries[0]).RmsNorm))
    np.testing.assert_allclose(meshrun.jit(lambda x: normalize(x, "given"))(X), normalized(X), 1e-6)
    with pytest.raises(TypeError, match="register_callback takes Python functions"):
        meshrun.register_custom_call("given", print)


def test_the_command(libraries, tmp_path, monkeypatch):
    def run(*arguments):
        environment = os.environ | {"MESHRUN_CACHE": str(tmp_path / "cache")}
        command = [os.environ["MESHRUN"], *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, env=environment)

    checks = [jax.export.DisabledSafetyCheck.custom_call(name) for name in ("norm", "self.reverse")]
    function = jax.jit(lambda x: reverse(normalize(x, "norm")))
    monkeypatch.chdir(tmp_path)
    Path("f.bin").write_bytes(jax.export.export(function, disabled_checks=checks)(X).serialize())
    np.save("x.npy", X)
    np.savez("y.npz", normalized(X)[::-1, ::-1])
    load = "--load", f"{libraries[0]}:norm=RmsNorm", "--load", libraries[1]
    assert run("compile", "f.bin", "-o", "f.mrx", *load).returncode == 0
    for program in "f.bin", "f.mrx":
        assert run("run", program, "x.npy", "--expect", "y.npz", *load).returncode == 0
        refused = run("run", program, "x.npy", *load[:2])
        assert refused.returncode == 2
        assert "@self.reverse, at " in refused.stderr
    assert "has no symbol Norm" in run("run", "f.mrx", "--load", f"{libraries[0]}:a=Norm").stderr
    assert "cannot load the library x.npy" in run("run", "f.mrx", "--load", "x.npy").stderr


def test_jax_ffi_under_the_plugin(libraries, run_under_plugin):
    script = f"""
import ctypes, jax, numpy as np
capsule = jax.ffi.pycapsule(ctypes.CDLL("{libraries[0]}").RmsNorm)
for name in "before_the_start", "after_it":
    jax.ffi.register_ffi_target(name, capsule)
    y = jax.ffi.ffi_call(name, jax.ShapeDtypeStruct((2,), "float32"))(
        np.float32([3, -3]), epsilon=np.float32(0))
    print(y, y.device.platform)
"""
    assert run_under_plugin("-c", script).stdout == "[ 1. -1.] meshrun\n" * 2
