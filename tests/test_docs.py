"""The manual's examples run, its recipes load, its commands parse and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import trimesh
from PIL import Image, ImageDraw

from pipeline.cli.parser import parse_arguments
from pipeline.recipe import load_recipe
from pipeline.samples import SampleSource

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    """Return the blocks in these languages, each padded so that errors give the page's lines."""
    text = page.read_text(encoding="utf-8")
    found = (block for block in FENCED.finditer(text) if block[1] in languages)
    return ["\n" * text.count("\n", 0, block.start(2)) + block[2] for block in found]


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def each_page_with(*languages):
    pages = [page for page in PAGES if not languages or blocks(page, *languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def examples(tmp_path_factory, tiny_recipe, tiny_detector, tiny_dataset):
    """A folder of the files that examples may use."""
    folder = tmp_path_factory.mktemp("examples")
    shutil.copy(tiny_recipe, folder / "my.toml")
    shutil.copytree(tiny_detector, folder / "hands.zarr")
    shutil.copytree(tiny_dataset, folder / "data.zarr")
    trimesh.creation.annulus(r_min=5, r_max=12, height=8).export(folder / "part.stl")
    drawing = Image.new("L", (120, 120), "white")
    ImageDraw.Draw(drawing).polygon([(20, 100), (30, 30), (70, 15), (100, 90)], outline=0, width=2)
    drawing.save(folder / "drawing.png")
    (folder / "photos").mkdir()
    source = SampleSource.from_recipe(load_recipe(tiny_recipe), held_out=True)
    for index, name in enumerate(["photo.jpg", "photos/0.jpg", "photos/1.jpg", "photos/2.jpg"]):
        Image.fromarray(source.sample(index).image).save(folder / name)
    return folder


@each_page_with("python")
def test_examples_run(page, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(examples, tmp_path / "page"))
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), namespace)


@each_page_with("toml")
def test_recipes_load(page, tmp_path):
    for block in blocks(page, "toml"):
        (tmp_path / page.name).write_text(block, encoding="utf-8")
        assert load_recipe(tmp_path / page.name).models


@each_page_with("sh", "bash")
def test_commands_parse(page):
    script = "\n".join(blocks(page, "sh", "bash")).replace("\\\n", " ")
    for line in re.findall(r"^(?:\S*/)?chamferlab ([^|>&;\n]*)", script, re.MULTILINE):
        if "--help" not in line:
            assert parse_arguments(shlex.split(line, comments=True)).run


@each_page_with()
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), f"{page.name} links to {path}"
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
