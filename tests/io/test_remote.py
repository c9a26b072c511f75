"""Object stores and HTTP, against servers on loopback."""

import functools
import http.server
import json
import sys
import threading
import traceback

import numpy as np
import pandas as pd
import pytest
import s3fs
import zarr
from click.testing import CliRunner
from deltalake import write_deltalake

import daskmetrics as dm
from daskmetrics.cli import main
from tests.support import as_flags, clustered, configured, stored_run

SECRET = "dummy-s3cr3t"
X, TRUE, PRED = clustered()
EXPECTED = pytest.approx(dict(dm.evaluate(X=X, labels_true=TRUE, labels_pred=PRED)))
ON_S3 = {name: f"s3://bucket/run.zarr/{name}" for name in ("X", "labels_true", "labels_pred")}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    stored_run(folder)
    pd.DataFrame({"a": TRUE}).to_parquet(folder / "a.parquet")
    pd.DataFrame({"a": TRUE}).to_csv(folder / "a.csv")
    return folder


@pytest.fixture(scope="module")
def options(folder, s3_endpoint):
    options = {"key": "dummy-key", "secret": SECRET, "endpoint_url": s3_endpoint}
    bucket = s3fs.S3FileSystem(**options)
    bucket.mkdir("bucket")
    bucket.put(f"{folder}/", "bucket", recursive=True)
    return options


