"""What a learning run has finished so far, kept inside its unfinished store."""

import hashlib
import io
import zipfile
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pipeline.stores.header import WORK, Header, write_header
from pipeline.stores.output import Output, is_vacant

Arrays: TypeAlias = dict[str, NDArray[Any]]


class Checkpoints:
    """Named groups of arrays, each in one file. With no output, nothing is kept."""

    def __init__(self, output: Output | None) -> None:
        self._output = output
        self._started = False
        fingerprint = output.fingerprint if output else ""
        self._prefix = f"{WORK}/checkpoints-{hashlib.sha256(fingerprint.encode()).hexdigest()[:16]}"

    def load(self, name: str) -> Arrays | None:
        """Return what was saved, or None if it is absent or damaged and must be redone."""
        data = self._output and self._output.folder.read(f"{self._prefix}/{name}.npz")
        if not data:
            return None
        try:
            with np.load(io.BytesIO(data), allow_pickle=False) as saved:
                return {key.removeprefix("_"): saved[key] for key in saved.files}
        except (zipfile.BadZipFile, ValueError, OSError, EOFError, RuntimeError):
            return None

    def save(self, name: str, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Keep arrays, in one atomic write."""
        if self._output is None:
            return
        self.start()
        data = io.BytesIO()
        # The prefix keeps an array called "file" apart from savez's own argument.
        members: dict[str, Any] = {f"_{key}": array for key, array in arrays.items()}
        np.savez(data, **members)
        self._output.check_held()
        self._output.folder.write({f"{self._prefix}/{name}.npz": data.getbuffer()})

    def start(self) -> None:
        """Mark an empty output as an unfinished detector.

        This waits for the first result, so that a run that fails at once leaves nothing to
        overwrite. A store that is being replaced keeps its header, and so stays usable.
        """
        if self._output and not self._started and is_vacant(self._output.folder):
            write_header(self._output.folder, Header("detector", self._output.fingerprint))
        self._started = True
