"""Each benchmark, tiny, so that it keeps running and its values agree. No time is judged."""

import math
import sys

import pytest

from tests.benchmarks.__main__ import BENCHMARKS
from tests.benchmarks.harness import Bench

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads peaks from /proc")
LARGE_PEERS = {
    "objects_against_stardist": "stardist",
    "batches_against_scib": "scib_metrics",
    "neighbours_against_peers": "faiss",
}


@pytest.mark.parametrize("name", BENCHMARKS)
def test_benchmark(name, tmp_path, _shared_client):  # noqa: PT019
    if peer := LARGE_PEERS.get(name):
        pytest.importorskip(peer)
    client = None if name == "huge_join" else _shared_client  # it kills a worker
    lines = list(BENCHMARKS[name](Bench(tmp_path, tiny=True, client=client)))
    assert lines
    assert all(0 <= line.figure < math.inf for line in lines)
