"""What `chamferlab info` prints about a store."""

import math
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from pipeline.stores.dataset import Dataset
from pipeline.stores.detector import read_arrays
from pipeline.stores.folder import Folder, LocalFolder, Location, open_folder
from pipeline.stores.header import FORMAT_VERSIONS, ROOT, Header, damage_reported, read_header
from pipeline.stores.shards import damaged_files
from pipeline.stores.spans import Spans
from synth.errors import InputError

_MOST_CHECKED = 1024  # batches


def is_store(path: Location) -> bool:
    """Say whether `path` is a folder, a URL or named .zarr, as a model file is not."""
    folder = open_folder(path)
    if not isinstance(folder, LocalFolder):
        return True
    return folder.path.is_dir() or folder.path.suffix == ".zarr"


def describe_store(path: Location) -> str:
    """Return a summary of a dataset or detector, finished or not. A damaged one is an error."""
    folder = open_folder(path)
    header = read_header(folder)
    facts = {"fingerprint": header.fingerprint}
    table: dict[str, tuple[str, tuple[str, ...], tuple[int, ...]]] = {}
    with damage_reported(folder, ROOT):
        if recipe := header.attrs.get("recipe"):
            facts["recipe"] = ", ".join(
                f"{key} {recipe[key]}" for key in ("name", "seed", "renderer") if key in recipe
            ).removeprefix("name ")
        if not header.complete:
            facts["state"] = _progress(header)
        elif header.kind == "dataset":
            dataset = Dataset(folder)
            facts |= _dataset_facts(folder, dataset)
            specs = dataset.layout.specs(len(dataset))
            table = {name: (one.dtype, one.dimensions, one.shape) for name, one in specs.items()}
        else:
            facts |= _detector_facts(*read_arrays(path))
            table = {
                n: (e["dtype"], e["dimensions"], e["shape"]) for n, e in header.contents.items()
            }
    title = f"{folder.name}: {header.kind}, format version {FORMAT_VERSIONS[header.kind]}"
    lines = [title, *(f"  {name:<12} {value}" for name, value in facts.items())]
    width = max(map(len, table), default=0)
    lines += ["  arrays"] * bool(table)
    for name, (dtype, dimensions, shape) in table.items():
        axes = ", ".join(f"{axis}: {size}" for axis, size in zip(dimensions, shape, strict=True))
        lines.append(f"    {name:<{width}}  {dtype:<8} ({axes})")
    return "\n".join(lines)


def _progress(header: Header) -> str:
    advice = "Run the same command again to resume."
    if header.kind == "detector":
        return f"unfinished. {advice}"
    done = len(Spans.of(header.attrs["written"]))
    return f"unfinished: {done:,} of {header.attrs['requested']:,} samples written. {advice}"


def _dataset_facts(folder: Folder, dataset: Dataset) -> dict[str, str]:
    layout = dataset.layout
    batches = math.ceil(len(dataset) / layout.rows)
    checked = range(0, batches, math.ceil(batches / _MOST_CHECKED))
    if bad := damaged_files(folder, layout.specs(0), checked):
        raise InputError(
            f"{folder.name}: damaged from sample {bad[0] * layout.rows:,}. "
            "Run the same `chamferlab render` again to repair it."
        )
    return {
        "samples": f"{len(dataset):,} of {layout.width}×{layout.height}, {layout.rows} to a shard",
        "labels": ", ".join(layout.labels),
        "checked": f"the labels and shard indexes of {len(checked):,} of {batches:,} batches",
    }


def _detector_facts(attrs: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> dict[str, str]:
    thresholds = dict(attrs.get("thresholds", {}))
    if "verifier_threshold" in arrays:
        thresholds["verified"] = float(arrays["verifier_threshold"])
    facts = {
        "templates": str(len(arrays.get("template_label", ())) or ""),
        "labels": ", ".join(attrs.get("labels", ())),
        "thresholds": ", ".join(f"{name} {value:.3g}" for name, value in thresholds.items()),
        "verifier": "yes" if "verified" in thresholds else "no",
    }
    return {name: text for name, text in facts.items() if text}
