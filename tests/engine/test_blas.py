"""The user's BLAS threads are theirs again after a call."""

import subprocess
import sys

# In a process of its own, since a cluster started by another test limits this one's threads.
PROGRAM = """
from concurrent.futures import ThreadPoolExecutor

import scipy.linalg
from threadpoolctl import threadpool_info

import daskmetrics as dm
from daskmetrics._engine.blas import single_threaded_blas
from tests.support import clustered, configured


def show():
    print(max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"))


show()
with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
    tasks = [(thread, single_threaded_blas()) for thread in (first, second)]
    for thread, task in tasks:
        thread.submit(task.__enter__).result()
    for thread, task in tasks:  # the task that began first does not end last
        thread.submit(show).result()
        thread.submit(task.__exit__, None, None, None).result()
    show()
with configured(block_size=4096):
    dm.silhouette_score(*clustered(400, 8)[:2])
show()
"""


def test_blas_has_one_thread_in_tasks_and_all_of_them_afterwards(monkeypatch, pytestconfig):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    shown = subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=pytestconfig.rootpath)
    before, *later = map(int, shown.split())
    assert later == [1, 1, before, before]
