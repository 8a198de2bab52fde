import numpy as np
import pytest
from scipy import ndimage

from pipeline.matcher.verifier.channels import DIRECTIONS, cell_channels, sample_planes
from pipeline.matcher.verifier.features import (
    GLANCE_CELLS,
    GLANCE_LENGTH,
    GLANCE_SIZE,
    LOOK_CELLS,
    LOOK_SIZE,
    Pyramid,
    box_offsets,
    boxes_from,
    places_of,
)
from pipeline.matcher.verifier.network import Network
from pipeline.matcher.verifier.proposals import propose
from pipeline.matcher.verifier.verifier import search_pyramid


def clutter(seed, shape=(60, 70)):
    noise = np.random.default_rng(seed).normal(128, 250, (*shape, 3))
    return ndimage.gaussian_filter(noise, (1.5, 1.5, 0)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("seed", range(8))
def test_planes_equal_scipy_inside_and_outside_the_image(seed):
    image, rng = clutter(seed), np.random.default_rng(seed)
    x0, y0, step = rng.uniform((-60, -60, 0.3), (90, 90, 3))
    y, x = np.mgrid[:20, :30] * step
    red, green, blue = (
        np.sqrt(8 + ndimage.map_coordinates(plane, (y + y0, x + x0), order=1, mode="nearest"))
        for plane in image.astype(float).transpose(2, 0, 1)
    )
    truth = [0.3 * red + 0.5 * green + 0.2 * blue, 2 * (red - green), (red + green) / 2 - blue]
    np.testing.assert_allclose(sample_planes(image, x0, y0, step, 20, 30), truth, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_cells_equal_a_plain_version(seed):
    planes = sample_planes(clutter(seed), 0.0, 0.0, 1.0, 46, 54)
    dx, dy = planes[:, 1:-1, 2:] - planes[:, 1:-1, :-2], planes[:, 2:, 1:-1] - planes[:, :-2, 1:-1]
    tensor = ((dx + 1j * dy) ** 2).sum(axis=0)
    turns = np.angle(tensor) - 2 * np.pi * np.arange(DIRECTIONS)[:, None, None] / DIRECTIONS
    votes = np.sqrt(abs(tensor)) * np.maximum(2 * np.cos(turns) - 1, 0)
    tent = np.array([1, 3, 5, 7, 7, 5, 3, 1]) / 32
    windows = np.lib.stride_tricks.sliding_window_view(
        np.concatenate([votes, planes[:, 1:-1, 1:-1]]), (8, 8), axis=(1, 2)
    )
    *edges, light, red, yellow = windows[:, ::4, ::4] @ tent @ tent
    energy = sum(edges)
    around = (9 * ndimage.uniform_filter(energy, 3, mode="nearest") + 3 * energy) / 12
    strength = 400 * np.array(edges) / (around + 0.175)
    tints = [128 + 127 * tint / (abs(tint) + 0.2 * light) for tint in (red, yellow)]
    truth = np.dstack([*np.minimum(400 * strength / (strength + 220), 255), *tints])
    np.testing.assert_allclose(cell_channels(planes), truth - 0.5, atol=0.51)


@pytest.mark.parametrize("color", [(200, 40, 40), (20, 30, 90), (230, 230, 230)])
def test_likeness_picks_out_the_middle_object_whatever_its_colour(color):
    image = clutter(1, (100, 100))
    image[35:65, 35:65] = image[20:35, 46:54] = color
    [row] = Pyramid.of(image, 1.0, 1).looks(np.array([[50, 50, LOOK_SIZE]]))
    side = 2 * LOOK_CELLS
    likeness = row[LOOK_CELLS**2 * DIRECTIONS :][: side * side].reshape(side, side)
    start = 50 - side
    on_object = (image == color).all(axis=2)[start:-start:2, start:-start:2]
    assert likeness[ndimage.binary_erosion(on_object)].min() > 200
    assert np.median(likeness[~on_object]) < 30


def test_boxes_survive_being_written_as_offsets():
    rng = np.random.default_rng(0)
    boxes = rng.uniform(-5, 5, (50, 4)) + np.array([20, 30, 80, 70])
    places = places_of(boxes) + rng.uniform(-6, 6, (50, 3))
    np.testing.assert_allclose(boxes_from(places, box_offsets(places, boxes)), boxes)


def test_the_dense_scan_reads_the_same_cells_as_learning_does():
    """A network that looks for one glance must propose just the place that it came from."""
    pyramid = Pyramid.of(clutter(3, (240, 320)), 1.0, 4)
    place = np.array([[2 * (4 * 17 + GLANCE_CELLS * 2), 2 * 4 * 13.5, 2 * GLANCE_SIZE]])
    wanted = pyramid.glances(place)[0].astype(np.float32)
    # Minus the sum of absolute differences, as two rectified halves.
    both = np.hstack([np.eye(GLANCE_LENGTH), -np.eye(GLANCE_LENGTH)]).astype(np.float32)
    out = -np.ones((2 * GLANCE_LENGTH, 1), np.float32), np.zeros(1, np.float32)
    network = Network(((both, np.r_[-wanted, wanted]), out))
    np.testing.assert_allclose(propose(pyramid, network, 1), place)


@pytest.mark.parametrize("shape", [(240, 320), (90, 120), (3000, 1700), (480, 1500)])
def test_levels_reach_from_the_smallest_object_to_the_whole_height(shape):
    levels = search_pyramid(np.zeros((*shape, 3), np.uint8), 0.2).levels[2:]
    sizes = [GLANCE_SIZE * level.scale[0] / min(shape) for level in levels]
    assert sizes[0] / 1.19 < 0.2
    assert sizes[-1] * 1.19 > 1
