"""Labelled images into Zarr: speed against a plain pyrender loop, scaling, memory and task costs.

    python benchmarks/datasets.py [BACKGROUNDS]                                  # a quick look
    python benchmarks/datasets.py [BACKGROUNDS] --count 20000 --memory 10000 100000

Each render is the whole command, start-up included. The plain loop is timed without its start-up.
With its export, an image takes about 0.4 MB of the temporary folder, which `TMPDIR` chooses.
"""

import argparse
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import psutil
import zarr
from plain_pyrender import PlainRenderer

from pipeline.recipe import load_recipe
from pipeline.render import layout_of
from pipeline.runner import Cluster
from pipeline.runner.stream import stream
from pipeline.samples import SampleSource
from pipeline.stores.dataset import Dataset
from pipeline.stores.dataset_writer import DatasetWriter
from pipeline.stores.output import claim_output
from synth.sample import ObjectLabel, Sample

HUGE = 10_000_000


@dataclass(frozen=True)
class Measured:
    """One run of the command: images a second, and the peak megabytes of its processes."""

    rate: float
    driver: float
    worker: float


def run_render(path: Path, count: int, workers: int, backgrounds: str | None) -> Measured:
    shutil.rmtree(path, ignore_errors=True)
    options = ["--count", count, "--workers", workers]
    options += ["--backgrounds", backgrounds] if backgrounds else []
    return run_command(count, "render", "paper", "-o", path, *options)


def run_command(count: int, *words: object) -> Measured:
    command = [sys.executable, "-m", "pipeline.cli", *map(str, words)]
    peaks: dict[int, float] = {}
    start = time.perf_counter()
    process = subprocess.Popen(command)
    while process.poll() is None:
        with suppress(psutil.Error):
            driver = psutil.Process(process.pid)
            for one in (driver, *driver.children()):
                peaks[one.pid] = max(peaks.get(one.pid, 0), one.memory_info().rss / 2**20)
        time.sleep(0.1)
    if process.returncode:
        sys.exit(f"`{words[0]}` failed.")
    rate = count / (time.perf_counter() - start)
    return Measured(rate, peaks.pop(process.pid), max(peaks.values(), default=0))


def plain_sample(renderer: PlainRenderer, index: int) -> Sample:
    """One pass only: the mask is taken from the depth, forearm and all."""
    image, depth, name, placed = renderer.shoot(index)
    mask, camera = (depth > 0).astype(np.uint8), renderer.camera
    if placed is None:
        return Sample(image, mask, depth, camera, name, ())
    x, y, width, height = cv2.boundingRect(mask)
    outline, points = camera.project(placed.vertices), camera.project(placed.keypoints)
    columns, rows = points.clip(0, (camera.width - 1, camera.height - 1)).astype(int).T
    label = ObjectLabel(
        label=placed.hypothesis.label,
        model=0,
        hypothesis=0,
        position=placed.position,
        scale=1.0,
        box=(x, y, x + width, y + height),
        full_box=(*outline.min(axis=0), *outline.max(axis=0)),
        visible_fraction=1.0,
        keypoints=points,
        keypoints_3d=placed.keypoints,
        keypoints_hidden=depth[rows, columns] < placed.keypoints[:, 2] - 0.02,
        angles=placed.angles,
        rotation=placed.rotation,
        translation=placed.translation,
        mirrored=placed.mirrored,
    )
    return Sample(image, mask, depth, camera, name, (label,))


def plain_rate(source: SampleSource, path: Path, batches: int) -> float:
    """Store the same arrays, shards and codecs through `zarr`, a whole shard at a time."""
    layout, renderer = layout_of(source), PlainRenderer(source)
    count = batches * layout.rows
    arrays = {
        name: zarr.Array.from_dict(
            zarr.storage.StorePath(zarr.storage.LocalStore(path / name)), spec.metadata()
        )
        for name, spec in layout.specs(count).items()
    }
    for index in range(8):
        plain_sample(renderer, index)
    start = time.perf_counter()
    for first in range(0, count, layout.rows):
        samples = [plain_sample(renderer, first + row) for row in range(layout.rows)]
        values = layout.blank_labels()
        for row, sample in enumerate(samples):
            layout.put_labels(values, row, sample)
        for name, array in arrays.items():
            rows = values[name] if name in values else np.stack([vars(s)[name] for s in samples])
            array[first : first + layout.rows] = rows
    return count / (time.perf_counter() - start)


def milliseconds(action: Callable[[int], object], items: range | np.ndarray) -> float:
    start = time.perf_counter()
    for item in items:
        action(item)
    return (time.perf_counter() - start) / len(items) * 1000


