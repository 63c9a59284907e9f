"""Ranks in network namespaces of their own, which talk over TCP as separate machines do."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import meshrun
from tests.cluster.launching import MESHRUN, PROGRAMS, finish, mpirun, needs_mpi, script, start

pytestmark = needs_mpi

SUM = PROGRAMS / "sum.mlir"
ENDLESS = MESHRUN, "run", SUM, "ones", 2**31 - 1
HEARTBEAT_SECONDS, TOLERANCE = 0.15, 10
# With what a loaded machine may add.
DEADLINE_SECONDS = HEARTBEAT_SECONDS * TOLERANCE + 8


def ip(*words):
    return subprocess.run(["ip", *words], capture_output=True, text=True, check=True).stdout


def read_state(process, name):
    return Path(f"/proc/{process}/{name}").read_text()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


class Network:
    """Three hosts on a bridge in a fourth namespace. Nothing leads out of it."""

    def __init__(self):
        self.hub, *self.hosts = (f"meshrun-{os.getpid()}-{name}" for name in ("hub", 0, 1, 2))
        self.made = []
        self.job = None

    def connect(self):
        for name in (self.hub, *self.hosts):
            ip("netns", "add", name)
            self.made.append(name)
        ip("-n", self.hub, "link", "add", "bridge0", "up", "type", "bridge")
        for rank, host in enumerate(self.hosts):
            peer = "peer", "name", "eth0", "netns", host
            ip("-n", self.hub, "link", "add", f"port{rank}", "type", "veth", *peer)
            ip("-n", self.hub, "link", "set", f"port{rank}", "master", "bridge0", "up")
            ip("-n", host, "address", "add", f"10.77.0.{rank + 1}/24", "dev", "eth0")
            ip("-n", host, "link", "set", "eth0", "up")
            ip("-n", host, "link", "set", "lo", "up")

    def remove(self):
        if self.job and self.job.poll() is None:
            self.job.terminate()
            self.job.communicate()
        for name in self.made:
            ip("netns", "delete", name)

    def start(self, commands):
        words = []
        for host, command in zip(self.hosts, commands, strict=True):
            words += ["-n", 1, "ip", "netns", "exec", host, *command, ":"]
        self.job = start(
            *words[:-1],
            MPIR_CVAR_NOLOCAL="1",
            UCX_TLS="tcp,self",
            UCX_NET_DEVICES="eth0",
            MESHRUN_HEARTBEAT_SECONDS=str(HEARTBEAT_SECONDS),
            MESHRUN_HEARTBEAT_TOLERANCE=str(TOLERANCE),
        )
        return self.job

    def count_packets(self, rank):
        (link,) = json.loads(ip("-n", self.hosts[rank], "-j", "-s", "link", "show", "eth0"))
        return link["stats64"]["tx"]["packets"]

    def start_endless_call(self, *shell):
        job = self.start([(*shell, *ENDLESS)] * 3)
        wait_until(lambda: job.poll() is not None or self.count_packets(2) > 1000)
        assert job.poll() is None, job.communicate()
        return job

    def process_of(self, rank):
        """Not the shell that may have started it."""
        processes = ip("netns", "pids", self.hosts[rank]).split()
        (process,) = (each for each in processes if read_state(each, "comm") != "sh\n")
        return int(process)

    def cut_off(self, rank):
        ip("-n", self.hub, "link", "set", f"port{rank}", "nomaster")


@pytest.fixture
def network():
    if not shutil.which("ip"):
        pytest.skip("there is no iproute2")
    hosts = Network()
    try:
        hosts.connect()
    except subprocess.CalledProcessError as error:
        hosts.remove()
        pytest.skip(f"cannot make network namespaces: {error.stderr}")
    yield hosts
    hosts.remove()


def outlasting(folder):
    """A shell that hides a rank's end from the launcher, which would kill the others at once."""
    body = 'log="$0/$PMI_RANK"; "$@" 2>"$log"; echo "status $?" >>"$log"; exec sleep 600'
    return "sh", "-c", body, folder


def assert_others_name_rank_1(folder):
    logs = {rank: folder / str(rank) for rank in (0, 2)}
    wait_until(lambda: all("status" in log.read_text() for log in logs.values()), DEADLINE_SECONDS)
    for rank, log in logs.items():
        assert f"meshrun: on rank {rank}: rank 1 is lost: " in log.read_text()
        assert log.read_text().endswith("status 1\n")


def test_a_run(network):
    done = finish(network.start([(MESHRUN, "run", SUM, "ones", 9)] * 3))
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith(f"arr_0: f32[4] = [{6**9}, ")
    assert network.count_packets(1) > 9


def test_a_killed_rank(network, tmp_path):
    network.start_endless_call(*outlasting(tmp_path))
    os.kill(network.process_of(1), signal.SIGKILL)
    assert_others_name_rank_1(tmp_path)


def test_a_rank_that_is_cut_off(network, tmp_path):
    network.start_endless_call(*outlasting(tmp_path))
    network.cut_off(1)
    assert_others_name_rank_1(tmp_path)


# Rank 0 has the service that watches the others.
@pytest.mark.parametrize("rank", [0, 2])
def test_a_frozen_rank(network, rank):
    job = network.start_endless_call()
    os.kill(network.process_of(rank), signal.SIGSTOP)
    done = finish(job, DEADLINE_SECONDS)
    assert done.returncode != 0
    assert f"rank {rank} is lost" in done.stderr


def test_a_rank_with_another_program(network, tmp_path):
    other = tmp_path / "other.mlir"
    other.write_text(SUM.read_text().replace("maximum", "minimum"))
    done = finish(network.start([(MESHRUN, "run", path, "ones", 1) for path in (SUM, other, SUM)]))
    assert (done.returncode, done.stdout) == (1, "")
    for rank in range(3):
        assert f"on rank {rank}: rank 1 is about to run the program with" in done.stderr


def is_in_a_later_save(folder):
    """Whether a checkpoint is complete, and the next one's files have begun to appear."""
    try:
        complete = json.loads((folder / "checkpoint.json").read_text())["generation"]
        current = (folder / complete).stat().st_mtime_ns
        files = [file for file in folder.glob("shards-*/*") if file.parent.name != complete]
        return any(file.stat().st_mtime_ns >= current for file in files)
    except FileNotFoundError:
        return False


def freeze_in_a_save(process, folder):
    os.kill(process, signal.SIGSTOP)
    wait_until(lambda: read_state(process, "stat").split()[2] == "T")
    if is_in_a_later_save(folder):
        return True
    os.kill(process, signal.SIGCONT)
    return False


def test_training_is_killed_in_a_save_and_resumed_on_fewer_ranks(network, tmp_path):
    folder = tmp_path / "killed"
    job = network.start([script("training.py", folder, 10**6)] * 3)
    wait_until(lambda: job.poll() is not None or (folder / "checkpoint.json").exists())
    assert job.poll() is None, job.communicate()
    first = network.process_of(0)
    wait_until(lambda: freeze_in_a_save(first, folder))
    os.kill(first, signal.SIGKILL)
    assert finish(job).returncode != 0

    saved = int(meshrun.Checkpoint(folder).restore("step"))
    resumed = mpirun(2, *script("training.py", folder, saved + 10)).stdout.split()
    command = map(str, script("training.py", tmp_path / "whole", saved + 10))
    whole = subprocess.run(list(command), capture_output=True, text=True, check=True).stdout.split()
    assert (int(resumed[0]), int(whole[0])) == (saved, 0)
    assert float(resumed[1]) == pytest.approx(float(whole[1]), abs=1e-4)
    assert len(list(folder.glob("shards-*"))) == 1
