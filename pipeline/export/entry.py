"""What each format is told about an image."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Entry:
    """An image that has been written to `images/<split>/<file_name>`."""

    index: int
    split: str
    file_name: str
    row: dict[str, Any]  # from the dataset

    @property
    def visible(self) -> list[int]:
        """The slots of the objects that show at least one pixel."""
        box = self.row["box"]
        return np.flatnonzero((self.row["label"] >= 0) & (box[:, 2] > box[:, 0])).tolist()
