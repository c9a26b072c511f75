"""What a server on loopback is asked for."""

import functools
import http.server
import re
import threading
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest

import daskmetrics as dm
from tests.support import configured, store

N = 200_000
RNG = np.random.default_rng(0)
TRUE, PRED = RNG.integers(100, size=(2, N), dtype=np.int8)


class Server(http.server.ThreadingHTTPServer):
    sent, refusals, knows_ranges = 0, 0, True

    @property
    def url(self):
        return f"http://127.0.0.1:{self.server_port}"


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        file, server = Path(self.translate_path(self.path)), self.server
        if server.refusals:
            server.refusals -= 1
            return self.send_error(503)
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not (asked and server.knows_ranges and file.is_file()):
            server.sent += file.stat().st_size if file.is_file() else 0
            return super().do_GET()
        with file.open("rb") as opened:
            opened.seek(int(asked[1]))
            content = opened.read(int(asked[2]) + 1 - int(asked[1]))
        server.sent += len(content)
        self.send_response(206)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(here):
    with Server(("127.0.0.1", 0), functools.partial(Handler, directory=here)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("column", ["a.parquet#", "a.h5ad#obs/"])
def test_two_columns_fetch_little_more_than_themselves(server, column):
    frame, X = pd.DataFrame({"true": TRUE, "pred": PRED}), RNG.random((N, 10))
    if "parquet" in column:
        frame.assign(X=list(X)).to_parquet("a.parquet", row_group_size=20_000)
    else:
        frame.index = frame.index.astype(str).astype(object)
        with anndata.settings.override(allow_write_nullable_strings=True):
            anndata.AnnData(X, frame.astype("category")).write_h5ad("a.h5ad")
    with configured(block_size=500_000):
        found = dm.contingency(f"{server.url}/{column}true", f"{server.url}/{column}pred")
    assert found == dm.contingency(TRUE, PRED)
    assert server.sent < 2 * (TRUE.nbytes + PRED.nbytes)


def test_checking_ids_reads_no_whole_column(server):
    frame = pd.DataFrame({"id": RNG.integers(2**62, size=5 * N), "a": np.tile(TRUE, 5)})
    frame.to_parquet("a.parquet")
    frame[::-1].to_parquet("b.parquet", index=False)
    with pytest.raises(dm.InputError, match="the column 'id'"):
        dm.phi_score(f"{server.url}/a.parquet#a", "b.parquet#a")
    assert server.sent < Path("a.parquet").stat().st_size / 2


def test_a_server_that_knows_no_ranges_sends_the_file_once(server):
    server.knows_ranges = False
    pd.DataFrame({"a": TRUE}).to_parquet("a.parquet", row_group_size=20_000)
    assert dm.phi_score(f"{server.url}/a.parquet#a", TRUE) == 1
    assert server.sent == Path("a.parquet").stat().st_size


def test_a_busy_server_is_asked_again(server):
    store("a.zarr", TRUE, N)
    pd.DataFrame({"a": TRUE}).to_parquet("a.parquet")
    for name in ("a.zarr", "a.parquet#a"):
        server.refusals = 3
        assert dm.phi_score(f"{server.url}/{name}", TRUE) == 1


def test_hdf5_links_lead_to_the_other_file(server):
    with h5py.File("other.h5", "w") as file:
        file["run/labels"] = PRED
    with h5py.File("a.h5", "w") as file:
        file["run/labels"] = TRUE
        file["linked"], file["soft"] = (
            h5py.ExternalLink("other.h5", "/run"),
            h5py.SoftLink("/linked"),
        )
        view = h5py.VirtualLayout((N,), np.int8)
        view[:] = h5py.VirtualSource("other.h5", "run/labels", (N,))
        file.create_virtual_dataset("virtual", view)
        for name, source in (("nested", "virtual"), ("through", "linked/labels")):
            view = h5py.VirtualLayout((N,), np.int8)
            view[:] = h5py.VirtualSource(".", source, (N,))
            file.create_virtual_dataset(name, view)
        file["absolute"] = h5py.ExternalLink("/data/other.h5", "/run/labels")
    for path in ("linked/labels", "soft/labels"):
        assert dm.phi_score(f"{server.url}/a.h5#{path}", PRED) == 1
    for path in ("virtual", "nested", "through", "absolute"):
        with pytest.raises(dm.InputError, match="URL"):
            dm.phi_score(f"{server.url}/a.h5#{path}", PRED)


@pytest.mark.parametrize("queries", [("v=0", "v=1"), ("v=0&v=9", "v=1&v=9")])
def test_urls_that_differ_in_their_query_are_different_files(tmp_path, queries):
    class ByQuery(Handler):
        def translate_path(self, path):
            return str(tmp_path / f"{path.partition('v=')[2][0]}.h5")

        def end_headers(self):
            self.send_header("ETag", '"1"')
            super().end_headers()

    for number, labels in enumerate((TRUE, PRED)):
        with h5py.File(tmp_path / f"{number}.h5", "w") as file:
            file["a"] = labels
    with Server(("127.0.0.1", 0), ByQuery) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            found = dm.rand_score(*(f"{server.url}/labels.h5?{query}#a" for query in queries))
        finally:
            server.shutdown()
    assert found == dm.rand_score(TRUE, PRED)
