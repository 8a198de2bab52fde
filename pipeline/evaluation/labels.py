"""Reads a table of labelled photos: `file,label,x0,y0,x1,y1`, one row to an object."""

import csv
import io
import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from unicodedata import normalize

from pipeline.evaluation.rules import Truth
from synth.errors import InputError

Subset = Literal["all", "even", "odd"]

COLUMNS = ("file", "label", "x0", "y0", "x1", "y1")
MAX_BYTES = 200_000_000

_HEADER_WITHIN = 20  # lines; leaves room for a title above the header
_MAYBE_THOUSANDS = re.compile(r"[1-9][0-9]?[.,][0-9]{3}")


@dataclass(frozen=True)
class LabelledPhoto:
    """A photo and all the objects in it; there may be none."""

    path: Path
    objects: tuple[Truth, ...]


def read_labels(table: str | os.PathLike[str], subset: Subset = "all") -> list[LabelledPhoto]:
    """Return the photos of a CSV table, in its order.

    Paths are relative to the table. A row with an empty label is a photo with no object. Commas,
    semicolons or tabs may part the columns, in any order, and other columns are passed over.

    Parameters
    ----------
    subset
        "even" or "odd" keeps the photos whose file name ends in such a number.
    """
    if subset not in ("all", "even", "odd"):
        raise InputError(f'subset is "all", "even" or "odd", not {subset!r}.')
    table = Path(table)
    objects: dict[Path, list[Truth]] = {}
    spellings: dict[Path, Path] = {}  # Rows may reach one photo by different paths.
    for where, row, delimiter in _rows(table):
        path = _photo_path(table, row["file"], where)
        known = objects.setdefault(spellings.setdefault(path.resolve(), path), [])
        truth = _truth(row, delimiter, where)
        if truth and truth not in known:
            known.append(truth)
    if not objects:
        raise InputError(f"{table}: there is no row under the header. Add one for each object.")
    return [
        LabelledPhoto(path, tuple(truths))
        for path, truths in objects.items()
        if subset == "all" or _parity(path) == subset
    ]


def _read_text(table: Path) -> str:
    try:
        if table.stat().st_size > MAX_BYTES:
            raise InputError(f"{table}: a table may hold {MAX_BYTES // 10**6} MB. Split it.")
        return table.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f'{table}: this is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except OSError as error:
        raise InputError(f"{table}: can't read this table ({error.strerror}).") from None


def _rows(table: Path) -> Iterator[tuple[str, dict[str, str], str]]:
    """Yield each row's place in the file, its cells by column, and the table's delimiter."""
    lines = io.StringIO(_read_text(table)).readlines()
    try:
        start, delimiter, header = _find_header(table, lines)
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            where = f"{table}, line {start + reader.line_num}"
            if not "".join(cells).strip() or _names(cells) == header:
                continue
            if "".join(cells[len(header) :]).strip():
                raise InputError(
                    f"{where}: there are more cells than columns. "
                    f"Put quotes around a cell that holds {delimiter!r}."
                )
            row = dict(zip(header, cells, strict=False))
            yield where, {name: row.get(name, "").strip() for name in COLUMNS}, delimiter
    except csv.Error as error:
        raise InputError(f"{table}: this is not a CSV table ({error}).") from None


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


def _find_header(table: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """Return the number of lines up to the first row, the delimiter and the column names."""
    missing = list(COLUMNS)
    for number, line in enumerate(lines[:_HEADER_WITHIN], start=1):
        for delimiter in ",;\t|":
            names = _names(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            absent = [name for name in COLUMNS if name not in names]
            if absent:
                missing = min(missing, absent, key=len)
            elif twice := [name for name in COLUMNS if names.count(name) > 1]:
                raise InputError(f'{table}: two columns are named "{twice[0]}". Keep one.')
            else:
                return number, delimiter, names
    raise InputError(
        f"{table}: the header lacks {', '.join(missing)}. Start the table with: {','.join(COLUMNS)}"
    )


def _photo_path(table: Path, name: str, where: str) -> Path:
    if not name:
        raise InputError(f"{where}: the file cell is empty. Name the photo on every row.")
    # macOS spells accents in file names with two characters, where others use one.
    for spelling in (name, normalize("NFC", name), normalize("NFD", name)):
        path = table.parent / spelling.replace("\\", "/")
        if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
            return path
    raise InputError(f'{where}: there is no photo "{name}". Paths are relative to the table.')


def _truth(row: dict[str, str], delimiter: str, where: str) -> Truth | None:
    corners = COLUMNS[2:]
    if not row["label"]:
        if any(row[name] for name in corners):
            raise InputError(
                f"{where}: a box has no label. Name it, or clear it if the photo has no object."
            )
        return None
    x0, y0, x1, y1 = (_number(row[name], delimiter, f"{where}: {name}") for name in corners)
    if x1 <= x0 or y1 <= y0:
        raise InputError(
            f"{where}: the box {x0:g}, {y0:g}, {x1:g}, {y1:g} is empty. "
            "Give its top left and bottom right corners, not its width and height."
        )
    if max(x1, y1) <= 1:
        raise InputError(f"{where}: the box is in fractions of the photo. Give it in pixels.")
    return Truth(row["label"], (x0, y0, x1, y1))


def _number(text: str, delimiter: str, where: str) -> float:
    if _MAYBE_THOUSANDS.fullmatch(text) and ("," in text or delimiter == ";"):
        raise InputError(
            f'{where} is "{text}", which may be a decimal or a number of thousands. '
            "Write it with no thousands separator and fewer decimals."
        )
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f'{where} is "{text}". It must be a number of pixels.')
    return value


def _parity(path: Path) -> Subset:
    if not path.stem[-1:].isdecimal():
        raise InputError(f"{path}: the name ends in no number, so it is neither even nor odd.")
    return "odd" if int(path.stem[-1]) % 2 else "even"
