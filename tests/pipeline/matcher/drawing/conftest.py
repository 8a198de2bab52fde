"""A lopsided shape, drawn in several ways and planted in clutter."""

import cv2
import numpy as np
import pytest

BOOT = np.array(
    [(-40, -50), (0, -50), (-2, -20), (8, 2), (42, 14), (50, 50), (-8, 50), (-14, 34), (-46, 46)]
)


class Boot:
    corners = BOOT

    @staticmethod
    def drawing(thickness=2, zoom=2.0, margin=20):
        """Return it in black on white; filled if `thickness` is -1."""
        picture = np.full((round(100 * zoom) + 2 * margin,) * 2, 255, np.uint8)
        corners = np.rint((BOOT + 50) * zoom + margin).astype(np.int32)
        return cv2.drawContours(picture, [corners], 0, 0, thickness, cv2.LINE_AA)

    @staticmethod
    def placed(centre=(130, 90), zoom=1.0, degrees=0.0, stretch=(1, 1)):
        """Return its corners, turned anticlockwise as seen."""
        turn = cv2.getRotationMatrix2D((0, 0), degrees, zoom)[:, :2]
        return np.rint((BOOT * stretch) @ turn.T + centre).astype(np.int32)

    @staticmethod
    def photo(*polygons, seed=0, shape=(180, 240)):
        rng = np.random.default_rng(seed)
        image = np.full((*shape, 3), 110, np.uint8)
        for _ in range(25):
            triangle = rng.uniform(0, shape[::-1]) + rng.normal(0, 25, (3, 2))
            cv2.fillPoly(image, [triangle.astype(np.int32)], rng.uniform(60, 170, 3).tolist())
        for polygon in polygons:
            cv2.fillPoly(image, [polygon], (230, 60, 40))
        return (image + rng.normal(0, 4, image.shape)).clip(0, 255).astype(np.uint8)

    @staticmethod
    def distances(points, polygon):
        contour = np.float32(polygon)
        return np.abs([cv2.pointPolygonTest(contour, point, True) for point in points.tolist()])


@pytest.fixture(scope="session")
def boot():
    return Boot
