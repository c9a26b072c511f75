"""What a new process compiles, and what it finds compiled."""

import os
import re
import shutil
import subprocess
import sys
import threading

import pytest
from llvmlite import binding

from daskmetrics._kernels import caching, processors
from tests.kernels.test_compiler import HASWELL
from tests.support import PATIENCE, ROOT

COUNT = """
import numpy as np, daskmetrics as dm
from daskmetrics._kernels import caching
compile_once = caching._write
caching._write = lambda name, code: (print("compiled"), compile_once(name, code))
for kind in {}:
    labels = (np.arange(30_000) % 3).astype(kind)
    assert dm.contingency(labels, labels).n_rows == 30_000
    labels.flags.writeable = False
    assert dm.contingency(labels, labels).n_rows == 30_000
"""


def start(program, cache, **environment):
    environment |= {"NUMBA_CACHE_DIR": str(cache), "XDG_CACHE_HOME": str(cache.parent / "home")}
    return subprocess.Popen(
        [sys.executable, "-c", program],
        env=os.environ | environment,
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def output(process):
    text = process.communicate()[0]
    assert not process.returncode, text
    return text


def n_compiled(cache, kinds=("i2",), prelude="", **environment):
    return output(start(prelude + COUNT.format(kinds), cache, **environment)).count("compiled")


def test_a_small_job_does_not_even_load_the_compiler(tmp_path):
    program = """
import sys, numpy as np, pandas as pd, daskmetrics as dm
from tests.support import clustered
X, true, pred = clustered(5000, 40, 300)
text = pd.Series(np.char.add("a long name of class ", true.astype(str)), dtype="string[pyarrow]")
dm.evaluate(X=X, labels_true=true, labels_pred=pred - 1)._repr_html_()
dm.evaluate(X=X.astype("f4"), labels_true=text, labels_pred=pred * 1.0, distance="cosine")
dm.evaluate(X=X, labels_true=true, labels_pred=pred % 5, by=true % 3, intervals=True)
dm.evaluate(X=X, labels_pred=pred % 5, batch=true % 2, tolerance=0.01)
ids = [f"row {i}" for i in range(5000)]
a, b = (pd.DataFrame({"id": ids, "label": own}) for own in (text, ids))
a.to_csv("FOLDER/a.csv", index=False), b[::-1].to_parquet("FOLDER/b.parquet")
given = {"labels_true": "FOLDER/a.csv#label", "labels_pred": "FOLDER/b.parquet#label"}
dm.evaluate(**given, on="id").to_json()
assert "numba" not in sys.modules
"""
    output(start(program.replace("FOLDER", str(tmp_path)), tmp_path / "cache"))


def test_processes_compile_each_kernel_once_between_them(tmp_path):
    orders = ["i2", "i8"], ["i8", "i2"], ["i2", "i8"]
    processes = [start(COUNT.format(kinds), tmp_path / "cache") for kinds in orders]
    assert sum(output(process).count("compiled") for process in processes) == 2


def test_one_kernel_does_not_wait_for_another(tmp_path, monkeypatch):
    monkeypatch.setattr(caching, "folders", lambda: ([tmp_path], tmp_path))
    both = threading.Barrier(2, timeout=PATIENCE)
    other = threading.Thread(target=caching.through_cache, args=("a", lambda: bytes(both.wait())))
    other.start()
    caching.through_cache("b", lambda: bytes(both.wait()))
    other.join()
    assert {file.name for file in tmp_path.glob("*.kernel")} == {"a.kernel", "b.kernel"}


def test_a_cache_serves_elsewhere_and_a_damaged_entry_is_written_again(tmp_path):
    first = tmp_path / "first"
    assert n_compiled(first) == 1
    moved = shutil.copytree(first, tmp_path / "moved", copy_function=shutil.copyfile)
    # Root may write anywhere, so the folder only says that it is read-only.
    read_only = f"import os; os.access = lambda path, _: not str(path).startswith({str(moved)!r})"
    before = sorted(moved.rglob("*"))
    assert n_compiled(moved, ["i2", "i1"], read_only) == 1
    assert sorted(moved.rglob("*")) == before
    assert len(list((tmp_path / "home").rglob("*.kernel"))) == 1

    (file,) = first.rglob("*.kernel")
    file.write_bytes(file.read_bytes()[:-9] + bytes(9))
    assert [n_compiled(first), n_compiled(first)] == [1, 0]


def test_kernels_compile_where_nothing_is_writable(tmp_path):
    (blocked := tmp_path / "file").touch()
    assert n_compiled(blocked / "cache") == 1
    text = start("from daskmetrics.cli import main; main(['compile'])", blocked / "cache")
    assert "Set NUMBA_CACHE_DIR" in text.communicate()[0]
    assert text.returncode == 2


@pytest.mark.skipif(processors.target().cpu not in ("x86-64-v3", "x86-64-v4"), reason="needs AVX2")
def test_a_cache_follows_the_vector_instructions_and_not_the_model(tmp_path):
    cache, host = tmp_path / "cache", binding.get_host_cpu_features().flatten()
    assert n_compiled(cache, NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES=HASWELL) == 1
    assert n_compiled(cache, NUMBA_CPU_NAME="skylake", NUMBA_CPU_FEATURES=f"{HASWELL},+aes") == 0
    without_avx = re.sub(r"\+(avx|fma|f16c)", r"-\1", host)
    assert n_compiled(cache, NUMBA_CPU_NAME="nehalem", NUMBA_CPU_FEATURES=without_avx) == 1


@pytest.mark.skipif(processors.target().cpu != "x86-64-v4", reason="needs AVX-512")
def test_kernels_use_their_level_alone_and_users_code_is_left_as_it_was():
    import numba
    import numpy as np

    from daskmetrics._internals import compiling_for

    def registers():
        compiled = numba.njit("void(f4[::1])")(lambda values: np.negative(values, values).fill(1))
        return set(re.findall(r"%([xyz])mm", compiled.inspect_asm(compiled.signatures[0])))

    with compiling_for("x86-64-v2", ""):
        assert registers() == {"x"}
    assert registers() - {"x"}


def test_after_the_command_the_usual_types_compile_nothing(tmp_path):
    """It fills the package's own cache, which the other tests have mostly done."""
    subprocess.run([sys.executable, "-m", "daskmetrics", "compile"], check=True)
    program = """
import sys, traceback, numpy as np, pandas as pd, zarr, daskmetrics as dm
from daskmetrics._kernels import caching
from tests.support import clustered
caching.observers.append(lambda _: traceback.print_stack(limit=12, file=sys.stdout))
X, true, pred = clustered(50_000, 32, 10)
for name, values in {"X": X.astype("f4"), "true": true.astype("i4"), "pred": pred - 1}.items():
    zarr.create_array(f"FOLDER/{name}", data=values, chunks=(7000, *values.shape[1:]))
dm.evaluate(X="FOLDER/X", labels_true="FOLDER/true", labels_pred="FOLDER/pred")
text = pd.Series(pred).astype(str)
dm.evaluate(X=X[:, :2], labels_true=text.astype("category"), labels_pred=text)
dm.evaluate(X=pd.DataFrame(X), labels_true=true * 1.0, labels_pred=pred, distance="cosine")
dm.evaluate(labels_true=true.astype("u2"), labels_pred=pred.astype("u2"))
"""
    command = [sys.executable, "-c", program.replace("FOLDER", str(tmp_path))]
    assert subprocess.check_output(command, cwd=ROOT, text=True) == ""


@pytest.mark.parametrize("where", ["threads", "cluster"])
def test_progress_says_compiling(tmp_path, where):
    program = f"""
import contextlib, numpy as np, daskmetrics as dm
from tests.clusters import local_cluster
labels = np.arange(2_000_000) % 3
with local_cluster() if {where == "cluster"} else contextlib.nullcontext():
    dm.evaluate(labels_true=labels, labels_pred=labels, progress=True)
    print("again", flush=True)
    dm.evaluate(labels_true=labels, labels_pred=labels, progress=True)
"""
    first, second = output(start(program, tmp_path / "cache")).split("again")
    assert re.search(r"contingency: \d+%, compiling", first)
    assert "compiling" not in second


def test_the_time_left_leaves_compiling_out(monkeypatch):
    from types import SimpleNamespace

    from daskmetrics._engine import progress

    now = 0.0
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now))
    bars = progress.Progress()
    with bars.stage("silhouette", 100) as stage:
        stage.started = now
        for worker in "ab":
            bars.note_compiling(worker, 1, has_begun=True)
        now = 20.0
        bars.note_compiling("a", 1, has_begun=False)
        assert stage.timing == "compiling"
        bars.keep_workers(["a"])
        now = 21.0
        stage.advance(10)
        assert stage.timing == "0:00:09 left"