@pytest.fixture(scope="module")
def address(folder):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            return super().do_GET() if SECRET in self.path else self.send_error(403)

        def log_message(self, *_):
            pass

    handler = functools.partial(Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.usefixtures("scheduler")
def test_zarr_on_s3(options):
    with configured(block_size=8000):
        report = dm.evaluate(**ON_S3, storage_options=options)
    assert dict(report) == EXPECTED
    assert SECRET not in report.to_json() + report.to_html()


@pytest.mark.usefixtures("scheduler")
def test_other_layouts_on_s3(options):
    opened = zarr.open_array(ON_S3["labels_true"], mode="r", storage_options=options)
    for truth in ("s3://bucket/a.parquet#a", "s3://bucket/a.csv#a", opened):
        assert dm.contingency(truth, PRED, storage_options=options) == dm.contingency(TRUE, PRED)


def test_results_go_to_s3(options):
    table = dm.contingency(TRUE, PRED)
    table.save("s3://bucket/table", storage_options=options)
    assert dm.Contingency.load("s3://bucket/table", storage_options=options) == table
    out = dm.silhouette_samples(X, TRUE, out="s3://bucket/values.zarr", storage_options=options)
    np.testing.assert_allclose(out[:], dm.silhouette_samples(X, TRUE))
    flags = ["--output", "s3://bucket/report.json", "--checkpoint", "s3://bucket/checkpoint"]
    command = ["evaluate", *as_flags(ON_S3), *flags, "--storage-options", json.dumps(options)]
    assert CliRunner().invoke(main, command).exit_code == 0
    bucket = s3fs.S3FileSystem(**options, skip_instance_cache=True)
    assert dict(dm.Report.from_json(bucket.cat_file("bucket/report.json"))) == EXPECTED
    assert bucket.find("bucket/checkpoint")


@pytest.mark.parametrize("form", ["url", "open array"])
def test_an_object_rewritten_during_the_run(options, internals, form):
    url = f"s3://bucket/rewritten-{form[0]}"
    array = zarr.create_array(url, data=X, chunks=(50, 3), storage_options=options)
    internals.after_each_pass(lambda: array.set_basic_selection(70, 0))
    with pytest.raises(dm.DamagedDataError, match="changed during the run"):
        dm.evaluate(X=url if form == "url" else array, labels_pred=TRUE, storage_options=options)


def test_a_served_store_rewritten_during_the_run(folder, address, internals):
    array = zarr.create_array(folder / "rewritten.zarr", data=X, chunks=(50, 3))
    internals.after_each_pass(lambda: array.set_basic_selection(..., 1))
    with pytest.raises(dm.DamagedDataError, match="changed during the run"):
        dm.davies_bouldin_score(f"http://{address}/rewritten.zarr?token={SECRET}", TRUE)


def test_a_delta_table_on_s3(options, tmp_path):
    for labels in (TRUE, PRED):
        write_deltalake(tmp_path / "t", pd.DataFrame({"a": labels}), mode="overwrite")
    s3fs.S3FileSystem(**options).put(f"{tmp_path}/t/", "bucket/delta", recursive=True)
    found = dm.contingency("s3://bucket/delta#a", PRED, storage_options=options)
    assert found == dm.contingency(PRED, PRED)


def test_a_missing_key_on_s3_lists_its_neighbours(options):
    with pytest.raises(FileNotFoundError, match="'labels_pred'"):
        dm.contingency("s3://bucket/run.zarr/typo", PRED, storage_options=options)


def test_secrets_show_in_no_task(options, client, internals):
    shown = []

    def spy(run, self, graph, *rest):
        shown.append(repr(graph.tasks))
        return run(self, graph, *rest)

    internals.around("run_graph", spy)
    dm.evaluate(**ON_S3, storage_options=options, metrics="ARI")
    assert shown
    assert SECRET not in str(shown) + str(client.get_scheduler_logs())


@pytest.mark.usefixtures("scheduler")
def test_http_with_a_token_that_reaches_no_report(address):
    urls = {name: f"http://{address}/run.zarr/{name}?token={SECRET}" for name in ON_S3}
    report = dm.evaluate(**urls)
    assert dict(report) == EXPECTED
    assert report.inputs["X"]["name"] == f"http://{address}/run.zarr/X"
    assert SECRET not in report.to_json()


@pytest.mark.parametrize(
    ("url", "kind"),
    [
        ("http://{}/run.zarr/typo?token=dummy-s3cr3t", FileNotFoundError),
        ("http://{}/run.zarr/X?token=wrong-s3cr3t", dm.StorageError),
        ("http://{}/a.parquet?token=wrong-s3cr3t#a", dm.StorageError),
        ("http://{}/typo.parquet?token=dummy-s3cr3t#a", FileNotFoundError),
        ("http://user:other-s3cr3t@{}/run.zarr/X", dm.StorageError),
    ],
)
def test_http_errors_are_not_read_as_zeros_and_hold_no_secret(address, url, kind):
    with pytest.raises(kind) as caught:
        dm.silhouette_score(url.format(address), TRUE)
    assert "s3cr3t" not in "".join(traceback.format_exception(caught.value))


def test_empty_storage_options_suit_a_local_path(folder):
    assert dm.contingency(folder / "run.zarr/labels_true", PRED, storage_options={}).n_rows == 200


def test_a_bucket_without_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    with pytest.raises(dm.MissingExtraError, match=r"daskmetrics\[gcs\]"):
        dm.phi_score("gs://bucket/a", PRED)


@pytest.mark.parametrize("secret", ["dummy/s3cr3t+x", "12/s3cr3t", "dummy%2Fs3cr3t"])
def test_credentials_in_a_url_reach_no_name_or_message(options, secret):
    url = f"s3://dummy-key:{secret}@bucket/run.zarr/labels_pred"
    given = {"labels_true": TRUE, "storage_options": {"endpoint_url": options["endpoint_url"]}}
    comparison = dm.compare(labels_pred={url: url}, **given)
    assert comparison[url]["phi_score"] == dm.phi_score(TRUE, PRED)
    with pytest.raises(FileNotFoundError) as caught:
        dm.compare(labels_pred={url: f"{url}-typo"}, **given)
    assert "s3cr3t" not in f"{comparison!r}{comparison.to_json()}{caught.value}"


def test_a_misspelt_bucket_is_not_created_for_a_checkpoint(options):
    with pytest.raises(FileNotFoundError, match="s3://bukcet"):
        dm.evaluate(**ON_S3, checkpoint="s3://bukcet/parts", storage_options=options)
    assert not s3fs.S3FileSystem(**options, skip_instance_cache=True).exists("bukcet")


@pytest.mark.parametrize("name", ["run[1]", "run*", "run?"])
def test_an_output_named_like_a_pattern_touches_nothing_else(options, name):
    bucket = s3fs.S3FileSystem(**options, use_listings_cache=False)
    arrays = {"run1/s": X[:, 0], f"{name}/s": X[:, 1], f"{name}/X": X}
    for path, values in arrays.items():
        bucket.pipe_file(f"bucket/out/{path}/stale", b"")
        described = {"shape": values.shape, "dtype": float, "storage_options": options}
        if not bucket.exists(f"bucket/out/{path}/zarr.json"):
            zarr.create_array(f"s3://bucket/out/{path}", **described)[:] = values
    before, folder = bucket.find("bucket/out/run1", detail=True), f"s3://bucket/out/{name}"
    written = dm.silhouette_samples(
        f"{folder}/X", TRUE, out=f"{folder}/s", overwrite=True, storage_options=options
    )
    assert written[:] == pytest.approx(dm.silhouette_samples(X, TRUE))
    assert bucket.find("bucket/out/run1", detail=True) == before
    left = {key.removeprefix(f"bucket/out/{name}/") for key in bucket.find(folder)}
    assert {key for key in left if key[0] != "X"} == {"s/zarr.json", "s/c/0"}


def test_a_checkpoint_named_like_a_pattern(options):
    given = ON_S3 | {"storage_options": options, "metrics": "ARI"}
    bucket = s3fs.S3FileSystem(**options, use_listings_cache=False)
    report = dm.evaluate(**given, checkpoint="s3://bucket/saved1")
    before = bucket.find("bucket/saved1", detail=True)
    assert dm.evaluate(**given, checkpoint="s3://bucket/saved[1]") == report
    assert len(bucket.find("bucket/saved[1]")) == len(before) > 0
    assert bucket.find("bucket/saved1", detail=True) == before


def test_absent_chunks_are_judged_in_a_bucket_and_on_a_web_server(folder, options, address):
    zarr.create_array(folder / "sorted", data=np.sort(TRUE), chunks=(25,))
    zarr.create_array(folder / "half", shape=200, dtype=int, chunks=(25,))[:100] = TRUE[:100]
    for name in ("sorted", "half"):
        s3fs.S3FileSystem(**options).put(f"{folder}/{name}", f"bucket/{name}", recursive=True)
    for url, how in (("s3://bucket/{}", options), (f"http://{address}/{{}}?t={SECRET}", None)):
        given = {"labels_true": np.sort(TRUE), "storage_options": how}
        assert dm.evaluate(labels_pred=url.format("sorted"), **given)["ARI"] == 1
        with pytest.raises(dm.DamagedDataError, match="half lacks 4 "):
            dm.evaluate(labels_pred=url.format("half"), **given)
