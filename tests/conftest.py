import os

import dask
import pytest
from hypothesis import HealthCheck, settings

from tests.support import local_cluster

os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "MPLBACKEND": "agg"}
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def _shared_client():
    with local_cluster(set_as_default=False) as client:
        yield client


@pytest.fixture
def client(_shared_client):
    """Two worker processes, as the active scheduler."""
    with dask.config.set(scheduler=_shared_client.get):
        yield _shared_client


@pytest.fixture(params=["threads", "cluster"])
def scheduler(request):
    if request.param == "cluster":
        request.getfixturevalue("client")
    return request.param


@pytest.fixture
def small_blocks():
    with dask.config.set({"daskmetrics.block-size": 4096}):
        yield


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
