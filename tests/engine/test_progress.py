import os
import re
import sys
import time
from contextlib import suppress

import pytest

import daskmetrics as dm
from daskmetrics._engine.progress import Stage
from tests.support import COMMAND, as_flags, running, stored_run


@pytest.mark.usefixtures("scheduler", "small_blocks")
def test_without_a_terminal_progress_is_a_few_timestamped_lines(tmp_path, capsys):
    dm.evaluate(**stored_run(tmp_path), progress=True)
    out, errors = capsys.readouterr()
    assert not out
    lines = errors.splitlines()
    assert len(lines) < 10
    assert all(re.match(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ ", line) for line in lines)
    assert sum("100%" in line for line in lines) == 3


@pytest.mark.usefixtures("scheduler", "small_blocks")
def test_each_part_advances_its_stage(tmp_path, internals):
    steps = []
    internals.around("advance_progress", lambda _, s, n, computed=True: steps.append((s.name, n)))
    dm.evaluate(**stored_run(tmp_path), metrics="CHI", progress=True)
    assert [step for step in steps if step[1]] == [("moments", 1)] * 4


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
