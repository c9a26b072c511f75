"""The manual's examples run, and its tables and links match the package."""

import doctest
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import pytest
import s3fs

import daskmetrics as dm
from daskmetrics._engine.settings import DEFAULTS
from daskmetrics.metrics._catalogue import describe_bounds
from tests.support import METRICS, ROOT

README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]


def text_of(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def examples(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def run_example(language, code, names):
    match language:
        case "python":
            exec(code, names)
        case "pycon":
            test = doctest.DocTestParser().get_doctest(code, {}, "example", None, 0)
            test.globs = names
            runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
            assert not runner.run(test, clear_globs=False).failed
        case "sh" if code.startswith("python3 -m venv"):
            last = code.rpartition("&& .venv/bin/")[2]
            assert last.startswith(("daskmetrics demo", "pytest")), ".ci/run runs only these two"
        case "sh":
            subprocess.run(["sh", "-ec", code], check=True)
        case "crontab":
            run_example("sh", code.split(maxsplit=5)[5], names)
        case "dockerfile":  # tests/kernels/test_first_run.py runs it, since that takes a minute
            assert re.fullmatch(r"ENV NUMBA_CACHE_DIR=\S+\nRUN daskmetrics compile\n", code)
        case "math" | "text":
            pass
        case _:
            pytest.fail(f"no test runs a {language!r} example")


@pytest.fixture
def deployments(_shared_client, monkeypatch):
    """Dask's deployment tools give the address of the tests' cluster."""

    class Cluster(str):
        def __new__(cls, **options):
            return super().__new__(cls, _shared_client.scheduler.address)

        def adapt(self, minimum, maximum_jobs):
            pass

        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

    monkeypatch.setenv("SCHEDULER", _shared_client.scheduler.address)
    tools = SimpleNamespace(SLURMCluster=Cluster, KubeCluster=Cluster)
    for module in ("dask_jobqueue", "dask_kubernetes", "dask_kubernetes.operator"):
        monkeypatch.setitem(sys.modules, module, tools)


@pytest.mark.usefixtures("deployments")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, here, s3_endpoint, monkeypatch):
    environment = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": ROOT,
        "JOB": here,
        "S3_ENDPOINT": s3_endpoint,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, str(value))
    names = {"__name__": __name__}
    if page != README:
        run_example(*next(found for found in examples(README) if "create_group" in found[1]), names)
        bucket = s3fs.S3FileSystem(endpoint_url=s3_endpoint)
        bucket.makedirs("results", exist_ok=True)
        bucket.put("run.zarr/", "results/run.zarr", recursive=True)
    for language, code in examples(page):
        run_example(language, code, names)
    plt.close("all")
    if page.name == "contributing.md":
        doctest_of_metric = inspect.getdoc(names["pair_overlap_score"])
        run_example("pycon", doctest_of_metric, names)
        names["truth"].tofile("labels.raw")
        described = {"name": "raw", "shape": (3000,), "dtype": names["truth"].dtype}
        source = names["RawLabels"](location=names["Location"].parse("labels.raw"), **described)
        assert source.read((slice(5, 9),), {}).tolist() == names["truth"][5:9].tolist()


def catalogue_row(metric):
    usual = {"force_finite", "finite_value", "metric", "kwds"}
    usual |= {"sample_size", "tolerance", "random_state", "sample_weight"}
    parameters = list(inspect.signature(getattr(dm, metric.name)).parameters)[2:]
    options = ", ".join(f"`{name}`" for name in parameters if name not in usual)
    facts = [describe_bounds(metric), metric.better]
    if metric.external:
        facts.append("yes" if metric.symmetric else "no")
    meaning = metric.summary.replace("|", r"\|")
    if options:
        meaning += f" Takes {options}."
    return f"| {' | '.join([f'`{metric.name}`', metric.code, *facts, meaning])} |"


def test_the_metrics_page_lists_the_catalogue():
    catalogue = text_of("metrics.md").partition("## The catalogue")[2].partition("\n## ")[0]
    listed = re.findall(r"^\| `.*", catalogue, re.MULTILINE)
    assert listed == [catalogue_row(metric) for metric in METRICS.values()]
    assert f"{len(METRICS)} metrics" in README.read_text("utf-8")


def test_every_setting_and_argument_is_described():
    assert all(f"| `{name}` |" in text_of("clusters.md") for name in DEFAULTS)
    arguments = inspect.signature(dm.evaluate).parameters
    assert all(f"`{name}`" in text_of("metrics.md") for name in arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        content = (page.parent / path).read_bytes()
        headings = re.findall(rb"^#+ (.*)", content, re.MULTILINE) if anchor else []
        anchors = [re.sub(rb"[^\w -]", b"", h).lower().replace(b" ", b"-") for h in headings]
        assert not anchor or anchor.encode() in anchors, f"{path}#{anchor}"
