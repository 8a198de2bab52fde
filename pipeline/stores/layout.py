"""Which arrays a dataset has, and how a sample's labels lie in them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.stores.chunks import TEXT, ArraySpec
from synth.camera import Camera
from synth.sample import ObjectLabel, Sample

# Limits on what a store may claim, checked before anything is allocated.
MAX_SAMPLES = 10**10
MAX_CHUNK_BYTES = 512 * 2**20

_MOST_ROWS = 256  # The sampler shares its backgrounds among so many samples.
_SHARD_BYTES = 192 * 2**20

# Each object's arrays: the type, the axes after (sample, object), and the value of unused slots.
_OBJECT_FIELDS: dict[str, tuple[str, tuple[str, ...], int]] = {
    "label": ("int32", (), -1),
    "model": ("int32", (), -1),
    "hypothesis": ("int32", (), -1),
    "position": ("float64", ("xy",), 0),
    "scale": ("float64", (), 0),
    "box": ("float64", ("xyxy",), 0),
    "full_box": ("float64", ("xyxy",), 0),
    "visible_fraction": ("float64", (), 0),
    "keypoints": ("float32", ("keypoint", "xy"), 0),
    "keypoints_3d": ("float32", ("keypoint", "xyz"), 0),
    "keypoints_hidden": ("bool", ("keypoint",), True),
    "keypoint_count": ("int32", (), 0),
    "angles": ("float32", ("joint",), 0),
    "joint_count": ("int32", (), 0),
    "rotation": ("float32", ("row", "column"), 0),
    "translation": ("float32", ("xyz",), 0),
    "mirrored": ("bool", (), False),
}
_COUNTED_BY = {"keypoint": "keypoint_count", "joint": "joint_count"}


@dataclass(frozen=True)
class Layout:
    """What all samples of a dataset share. These are also the store's attributes."""

    width: int
    height: int
    labels: tuple[str, ...]
    keypoint_names: tuple[str, ...]
    keypoint_links: tuple[tuple[int, int], ...]
    joint_names: tuple[str, ...]
    max_objects: int
    has_depth: bool

    @classmethod
    def from_attrs(cls, attrs: Mapping[str, Any]) -> "Layout":
        """Return the layout that a store declares, or raise `ValueError` if it is absurd."""
        layout = cls(
            attrs["width"],
            attrs["height"],
            tuple(map(str, attrs["labels"])),
            tuple(map(str, attrs["keypoint_names"])),
            tuple((int(a), int(b)) for a, b in attrs["keypoint_links"]),
            tuple(map(str, attrs["joint_names"])),
            attrs["max_objects"],
            bool(attrs["has_depth"]),
        )
        sizes = (layout.width, layout.height, layout.max_objects)
        if not all(type(size) is int and size > 0 for size in sizes) or any(
            spec.chunk_bytes > MAX_CHUNK_BYTES for spec in layout.specs(1).values()
        ):
            raise ValueError("declares impossible sizes")
        return layout

    @cached_property
    def rows(self) -> int:
        """The samples in each file, which one task renders: a power of two."""
        fitting = _SHARD_BYTES // (3 * self.width * self.height)
        return min(_MOST_ROWS, 1 << max(fitting.bit_length() - 1, 0))

    def specs(self, count: int) -> dict[str, ArraySpec]:
        """Return the arrays of a dataset of `count` samples."""
        sizes = {
            "y": self.height,
            "x": self.width,
            "object": self.max_objects,
            "keypoint": len(self.keypoint_names),
            "joint": len(self.joint_names),
            **{"channel": 3, "xy": 2, "xyz": 3, "xyxy": 4, "row": 3, "column": 3},
        }

        def spec(dtype: str, *axes: str) -> ArraySpec:
            shape = (count, *(sizes[axis] for axis in axes))
            return ArraySpec(("sample", *axes), shape, dtype, self.rows, sharded="y" in axes)

        return {
            "image": spec("uint8", "y", "x", "channel"),
            "mask": spec("uint8", "y", "x"),
            **({"depth": spec("float32", "y", "x")} if self.has_depth else {}),
            "camera": spec("float64", "row", "column"),
            "background": spec(TEXT),
            "background_id": spec("int64"),
            **{
                name: spec(kind, "object", *axes)
                for name, (kind, axes, _) in _OBJECT_FIELDS.items()
            },
        }

    def blank_labels(self) -> dict[str, NDArray[Any]]:
        """Return one file's worth of each array but the pictures, with every slot unused."""
        blank = {name: fill for name, (_, _, fill) in _OBJECT_FIELDS.items()}
        return {
            name: np.full(spec.file_shape, "", object)
            if spec.dtype == TEXT
            else np.full(spec.file_shape, blank.get(name, 0), spec.dtype)
            for name, spec in self.specs(0).items()
            if not spec.sharded
        }

    def put_labels(self, arrays: Mapping[str, NDArray[Any]], row: int, sample: Sample) -> None:
        """Write a sample's labels into a row of `blank_labels`."""
        arrays["camera"][row] = sample.camera.matrix
        arrays["background"][row] = sample.background
        for slot, one in enumerate(sample.objects):
            values = vars(one) | {
                "label": self.labels.index(one.label),
                "keypoint_count": len(one.keypoints),
                "joint_count": len(one.angles),
            }
            for name in _OBJECT_FIELDS:
                place: tuple[Any, ...] = (row, slot, *_used(name, values))
                arrays[name][place] = values[name]

    def to_sample(self, row: Mapping[str, Any]) -> Sample:
        """Return the sample that one row of every array describes."""
        objects = []
        for slot in np.flatnonzero(row["label"] >= 0).tolist():
            stored = {name: row[name][slot] for name in _OBJECT_FIELDS}
            values = {name: _as_field(value[_used(name, stored)]) for name, value in stored.items()}
            del values["keypoint_count"], values["joint_count"]
            objects.append(ObjectLabel(**values | {"label": self.labels[values["label"]]}))
        (fx, _, cx), (_, fy, cy), _ = row["camera"].tolist()
        camera = Camera(self.width, self.height, fx, fy, cx, cy)
        depth = row["depth"] if self.has_depth else np.zeros(row["mask"].shape, np.float32)
        return Sample(row["image"], row["mask"], depth, camera, row["background"], tuple(objects))


def _used(name: str, values: Mapping[str, Any]) -> tuple[slice, ...]:
    """Select an object's own keypoints or joints, where another model has more."""
    axes = _OBJECT_FIELDS[name][1]
    return tuple(slice(values[_COUNTED_BY[axis]]) for axis in axes if axis in _COUNTED_BY)


def _as_field(value: Any) -> Any:
    """Give back Python's own numbers and tuples where `ObjectLabel` has them."""
    if value.ndim == 0:
        return value.item()
    return tuple(value.tolist()) if value.dtype == np.float64 else value