def task_costs(source: SampleSource, path: Path) -> dict[str, str]:
    """Measure the parts of a render of ten million images."""
    layout = layout_of(source)
    source.sample(0)
    with claim_output(path, "dataset", source.fingerprint, False) as output:
        start = time.perf_counter()
        writer = DatasetWriter(output, layout, HUGE, source.recipe.to_stored(), False)
        batches = list(writer.pending())  # A run lists them only as it submits them.
        planning = time.perf_counter() - start
        encoder = writer.open_staging(dict.fromkeys(source.photos.names, 0))
        encoded = [encoder.encode(source.sample, batches[0])]
        task = milliseconds(
            lambda i: encoded.append(encoder.encode(source.sample, batches[i])), range(1, 5)
        )
        commit = milliseconds(lambda i: writer.commit([encoded[i]]), range(5))
    stored = sum(file.stat().st_size for file in path.rglob("c.*")) / len(encoded)

    # Empty tasks with results of the true size. A local scheduler shares this process.
    size, most, finished = len(pickle.dumps(encoded[0])), 0, 0
    with Cluster(2) as cluster:
        cluster.client.wait_for_workers(2)
        for results in stream(cluster, "empty", lambda _: bytes(size), batches[:1001]):
            if not finished:
                start = time.process_time()
            finished += len(results)
            most = max(most, len(cluster.client.futures))
        scheduling = (time.process_time() - start) / finished * 1000
    return {
        f"listing the {len(batches):,} tasks of {HUGE:,} images": f"{planning:.2f} s",
        "most tasks in the scheduler, 2 workers": str(most),
        f"a task of {layout.rows} images, on its worker": f"{task:.0f} ms",
        "what it stores": f"{stored / 1e6:.0f} MB",
        "what it sends the driver": f"{size / 1e3:.0f} kB",
        "scheduling and fetching it": f"{scheduling:.1f} ms",
        "committing it": f"{commit:.1f} ms",
        "workers that saturate scheduler and driver": f"{task / (scheduling + commit):.0f}",
        "workers that fill 1 GB/s of storage": f"{1e9 / (stored / task * 1000):.0f}",
    }


def read_costs(path: Path) -> dict[str, str]:
    whole, images = Dataset.open(path), Dataset.open(path, ["image"])
    plain = zarr.open_group(path, mode="r")["image"]
    picks = np.random.default_rng(0).integers(len(whole), size=500)
    readers = {"all arrays, Dataset": whole, "the image, Dataset": images, "the image, zarr": plain}
    return {
        f"a random read of {title}": f"{milliseconds(reader.__getitem__, picks):.2f} ms"
        for title, reader in readers.items()
    }


def print_table(head: tuple[str, ...], rows: list[tuple[str, ...]]) -> None:
    for row in (head, ("---",) * len(head), *rows):
        print("|", " | ".join(row), "|")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("backgrounds", nargs="?", help="a folder of photos; by default, collages")
    parser.add_argument("--count", type=int, default=5120, help="images for the speed rows")
    parser.add_argument("--plain-batches", type=int, default=2, help="of 256 images")
    parser.add_argument("--memory", type=int, nargs="*", default=[], help="further counts")
    arguments = parser.parse_args()
    source = SampleSource.from_recipe(load_recipe("paper", backgrounds=arguments.backgrounds))

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        plain = plain_rate(source, folder / "plain", arguments.plain_batches)
        costs = task_costs(source, folder / "huge")
        runs = [(arguments.count, 1), (arguments.count, 2), *((n, 2) for n in arguments.memory)]
        results = [run_render(folder / "data", *run, arguments.backgrounds) for run in runs]
        costs |= read_costs(folder / "data")
        words = "export", folder / "data", "--format", "coco", "-o", folder / "coco"
        exported = run_command(runs[-1][0], *words)

    rows = [("plain pyrender loop, 1 core", f"{plain:.0f}", "1", "", "", "")]
    for (count, workers), one in zip(runs, results, strict=True):
        scaling = f"{one.rate / results[0].rate:.2f}" if count == arguments.count else ""
        ratios = f"{one.rate / plain:.1f}", scaling
        title = f"render --count {count} --workers {workers}"
        rows.append((title, f"{one.rate:.0f}", *ratios, f"{one.driver:.0f}", f"{one.worker:.0f}"))
    title = f"export of those {runs[-1][0]}, to COCO"
    rows.append((title, f"{exported.rate:.0f}", "", "", f"{exported.driver:.0f}", ""))
    print_table(("320×240", "images/s", "× plain", "× 1 worker", "driver MB", "worker MB"), rows)
    print_table(("cost", "measured"), list(costs.items()))


if __name__ == "__main__":
    main()
