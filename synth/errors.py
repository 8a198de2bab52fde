"""The one error that a user can put right."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the file, the cause and the way out."""

    def __init__(self, message: str) -> None:
        super().__init__(without_passwords(message))


def without_passwords(text: str) -> str:
    """Return text whose URLs have lost their passwords, for a log or a store."""
    return re.sub(r"(://[^/:@]*):[^/]*@", r"\1@", text)


def suggest(name: str, known: Iterable[str], most: int = 12) -> str:
    """Return a sentence that offers the known name nearest to `name`, or else lists them."""
    names = list(known)
    if close := get_close_matches(name, names, n=1):
        return f'Did you mean "{close[0]}"?'
    if not names:
        return "There are none to choose from."
    return f"Choose from: {', '.join(names[:most])}{', ...' if len(names) > most else '.'}"


def check_ranges(settings: object, ranges: Mapping[str, tuple[float, float]]) -> None:
    """Raise an `InputError` for the first of the named attributes that is outside its range."""
    for name, (low, high) in ranges.items():
        if not low <= (value := getattr(settings, name)) <= high:
            raise InputError(f"{name} is {value}; it must be {low} to {high}.")
