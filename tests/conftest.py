import compileall
import gc
import os
from contextlib import ExitStack

import dask
import pytest
from hypothesis import HealthCheck, settings

from tests.clusters import local_cluster
from tests.internals import internals  # noqa: F401 (a fixture)
from tests.support import ROOT

os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "MPLBACKEND": "agg"}
# The processes that run the tests inherit these. Spare threads of BLAS and OpenMP spin on cores
# that other tests need, and an idle cluster would spend a fifth of a core on watching itself.
os.environ |= {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__GIL__ENABLED": "False",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
}
dask.config.refresh()
_YOUNG_OBJECTS = 50_000  # between collections, where Python's default is 700
gc.set_threshold(_YOUNG_OBJECTS)
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


def pytest_sessionstart():
    """The tests start hundreds of processes, which would each compile the package anew."""
    for folder in ("daskmetrics", "tests/benchmarks"):
        compileall.compile_dir(ROOT / folder, quiet=2)


def pytest_collection_modifyitems(items):
    """Of a test marked `once_on_cluster`, only the last case that uses the cluster is run."""

    def is_spare(item):
        marked = item.get_closest_marker("once_on_cluster")
        return marked and item.callspec.params["scheduler"] == "cluster"

    last = {item.function: item for item in items if is_spare(item)}
    items[:] = [item for item in items if not is_spare(item) or last[item.function] is item]


def pytest_collection_finish():
    """Spares the collector all that the test modules import, whenever it runs."""
    gc.freeze()


@pytest.fixture(scope="session")
def _shared_client():
    seldom = {"worker.memory.monitor-interval": "1s", "admin.system-monitor.interval": "10s"}
    with ExitStack() as stack:
        with dask.config.set({f"distributed.{name}": value for name, value in seldom.items()}):
            client = stack.enter_context(local_cluster(set_as_default=False))
        client.run(gc.set_threshold, _YOUNG_OBJECTS)
        yield client


@pytest.fixture
def client(_shared_client):
    """Two worker processes, as the active scheduler."""
    if _shared_client.futures:  # an earlier test's traceback may still hold results on the workers
        gc.collect()
    with dask.config.set(scheduler=_shared_client.get):
        yield _shared_client


@pytest.fixture(params=["threads", "cluster"])
def scheduler(request):
    if request.param == "cluster":
        request.getfixturevalue("client")
    return request.param


@pytest.fixture(scope="session")
def s3_endpoint():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def small_blocks():
    with dask.config.set({"daskmetrics.block-size": 4096}):
        yield


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(autouse=True)
def _kernels_for_small_data(request):
    """These folders test the routes of large data on small data, which NumPy would score."""
    if request.path.parent.name in ("engine", "geometry", "kernels"):
        with dask.config.set({"daskmetrics.compile": True}):
            yield
    else:
        yield
