import numpy as np

from pipeline.pictures.pen import WHITE, Pen
from pipeline.pictures.sheet import spread_over_labels


def inked(pen):
    rows, columns = np.nonzero(pen.canvas[..., 0] > 127)
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


def test_a_box_covers_its_own_outermost_pixels():
    pen = Pen.over(np.zeros((50, 60, 3), np.uint8))
    pen.box((10, 20, 30, 45), WHITE)
    assert inked(pen) == (10, 20, 30, 45)


def test_coordinates_follow_a_shrunken_image():
    pen = Pen.over(np.zeros((400, 800, 3), np.uint8), fit=(200, 200))
    pen.box((80, 40, 400, 360), WHITE)
    assert pen.canvas.shape == (100, 200, 3)
    np.testing.assert_allclose(inked(pen), (20, 10, 100, 90), atol=1)


def test_a_caption_stays_on_a_canvas_too_small_for_it():
    pen = Pen.over(np.zeros((5, 9, 3), np.uint8))
    pen.caption("é\n手" * 100, -50, 1000, WHITE)
    assert inked(pen) == (0, 0, 9, 5)


def test_a_large_set_shows_every_label():
    groups = spread_over_labels(["many"] * 2000 + ["one"], 100)
    assert (len(set(groups["many"])), groups["one"]) == (50, [2000])
