import json
import os
import shutil
import signal
import sys
import warnings
from itertools import pairwise
from pathlib import Path

import dask
import numpy as np
import pytest
import zarr
from fsspec.implementations.local import LocalFileSystem

import daskmetrics as dm
from tests.support import (
    COMMAND,
    ROOT,
    as_flags,
    clustered,
    configured,
    running,
    snapshot,
    stored_run,
)

pytestmark = pytest.mark.usefixtures("small_blocks")


KILLED_AFTER_THREE_PARTS_OF_THE_SECOND_PASS = f"""
import os, runpy, signal, sys
import pytest

sys.path.insert(0, {str(ROOT)!r})
from tests.internals import Internals

is_part = []

def save_and_die(save, checkpoint, name, *rest):
    save(checkpoint, name, *rest)
    is_part.append("-" in name)
    if is_part[-4:] == [False, True, True, True]:
        os.kill(os.getpid(), signal.SIGKILL)

Internals(pytest.MonkeyPatch()).around("save_checkpoint", save_and_die)
runpy.run_module("daskmetrics", run_name="__main__")
"""


def test_after_kill_9_only_unfinished_parts_are_redone(tmp_path, internals):
    given, folder = stored_run(tmp_path, 400, d=8), tmp_path / "checkpoint"
    command = sys.executable, "-c", KILLED_AFTER_THREE_PARTS_OF_THE_SECOND_PASS, "evaluate"
    flags = *as_flags(given), "--metrics", "SI", "--checkpoint", folder
    environment = os.environ | {"DASK_DASKMETRICS__BLOCK_SIZE": "4096"}
    environment["DASK_DASKMETRICS__COMPILE"] = "True"
    with running([*command, *flags], env=environment) as process:
        assert process.wait() == -signal.SIGKILL, process.stderr.read()
    begun = internals.calls("begin_panel")
    resumed = dm.evaluate(**given, metrics="SI", checkpoint=folder)
    redone = len(begun)
    begun.clear()
    assert resumed == dm.evaluate(**given, metrics="SI")
    assert 0 < redone == len(begun) - 3


def test_every_state_that_a_crash_can_leave_resumes(tmp_path, monkeypatch, internals):
    given, folder = stored_run(tmp_path, d=8), tmp_path / "checkpoint"
    states = []

    def copying(change):
        def copy_and_change(*arguments):
            states.append(shutil.copytree(folder, tmp_path / f"state-{len(states)}"))
            return change(*arguments)

        return copy_and_change

    def saved(state):
        return {file.name for file in state.glob("*/*.npz")}

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copying(Path.replace))
        patch.setattr(LocalFileSystem, "rm_file", copying(LocalFileSystem.rm_file))
        calm = dm.evaluate(**given, metrics="SI", checkpoint=folder)
    read, reads_with = internals.calls("read_block"), {}
    parts = set()
    for state in states:
        parts |= {name for name in saved(state) if "-" in name}
        read.clear()
        assert dm.evaluate(**given, metrics="SI", checkpoint=state) == calm
        assert saved(state) == saved(folder)
        assert reads_with.setdefault(len(parts), len(read)) == len(read)
    assert len(parts) > 4
    assert all(more > fewer for more, fewer in pairwise(reads_with.values()))
    assert reads_with[len(parts)] == 0


@pytest.mark.parametrize(
    "choices",
    [{"metrics": "all"}, {"sample_size": 40}, {"distance": "cosine", "ignore_pred": [1]}],
    ids=str,
)
def test_a_finished_run_reads_nothing_again(tmp_path, internals, choices, scheduler):
    arguments = stored_run(tmp_path, d=6) | choices | {"checkpoint": tmp_path / "checkpoint"}
    with configured(skip=True, max_cells=10):
        first = dm.evaluate(**arguments)
        read = internals.calls("read_block")
        with dask.config.set(scheduler="threads"):
            second = dm.evaluate(**arguments)
    assert dict(second) == pytest.approx(dict(first), abs=0, rel=0, nan_ok=True)
    assert (second.n_dropped, second.seed) == (first.n_dropped, first.seed)
    assert not read


def test_other_options_and_rewritten_data_never_use_it(tmp_path):
    given, folder = stored_run(tmp_path), tmp_path / "checkpoint"
    dm.evaluate(**given, checkpoint=folder)
    for choices in ({"distance": "manhattan"}, {"ignore_true": [0]}, {"metrics": ["CHI"]}):
        assert dm.evaluate(**given, **choices, checkpoint=folder) == dm.evaluate(**given, **choices)
    for name in given:
        array = zarr.open_array(given[name])
        stamps = {file: file.stat() for file in (tmp_path / "run.zarr").rglob("*")}
        array[:50] = array[:50][::-1]
        for file, stat in stamps.items():  # as rsync would
            os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
        assert dm.evaluate(**given, checkpoint=folder) == dm.evaluate(**given)


