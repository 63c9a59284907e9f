import asyncio
import logging
import re
import subprocess
import sys
import threading

import numpy as np
import pytest
from programs import AXPY, DOUBLE_IN_PLACE, SPIN, run_apart

import meshrun

X = np.arange(3, dtype=np.float32)


def test_arguments_go_by_position_or_name():
    axpy = meshrun.compile(AXPY)
    assert str(axpy.signature) == "main(a: f32[], x: f32[3]) -> (f32[3])"
    for result in axpy(2.0, X), axpy(2, x=[0, 1, 2]), axpy(x=meshrun.device_put(X), a=X[2]):
        assert result.tolist() == [0, 3, 6]
    assert axpy.cost.flops == meshrun.Program(AXPY).cost.flops == 6
    assert axpy.memory.result_bytes == 12
    assert axpy.origin.startswith(__file__)


@pytest.mark.parametrize(
    "arguments, named, message",
    [
        ((1.0, np.ones(4, "f4")), {}, "argument 1 ('x'): expected float32[3], got float32[4]"),
        ((1.0, np.ones(3)), {}, "got float64[3]; convert it with .astype('float32')"),
        (("one", X), {}, "argument 0 ('a'): expected f32[], got a str"),
        ((1j, X), {}, "got complex128[]"),
        ((1.0,), {}, "lacks argument x"),
        ((1.0, X, X), {}, "got 3 arguments"),
        ((1.0,), {"y": X}, "no further argument 'y'"),
    ],
)
def test_bad_arguments_are_named(arguments, named, message):
    with pytest.raises(meshrun.ArgumentError, match=re.escape(message)):
        meshrun.compile(AXPY)(*arguments, **named)


def test_errors_have_types(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        meshrun.compile(tmp_path / "absent")
    with pytest.raises(meshrun.InvalidArgumentError, match="f33"):
        meshrun.Program(AXPY.replace("f32", "f33"))
    with pytest.raises(TypeError, match="no option 'colour'"):
        meshrun.compile(AXPY, colour=1)
    with pytest.raises(TypeError, match="device_count"):
        meshrun.Client(device_count="two")
    with pytest.raises(meshrun.Error):
        meshrun.load(meshrun.compile(AXPY).serialize()[:-9])
    with pytest.raises(TimeoutError):
        meshrun.compile(SPIN).execute([1.0], timeout=0.01)


def test_saving_and_loading(tmp_path):
    here = meshrun.default_client().topology
    unloaded = meshrun.compile(AXPY, client=meshrun.Client(topology=here))
    with pytest.raises(meshrun.Error):
        unloaded(1.0, X)
    path = tmp_path / "axpy.mrx"
    unloaded.save(path)
    for source in path, unloaded.serialize(), unloaded:
        assert meshrun.load(source)(1.0, X).tolist() == [0, 2, 4]
    assert meshrun.load(path, device_ids=[2])(1.0, X).device.id == 2
    command = [sys.executable, "-m", "meshrun", "inspect", path]
    assert unloaded.fingerprint in subprocess.check_output(command, text=True)


def test_donation_spares_what_is_kept_or_borrowed():
    double = meshrun.compile(DOUBLE_IN_PLACE)
    array, value = meshrun.device_put(X), X.copy()
    assert double.execute([array], keep=[0])[0].tolist() == double(value).tolist() == [0, 2, 4]
    assert array.tolist() == value.tolist() == [0, 1, 2]


def test_a_portable_executable_goes_where_it_is_told():
    client = meshrun.Client(device_count=2)
    axpy = meshrun.compile(AXPY, client=client, is_portable=True)
    (result,) = axpy.execute([1.0, X], device=client.devices[1])
    assert (result.device.id, result.tolist()) == (1, [0, 2, 4])


def test_a_run_releases_the_gil():
    spin, cancellation = meshrun.compile(SPIN), meshrun.Cancellation()
    threading.Timer(0.05, cancellation.cancel).start()
    with pytest.raises(meshrun.CancelledError):
        spin.execute([1.0], cancellation=cancellation)


def test_an_asynchronous_call_has_its_own_copy_of_numpy_arguments():
    gate, value = meshrun.Event(), X.copy()
    (result,) = meshrun.compile(AXPY).execute(
        [1.0, value], stream=(_ := meshrun.Stream()), after=gate
    )
    value[:] = 9
    assert not result.is_ready()
    gate.complete()

    async def wait():
        await result.ready_event()

    asyncio.run(wait())
    assert result.is_ready() and result.tolist() == [0, 2, 4]


def test_an_asynchronous_error_shows_the_call_in_which_it_arose():
    client = meshrun.Client(asynchronous=True)
    spin, axpy = meshrun.compile(SPIN, client=client), meshrun.compile(AXPY, client=client)

    def culprit():
        return spin.execute([1.0], timeout=0.01)[0]

    result = axpy(culprit(), X)
    with pytest.raises(meshrun.DeadlineExceededError) as caught:
        np.asarray(result)
    assert caught.value.call_stack[-1].name == "culprit"
    assert "spin.execute([1.0]" in caught.value.__notes__[0]


def test_the_log_goes_to_logging(caplog):
    with caplog.at_level(logging.DEBUG, "meshrun"):
        meshrun.compile(AXPY, client=meshrun.Client(log_levels="debug"))
    assert "meshrun.compiler" in {record.name for record in caplog.records}


@pytest.mark.parametrize("asynchronous", [False, True])
def test_ctrl_c_ends_an_endless_run(asynchronous):
    printed = run_apart(f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        spin = meshrun.compile(SPIN, client=meshrun.Client(asynchronous={asynchronous}))
        try:
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            np.asarray(spin(1.0))
        except KeyboardInterrupt:
            print("interrupted", meshrun.compile(SPIN)(0.0))
    """)
    assert printed == "interrupted 0.0\n"


def test_a_handler_of_the_program_decides_about_ctrl_c():
    printed = run_apart("""
        seen = []
        def handle(*_):
            seen.append(1)
            if len(seen) == 2:
                raise EOFError
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        signal.signal(signal.SIGINT, handle)
        spin = meshrun.compile(SPIN)
        try:
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            spin(1.0)
        except EOFError:
            print(len(seen))
    """)
    assert printed == "2\n"


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_forked_child_goes_on(asynchronous):
    printed = run_apart(f"""
        client = meshrun.Client(asynchronous={asynchronous}, thread_count=2)
        axpy = meshrun.compile(AXPY, client=client)
        x = axpy(1.0, [0, 1, 2]).block_until_ready()
        if os.fork() == 0:
            print(meshrun.compile(DOUBLE_IN_PLACE, client=client)(axpy(1.0, x)))
        else:
            print(os.wait()[1], axpy(0.0, x))
    """)
    assert printed == "[ 0.  8. 16.]\n0 [0. 2. 4.]\n"
