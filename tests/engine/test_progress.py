import os
import re
import sys
import time
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import pytest

import daskmetrics as dm
from daskmetrics._engine.progress import Stage
from tests.support import COMMAND, as_flags, clustered, configured, running, stored_run


@pytest.mark.usefixtures("scheduler", "small_blocks")
def test_without_a_terminal_progress_is_a_few_timestamped_lines(tmp_path, capsys):
    dm.evaluate(**stored_run(tmp_path), progress=True)
    out, errors = capsys.readouterr()
    assert not out
    lines = errors.splitlines()
    assert len(lines) < 10
    assert all(re.match(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ ", line) for line in lines)
    assert sum("100%" in line for line in lines) == 3


@pytest.fixture
def advances(internals):
    """The name of a stage, and the share of it that is done, after each step."""
    seen = []

    def note(advance, stage, steps, computed=True):
        advance(stage, steps, computed)
        if computed:
            seen.append((stage.name, stage.share))

    internals.around("advance_progress", note)
    return seen


@pytest.mark.usefixtures("scheduler", "small_blocks")
def test_each_block_advances_its_stage(tmp_path, advances):
    dm.evaluate(**stored_run(tmp_path), metrics="CHI", progress=True)
    assert advances == [("moments", share) for share in (0.25, 0.5, 0.75, 1)]


def _logged_distance(log, u, v):
    with log.open("a") as file:
        file.write(".")
    time.sleep(0.001)
    return abs(u - v).sum()


@pytest.mark.usefixtures("scheduler")
def test_the_silhouettes_bar_follows_the_distances_that_are_computed(tmp_path, internals):
    (X, labels, _), log, seen = clustered(64, 3), tmp_path / "distances", []

    def note(advance, stage, steps, computed=True):
        advance(stage, steps, computed)
        if stage.name == "silhouette" and log.exists():
            seen.append((stage.share, log.stat().st_size))

    internals.around("advance_progress", note)
    internals.set(n_tiles=64, members_per_stripe=1)
    distance = partial(_logged_distance, log)
    dm.evaluate(X=X, labels_pred=labels, metrics="SI", distance=distance, progress=True)
    ratios = [share * log.stat().st_size / done for share, done in seen if share >= 0.25]
    assert len(ratios) > 10
    assert 1 / 1.5 < np.quantile(ratios, 0.1) <= max(ratios) < 1.5  # a few reports may be late


@pytest.mark.usefixtures("scheduler")
def test_a_join_advances_as_it_reads_and_as_it_pairs(advances):
    true = pd.DataFrame({"id": np.arange(9000), "label": np.arange(9000) % 7})
    pred = true[::-1]
    with configured(max_cells=2000, block_size=20_000):
        dm.evaluate(labels_true=true, labels_pred=pred, on="id", metrics="ARI", progress=True)
    shares = [share for name, share in advances if name == "join"]
    assert np.diff([0, *shares, 1]).max() < 0.2


def test_the_time_left_holds_between_steps_and_leaves_out_saved_ones(monkeypatch):
    now, stage = 0, Stage("a", 10, started=0)
    monkeypatch.setattr(time, "monotonic", lambda: now)
    stage.advance(6, computed=False)
    now = 5
    assert stage.timing == "0:00:05 so far"
    now = 20
    stage.advance(1)
    assert stage.timing == "0:01:00 left"
    now = 39
    assert stage.timing == "0:01:00 left"
    now = 40
    stage.advance(1)
    assert stage.timing == "0:00:40 left"


def test_a_library_call_in_a_script_is_silent(tmp_path, capsys):
    dm.evaluate(**stored_run(tmp_path))
    assert capsys.readouterr() == ("", "")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("flag", ["--progress", "--no-progress"])
def test_a_terminal_gets_bars_unless_they_are_off(tmp_path, flag):
    ours, theirs = os.openpty()
    command, shown = [*COMMAND, "evaluate", *as_flags(stored_run(tmp_path)), flag], b""
    with running(command, stderr=theirs, env=os.environ | {"TERM": "xterm", "PYTHONUTF8": "1"}):
        os.close(theirs)
        with suppress(OSError):
            while content := os.read(ours, 4096):
                shown += content
    os.close(ours)
    assert (
        bool(re.search("silhouette.*━.*100%", shown.decode()))
        == bool(shown)
        == (flag == "--progress")
    )
