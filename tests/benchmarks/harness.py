"""Timing, peak memory, and the lines that the benchmarks print."""

import math
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import dask
import numpy as np

from tests.clusters import local_cluster


@dataclass(frozen=True)
class Bench:
    """What every benchmark is given."""

    folder: Path
    tiny: bool = False
    """Shrinks the data, so that the tests can check that each benchmark still runs."""
    birch1: Path | None = None
    client: object = None
    """With the tests' cluster, no process is started, and so the peaks mean nothing."""

    def apart(self, function, warm_up=None):
        """Runs it in a new process, whose peak of memory is its own."""
        return (_measured if self.client else in_new_process)(function, warm_up)

    @contextmanager
    def workers(self, n_workers, memory):
        if self.client:
            with dask.config.set(scheduler=self.client.get):
                yield self.client
        else:
            with local_cluster(n_workers=n_workers, memory_limit=memory) as client:
                yield client

    def rows(self, full, tiny=3000):
        return tiny if self.tiny else int(full)

    def race(self, *contenders, rounds=5, patience=10.0):
        """Each contender's value and best time. They take turns, after a round of warm-up.

        A peer that takes longer than `patience` seconds runs once, since warm-up is lost in that.
        The first contender is ours, and always repeats: its warm-up may be all compilation.
        """
        results = [timed(contender) for contender in contenders]
        quick = [place for place, run in enumerate(results) if not place or run.seconds < patience]
        for turn in range(0 if self.tiny else rounds):
            for place in quick:
                run = timed(contenders[place])
                if not turn or run.seconds < results[place].seconds:
                    results[place] = run
        return results


@dataclass(frozen=True)
class Run:
    value: object
    seconds: float
    peak: int = 0


def timed(function, *arguments, **keywords):
    started = time.perf_counter()
    value = function(*arguments, **keywords)
    return Run(value, time.perf_counter() - started)


def peak_memory():
    """This process's highest resident size. Linux only: getrusage would inherit the parent's."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def _measured(function, warm_up):
    if warm_up:
        warm_up()
    run = timed(function)
    return Run(run.value, run.seconds, peak_memory())


def in_new_process(function, warm_up=None):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, function, warm_up).result()


@dataclass(frozen=True)
class Line:
    work: str
    figure: float
    unit: str
    detail: str = ""
    least: float = -math.inf
    most: float = math.inf

    def __str__(self):
        target = f"≥ {self.least:g}" if self.least > -math.inf else f"≤ {self.most:g}"
        verdict = "met" if self.least <= self.figure <= self.most else "MISSED"
        goal = "" if target == "≤ inf" else f" [target {target}: {verdict}]"
        figure = f"{self.figure:,.0f}" if self.figure >= 100 else f"{self.figure:.3g}"
        detail = f" ({self.detail})" if self.detail else ""
        return f"{self.work}: {figure}{self.unit}{goal}{detail}"


def agree(ours, theirs, tolerance=1e-9):
    np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def speed_up(work, ours, theirs, peer="scikit-learn", tolerance=1e-9, **target):
    agree(ours.value, theirs.value, tolerance)
    detail = f"{ours.seconds:.3g} s against {theirs.seconds:.3g} s"
    return Line(work, theirs.seconds / ours.seconds, f"× as fast as {peer}", detail, **target)


def time_ratio(work, ours, theirs, other, **target):
    detail = f"{ours.seconds:.3g} s against {theirs.seconds:.3g} s"
    return Line(work, ours.seconds / theirs.seconds, f"× the time of {other}", detail, **target)
