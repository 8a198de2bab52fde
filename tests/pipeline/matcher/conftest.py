"""Drawn shapes in clutter: a small world with known truth that needs no renderer."""

from dataclasses import dataclass
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from pipeline.learn.count import best_scores_batch, build_detector, count_batch, set_thresholds
from pipeline.matcher import Matcher, MatchSettings, Template


def lobed_template(lobes, size, roll=0.0, length=150):
    angles = np.linspace(0, 2 * np.pi, length, endpoint=False)
    radii = size / 2.6 * (1 + 0.3 * np.cos(lobes * (angles - roll)))
    points = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    tangents = np.roll(points, -1, axis=0) - np.roll(points, 1, axis=0)
    normals = (np.arctan2(tangents[:, 1], tangents[:, 0]) + np.pi / 2) % np.pi
    return Template(
        f"{lobes} lobes",
        points.astype(np.float32),
        normals.astype(np.float32),
        np.zeros(length, np.int32),
        np.concatenate([points.min(axis=0), points.max(axis=0)]).astype(np.float32) + 0.5,
        points[:1].astype(np.float32),
        view=(0.0, 0.0, float(np.degrees(roll))),
    )


@dataclass(frozen=True)
class Shapes:
    """Samples as the counting tasks take them: features first, then both reference kinds."""

    templates: tuple
    count = 420
    lobed_template = staticmethod(lobed_template)

    @staticmethod
    def clutter(rng, height=120, width=160, strokes=12):
        image = np.full((height, width, 3), rng.integers(0, 90, 3), np.uint8)
        for _ in range(strokes):
            start, end = rng.integers(0, (width, height), (2, 2)).tolist()
            cv2.line(image, start, end, rng.integers(0, 140, 3).tolist(), int(rng.integers(1, 6)))
        return image

    def paint(self, image, template, position, scale=1.0):
        outline = (self.templates[template].points * scale + position) * 16
        cv2.fillPoly(image, [np.rint(outline).astype(np.int32)], (250, 220, 200), cv2.LINE_AA, 4)
        return image

    def role(self, index):
        if index < 300:
            return SimpleNamespace(kind="feature", hypothesis=index % len(self.templates))
        return SimpleNamespace(kind=("reference", "background")[index % 2], hypothesis=None)

    def sample(self, index):
        rng = np.random.default_rng(index)
        image, position = self.clutter(rng), rng.uniform((30, 30), (130, 90))
        if self.role(index).kind == "background":
            return SimpleNamespace(image=image, objects=())
        self.paint(image, index % len(self.templates), position, rng.normal(1, 0.04, 2))
        return SimpleNamespace(image=image, objects=(SimpleNamespace(position=position, scale=1),))


@pytest.fixture(scope="session")
def shapes():
    return Shapes(tuple(lobed_template(lobes, size) for lobes in (3, 4, 5) for size in (48, 60)))


@pytest.fixture(scope="session")
def shape_detector(shapes):
    settings, everything = MatchSettings(), range(shapes.count)
    sums = count_batch(everything, shapes, shapes.templates, settings)
    detector = build_detector(sums, shapes.templates, settings, keypoint_names=("tip",))
    return set_thresholds(detector, best_scores_batch(everything, shapes, detector))


@pytest.fixture(scope="session")
def shape_matcher(shape_detector):
    return Matcher(shape_detector)
