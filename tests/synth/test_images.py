import io
import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from synth.errors import InputError
from synth.images import as_pixels, as_rgb, is_image_name, list_images, read_image


@pytest.fixture
def rgb():
    y, x = np.mgrid[:24, :32]
    return np.dstack([8 * x, 10 * y, 255 - 4 * (x + y)]).astype(np.uint8)


def png(width, height, depth, colour_type, rows=b"", key=None):
    """Write a PNG chunk by chunk, for the kinds that Pillow cannot save."""
    chunks = [(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0))]
    chunks += [(b"tRNS", key)] if key else []
    chunks += [(b"IDAT", zlib.compress(rows)), (b"IEND", b"")]
    body = b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in chunks
    )
    return io.BytesIO(b"\x89PNG\r\n\x1a\n" + body)


@pytest.mark.parametrize(
    ("name", "mode", "tolerance"),
    [
        ("a.png", "RGB", 0),
        ("a.bmp", "RGB", 0),
        ("a.tiff", "CMYK", 0),
        ("café au lait.JPG", "RGB", 4),
        ("print.jpeg", "CMYK", 4),
        ("a.webp", "RGB", 4),
        ("palette.png", "P", 20),
    ],
)
def test_formats_keep_their_colours(tmp_path, rgb, name, mode, tolerance):
    Image.fromarray(rgb).convert(mode).save(tmp_path / name)
    image = read_image(tmp_path / name)
    assert image.dtype == np.uint8 and image.flags.c_contiguous and image.flags.writeable
    assert np.abs(image.astype(int) - rgb).mean() <= tolerance


@pytest.mark.parametrize("name", ["deep.png", "deep.tif", "deep.pgm"])
def test_16_bit_grey_is_scaled_not_clipped(tmp_path, rgb, name):
    cv2.imwrite(str(tmp_path / name), rgb[..., 0].astype(np.uint16) * 257)
    assert np.array_equal(read_image(tmp_path / name), rgb[..., [0, 0, 0]])


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(tmp_path, rgb, orientation, suffix):
    turned = rgb.transpose(1, 0, 2)
    stored = [rgb, rgb[:, ::-1], rgb[::-1, ::-1], rgb[::-1]]
    stored += [turned, turned[::-1], turned[::-1, ::-1], turned[:, ::-1]]
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(stored[orientation - 1]).save(path, exif=exif)
    with Image.open(path) as opened:
        for image in (read_image(path), as_rgb(opened)):
            assert np.abs(image.astype(int) - rgb).mean() < 4


def test_a_mistyped_exif_tag_does_not_keep_a_photo_from_turning(tmp_path):
    orientation = struct.pack("<HHI4s", 0x0112, 3, 1, b"\6")
    resolution_as_text = struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + orientation + resolution_as_text + bytes(4)
    Image.new("RGB", (8, 4)).save(tmp_path / "a.jpg", exif=exif)
    with Image.open(tmp_path / "a.jpg") as opened:
        assert read_image(tmp_path / "a.jpg").shape == as_rgb(opened).shape == (8, 4, 3)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize("exif", [b"not a TIFF header", b"II*\0"])
def test_unreadable_exif_is_passed_over(tmp_path, suffix, exif):
    Image.new("RGB", (8, 4)).save(tmp_path / f"a.{suffix}", exif=b"Exif\0\0" + exif)
    assert read_image(tmp_path / f"a.{suffix}").shape == (4, 8, 3)


def test_transparency_lies_over_white():
    rgba = np.array([[[10, 20, 30, 255], [10, 20, 30, 0], [0, 0, 0, 128]]], np.uint8)
    expected = [[[10, 20, 30], [255, 255, 255], [127, 127, 127]]]
    assert as_rgb(rgba).tolist() == as_rgb(Image.fromarray(rgba)).tolist() == expected
    assert np.array_equal(as_pixels(rgba), rgba)


@pytest.mark.parametrize(
    ("depth", "colour_type", "row", "key"),
    [
        (4, 0, b"\x50", b"\0\5"),
        (16, 0, b"\x12\x34\0\0", b"\x12\x34"),
        (16, 2, b"\x12\x34" * 3 + bytes(6), b"\x12\x34" * 3),
    ],
)
def test_a_colour_key_is_transparent_at_any_depth(depth, colour_type, row, key):
    image = read_image(png(2, 1, depth, colour_type, b"\0" + row, key))
    assert image.tolist() == [[[255] * 3, [0] * 3]]