def test_data_in_memory_is_told_apart_by_its_content(tmp_path):
    X, true, pred = clustered()
    for features, labels in ((X, pred), (X, true), (X[::-1], true)):
        given = {"X": features, "labels_pred": labels}
        assert dm.evaluate(**given, checkpoint=tmp_path) == dm.evaluate(**given)


def test_damaged_parts_are_computed_again(tmp_path):
    arguments = stored_run(tmp_path) | {"checkpoint": tmp_path / "checkpoint"}
    first = dm.evaluate(**arguments)
    for share, file in zip((0, 0.5, 0.99), (tmp_path / "checkpoint").rglob("*.npz"), strict=True):
        file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.warns(dm.DataWarning, match="computed again"):
        assert dm.evaluate(**arguments) == first


def test_no_flipped_bit_costs_the_result_and_the_part_is_replaced(tmp_path):
    arguments = stored_run(tmp_path) | {"checkpoint": tmp_path / "checkpoint", "metrics": "CHI"}
    first = dm.evaluate(**arguments)
    (file,) = (tmp_path / "checkpoint").rglob("*.npz")
    for place in np.linspace(0, file.stat().st_size - 1, 25, dtype=int):
        content = bytearray(file.read_bytes())
        content[place] ^= 1
        file.write_bytes(content)
        with pytest.warns(dm.DataWarning, match="checksum"):
            assert dm.evaluate(**arguments) == first
    with warnings.catch_warnings(action="error"):
        assert dm.evaluate(**arguments) == first


def test_parts_from_other_code_are_computed_again(tmp_path):
    given, ignore = stored_run(tmp_path), shutil.ignore_patterns("__pycache__")
    other = shutil.copytree(Path(dm.__file__).parent, tmp_path / "daskmetrics", ignore=ignore)
    formula = other / "_geometry/means/centroids.py"
    formula.write_text(formula.read_text().replace("np.sqrt(lengths", "np.square(lengths"))
    flags = *as_flags(given), "--metrics=DBI", "--format=json", "--checkpoint", tmp_path / "parts"

    def score(folder):
        with running([*COMMAND, "evaluate", *flags], cwd=folder) as process:
            return json.loads(process.communicate()[0])["scores"]["davies_bouldin_score"]

    right = pytest.approx(dm.davies_bouldin_score(given["X"], given["labels_pred"]))
    assert score(tmp_path) != right
    assert score(ROOT) == right


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("fate", ["removed", "replaced by a file"])
def test_a_folder_that_another_job_takes_away(tmp_path, internals, fate):
    given, folder = stored_run(tmp_path), tmp_path / "checkpoint"
    calm = dm.evaluate(**given)

    def take_away():
        shutil.rmtree(folder, ignore_errors=True)
        if fate != "removed":
            folder.touch()

    internals.after_each_pass(take_away)
    with warnings.catch_warnings(record=True, action="always") as warned:
        assert dm.evaluate(**given, checkpoint=folder) == calm
    assert len(warned) == (fate != "removed")


def test_a_full_disk_costs_only_the_checkpoint(tmp_path):
    resource, given = pytest.importorskip("resource"), stored_run(tmp_path)
    command = [*COMMAND, "evaluate", *as_flags(given), "--checkpoint", tmp_path / "parts"]
    with running(
        [*command, "--format=json"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    ) as process:
        out, errors = process.communicate()
    assert process.returncode == 0, errors
    assert json.loads(out)["scores"] == pytest.approx(dict(dm.evaluate(**given)))
    assert errors.count("The run goes on") == 1


def test_a_checkpoint_inside_an_input_or_for_a_callable_is_refused(tmp_path):
    given = stored_run(tmp_path)
    with pytest.raises(dm.InputError, match="overlaps"):
        dm.evaluate(**given, checkpoint=f"{given['X']}/checkpoint")
    with pytest.raises(dm.InputError, match="callable"):
        dm.evaluate(**given, checkpoint=tmp_path / "checkpoint", distance=np.dot)


def test_a_folder_of_format_1_is_no_error_and_is_left_as_it_is(tmp_path):
    folder = shutil.copytree(ROOT / "tests/formats/checkpoint-1", tmp_path / "checkpoint")
    rows, before = np.arange(60), snapshot(folder)
    given = {"X": np.c_[rows % 7, rows % 3], "labels_true": rows % 4, "labels_pred": rows % 3}
    with configured(max_cells=1024), warnings.catch_warnings(action="error"):
        assert dm.evaluate(**given, checkpoint=folder) == dm.evaluate(**given)
    assert before.items() < snapshot(folder).items()
