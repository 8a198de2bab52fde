import numpy as np
import pytest

from pipeline.matcher.pyramid import build_pyramid, plan_zooms, window


def centre_of_mass(image):
    y, x = np.indices(image.shape[:2])
    return [np.average(axis, weights=image[..., 0]) for axis in (x, y)]


def test_levels_and_windows_map_back_to_the_original():
    y, x = np.indices((403, 611))
    blob = 255 * np.exp(-((x - 400) ** 2 + (y - 150) ** 2) / 800)
    image = np.dstack([blob.astype(np.uint8)] * 3)
    levels = [
        *build_pyramid(image, [0.11, 1.7, 0.5, 0.8]),
        window(image, (330, 80, 470, 220), 2.5, 8),
    ]
    for level in levels:
        assert np.allclose(level.points_to_image(centre_of_mass(level.image)), (400, 150), atol=0.2)
        assert np.allclose(level.nearest_pixel((400, 150)), centre_of_mass(level.image), atol=0.55)


def test_shrinking_does_not_alias():
    stripes = np.zeros((300, 300, 3), np.uint8)
    stripes[:, ::3] = 240
    for level in build_pyramid(stripes, [0.1, 0.13]):
        assert np.abs(level.image.astype(int) - 80).max() < 240 / 8


@pytest.mark.parametrize("templates", [(64, 64), (80, 142)])
@pytest.mark.parametrize("anchor", [0.1, 0.25, 1])
def test_some_template_fits_every_object(templates, anchor):
    zooms = plan_zooms((960, 1280), templates, (100, 900), anchor)
    assert anchor in zooms
    for size in np.geomspace(100, 900, 200):
        assert any(templates[0] / 1.121 <= size * zoom <= templates[1] * 1.121 for zoom in zooms)
