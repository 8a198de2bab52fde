"""Searches files and folders of photos on all cores, and yields the results in order."""

import os
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.match import Match
from pipeline.outputs import is_ours, is_replaceable, prepare_folder, write_picture
from pipeline.pictures.overlay import draw_matches, split_strokes
from pipeline.pictures.pen import Links
from pipeline.threads import map_in_order, usable_cores
from synth.errors import InputError
from synth.images import PathLike, list_images, read_image

if TYPE_CHECKING:
    from pipeline.matcher import Matcher
    from pipeline.matcher.drawing import Finder

_OVERLAY_SUFFIX = ".matches.jpg"
_LONGEST_STEM = 220  # bytes; with a number and the suffix, within the 255 of a file name


@dataclass(frozen=True)
class PhotoResult:
    """What was found in one photo, best first, or else the `error` that it could not be read."""

    image: Path
    matches: Sequence[Match] = ()
    overlay: Path | None = None
    error: str | None = None

    def __str__(self) -> str:
        lines = [
            f"{self.image}: {match.label}, score {match.score:.3g}, "
            f"box {' '.join(str(round(side)) for side in match.box)}"
            for match in self.matches
        ]
        return "\n".join(lines) or self.error or f"{self.image}: no match"

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        extras = {"overlay": self.overlay, "error": self.error}
        return {
            "image": str(self.image),
            "matches": [_match_as_dict(match) for match in self.matches],
            **{name: str(value) for name, value in extras.items() if value},
        }


def match_photos(
    matcher: "Matcher",
    photos: PathLike | Iterable[PathLike],
    *,
    draw: PathLike | None = None,
    threads: int | None = None,
    **options: Any,
) -> Generator[PhotoResult]:
    """Match each photo of some files and folders.

    Only a few photos are in memory at a time. One that can't be read gives a result with an
    `error`, and the rest are still matched.

    Parameters
    ----------
    draw
        A folder to write `NAME.matches.jpg` to, for each photo.
    threads
        All cores, by default.
    options
        Those of `Matcher.match`, such as `top` and `measure`.
    """
    search = partial(matcher.match, **options)
    return _search_photos(search, photos, draw, matcher.detector.keypoint_links, threads)


def find_in_photos(
    finder: "Finder",
    photos: PathLike | Iterable[PathLike],
    *,
    draw: PathLike | None = None,
    threads: int | None = None,
    **options: Any,
) -> Generator[PhotoResult]:
    """Like `match_photos`, for a drawing. The `options` are those of `Finder.find`."""
    return _search_photos(partial(finder.find, **options), photos, draw, (), threads)


def list_photos(photos: PathLike | Iterable[PathLike], output: PathLike | None) -> list[Path]:
    """Like `list_images`, less any earlier overlay, and all that was drawn in `output`."""
    given = [Path(photos)] if isinstance(photos, str | os.PathLike) else list(map(Path, photos))
    paths, named = list_images(given), set(given)
    inside = cache(
        lambda folder: output and folder.resolve().is_relative_to(Path(output).resolve())
    )

    def is_drawn(path: Path) -> bool:
        return bool(path.name.endswith(_OVERLAY_SUFFIX) or inside(path.parent)) and is_ours(path)

    kept = [path for path in paths if path in named or not is_drawn(path)]
    if paths and not kept:
        raise InputError(f"{given[0]}: holds only pictures that chamferlab drew. Give the photos.")
    return kept


def _search_photos(
    search: Callable[[NDArray[np.uint8]], list[Match]],
    photos: PathLike | Iterable[PathLike],
    draw: PathLike | None,
    links: Links,
    threads: int | None,
) -> Generator[PhotoResult]:
    paths = list_photos(photos, draw)
    overlays: dict[Path, Path] = {}
    if draw is not None:
        prepare_folder(Path(draw))
        overlays = _name_overlays(paths, Path(draw))

    def search_one(path: Path) -> PhotoResult:
        try:
            image = read_image(path)
        except InputError as error:
            return PhotoResult(path, error=str(error))
        matches = search(image)
        if overlay := overlays.get(path):
            write_picture(overlay, draw_matches(image, matches, links))
        return PhotoResult(path, matches, overlay)

    return map_in_order(search_one, paths, threads or usable_cores(), ahead=4)


def _name_overlays(paths: list[Path], folder: Path) -> dict[Path, Path]:
    """Give each photo a file of its own that is neither an input nor somebody else's file."""
    inputs = {_identity(path) for path in paths} - {None}
    taken: set[str] = set()
    copies: dict[str, int] = {}
    overlays = {}
    for path in paths:
        stem = path.stem.encode(errors="replace")[:_LONGEST_STEM].decode(errors="ignore")
        while path not in overlays:
            copy = copies[stem] = copies.get(stem, 0) + 1
            overlay = folder / f"{stem}{f'-{copy}' if copy > 1 else ''}{_OVERLAY_SUFFIX}"
            name = overlay.name.casefold()  # as Windows and macOS compare names
            if name not in taken and _identity(overlay) not in inputs and is_replaceable(overlay):
                taken.add(name)
                overlays[path] = overlay
    return overlays


def _identity(path: Path) -> tuple[int, int] | None:
    """Return what is the same for all links to one file, or None if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _match_as_dict(match: Match) -> dict[str, Any]:
    return {
        "label": match.label,
        "box": _rounded(match.box),
        "score": float(match.score),
        "template": int(match.template),
        "position": _rounded(match.position),
        "scale": round(float(match.scale), 4),
        "view": _rounded(match.view),
        "mirrored": bool(match.mirrored),
        "values": {name: float(value) for name, value in match.values.items()},
        "keypoints": _rounded(match.keypoints),
        "outline": [_rounded(stroke) for stroke in split_strokes(match.outline, match.strokes)],
    }


def _rounded(values: Any) -> Any:
    return np.asarray(values, np.float64).round(1).tolist()
