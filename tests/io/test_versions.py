"""A table that changes between two openings in one call."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from deltalake import DeltaTable, write_deltalake

import daskmetrics as dm
from daskmetrics._io.versions import one_version
from tests.support import clustered, configured

pytestmark = pytest.mark.usefixtures("here")
_, TRUE, PRED = clustered(120)
FRAME = pd.DataFrame({"id": 3 * np.arange(120), "true": TRUE, "pred": PRED})
SHUFFLED = FRAME.sample(frac=1, random_state=0)


@pytest.fixture
def after_first_opening(internals):
    changes = []

    def open_and_change(open_source, *arguments, **keywords):
        source = open_source(*arguments, **keywords)
        if changes:
            changes.pop()()
        return source

    internals.around("open_source", open_and_change)
    return changes.append


@pytest.mark.parametrize("on", [None, "id"])
@pytest.mark.parametrize("path", ["t", "t/*.parquet"])
def test_a_delta_table_that_is_optimized(after_first_opening, path, on):
    for start in range(0, 120, 30):
        write_deltalake("t", SHUFFLED[start:][:30].reset_index(drop=True), mode="append")
    after_first_opening(lambda: DeltaTable("t").optimize.z_order(["id"]))
    with one_version():
        found = dm.contingency(f"{path}#true", "t#pred", on=on)
    assert len(DeltaTable("t").file_uris()) == 1
    assert found == dm.contingency(TRUE, PRED)


def in_folder(frame, path):
    shutil.rmtree(path, ignore_errors=True)
    frame.assign(part=0).to_parquet(path, partition_cols=["part"], index=False)


@pytest.mark.parametrize("on", [None, "id"])
@pytest.mark.parametrize(
    ("path", "write"),
    [("a.csv", pd.DataFrame.to_csv), ("a.parquet", pd.DataFrame.to_parquet), ("t", in_folder)],
)
def test_a_table_that_is_rewritten(after_first_opening, path, write, on):
    write(FRAME, path)
    after_first_opening(lambda: write(SHUFFLED, path))
    with pytest.raises(dm.InputError, match=r"changed during|does not exist"), one_version():
        dm.contingency(f"{path}#true", f"{path}#pred", on=on)
    with one_version():
        assert dm.contingency(f"{path}#true", f"{path}#pred", on=on) == dm.contingency(TRUE, PRED)


def test_files_that_only_get_other_inode_numbers_are_not_rewritten(internals, here):
    def renumber(run, *arguments):
        numbers.add(Path(shutil.copy2("t/a.parquet", "copy")).stat().st_ino)
        (here / "copy").replace("t/a.parquet")
        return run(*arguments)

    (here / "t").mkdir()
    FRAME.to_parquet("t/a.parquet")
    numbers = {Path("t/a.parquet").stat().st_ino}
    internals.around("run_graph", renumber)
    with configured(block_size=512):
        assert dm.phi_score("t#true", "t#pred") == dm.phi_score(TRUE, PRED)
    assert len(numbers) > 1
