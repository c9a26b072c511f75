"""A full or closed stdout or stderr, on real processes."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import COMMAND, PATIENCE, as_flags, stored_run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")


def run(given, redirection, *flags):
    """Descriptor 0 of the shell is a pipe whose reader has gone."""
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, "evaluate", *as_flags(given), "--metrics=ARI", "--progress", *flags]
    try:
        script = ["sh", "-c", f'exec "$@" {redirection}', "sh", *map(str, command)]
        return subprocess.run(script, stdin=writer, capture_output=True, timeout=PATIENCE)
    finally:
        os.close(writer)


@pytest.mark.parametrize(
    ("stream", "fault", "least", "status"),
    [
        (1, ">/dev/full", 1, 4),
        (1, ">&-", 0, 0),
        (1, ">&0", 1, 4),
        (1, ">/dev/full", 0, 0),
        (2, ">/dev/full", 0, 0),
        (2, ">&-", 1, 4),
        (2, ">&0", 0, 0),
    ],
)
def test_the_output_is_written_and_the_status_is_true(tmp_path, stream, fault, least, status):
    flags = "--output", tmp_path / "report.json", "--require", f"ARI>={least}"
    done = run(stored_run(tmp_path), f"{stream}{fault}", *flags)
    assert done.returncode == status, done.stderr
    assert json.loads((tmp_path / "report.json").read_text())["n_rows"] == 200
    assert b"Traceback" not in done.stderr


def test_scores_that_reach_nobody_are_a_fault(tmp_path):
    done = run(stored_run(tmp_path), ">/dev/full")
    assert done.returncode == 3
    assert b"stdout" in done.stderr


def test_bad_input_keeps_its_status(tmp_path):
    assert run(stored_run(tmp_path) | {"X": "nowhere"}, "2>/dev/full").returncode == 2
    assert run({}, "2>/dev/full", "--no-such-flag").returncode == 2
