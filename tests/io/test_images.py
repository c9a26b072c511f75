import numpy as np
import pytest
import tifffile
import xarray
from PIL import Image

import daskmetrics as dm
from tests.support import configured

pytestmark = pytest.mark.usefixtures("small_blocks", "here")
VOLUME = np.random.default_rng(0).integers(9, size=(2, 5, 20, 30), dtype=np.uint16) * 1000
PLANE = VOLUME[0, 0]


def same_labels(path, expected):
    return dm.contingency(path, expected) == dm.contingency(expected, expected)


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "lzw", "tile": (16, 16)},
        {"imagej": True},
        {"ome": True},
        {"truncate": True},
    ],
    ids=str,
)
def test_tiff_volumes(options):
    tifffile.imwrite("a.tif", VOLUME, photometric="minisblack", **options)
    assert same_labels("a.tif", VOLUME)


def test_pages_that_were_written_one_at_a_time():
    first, *rest = map(Image.fromarray, VOLUME[0])
    first.save("pillow.tiff", save_all=True, append_images=rest)
    for plane in VOLUME[0]:
        tifffile.imwrite("appended.tif", plane, append=True)
    assert same_labels("pillow.tiff", VOLUME[0])
    assert same_labels("appended.tif", VOLUME[0])
    tifffile.imwrite("appended.tif", PLANE[:12], append=True)
    with pytest.raises(dm.InputError, match=r"#5 \(12, 30\)"):
        dm.phi_score("appended.tif", PLANE)
    assert same_labels("appended.tif#5", PLANE[:12])


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_grey_palette_and_colour(suffix):
    Image.fromarray(PLANE).save(f"grey.{suffix}")
    assert same_labels(f"grey.{suffix}", PLANE)
    indexes = (PLANE // 1000).astype(np.uint8)
    painted = Image.fromarray(indexes)
    painted.putpalette([200, 0, 0] * 256)  # one colour for all, so only the index tells them apart
    painted.save(f"palette.{suffix}")
    assert same_labels(f"palette.{suffix}", indexes)
    painted.convert("RGB").save(f"colour.{suffix}")
    with pytest.raises(dm.InputError, match="colour image"):
        dm.phi_score(f"colour.{suffix}", f"colour.{suffix}")


def test_ome_tiff_axes_are_matched_by_name():
    cube = VOLUME[0].reshape(5, 5, 10, 12)
    for axes, values in (("TZYX", cube), ("ZTYX", cube.swapaxes(0, 1))):
        tifffile.imwrite(f"{axes}.ome.tif", values, metadata={"axes": axes})
    assert dm.phi_score("TZYX.ome.tif", "ZTYX.ome.tif") == 1


@pytest.mark.parametrize("options", [{"imagej": True}, {"metadata": None, "compression": "zlib"}])
def test_a_tiff_that_is_cut_short(here, options):
    tifffile.imwrite("a.tif", VOLUME[0], **options)
    content = (here / "a.tif").read_bytes()
    (here / "a.tif").write_bytes(content[: len(content) * 6 // 10])
    with pytest.raises(dm.DamagedDataError):
        dm.phi_score("a.tif", "a.tif")


@pytest.mark.parametrize(
    ("options", "axes"), [({}, "ZTYX"), ({}, "XYZT"), ({}, "YXQT"), ({"ome": True}, "ZTYX")]
)
def test_imagej_and_shaped_axes_are_matched_by_name(options, axes):
    cube = VOLUME.ravel()[:625].reshape(5, 5, 5, 5)
    tifffile.imwrite("a.tif", cube, imagej=True, metadata={"axes": "TZYX"})
    turned = cube.transpose(["TZYX".index(axis) for axis in axes.replace("Q", "Z")])
    tifffile.imwrite("b.tif", turned, metadata={"axes": axes}, **options)
    assert dm.phi_score("a.tif", "b.tif") == dm.phi_score("b.tif", "a.tif") == 1
    named = xarray.DataArray(cube, dims=("time", "Z", "Y", "X")).transpose("X", "time", "Y", "Z")
    assert dm.phi_score("a.tif", named) == 1


def test_axes_that_a_tiff_does_not_name_pair_by_position():
    tifffile.imwrite("a.tif", PLANE)
    assert dm.phi_score("a.tif", xarray.DataArray(PLANE, dims=("x", "y"))) == 1


def test_axes_that_contradict_each_other():
    tifffile.imwrite("a.tif", VOLUME[0, :, :5, :5], metadata={"axes": "ZYX"})
    with pytest.raises(dm.InputError, match="neither by name nor by position"):
        dm.phi_score("a.tif", xarray.DataArray(VOLUME[0, :, :5, :5], dims=("y", "x", "band")))


@pytest.mark.parametrize(
    ("dtype", "nodata"), [("u1", "255"), ("i2", "-9999"), ("f4", "-3.4028234663852886e+38")]
)
def test_nodata_is_missing(here, dtype, nodata):
    image = np.where(PLANE > 0, PLANE // 1000, float(nodata)).astype(dtype)
    for folder in ("true", "pred"):
        (here / folder).mkdir()
        tifffile.imwrite(f"{folder}/a.tif", image, extratags=[(42113, "s", 0, nodata, True)])
    for true, pred in (("true/a.tif", PLANE), ("true", "pred")):
        report = dm.evaluate(labels_true=true, labels_pred=pred, missing="drop", metrics="ARI")
        assert report.n_rows == (PLANE > 0).sum()


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("tile", [None, (32, 32)])
@pytest.mark.parametrize(
    ("compression", "options", "is_lossless"),
    [
        ("jpeg", {"lossless": True}, True),
        ("jpeg", {}, False),
        ("jpeg2000", {}, True),
        ("jpeg2000", {"resolutions": 1}, True),
        ("jpeg2000", {"level": 30}, False),
        ("jpeg2000", {"level": 45, "reversible": True}, False),
        ("jpegxl", {}, True),
        ("jpegxl", {"level": 90}, False),
        ("jpegxr", {}, True),
        ("jpegxr", {"level": 0.5}, False),
        ("lerc", {}, True),
        ("lerc", {"compression": "zstd"}, True),
        ("lerc", {"level": 4, "compression": "deflate"}, False),
        ("png", {}, True),
        ("zstd", {}, True),
    ],
    ids=str,
)
def test_a_compression_is_judged_by_its_mode(compression, options, is_lossless, tile, dtype):
    image = np.kron(PLANE // 40, np.ones((3, 3), int)).astype(dtype)
    tifffile.imwrite("a.tif", image, compression=compression, compressionargs=options, tile=tile)
    assert np.array_equal(tifffile.imread("a.tif"), image) == is_lossless
    if is_lossless:
        assert same_labels("a.tif", image)
    else:
        with pytest.raises(dm.InputError, match=r"lossy .* compression"):
            dm.phi_score("a.tif", image)


def test_a_lossy_page_after_a_blank_one():
    pages = np.stack([0 * PLANE, PLANE])
    options = {"level": 30, "reversible": True}
    tifffile.imwrite("a.tif", pages, compression="jpeg2000", compressionargs=options)
    with pytest.raises(dm.InputError, match="lossy"):
        dm.phi_score("a.tif", pages)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">"},
        {"tile": (48, 64)},
        {"tile": (48, 64), "compression": "zlib", "predictor": True},
        {"rowsperstrip": 7, "compression": "lzw"},
    ],
    ids=str,
)
@pytest.mark.parametrize("shape", [(500, 310), (2, 350, 310)])
def test_a_page_too_large_for_a_task_is_read_in_pieces(options, shape):
    image = np.random.default_rng(0).integers(9, size=shape, dtype=np.uint16) * 1000
    tifffile.imwrite("a.tif", image, photometric="minisblack", **options)
    expected = dm.contingency(image, image)
    with configured(memory_per_thread="400kB", block_size="200kB"):
        assert dm.contingency("a.tif", image) == expected


def test_two_patterns_pair_by_what_they_matched():
    for number in (1, 2, 10):
        tifffile.imwrite(f"img{number}_masks.tif", PLANE // number)
        Image.fromarray(PLANE // number).save(f"{number}_cp_masks.png")
    report = dm.evaluate(labels_true="img*_masks.tif", labels_pred="*_cp_masks.png", metrics="ARI")
    assert (report["ARI"], len(report.groups)) == (1, 3)
    Image.fromarray(PLANE).save("3_cp_masks.png")
    with pytest.raises(dm.InputError, match="no partner for '3' of"):
        dm.phi_score("img*_masks.tif", "*_cp_masks.png")


def test_lists_of_files_and_patterns_that_reach_into_the_suffix():
    for number in (1, 2):
        tifffile.imwrite(f"man_seg{number}.tif", PLANE // number)
        tifffile.imwrite(f"t{number}_cp_masks.ome.tif", PLANE // number)
    for true, pred in (
        ("man_seg*.tif", "t*_cp_masks.*"),
        (["man_seg2.tif", "man_seg1.tif"], ["t2_cp_masks.ome.tif", "t1_cp_masks.ome.tif"]),
    ):
        report = dm.evaluate(labels_true=true, labels_pred=pred, metrics="ARI")
        assert (report["ARI"], report.n_rows) == (1, 2 * PLANE.size)
