"""A recipe's templates, traced from its models' contours."""

import cv2
import numpy as np
from skimage.morphology import skeletonize

from pipeline.matcher.strokes import follow, sample_strokes, smoothed
from pipeline.matcher.templates import Template
from pipeline.samples import SampleSource
from synth.contours import find_contours
from synth.errors import InputError
from synth.placement import Hypothesis

_SHORTEST = 0.06  # of the template's size: shorter strokes are wrinkles of the mesh


def build_templates(source: SampleSource) -> tuple[Template, ...]:
    """Return a template for each of the source's hypotheses, in their order."""
    return tuple(build_template(source, hypothesis) for hypothesis in source.studio.hypotheses)


def build_template(source: SampleSource, hypothesis: Hypothesis) -> Template:
    """Return the template of one hypothesis, with a point about every pixel."""
    subject = source.studio.subjects[hypothesis.subject]
    contours = find_contours(subject, hypothesis, source.studio.scene.camera())
    closed = cv2.morphologyEx(contours.lines.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3)))
    paths = [
        smoothed(path.astype(np.float64)) / contours.zoom + contours.corner
        for path in follow(skeletonize(closed))
        if len(path) >= _SHORTEST * hypothesis.size * contours.zoom
    ]
    if not paths:
        yaw, pitch, _ = hypothesis.view
        raise InputError(
            f"{source.recipe.name}: {subject.model.name} shows no outline at yaw {yaw:g} and pitch"
            f" {pitch:g}. Leave that view out of [templates]."
        )
    return Template(
        hypothesis.label,
        *sample_strokes(paths, spacing=1.0, reach=1.5),
        np.array(contours.box, np.float32),
        contours.keypoints.astype(np.float32),
        hypothesis.view,
        hypothesis.mirrored,
    )
