"""Processes that join by address, id and count, with no launcher."""

import signal
import subprocess
import sys

import pytest

import meshrun

PATIENCE = 120

PEER = """
import sys, meshrun
address, token = sys.argv[1:]
with meshrun.Coordination(address, 1, 2, token=token) as job:
    job.set("from/1", job.get("from/0", 120) + b"!")
    job.barrier("done", 120)
"""


@pytest.fixture
def start_peer():
    peers = []

    def start(address, token):
        command = [sys.executable, "-c", PEER, address, token]
        peers.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return peers[-1]

    yield start
    for peer in peers:
        peer.kill()
        peer.communicate()


def test_processes_share_a_store_and_meet(tmp_path, start_peer):
    address = f"ipc://{tmp_path}/job"
    peer = start_peer(address, "secret")
    with meshrun.Coordination(address, 0, 2, token="secret") as job:
        job.set("from/0", "hello")
        assert job.get("from/1", PATIENCE) == b"hello!"
        assert job.entries("from/") == {"from/0": b"hello", "from/1": b"hello!"}
        job.delete("from/")
        with pytest.raises(meshrun.NotFoundError):
            job.get("from/0")
        job.barrier("alone", PATIENCE, [0])
        job.barrier("done", PATIENCE)
        assert job.lost_process is None
    assert peer.wait(PATIENCE) == 0


def test_an_exception_reaches_the_others(tmp_path, start_peer):
    address = f"ipc://{tmp_path}/job"
    peer = start_peer(address, "secret")
    with pytest.raises(KeyError), meshrun.Coordination(address, 0, 2, token="secret"):
        raise KeyError("weights")
    assert "process 0 failed: KeyError: 'weights'" in peer.communicate(timeout=PATIENCE)[1]


@pytest.mark.parametrize(
    ("fault", "cause"), [(signal.SIGKILL, "closed"), (signal.SIGSTOP, "no heartbeat for 1 s")]
)
def test_a_lost_process_is_named(start_peer, fault, cause):
    with meshrun.CoordinationService(2, "tls+tcp://127.0.0.1:0", heartbeat_seconds=0.1) as service:
        peer = start_peer(service.address, service.token)
        job = meshrun.Coordination(service.address, 0, 2, token=service.token, runs_service=False)
        peer.send_signal(fault)
        with pytest.raises(meshrun.UnavailableError, match=f"process 1 is lost: .*{cause}"):
            job.barrier("never", PATIENCE)
        assert job.lost_process == 1
        del job
