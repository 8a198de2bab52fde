"""Frames of a glTF animation."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from synth.model.gltf import schema
from synth.model.gltf.document import Document, invalid, pick
from synth.model.meshes import check_coordinates

FRAMES = 8  # taken from each animation, at even steps from its start to its end

Frame = dict[int, dict[str, NDArray[np.float64]]]  # node -> property -> value

_TYPES = {"translation": "VEC3", "rotation": "VEC4", "scale": "VEC3", "weights": "SCALAR"}


def sample_animation(document: Document, animation: schema.Animation) -> list[Frame]:
    """Return the animation's distinct frames, in order of time."""
    tracks = []
    for channel in animation.channels:
        node, path = channel.target.node, channel.target.path
        if node is None or path not in _TYPES:
            continue
        pick(document.gltf.nodes, node, "node")
        sampler = pick(animation.samplers, channel.sampler, "animation sampler")
        tracks.append((node, path, sampler.interpolation, *_keys(document, sampler, path)))
    if not tracks:
        return []

    start = min(times[0] for *_, times, _ in tracks)
    end = max(times[-1] for *_, times, _ in tracks)
    frames: dict[bytes, Frame] = {}
    for time in np.linspace(start, end, FRAMES if end > start else 1):
        frame: Frame = defaultdict(dict)
        for node, path, interpolation, times, keys in tracks:
            frame[node][path] = interpolate(times, keys, time, interpolation, path == "rotation")
        state = np.concatenate([value for node in frame.values() for value in node.values()])
        frames.setdefault(state.astype(np.float32).tobytes(), dict(frame))
    return list(frames.values())


def interpolate(
    times: NDArray[np.float64],
    keys: NDArray[np.float64],
    time: float,
    interpolation: str,
    rotation: bool,
) -> NDArray[np.float64]:
    """Return a track's value at `time`, by appendix C of the specification.

    `keys` is (times, 1, width) or, for a spline, (times, 3, width): in-tangent, value, out-tangent.
    """
    values = keys[:, keys.shape[1] // 2]
    k = int(np.searchsorted(times, time, side="right")) - 1
    if k < 0 or k == len(times) - 1 or interpolation == "STEP":
        return values[max(k, 0)]
    span = times[k + 1] - times[k]
    t, before, after = (time - times[k]) / span, values[k], values[k + 1]
    if interpolation == "CUBICSPLINE":
        tangents = (t**3 - 2 * t**2 + t) * keys[k, 2] + (t**3 - t**2) * keys[k + 1, 0]
        return before + (3 * t**2 - 2 * t**3) * (after - before) + span * tangents
    if rotation and abs(cosine := before @ after) < 1 - 1e-6:
        angle = np.arccos(abs(cosine))
        after = np.copysign(1, cosine) * after
        return (np.sin(angle * (1 - t)) * before + np.sin(angle * t) * after) / np.sin(angle)
    if rotation and before @ after < 0:
        after = -after
    return before + t * (after - before)


def _keys(
    document: Document, sampler: schema.AnimationSampler, path: str
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    times = document.floats(sampler.input, "SCALAR")[:, 0].astype(np.float64)
    values = document.floats(sampler.output, _TYPES[path]).astype(np.float64)
    check_coordinates(times, "animation times")
    check_coordinates(values, "animation values")
    if not len(times) or (np.diff(times) < 0).any():
        raise invalid("an animation's times do not rise")
    per_time = 3 if sampler.interpolation == "CUBICSPLINE" else 1
    targets, extra = divmod(len(values), len(times) * per_time)
    if extra or not targets or (targets > 1 and path != "weights"):
        raise invalid("an animation's times and values differ in number")
    return times, values.reshape(len(times), per_time, -1)
