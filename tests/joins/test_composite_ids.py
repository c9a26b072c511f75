import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner

import daskmetrics as dm
from daskmetrics.cli import main
from tests.support import clustered

pytestmark = pytest.mark.usefixtures("small_blocks", "here")
X, TRUE, PRED = clustered(300)
ROWS = np.arange(300)
KEYS = pd.DataFrame({"source": np.array(["crm", "a, b", "web\\"])[ROWS % 3], "number": ROWS // 3})
ON = ["source", "number"]
TRUTH, RESULT = KEYS.assign(c=TRUE), KEYS.assign(c=PRED).sample(frac=1, random_state=0)
EXPECTED = dm.contingency(TRUE, PRED)


def stored(frame):
    frame.to_csv("result.csv", index=False)
    return "result.csv#c"


@pytest.mark.parametrize(
    "kind",
    [
        stored,
        pl.from_pandas,
        dd.from_pandas,
        lambda f: f.set_index(ON)["c"],
        lambda f: pa.table(f.to_dict("list")),
    ],
)
def test_an_id_of_two_columns_in_any_table(kind):
    assert dm.contingency(TRUTH, kind(RESULT), on=ON) == EXPECTED


@pytest.mark.usefixtures("scheduler")
def test_with_features_groups_and_other_names():
    KEYS.assign(X=list(X), group=ROWS % 2)[::-1].to_parquet("x.parquet")
    RESULT.set_axis(["from", "n", "c"], axis=1).to_parquet("result.parquet")
    on = {"labels_true": ON, "labels_pred": ("from", "n"), "X": ON, "by": ON}
    given = {"labels_true": TRUTH, "labels_pred": "result.parquet#c", "by": "x.parquet#group"}
    report = dm.evaluate(**given, X="x.parquet#X", on=on)
    expected = dm.evaluate(labels_true=TRUE, labels_pred=PRED, X=X, by=ROWS % 2)
    assert dict(report.groups[1]) == pytest.approx(dict(expected.groups[1]))


def test_ids_that_would_read_alike_stay_apart():
    truth = pd.DataFrame(
        {"a": ["x, y", "x", "x\\", "1"], "b": ["z", "y, z", " z", "1"], "c": range(4)}
    )
    assert dm.contingency(truth, truth[::-1], on=["a", "b"]) == dm.contingency(range(4), range(4))


def test_faults_quote_the_whole_id():
    with pytest.raises(dm.InputError, match="more than once, such as 'crm, 0'"):
        dm.contingency(pd.concat([TRUTH, TRUTH[:1]]), RESULT, on=ON)
    with pytest.raises(dm.InputError, match="1 rows without an id"):
        dm.contingency(TRUTH.assign(number=TRUTH.number.mask(ROWS == 5)), RESULT, on=ON)


def test_a_list_of_a_few_ids_is_not_taken_for_columns():
    on = {"labels_true": ["a", "b", "c"], "labels_pred": ["c", "b", "a"]}
    assert dm.evaluate(labels_true=[0, 0, 1], labels_pred=[5, 6, 6], on=on)["ARI"] == 1


def test_the_flag_is_repeated():
    TRUTH.to_parquet("truth.parquet")
    flags = ["evaluate", "--true", "truth.parquet#c", "--pred", stored(RESULT), "--format", "json"]
    result = CliRunner().invoke(main, [*flags, "--on", "source", "--on", "number"])
    assert dm.Report.from_json(result.stdout)["ARI"] == dm.adjusted_rand_score(TRUE, PRED)
    assert "repeat --on" in CliRunner().invoke(main, [*flags, "--on", "source,number"]).stderr


def test_an_index_of_two_levels_and_mistakes():
    assert dm.contingency(TRUTH.set_index(ON), RESULT.set_index(ON), on="index") == EXPECTED
    with pytest.raises(dm.InputError, match="no column but its ids"):
        dm.contingency(TRUTH, KEYS, on=ON)
    with pytest.raises(dm.InputError, match="a URL") as raised:
        dm.contingency(TRUE, PRED, on="http://me:s3cret@127.0.0.1/a.csv#id")
    assert "s3cret" not in str(raised.value)
