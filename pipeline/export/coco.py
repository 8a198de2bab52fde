"""COCO: boxes, masks and keypoints in `annotations/instances_<split>.json`."""

import json
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.export.entry import Entry
from pipeline.export.splits import SPLITS
from pipeline.stores.layout import Layout

FIELDS = ("label", "box", "mask", "keypoints", "keypoints_hidden", "keypoint_count", "background")


def write_labels(folder: Path, layout: Layout, entries: Iterable[Entry]) -> None:
    """Write each split's JSON piece by piece, so that memory doesn't grow with the dataset."""
    (folder / "annotations").mkdir()
    preamble = {
        "info": {"description": "Synthetic images rendered by chamferlab"},
        "licenses": [],
        "categories": _categories(layout),
    }
    with ExitStack() as stack:
        paths = {split: folder / "annotations" / f"instances_{split}.json" for split in SPLITS}
        images = {split: stack.enter_context(paths[split].open("w")) for split in SPLITS}
        objects = {split: stack.enter_context(TemporaryFile("w+", dir=folder)) for split in SPLITS}
        commas = dict.fromkeys([*images.values(), *objects.values()], "")

        def append(file: Any, record: dict[str, Any]) -> None:
            file.write(commas[file] + json.dumps(record, separators=(",", ":")))
            commas[file] = ",\n"

        for file in images.values():
            file.write(json.dumps(preamble).removesuffix("}") + ',\n"images": [\n')
        for entry in entries:
            append(images[entry.split], _image(layout, entry))
            for slot in entry.visible:
                append(objects[entry.split], _annotation(layout, entry, slot))
        for split, file in images.items():
            file.write('],\n"annotations": [\n')
            objects[split].seek(0)
            shutil.copyfileobj(objects[split], file)
            file.write("]}\n")


def run_lengths(mask: NDArray[np.uint8], value: int, x0: int, x1: int) -> list[int]:
    """Return the lengths of the alternating runs of other pixels and `value`, column by column.

    Only columns `x0` to `x1` may hold the value. Runs are exact, where polygons would fill holes.
    """
    inside = np.concatenate([[False], (mask[:, x0:x1] == value).ravel("F"), [False]])
    changes = np.flatnonzero(inside[1:] != inside[:-1]) + x0 * len(mask)
    runs = np.diff(np.concatenate([[0], changes, [mask.size]])).tolist()
    return runs if runs[-1] else runs[:-1]


def _categories(layout: Layout) -> list[dict[str, Any]]:
    keypoints = {
        "keypoints": layout.keypoint_names,
        "skeleton": [[a + 1, b + 1] for a, b in layout.keypoint_links],
    }
    return [
        {"id": number, "name": label, "supercategory": "object", **keypoints}
        for number, label in enumerate(layout.labels, 1)
    ]


def _image(layout: Layout, entry: Entry) -> dict[str, Any]:
    return {
        "id": entry.index + 1,  # COCO's tools take an id of 0 to mean "none".
        "file_name": entry.file_name,
        "width": layout.width,
        "height": layout.height,
        "background": entry.row["background"],
    }


def _annotation(layout: Layout, entry: Entry, slot: int) -> dict[str, Any]:
    x0, y0, x1, y1 = entry.row["box"][slot].tolist()
    runs = run_lengths(entry.row["mask"], slot + 1, int(x0), int(x1))
    keypoints = _keypoints(layout, entry.row, slot)
    return {
        "id": entry.index * layout.max_objects + slot + 1,
        "image_id": entry.index + 1,
        "category_id": int(entry.row["label"][slot]) + 1,
        "bbox": [x0, y0, x1 - x0, y1 - y0],
        "area": sum(runs[1::2]),
        "segmentation": {"size": [layout.height, layout.width], "counts": runs},
        "iscrowd": 0,
        "keypoints": keypoints,
        "num_keypoints": sum(state > 0 for state in keypoints[2::3]),
    }


def _keypoints(layout: Layout, row: dict[str, Any], slot: int) -> list[float]:
    """Return x, y and a state for each: 2 if visible, 1 if hidden, 0 if not in the frame."""
    # A model with fewer keypoints has other ones, which the category's names would mislabel.
    named = row["keypoint_count"][slot] == len(layout.keypoint_names)
    # COCO measures points as it does boxes, from the corner of the first pixel.
    points = (row["keypoints"][slot].astype(np.float64) + 0.5).round(2).tolist()
    triples: list[float] = []
    for (x, y), hidden in zip(points, row["keypoints_hidden"][slot].tolist(), strict=True):
        in_frame = 0 <= x <= layout.width and 0 <= y <= layout.height
        triples += (x, y, 2 - hidden) if named and in_frame else (0, 0, 0)
    return triples
