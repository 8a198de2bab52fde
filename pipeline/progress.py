"""Progress bars."""

import sys

from tqdm import tqdm


def progress_bar(
    name: str, total: int, done: int = 0, unit: str = " images", delay: float = 0
) -> tqdm:
    """Return a bar on standard error, which redraws seldom if that is a log, after `delay` s."""
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(
        desc=name,
        total=total,
        initial=done,
        unit=unit,
        mininterval=interval,
        smoothing=0.1,
        delay=delay,
    )
