"""A pinhole camera with OpenCV's conventions."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Camera:
    """X runs right, Y down and Z forward. The top left pixel's centre is (0, 0)."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def from_fov(cls, width: int, height: int, fov: float) -> "Camera":
        """Return a centred camera that sees `fov` degrees along the image's longer side."""
        focal = max(width, height) / 2 / math.tan(math.radians(fov) / 2)
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)

    @property
    def matrix(self) -> NDArray[np.float64]:
        """The (3, 3) intrinsic matrix."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1.0]])

    def project(self, points: NDArray[np.floating]) -> NDArray[np.float64]:
        """Return the (..., 2) pixel positions of (..., 3) points in the camera's frame."""
        return points[..., :2] / points[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy)

    def ray(self, x: float, y: float) -> NDArray[np.float64]:
        """Return the point at depth 1 that projects to (x, y)."""
        return np.array([(x - self.cx) / self.fx, (y - self.cy) / self.fy, 1.0])
