import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

from pipeline.matcher.drawing.tracing import trace
from synth.errors import InputError


def cut_out(grey, colour):
    return np.dstack([np.broadcast_to(np.uint8(colour), (*grey.shape, 3)), 255 - grey])


def scanned(grey):
    """Grey ink on paper that is lit from one side, with noise and specks."""
    rng = np.random.default_rng(0)
    picture = (90 + 0.6 * grey) * np.linspace(0.45, 1, grey.shape[1]) + rng.normal(0, 3, grey.shape)
    picture[[3, 5, -4], [4, -6, -3]] = 0
    return picture.clip(0, 255).astype(np.uint8)


def framed(grey):
    """An opaque card that fills most of a transparent picture."""
    return np.pad(np.dstack([grey, grey | 255]), ((8, 8), (8, 8), (0, 0)))


STYLES = {
    "thin line": lambda boot: boot.drawing(1),
    "marker": lambda boot: boot.drawing(9),
    "hairline on a large sheet": lambda boot: boot.drawing(1, zoom=14, margin=200),
    "icon": lambda boot: boot.drawing(1, zoom=0.6, margin=3),
    "silhouette": lambda boot: boot.drawing(-1),
    "tightly cropped silhouette": lambda boot: boot.drawing(-1)[21:-21, 28:-21],
    "light line on dark": lambda boot: 255 - boot.drawing(2),
    "mask": lambda boot: boot.drawing(-1) < 128,
    "mask of ones": lambda boot: (boot.drawing(-1) < 128).astype(np.uint8),
    "yellow on white": lambda boot: np.dstack([boot.drawing() | 255] * 2 + [boot.drawing()]),
    "white cut-out": lambda boot: cut_out(boot.drawing(-1), 255),
    "line on transparency": lambda boot: Image.fromarray(cut_out(boot.drawing(2), 0)),
    "card on transparency": lambda boot: framed(boot.drawing(2)),
    "badly lit sketch": lambda boot: scanned(boot.drawing(3)),
}


@pytest.mark.parametrize("style", STYLES)
def test_every_style_gives_the_same_single_outline(boot, style):
    [stroke] = trace(STYLES[style](boot)).strokes
    low, high = boot.corners.min(axis=0), boot.corners.max(axis=0)
    truth = (boot.corners - (low + high) / 2) / np.hypot(*(high - low))
    assert boot.distances(stroke, truth).max() < 0.02
    length = np.hypot(*np.diff(stroke, axis=0).T).sum()
    assert length == pytest.approx(cv2.arcLength(np.float32(truth), True), rel=0.08)


def test_holes_open_strokes_and_crossings_are_all_kept():
    picture = np.full((200, 420), 255, np.uint8)
    cv2.circle(picture, (100, 100), 70, 0, 50)
    cv2.line(picture, (240, 20), (400, 180), 0, 2)
    cv2.line(picture, (240, 180), (400, 20), 0, 2)
    strokes = trace(picture).strokes
    assert sum(np.allclose(stroke[0], stroke[-1]) for stroke in strokes) == 2
    length = sum(np.hypot(*np.diff(stroke, axis=0).T).sum() for stroke in strokes)
    expected = 2 * np.pi * (45 + 95) + 2 * np.hypot(160, 160)
    assert length * np.hypot(395, 190) == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("value", [0, 255])
@pytest.mark.parametrize("channels", [1, 4])
def test_a_blank_picture_is_refused_by_name(tmp_path, value, channels):
    cv2.imwrite(str(tmp_path / "blank.png"), np.full((50, 50, channels), value, np.uint8))
    with pytest.raises(InputError, match=r"blank\.png: no outline"):
        trace(tmp_path / "blank.png")


def test_pictures_that_are_no_drawings_are_refused():
    with pytest.raises(InputError, match="plain or clear ground"):
        trace(data.gravel())
    hatching = np.full((200, 200), 255)
    hatching[::3] = 0
    with pytest.raises(InputError, match="too busy"):
        trace(np.pad(hatching, 10, constant_values=255))
