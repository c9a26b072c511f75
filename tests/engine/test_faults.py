"""Faults, on real processes."""

import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import dask
import numpy as np
import psutil
import pytest
from dask.utils import key_split
from distributed import Client, WorkerPlugin

import daskmetrics as dm
from daskmetrics._engine.schedulers import clients
from tests.support import (
    COMMAND,
    PATIENCE,
    as_flags,
    clustered,
    configured,
    running,
    stored_run,
    wait_until,
)

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Deployment:
    """`dask scheduler` and `dask worker` processes, on loopback."""

    def __init__(self, stack, folder):
        self._stack, self._folder = stack, folder
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", 0, "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = stack.enter_context(Client(self.address, set_as_default=False))

    def _start(self, role, *flags, **environment):
        loopback = "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"
        command = [sys.executable, "-m", "dask", role, *flags, *loopback]
        process = running(command, cwd=self._folder, env=os.environ | environment, **QUIET)
        return self._stack.enter_context(process)

    def add_worker(self, **environment):
        before = len(self.client.nthreads())
        flags = self.address, "--no-nanny", "--nthreads", 1, "--memory-limit", "3GB"
        worker = self._start("worker", *flags, **environment)
        wait_until(lambda: len(self.client.nthreads()) > before)
        return worker

    def tasks(self):
        return self.client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))

    def is_sweeping(self):
        return any("silhouette" in str(key) for key in self.tasks())

    def evaluate(self, given, *flags, **settings):
        return self._stack.enter_context(
            evaluate(given, "--scheduler", self.address, *flags, **settings)
        )


def evaluate(given, *flags, **settings):
    settings = {f"DASK_DASKMETRICS__{name.upper()}": value for name, value in settings.items()}
    return running([*COMMAND, "evaluate", *as_flags(given), *flags], env=os.environ | settings)


@pytest.fixture
def deployment(tmp_path):
    with ExitStack() as stack:
        yield Deployment(stack, tmp_path)


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    return stored_run(tmp_path_factory.mktemp("faults"), 600, d=8)


@pytest.fixture(scope="module")
def endless(tmp_path_factory):
    """With SLOW, it takes minutes."""
    return stored_run(tmp_path_factory.mktemp("faults"), 100_000, 1000, d=32)


SLOW = "--distance", "canberra", "--metrics", "SI"


def ends(process, status, message):
    out, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, out) == (status, ""), errors
    assert message in errors
    assert "Traceback" not in errors


def test_a_killed_worker_and_a_late_one_change_no_bit(deployment, given):
    class DieInMidSweep(WorkerPlugin):
        finished = 0

        def transition(self, key, start, finish, **_):
            self.finished += (key_split(key), finish) == ("silhouette", "memory")
            if self.finished == 3:
                os.kill(os.getpid(), signal.SIGKILL)

    def score():
        with deployment.client.as_current():
            return dm.evaluate(**given)

    with configured(block_size=4096), ThreadPoolExecutor(1) as pool:
        calm = dm.evaluate(**given)
        first = deployment.add_worker()
        deployment.client.register_plugin(DieInMidSweep(), name="fate")
        result = pool.submit(score)
        assert first.wait(PATIENCE) == -signal.SIGKILL
        wait_until(lambda: not deployment.client.nthreads())
        deployment.client.unregister_worker_plugin("fate")
        assert not result.done()
        deployment.add_worker()
        assert result.result(PATIENCE) == calm


def test_no_workers(deployment, given):
    process = deployment.evaluate(given, worker_timeout="3s")
    assert process.stderr.readline().endswith(" waiting for workers\n")
    ends(process, 3, "no workers for 3 s")


@pytest.mark.parametrize("fate", ["SIGKILL", "SIGSTOP"])
def test_a_scheduler_that_dies_or_freezes(deployment, endless, fate):
    deployment.add_worker()
    process = deployment.evaluate(endless, *SLOW, worker_timeout="4s")
    wait_until(deployment.is_sweeping)
    deployment.client.close()
    deployment.scheduler.send_signal(signal.Signals[fate])
    ends(process, 3, "scheduler was lost")