def test_arrays_of_any_type_and_layout_agree(rgb):
    assert as_rgb(rgb) is rgb
    variants = [rgb / 255, rgb.astype(np.float32), rgb.astype(np.uint16) * 257, rgb.astype(int)]
    variants += [np.asfortranarray(rgb), np.repeat(rgb, 2, axis=1)[:, ::2], Image.fromarray(rgb)]
    for variant in variants:
        image = as_rgb(variant)
        assert np.array_equal(image, rgb) and image.flags.c_contiguous
    assert np.array_equal(as_rgb(rgb[..., 1]), rgb[..., [1, 1, 1]])
    assert as_rgb(np.array([[True, False]])).tolist() == [[[255] * 3, [0] * 3]]


@pytest.mark.parametrize(
    "array",
    [
        np.zeros(5),
        np.zeros((3, 20, 20)),
        np.zeros((0, 4, 3)),
        np.full((4, 4), np.nan),
        np.full((4, 4), -1.0),
        np.full((4, 4), -3),
        np.full((4, 4), "a"),
    ],
)
def test_an_array_that_is_no_image_is_refused(array):
    with pytest.raises(InputError):
        as_rgb(array)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "bmp"])
@pytest.mark.parametrize("kept", [0, 0.1, 0.9])
def test_a_truncated_file_is_refused_by_name(tmp_path, suffix, kept):
    path = tmp_path / f"cut.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=rf"cut\.{suffix}: damaged"):
        read_image(path)


def test_a_missing_file_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match=r"gone\.jpg: cannot read"):
        read_image(tmp_path / "gone.jpg")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_000, 100_000])
def test_a_huge_image_is_refused_from_its_header(side):
    with pytest.raises(InputError, match=r"huge\.png: over the limit of 120 megapixels"):
        read_image(png(side, side, 8, 2), name="huge.png")


def test_the_size_hint_never_leaves_too_few_pixels(tmp_path):
    Image.new("RGB", (1600, 800)).save(tmp_path / "big.jpg")
    shapes = [read_image(tmp_path / "big.jpg", longest_side=n).shape for n in (400, 401, 5000)]
    assert shapes == [(200, 400, 3), (400, 800, 3), (800, 1600, 3)]


def test_folders_are_listed_deep_sorted_and_without_strays(tmp_path):
    images = ["a b.JPG", "sub/c.png", "é.webp"]
    strays = [".DS_Store", "._a.jpg", "Thumbs.db", "notes.txt", ".git/d.png", "__MACOSX/e.jpg"]
    for name in strays + images[::-1]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    assert list_images(str(tmp_path)) == [tmp_path / name for name in images]
    assert [name for name in strays + images if is_image_name(name)] == images
    assert list_images([tmp_path / "notes.txt"] * 2) == [tmp_path / "notes.txt"]


def test_a_missing_path_or_an_empty_folder_is_an_error(tmp_path):
    with pytest.raises(InputError, match="holds no"):
        list_images([tmp_path])
    with pytest.raises(InputError, match="no such file"):
        list_images([tmp_path / "gone"])


def test_a_16_bit_tiff_reads_as_a_viewer_shows_it_or_is_refused(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (6, 5, 3), np.uint8)
    deep, path = pixels * np.uint16(257), tmp_path / "scan.tif"
    tifffile.imwrite(path, ~deep[..., 0], photometric="miniswhite")
    np.testing.assert_array_equal(read_image(path)[..., 0], pixels[..., 0])
    planes = {"photometric": "rgb", "planarconfig": "separate"}
    tifffile.imwrite(path, deep.transpose(2, 0, 1), compression="zlib", **planes)
    np.testing.assert_array_equal(read_image(path), pixels)
    tifffile.imwrite(path, deep.transpose(2, 0, 1), **planes)
    with pytest.raises(InputError, match=r"scan\.tif: holds its 16-bit channels apart"):
        read_image(path)


@pytest.mark.parametrize(
    ("image", "message"), [(None, "is None"), (Image.new("L", (0, 0)), "shape")]
)
def test_what_is_no_image_is_refused(image, message):
    with pytest.raises(InputError, match=message):
        as_rgb(image)
