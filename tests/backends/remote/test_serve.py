"""`meshrun serve` and its clients as real processes, some of which are killed or frozen."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest

import meshrun

MESHRUN = os.environ["MESHRUN"]
PATIENCE = 120

DOUBLE = """
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = stablehlo.add %x, %x : tensor<?xf32>
  return %0 : tensor<?xf32>
}
"""

SHARDED_SUM = """
module attributes {mhlo.num_partitions = 4 : i32} {
  sdy.mesh @mesh = <["x"=4]>
  func.func @main(%x: tensor<8xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"x"}]>})
      -> tensor<f32> {
    %0 = stablehlo.constant dense<0.0> : tensor<f32>
    %1 = stablehlo.reduce(%x init: %0) applies stablehlo.add across dimensions = [0]
        : (tensor<8xf32>, tensor<f32>) -> tensor<f32>
    return %1 : tensor<f32>
  }
}
"""

TWO_STAGES = """
func.func @main(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = stablehlo.dot %x, %x : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %1 = stablehlo.dot %0, %0 : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  return %1 : tensor<8x8xf32>
}
"""

ENDLESS = """
func.func @main(%start: tensor<i32>) -> tensor<i32> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %0 = stablehlo.while(%i = %start) : tensor<i32>
  cond {
    %1 = stablehlo.compare NE, %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %1 : tensor<i1>
  } do {
    %1 = stablehlo.add %i, %i : tensor<i32>
    stablehlo.return %1 : tensor<i32>
  }
  return %0 : tensor<i32>
}
"""


@pytest.fixture(autouse=True)
def no_inherited_access(monkeypatch):
    monkeypatch.delenv("MESHRUN_TOKEN", raising=False)
    monkeypatch.delenv("MESHRUN_CERTIFICATE", raising=False)


@contextmanager
def started(*command):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def serving(*flags):
    """Gives the process, and the name of its back end."""
    with started(MESHRUN, "serve", "--json", *flags) as process:
        facts = json.loads(process.stdout.readline())
        yield process, f"remote:{facts['address']},token={facts['token']}"


def command(*arguments, status=0):
    done = subprocess.run([MESHRUN, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def run(folder, text, argument, *flags):
    (folder / "program.mlir").write_text(text)
    np.save(folder / "x.npy", argument)
    command("run", folder / "program.mlir", folder / "x.npy", "-o", folder / "out.npz", *flags)
    with np.load(folder / "out.npz") as results:
        return results["arr_0"]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.parametrize("flags", [(), ("--backend", "pjrt:cpu", "--devices", 4)])
def test_every_kind_of_program_runs_on_a_server(tmp_path, build, flags):
    if flags and not (build / "libmeshrun_pjrt.so").exists():
        pytest.skip("the PJRT back end was not built")
    x = np.arange(8, dtype=np.float32)
    square = np.eye(8, dtype=np.float32) + np.eye(8, k=1, dtype=np.float32)
    with serving(*flags) as (process, backend):
        remote = ("--backend", backend)
        np.testing.assert_array_equal(run(tmp_path, DOUBLE, x, *remote), 2 * x)
        assert run(tmp_path, SHARDED_SUM, x, *remote) == 28
        result = run(tmp_path, TWO_STAGES, square, "--pipeline", "auto:2", *remote)
        np.testing.assert_array_equal(result, np.linalg.matrix_power(square, 4))
        report = command("bench", tmp_path / "program.mlir", "--json", "--seconds", 0.01, *remote)
        assert json.loads(report)["median_us"] > 0
        devices = json.loads(command("devices", "--json", "--devices", 3, *remote))["devices"]
        assert len(devices) == 3
        process.terminate()
        assert process.wait(PATIENCE) == 0


def test_checks_and_saved_executables_run_on_a_server(tmp_path):
    case = tmp_path / "case.mlir"
    case.write_text("""
        func.func @main() {
          %0 = stablehlo.iota dim = 0 : tensor<2xi32>
          check.expect_eq_const %0, dense<[0, 1]> : tensor<2xi32>
          return
        }""")
    (tmp_path / "sum.mlir").write_text(SHARDED_SUM)
    command("compile", tmp_path / "sum.mlir", "-o", tmp_path / "sum.mrx")
    with serving() as (_, backend):
        assert "1 passed, 0 failed" in command("check", case, "--backend", backend)
        assert "36" in command("run", tmp_path / "sum.mrx", [*range(1, 9)], "--backend", backend)
        assert "token is wrong" in command("devices", "--backend", backend + "x", status=2)


def test_a_certificate_file_must_be_trusted_and_name_the_host(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run(["openssl", *request.split(), *files], check=True, capture_output=True)
    flags = ("--listen", "tls+tcp://127.0.0.1:0", "--certificate", certificate, "--key", key)
    with serving(*flags) as (_, backend):
        named = backend.replace("127.0.0.1", "localhost")
        assert "cpu" in command("devices", "--backend", f"{named},certificate={certificate}")
        for refused in (named, f"{backend},certificate={certificate}"):
            assert "TLS failed" in command("devices", "--backend", refused, status=2)


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:0", "tls+tcp://127.0.0.1:0"])
def test_bytes_that_are_no_frame_close_only_their_connection(address):
    with meshrun.Server(address, log_levels="off") as server:
        array = meshrun.device_put(np.float32(3), server.connect().devices[0])
        port = int(server.address.rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port), PATIENCE) as stranger:
            stranger.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
            try:
                while stranger.recv(4096):
                    pass
            except ConnectionResetError:
                pass
        assert array.item() == 3


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
@pytest.mark.parametrize("address", ["tcp://127.0.0.1:0", "tls+tcp://127.0.0.1:0"])
def test_a_lost_server_fails_the_pending_events(fault, address):
    with serving("--listen", address, "--heartbeat", 0.1) as (process, backend):
        client = meshrun.Client(backend, asynchronous=True)
        endless = meshrun.compile(meshrun.Program(ENDLESS), client=client)
        pending = endless(endless(np.int32(0)))
        process.send_signal(fault)
        with pytest.raises(meshrun.UnavailableError, match="the server at .* is lost"):
            pending.block_until_ready()


def test_a_frozen_server_fails_a_connection_in_time():
    with serving("--listen", "tls+tcp://127.0.0.1:0") as (process, backend):
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(meshrun.DeadlineExceededError, match="in time"):
            meshrun.Client(f"{backend},connect_seconds=0.1")


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_what_a_lost_client_held_is_freed(tmp_path, fault):
    (tmp_path / "endless.mlir").write_text(ENDLESS)
    script = """if True:
        import sys, meshrun
        client = meshrun.Client(sys.argv[1], asynchronous=True)
        held = meshrun.zeros((1 << 20,), "float32", client.devices[0])
        pending = meshrun.compile(sys.argv[2], client=client)(0)
        print(flush=True)
        pending.block_until_ready()
    """
    with meshrun.Server(heartbeat_seconds=0.1) as server:
        backend = f"remote:{server.address},token={server.token}"
        with started(sys.executable, "-c", script, backend, tmp_path / "endless.mlir") as process:
            assert process.stdout.readline()
            assert server.bytes_in_use >= 4 << 20
            process.send_signal(fault)
            wait_until(lambda: server.client_count == 0)
        assert server.bytes_in_use == 0


def test_after_a_fork_the_child_gets_errors_and_the_parent_goes_on():
    script = """if True:
        import os, sys, numpy as np, meshrun
        server = meshrun.Server()
        client = server.connect()
        double = meshrun.compile(meshrun.Program(sys.argv[1]), client=client)
        x = double(np.ones(2, np.float32))
        if not os.fork():
            for attempt in (lambda: double(x), x.numpy, server.connect, meshrun.Server):
                try:
                    attempt()
                except meshrun.FailedPreconditionError as error:
                    print("fork" in str(error), flush=True)
            del x, double, client, server
            sys.exit(0)
        print(os.wait()[1], double(x).tolist())
    """
    with started(sys.executable, "-W", "ignore", "-c", script, DOUBLE) as process:
        assert process.communicate(timeout=PATIENCE)[0] == "True\n" * 4 + "0 [4.0, 4.0]\n"
