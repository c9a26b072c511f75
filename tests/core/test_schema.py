import shutil
import subprocess
import sys

from tests.support import ROOT

DECLARATION = 'Role(name="site", flag="site", kind="extra", help="Each row\'s site."),\n'
PROGRAM = """
import pandas as pd
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.statistic import Statistic, run
from daskmetrics._job.job import compute_one
from daskmetrics._job.opening import open_inputs
from daskmetrics._rows.filtering import RowFilter

def pairs(block):
    columns = block.pred, block.columns["site"]
    return list(zip(*(labels.take(block.keep).in_order() for labels in columns)))

request = Reduction(stage="sites", leaf=pairs, merge=lambda parts: sum(parts, []), features=False)
given = {"labels_pred": pd.Series([7, 8, 9]), "site": pd.Series(["c", None, "a"], [2, 1, 0])}
inputs = open_inputs(given, RowFilter.parse("drop"), on="index")
print(sorted(compute_one(inputs, Statistic("SITES", lambda scope: run(request)))))
"""


def test_one_declaration_adds_a_column_that_is_joined_and_filtered(tmp_path):
    package = shutil.copytree(ROOT / "daskmetrics", tmp_path / "daskmetrics")
    schema, opening = package / "_core/schema.py", "    for role in (\n"
    schema.write_text(schema.read_text("utf-8").replace(opening, opening + DECLARATION), "utf-8")

    def output(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, check=True
        ).stdout

    assert output("-c", PROGRAM) == "[(7, 'a'), (9, 'c')]\n"
    assert "Each row's site." in output("-m", "daskmetrics", "evaluate", "--help")
