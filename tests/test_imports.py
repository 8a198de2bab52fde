"""Imports point one way, as docs/architecture.md draws them."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
COMMANDS = ["learn", "render", "evaluate", "preview", "demo", "new", "batch", "export"]
ABOVE = ["pipeline.cli", *(f"pipeline.{name}" for name in COMMANDS)]
CLUSTER = ["dask", "distributed", "pipeline.runner"]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def is_within(name, packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


@pytest.mark.parametrize(
    ("folder", "barred", "allowed"),
    [
        ("synth", ["pipeline", "zarr", *CLUSTER], []),
        (
            "pipeline/matcher",
            ["pipeline", "synth", *CLUSTER],
            [
                "pipeline.matcher",
                "pipeline.stores",
                "synth.errors",
                "synth.images",
                "synth.kernels",
            ],
        ),
        ("pipeline/stores", [*ABOVE, *CLUSTER, "pipeline.matcher", "pipeline.recipe"], []),
        ("pipeline/runner", [*ABOVE, "pipeline.matcher", "pipeline.recipe"], []),
        ("pipeline/evaluation", [*ABOVE, *CLUSTER], []),
    ],
)
def test_imports_point_one_way(folder, barred, allowed):
    paths = list((ROOT / folder).rglob("*.py"))
    wrong = [
        f"{path.relative_to(ROOT)} imports {name}"
        for path in paths
        for name in imports_of(path)
        if is_within(name, barred) and not is_within(name, allowed)
    ]
    assert paths and not wrong
