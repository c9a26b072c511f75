"""Run the benchmarks. Each checks its values, and prints a ratio to a peer or a peak of memory."""

import argparse
import os
import tempfile
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_info

from tests.benchmarks import (
    cluster,
    decisions,
    estimates,
    exact,
    external,
    internal,
    many_clusters,
    neighbours,
    records,
    scaling,
    shapes,
    small,
    tables,
    turns_and_groups,
)
from tests.benchmarks.emulation import calls
from tests.benchmarks.harness import Bench

BENCHMARKS = {
    benchmark.__name__: benchmark
    for module in (
        external,
        records,
        decisions,
        internal,
        many_clusters,
        exact,
        estimates,
        shapes,
        neighbours,
        small,
        tables,
        turns_and_groups,
        cluster,
        scaling,
        calls,
    )
    for benchmark in module.BENCHMARKS
}


def blas_threads():
    return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"all by default: {', '.join(BENCHMARKS)}")
    parser.add_argument("--birch1", type=Path, help="a folder with birch1.data.gz and its labels")
    flags = parser.parse_args()
    if unknown := set(flags.names) - BENCHMARKS.keys():
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    packages = "daskmetrics", "scikit-learn", "genieclust", "dask", "zarr", "numba", "numpy"
    threads, versions = blas_threads(), ", ".join(f"{name} {version(name)}" for name in packages)
    print(f"{os.cpu_count()} cores, {threads} BLAS threads; {versions}")
    for name in flags.names or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="daskmetrics-benchmark-") as folder:
            for line in BENCHMARKS[name](Bench(Path(folder), birch1=flags.birch1)):
                print(line, flush=True)
        assert blas_threads() == threads, "BLAS lost threads, which slows the peers"


if __name__ == "__main__":
    main()
