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
def test_benchmark(name, tmp_path):
    if peer := LARGE_PEERS.get(name):
        pytest.importorskip(peer)
    lines = list(BENCHMARKS[name](Bench(tmp_path, tiny=True)))
    assert lines
    assert all(0 <= line.figure < math.inf for line in lines)