def test_a_scheduler_that_does_not_answer(given):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with evaluate(given, "--scheduler", address, worker_timeout="1s") as process:
            ends(process, 3, "No Dask scheduler answers")


def shadow(folder, content):
    (folder / "shadow").mkdir(exist_ok=True)
    (folder / "shadow/daskmetrics.py").write_text(content)
    return {"PYTHONPATH": str(folder / "shadow")}


ABSENT = "raise ModuleNotFoundError('absent', name='daskmetrics')"


@pytest.mark.parametrize(
    ("content", "message"), [(ABSENT, "cannot import"), ("__version__ = '0.0.1'", "0.0.1")]
)
def test_a_worker_with_another_package(deployment, given, tmp_path, content, message):
    deployment.add_worker(**shadow(tmp_path, content))
    ends(deployment.evaluate(given), 3, message)
    assert deployment.client.submit(abs, -1).result(PATIENCE) == 1


def test_a_late_worker_without_the_package_survives(deployment, endless, tmp_path):
    first = deployment.add_worker()
    process = deployment.evaluate(endless, *SLOW)
    wait_until(deployment.is_sweeping)
    deployment.add_worker(**shadow(tmp_path, ABSENT))
    first.kill()
    ends(process, 3, "Install daskmetrics==")
    assert deployment.client.submit(abs, -1).result(PATIENCE) == 1


def test_a_task_refuses_a_worker_of_another_version():
    from daskmetrics._engine.worker import run_sealed

    with pytest.raises(dm.ClusterError, match=r"the client has 0\.0\.1"):
        run_sealed("0.0.1", False, False, None, "leaf")


def test_repeated_deaths_for_lack_of_memory():
    def greedy(u, v):
        import time

        held = np.ones(150_000_000)
        time.sleep(60)
        return held[0]

    X, labels, _ = clustered(20)
    impatient = {"scheduler.allowed-failures": 1, "deploy.lost-worker-timeout": "1ms"}
    with (
        dask.config.set({f"distributed.{name}": value for name, value in impatient.items()}),
        clients.start(1, 1, 900_000_000) as client,
    ):
        with pytest.raises(dm.ClusterError, match="more memory"):
            dm.silhouette_score(X, labels, metric=greedy)
        assert dm.phi_score(labels, labels) == 1
        assert client.status == "running"


def test_a_signal_cancels_our_tasks_and_spares_a_shared_cluster(deployment, endless, tmp_path):
    deployment.add_worker()
    (tmp_path / "out").mkdir()
    for number in (signal.SIGINT, signal.SIGTERM):
        process = deployment.evaluate(endless, *SLOW, "--output", tmp_path / "out/report.json")
        wait_until(deployment.is_sweeping)
        process.send_signal(number)
        ends(process, 128 + number, "Stopped")
        wait_until(lambda: not deployment.tasks())
        assert deployment.client.submit(abs, -1, pure=False).result(PATIENCE) == 1
    assert not list((tmp_path / "out").iterdir())


def test_a_signal_that_arrives_during_garbage_collection_is_not_lost():
    program = """
import gc, signal, time
from daskmetrics.cli.status import exit_status
with exit_status():
    gc.callbacks.append(lambda *_: gc.callbacks.clear() or signal.raise_signal(signal.SIGTERM))
    gc.collect()
    time.sleep(20)
"""
    with running([sys.executable, "-c", program]) as process:
        ends(process, 143, "Stopped")


@pytest.mark.parametrize("flags", [[], ["--workers", "1"]], ids=["threads", "own cluster"])
def test_a_signal_ends_what_we_started_which_listens_on_loopback(endless, flags):
    with evaluate(endless, *SLOW, *flags, "--progress") as process:
        assert any("silhouette" in line for line in process.stderr)
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(True)]
        listening = {
            c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"
        }
        assert listening == ({"127.0.0.1"} if flags else set())
        process.terminate()
        ends(process, 143, "Stopped")

    def gone(member):
        try:
            return member.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(gone, family)), 30)
