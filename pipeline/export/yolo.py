"""YOLO: one text file of boxes for each image, and `data.yaml`."""

from collections.abc import Iterable
from pathlib import Path

import yaml

from pipeline.export.entry import Entry
from pipeline.export.splits import SPLITS
from pipeline.stores.layout import Layout

FIELDS = ("label", "box")


def write_labels(folder: Path, layout: Layout, entries: Iterable[Entry]) -> None:
    """Write `labels/<split>/`. An image with no object gets an empty file."""
    for split in SPLITS:
        (folder / "labels" / split).mkdir(parents=True)
    for entry in entries:
        path = folder / "labels" / entry.split / entry.file_name
        path.with_suffix(".txt").write_text("".join(_line(layout, entry, s) for s in entry.visible))
    # With no `path` key, the splits are found beside this file, wherever the folder is moved.
    splits = {split: f"images/{split}" for split in SPLITS}
    data = {**splits, "nc": len(layout.labels), "names": list(layout.labels)}
    (folder / "data.yaml").write_text(yaml.safe_dump(data, sort_keys=False))


def _line(layout: Layout, entry: Entry, slot: int) -> str:
    x0, y0, x1, y1 = (entry.row["box"][slot] / ((layout.width, layout.height) * 2)).tolist()
    box = (x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0
    return " ".join([str(entry.row["label"][slot]), *(f"{value:.6f}" for value in box)]) + "\n"
