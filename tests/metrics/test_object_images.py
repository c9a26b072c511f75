"""Images as segmentation tools really write them."""

import warnings

import numpy as np
import pytest
import tifffile
import zarr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

import daskmetrics as dm
from daskmetrics._sources import masks
from tests.support import configured


def squares(side=4, shift=0):
    """Objects of 10 × 10. A shift of 1 gives each an IoU of 9/11."""
    image = np.zeros((16 * side, 16 * side), np.int32)
    for label, (row, column) in enumerate(np.ndindex(side, side), 1):
        image[16 * row + 2 :, 16 * column + 2 + shift :][:10, :10] = label
    return image


def renumbered(image, step):
    return np.where(image > 0, (image + step) % image.max() + 1, 0)


FOUND = [renumbered(squares(shift=1), step) for step in range(3)]


@pytest.mark.parametrize("value", [True, 1, 255, 128])
def test_a_binary_mask_is_refused(value):
    mask = (squares() > 0) * value
    for true, pred, by in (
        (mask, squares(), None),
        (squares(), mask, None),
        ([mask] * 3, FOUND, None),
        (np.stack([mask] * 3), np.stack(FOUND), 0),
    ):
        with pytest.raises(dm.InputError, match=r"binary mask.*ndimage\.label"):
            dm.evaluate(labels_true=true, labels_pred=pred, metrics="OF1", by=by)
    with pytest.raises(dm.InputError, match="binary mask"):
        dm.object_f1_score(mask, mask)
    assert "object_f1_score" not in dm.evaluate(labels_true=mask, labels_pred=mask, metrics="all")


def test_one_object_in_each_image_is_no_mask():
    stack = np.stack([squares(1), 0 * squares(1), squares(1)])
    assert dm.evaluate(labels_true=stack, labels_pred=stack, by=0, metrics="OF1")["OF1"] == 1
    halved = np.where(np.arange(16) == 6, 0, 2 * squares(1))
    assert dm.object_f1_score(halved, squares(1)) == 1


@given(
    arrays(bool, st.lists(st.integers(1, 9), min_size=2, max_size=3).map(tuple), fill=st.nothing())
)
def test_pieces_are_counted_across_slabs(mask):
    pieces = ndimage.label(mask, np.ones((3,) * mask.ndim))[0]
    found = masks.piece_sizes(mask[start : start + 2] for start in range(0, len(mask), 2))
    assert sorted(found) == sorted(np.bincount(pieces.ravel())[1:])


def test_each_image_is_judged_by_itself_and_specks_make_no_mask():
    mask = squares() > 0
    for true, more in (
        ([squares(), mask * 255], {}),
        ([mask * 1, mask * 255], {}),
        (mask.ravel(), {}),
        (mask + 1, {"background": 1}),
    ):
        with pytest.raises(dm.InputError, match="binary mask"):
            dm.object_f1_score(true, true, **more)
    halved, speckled = np.where(np.arange(16) == 6, 0, squares(1)), squares(1)
    speckled[14, 14] = 1
    assert dm.object_f1_score([squares(), halved], [squares(), squares(1)]) == 1
    assert dm.object_f1_score(squares(1), speckled) == 1


@pytest.mark.parametrize("empty", [3, 9])
def test_an_empty_image_needs_no_chunk(empty, tmp_path):
    stack = np.stack([squares()] * 10)
    stack[empty] = 0
    given = {"labels_pred": zarr.create_array(tmp_path / "p", data=stack, chunks=(1, 64, 64))}
    given |= {"by": 0, "metrics": "OF1", "ignore_true": 0, "require": "each:OF1>=0.7"}
    with warnings.catch_warnings(action="error", category=dm.DataWarning):
        assert dm.evaluate(labels_true=stack, **given).passed
    with pytest.raises(dm.DamagedDataError):
        dm.evaluate(labels_true=np.stack([squares()] * 10), **given)


