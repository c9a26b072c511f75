"""A cluster on loopback. It imports little, since that would count in a peak of memory."""

import logging
from contextlib import contextmanager


@contextmanager
def local_cluster(set_as_default=True, **options):
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "3GB"} | options
    with (
        LocalCluster(
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.CRITICAL,
            **options,
        ) as cluster,
        Client(cluster, set_as_default=set_as_default) as client,
    ):
        yield client
