import cv2
import numpy as np
import pytest
from skimage import data

from pipeline.matcher.edges import find_edges, orientation_groups


def sobel(image):
    return [
        cv2.Sobel(image, cv2.CV_16S, dx, 1 - dx, ksize=5, borderType=cv2.BORDER_REPLICATE)
        for dx in (1, 0)
    ]


@pytest.mark.parametrize("shape", [(200, 301), (1, 1), (1, 40), (40, 1), (2, 3), (5, 28), (33, 64)])
@pytest.mark.parametrize("noise", [0, 255])
def test_edges_are_those_of_opencv(shape, noise):
    photo = data.astronaut()[100 : 100 + shape[0], 150 : 150 + shape[1]]
    image = photo + np.random.default_rng(0).integers(0, noise + 1, photo.shape, np.uint8)
    edges = find_edges(image, 10, 25)
    found = np.zeros(shape, int)
    np.add.at(found, (edges.y, edges.x), 255)
    assert np.array_equal(found, cv2.Canny(*sobel(image), 480, 1200, L2gradient=True))


def test_orientation_and_strength_come_from_the_strongest_channel():
    image = data.coffee()[:150, :200]
    edges = find_edges(image, 5, 15)
    gx, gy = (gradient[edges.y, edges.x].astype(float) for gradient in sobel(image))
    strongest = np.arange(len(gx)), (gx**2 + gy**2).argmax(axis=1)
    gx, gy = gx[strongest], gy[strongest]
    assert len(gx) > 500
    assert np.abs(np.sin(edges.orientations - np.arctan2(gy, gx))).max() < 3e-5
    assert np.allclose(edges.strengths, np.hypot(gx, gy) / 48)


def test_thresholds_are_step_heights():
    image = np.zeros((10, 20, 3), np.uint8)
    image[:, 10:, 2] = 30
    assert find_edges(image, 29, 29).strengths.tolist() == [30] * 10
    assert len(find_edges(image, 10, 30).x) == 0


def test_groups_are_centred_on_the_axes_and_wrap_round():
    angles = np.radians([0, 11, 12, 90, 168, 169, 180]).astype(np.float32)
    assert orientation_groups(angles, 8).tolist() == [0, 0, 1, 4, 7, 0, 0]