@pytest.mark.usefixtures("scheduler")
def test_objects_never_span_images():
    true = [squares()] * 3
    assert dm.object_f1_score(true, FOUND) == dm.object_f1_score(np.stack(true), FOUND) == 1
    assert dm.object_f1_score([squares(2), squares()], [squares(2), FOUND[1]]) == 1
    stacks = {"labels_true": np.stack(true), "labels_pred": np.stack(FOUND), "by": 0}
    for metrics in ("OF1", "OF1,ARI"):
        assert dm.evaluate(**stacks, metrics=metrics)["OF1"] == 1
    assert dm.evaluate(**stacks, metrics="OF1,ARI")["ARI"] == dm.evaluate(**stacks)["ARI"]
    assert dm.evaluate(**stacks, metrics="OF1", labels_restart=False)["OF1"] == 0
    with pytest.raises(dm.InputError, match="3 images, but labels_pred has 2"):
        dm.object_f1_score(true, FOUND[:2])


@pytest.mark.parametrize("settings", [{}, {"block_size": 100_000, "max_cells": 24}], ids=str)
@pytest.mark.parametrize(
    "how", [{"ignore_true": 255}, {"ignore_true": [0, 255]}, {"missing": "drop"}], ids=str
)
def test_a_prediction_mostly_on_void_is_not_invented(how, settings):
    true, found = squares(), squares(shift=1)
    true[:, 48:], found[:, 48:] = 255, 0
    found[2:12, 47:60] = 90  # mostly on void
    found[18:28, 45:50] = 91  # mostly on background
    true = np.ma.masked_equal(true, 255) if "missing" in how else true
    stacks = {"labels_true": np.ma.stack([true] * 2), "labels_pred": np.stack([found] * 2)}
    with configured(**settings):
        report = dm.evaluate(**stacks, by=0, metrics="PQ", **how)
    for own in (report, *report.groups.values()):
        assert own["PQ"] == pytest.approx(12 * 9 / 11 / 12.5)
    assert report.objects().query("outcome == 'invented'")["cluster"].tolist() == ["0/91", "1/91"]


def test_a_background_of_minus_one_must_be_named():
    true, found = squares() - 1, np.where(squares(shift=1) == 1, 0, squares(shift=1)) - 1
    with pytest.raises(dm.InputError, match="background=-1"):
        dm.object_recall_score(true, found)
    with pytest.raises(dm.InputError, match="background=-1"):
        dm.evaluate(labels_true=true, labels_pred=found + 1, ignore_true=-1, metrics="OR")
    assert dm.object_recall_score(true, found, background=-1) == 15 / 16
    void = np.where(squares() == 3, -1, squares())
    assert (
        dm.evaluate(labels_true=void, labels_pred=FOUND[0], ignore_true=-1, metrics="OF1")["OF1"]
        == 1
    )


def test_a_volume_as_a_file_per_slice(here):
    for folder, step in (("t", 0), ("p", 20)):
        (here / folder).mkdir()
        for z in range(4):
            tifffile.imwrite(f"{folder}/z{z}.tif", squares() + (squares() > 0) * np.int32(step * z))
    given = {"labels_true": "t", "labels_pred": "p", "ignore_true": 0, "metrics": "SVI,OR"}
    assert list(dm.evaluate(**given).values()) == [0, 1]
    assert list(dm.evaluate(**given, labels_restart=False).values()) == pytest.approx([2, 0])


@pytest.mark.parametrize("ignored", [(), 0])
def test_only_a_rightly_empty_image_passes(ignored):
    empty, how = 0 * squares(), {"metrics": "OF1", "ignore_true": ignored, "by": 0}

    def passes(true, pred, condition="each:OF1>=0.7"):
        given = {"labels_true": np.stack(true), "labels_pred": np.stack(pred)}
        return dm.evaluate(**given, **how, require=[condition, "scored_share>=0"]).passed

    assert passes([squares(), empty], [squares(), empty])
    assert not passes([squares(), empty], [squares(), squares()])
    assert not passes([squares(), squares()], [squares(), empty], "each:OP>=0.7")
    assert not passes([empty, empty], [empty, empty], "OF1>=0.7")


def test_a_pattern_of_images_follows_linked_folders(here):
    for folder in ("view/a", "elsewhere"):
        (here / folder).mkdir(parents=True)
        tifffile.imwrite(f"{folder}/0.tif", squares())
    (here / "view/b").symlink_to(here / "elsewhere")
    report = dm.evaluate(labels_true="view/*/*.tif", labels_pred="view/**/*.tif")
    assert list(report.groups) == ["a/0.tif", "b/0.tif"]
