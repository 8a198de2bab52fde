"""Time each command and its Python function, on small and large inputs that are made here.

    python benchmarks/interfaces.py                  # every case, at modest sizes
    python benchmarks/interfaces.py --full           # at the sizes that the manual reports
    python benchmarks/interfaces.py match --photos 2000 --detector hands.zarr

The command's time is that of its whole process. The function's is that of the call alone, in a new
process that has done its imports. Memory is the peak of the command and its workers together.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from string import Formatter

import numpy as np
import psutil
import trimesh
from PIL import Image, ImageDraw

from pipeline.learn import learn
from pipeline.recipe import load_recipe
from pipeline.render import render
from pipeline.samples import SampleSource

SIZES = {  # modest, full
    "photos": (100, 10_000),
    "megapixels": (3, 12),
    "triangles": (20_000, 500_000),
    "backgrounds": (200, 10_000),
    "samples": (200, 2_000),
    "exported": (200, 100_000),
}

IMPORTS = {
    "Matcher": "pipeline.matcher",
    "Finder": "pipeline.matcher.drawing",
    "match_photos": "pipeline.batch",
    "find_in_photos": "pipeline.batch",
    "load_recipe": "pipeline.recipe",
    "new_recipe": "pipeline.new",
    "describe_model": "pipeline.model_info",
    "describe_store": "pipeline.stores.describe",
    **{name: f"pipeline.{name}" for name in ("preview", "render", "export", "learn", "evaluate")},
}


@dataclass(frozen=True)
class Case:
    """A command and the same as a Python call. Each {name} is a size or a method of `Inputs`."""

    title: str
    command: str
    call: str = ""
    cold: bool = False


def _matching(title: str, photo: str, cold: bool = False) -> Case:
    command = f"match {{detector}} {photo} --top 1"
    return Case(title, command, f"Matcher.open({{detector}}).match({photo}, top=1)", cold)


def _finding(title: str, photo: str, cold: bool = False) -> Case:
    command = f"find {{drawing}} {photo} --top 1"
    return Case(title, command, f"Finder({{drawing}}).find({photo}, top=1)", cold)


def _rendering(title: str, recipe: str, backgrounds: str | None = None) -> Case:
    option = f" --backgrounds {backgrounds}" if backgrounds else ""
    return Case(
        f"render {{samples}}, {title}",
        f"render {recipe} -o out.zarr --count {{samples}}{option}",
        f"render(load_recipe({recipe}, backgrounds={backgrounds}), 'out.zarr', count={{samples}})",
    )


def _exporting(format: str) -> Case:
    command = f"export {{dataset}} --format {format} -o out"
    return Case(
        f"export {{exported}}, {format}", command, f"export({{dataset}}, 'out', {format!r})"
    )


def _with_mesh(title: str, mesh: str, recipe: str) -> list[Case]:
    return [
        Case(f"info, {title}", f"info {mesh}", f"describe_model({mesh})"),
        Case(f"new, {title}", f"new --model {mesh} -o my.toml", f"new_recipe({mesh}, 'my.toml')"),
        Case(f"preview, {title}", f"preview {recipe} -o a.png", f"preview({recipe}, 'a.png')"),
        Case(f"learn, {title}", f"learn {recipe} -o out.zarr", f"learn({recipe}, 'out.zarr')"),
    ]


CASES = [
    Case("help", "--help"),
    _matching("match, 320×240", "{photo}"),
    _matching("match, {megapixels} megapixels", "{large_photo}"),
    Case(
        "match, {photos} photos",
        "match {detector} {folder} --json",
        "for _ in match_photos(Matcher.open({detector}), {folder}): pass",
    ),
    _finding("find, 320×240", "{photo}"),
    _finding("find, {megapixels} megapixels", "{large_photo}"),
    Case("info, detector", "info {detector}", "describe_store({detector})"),
    Case("info, dataset of {exported}", "info {dataset}", "describe_store({dataset})"),
    *_with_mesh("small mesh", "{mesh}", "{mesh_recipe}"),
    *_with_mesh("{triangles} triangles", "{dense_mesh}", "{dense_recipe}"),
    Case("preview, hands", "preview hands -o a.png", "preview('hands', 'a.png')"),
    _rendering("320×240", "'paper'"),
    _rendering("1280×720", "{wide_recipe}"),
    _rendering("{backgrounds} backgrounds", "'paper'", "{many_backgrounds}"),
    _rendering("{megapixels}-megapixel backgrounds", "'paper'", "{large_backgrounds}"),
    _exporting("coco"),
    _exporting("yolo"),
    Case(
        "evaluate {samples}, with a report",
        "evaluate {detector} --count {samples} --report a.html",
        "evaluate({detector}, count={samples}, report='a.html')",
    ),
    _matching("first run of match", "{photo}", cold=True),
    _finding("first run of find", "{photo}", cold=True),
    Case("first run of preview", "preview hands -o a.png", "preview('hands', 'a.png')", cold=True),
]


class Inputs:
    """Makes each input in a folder, when a case first asks for it."""

    SUFFIXES = {"photo": ".jpg", "drawing": ".png", "mesh": ".stl", "recipe": ".toml"}  # noqa: RUF012

    def __init__(self, args: argparse.Namespace, root: Path) -> None:
        self.args, self.root = args, root
        self.source = SampleSource.from_recipe(load_recipe("hands"), held_out=True)

    def __getitem__(self, name: str) -> int | str:
        if given := getattr(self.args, name, None):
            return given if name in SIZES else str(Path(given).absolute())
        path = self.root / (name + self.SUFFIXES.get(name.split("_")[-1], ""))
        if not path.exists():
            getattr(self, name)(path)
        return str(path)

    def detector(self, path: Path) -> None:
        learn(load_recipe("hands").reduced(0.02), path)

    def dataset(self, path: Path) -> None:
        render(load_recipe("paper"), path, count=self.args.exported)

    def photo(self, path: Path, index: int = 0) -> None:
        Image.fromarray(self.source.sample(index).image).save(path, quality=90)

    def large_photo(self, path: Path, index: int = 0) -> None:
        unit = round((self.args.megapixels * 1e6 / 12) ** 0.5)
        smooth = np.asarray(
            Image.fromarray(self.source.sample(index).image).resize((4 * unit, 3 * unit))
        )
        # Without a sensor's noise the file would be small, and unfairly quick to decode.
        noise = np.random.default_rng(index).integers(8, size=smooth.shape, dtype=np.uint8)
        Image.fromarray(np.maximum(smooth, noise) - noise).save(path, quality=92)

    def folder(self, path: Path, count: int | None = None) -> None:
        path.mkdir()
        for index in range(count or self.args.photos):
            self.photo(path / f"{index}.jpg", index)

    def many_backgrounds(self, path: Path) -> None:
        self.folder(path, self.args.backgrounds)

    def large_backgrounds(self, path: Path) -> None:
        path.mkdir()
        for index in range(max(2, self.args.samples // 20)):
            self.large_photo(path / f"{index}.jpg", index)

    def drawing(self, path: Path) -> None:
        image = Image.new("L", (200, 200), "white")
        ImageDraw.Draw(image).rounded_rectangle((30, 30, 130, 170), 15, outline=0, width=2)
        ImageDraw.Draw(image).arc((90, 60, 175, 140), -90, 90, fill=0, width=2)
        image.save(path)

    def mesh(self, path: Path, triangles: int = 1000) -> None:
        sections = round((triangles / 2) ** 0.5)
        trimesh.creation.torus(30, 10, sections, sections).export(path)

    def dense_mesh(self, path: Path) -> None:
        self.mesh(path, self.args.triangles)

    def mesh_recipe(self, path: Path, mesh: str = "mesh") -> None:
        path.write_text(
            f"[[models]]\nfile = '{self[mesh]}'\n[templates]\nsizes = [100]\nyaws = [0, 30, 60]\n"
            f"[samples]\nfeature = {self.args.samples}\nreference = 50\nbackground = 50\n"
        )

    def dense_recipe(self, path: Path) -> None:
        self.mesh_recipe(path, "dense_mesh")

    def wide_recipe(self, path: Path) -> None:
        path.write_text("[templates]\nsizes = [300, 400]\n[scene]\nsize = [1280, 720]\n")


def run(argv: list[str], root: Path, cold: bool) -> tuple[float, int, str]:
    """Return a process's seconds, its family's peak bytes, and the end of its standard error."""
    with tempfile.TemporaryDirectory(dir=root) as folder, tempfile.TemporaryFile() as log:
        environment = os.environ | ({"NUMBA_CACHE_DIR": f"{folder}/cache"} if cold else {})
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(
            argv, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=log
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                process.wait(0.02 if time.perf_counter() - started < 3 else 0.25)
        seconds = time.perf_counter() - started
        log.seek(0)
        errors = log.read().decode(errors="replace")
    if process.returncode:
        sys.exit(f"{shlex.join(argv)} failed:\n{errors[-2000:]}")
    return seconds, peak, errors


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure(case: Case, inputs: Inputs) -> str:
    """Return a case's row of the table."""
    names = {name for _, name, _, _ in Formatter().parse(case.command) if name}
    values = {name: inputs[name] for name in names}
    words = [word.format_map(values) for word in shlex.split(case.command)]
    function = ""
    # The function goes first, so that the command never pays for filling numba's cache.
    if case.call:
        used = compile(case.call, "call", "exec").co_names
        script = [f"from {module} import {n}" for n, module in IMPORTS.items() if n in used]
        script += [
            "import sys, time",
            "started = time.perf_counter()",
            case.call.format_map({name: repr(value) for name, value in values.items()}),
            "print('\\nseconds', time.perf_counter() - started, file=sys.stderr)",
        ]
        python = [sys.executable, "-c", "\n".join(script)]
        errors = run(python, inputs.root, case.cold)[2]
        function = f"{float(errors.rpartition('seconds ')[2].split()[0]):.2f}"
    before = _children_cpu()
    seconds, peak, _ = run([sys.executable, "-m", "pipeline.cli", *words], inputs.root, case.cold)
    title = case.title.format_map({name: f"{getattr(inputs.args, name):,}" for name in SIZES})
    cpu = _children_cpu() - before
    return f"| {title} | {seconds:.2f} | {cpu:.2f} | {function} | {peak / 1e6:,.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", help="run the cases whose titles hold one of these")
    parser.add_argument("--full", action="store_true", help="use the full sizes")
    parser.add_argument("--detector", help="by default, a quickly learned `hands` detector")
    parser.add_argument("--scratch", help="where to make the inputs; the full export takes 30 GB")
    for name, (modest, full) in SIZES.items():
        parser.add_argument(f"--{name}", type=int, help=f"default: {modest:,}; full: {full:,}")
    args = parser.parse_args()
    for name, sizes in SIZES.items():
        setattr(args, name, getattr(args, name) or sizes[args.full])

    print("| case | command, s | its CPU, s | function, s | peak memory, MB |")
    print("| --- | --: | --: | --: | --: |")
    with tempfile.TemporaryDirectory(dir=args.scratch) as root:
        inputs = Inputs(args, Path(root).absolute())
        for case in CASES:
            if not args.cases or any(word in case.title for word in args.cases):
                print(measure(case, inputs), flush=True)


if __name__ == "__main__":
    main()
