import shlex
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numba
import pytest

from pipeline.cli.compiling import announce_compiling
from pipeline.matcher import Matcher

COMMAND = [sys.executable, "-m", "pipeline.cli"]


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("mach", 2, "invalid choice"),
        ("match DETECTOR photos --top 0", 2, "whole number of 1 or more"),
        ("match DETECTOR ''", 2, "empty"),
        ("learn RECIPE", 2, "--output"),
        ("learn RECIPE -o d.zarr --workers 1 --scheduler x", 2, "not allowed with"),
        ("learn papr -o d.zarr", 1, 'Did you mean "paper"?'),
        ("learn RECIPE -o photos", 1, "photos"),
        ("match missing.zarr photos", 1, "missing.zarr"),
        ("match photos photos", 1, "photos"),
        ("match DETECTOR missing.jpg", 1, "missing.jpg"),
        ("match DETECTOR photos --draw mine.html", 1, "this is a file"),
        ("match DETECTOR photos --draw mine.html/out", 1, "can't make this folder"),
        ("find mine.html photos", 1, "mine.html"),
        ("preview RECIPE -o photos/0.png", 1, "chamferlab did not make it"),
        ("preview RECIPE -o sheet.pdf", 1, "must end in .png"),
        ("preview RECIPE --backgrounds photos -o photos/sheet.png", 1, "become a background"),
        ("preview RECIPE --renderer opengl -o sheet.png", 1, "raster"),
        ("evaluate DETECTOR --report mine.html", 1, "chamferlab did not make it"),
        ("evaluate DETECTOR --labels missing.csv", 1, "missing.csv"),
        ("evaluate DETECTOR --labels missing.csv --seed 1", 1, "--seed is for renders"),
        ("demo missing.jpg", 1, "missing.jpg"),
        ("info missing.glb", 1, "missing.glb"),
        ("info missing.zarr", 1, "no such store"),
        ("match ~nobody-here.zarr photos", 1, "no such store"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(
    run, tiny_recipe, tiny_detector, photos, line, status, cause
):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    Path("mine.html").write_text("my own page")
    before, known = contents(), {"RECIPE": tiny_recipe, "DETECTOR": tiny_detector}
    result = run(*(known.get(word, word) for word in shlex.split(line)), status=status)
    [message] = result.err.splitlines()
    assert message.startswith("error: ") and cause in message
    assert result.out == ""
    assert contents() == before


def test_version(run):
    assert run("--version").out == f"chamferlab {version('chamferlab')}\n"


def test_compiling_is_announced_once_and_only_when_it_happens(caplog):
    caplog.set_level("INFO", "pipeline")
    kernel = numba.njit(lambda x: x + 1)
    for values, lines in (((1, 1.5), 1), ((2, 2.5), 0)):
        caplog.clear()
        with announce_compiling():
            assert [kernel(value) for value in values] == [value + 1 for value in values]
        assert caplog.text.count("Compiling") == lines


def imported_by(*words):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *words]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_commands_import_only_what_they_use(tiny_detector, photos):
    assert not imported_by("--help") & {"numpy", "PIL"}
    matching = imported_by("match", tiny_detector, photos / "0.png", "--draw", photos)
    assert "numba" in matching
    assert not matching & {"dask", "matplotlib", "trimesh", "OpenGL", "sklearn", "pydantic"}


@pytest.fixture
def long_batch(tiny_detector, photos):
    """A `match` that has printed its first line, and has more to print than a pipe holds."""
    Matcher.open(tiny_detector).match(photos / "0.png", top=3)  # Fills numba's cache.
    for index in range(4, 300):
        (photos / f"{index}.png").hardlink_to(photos / "0.png")
    with subprocess.Popen(
        [*COMMAND, "match", tiny_detector, photos, "--top", "3", "--json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test run that was started in the background would pass on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline().startswith('{"image"')
        yield process
        process.kill()


def test_a_closed_pipe_ends_it_quietly(long_batch):
    long_batch.stdout.close()
    assert (long_batch.stderr.read(), long_batch.wait()) == ("", 141)


def test_ctrl_c_gets_one_line(long_batch):
    long_batch.send_signal(signal.SIGINT)
    assert (long_batch.communicate()[1], long_batch.wait()) == ("error: interrupted.\n", 130)
