"""Temporary folders that even a killed run doesn't leave for long."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dask.config
from distributed.diskutils import WorkSpace

from pipeline.disk import explained


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a private folder. Making one also clears away those whose processes have died."""
    base = Path(dask.config.get("temporary-directory", None) or tempfile.gettempdir())
    logging.getLogger("distributed.diskutils").setLevel(logging.WARNING)
    with explained(base, "write"):
        folder = WorkSpace(str(base / "chamferlab-scratch")).new_work_dir(prefix="run-")
    try:
        yield Path(folder.dir_path)
    finally:
        folder.release()
