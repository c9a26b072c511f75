import numpy as np
import pytest
import tifffile
from PIL import Image

import daskmetrics as dm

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
