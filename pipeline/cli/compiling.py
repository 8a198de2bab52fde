"""Tells the user why a command's first run is slow."""

import logging
from contextlib import AbstractContextManager
from typing import Any

from numba.core import event

log = logging.getLogger(__name__)


class _Announcer(event.Listener):
    announced = False

    def on_start(self, _: Any) -> None:
        if not self.announced:
            self.announced = True
            log.info("Compiling for this machine. Later runs skip this and start sooner.")

    def on_end(self, _: Any) -> None:
        pass


def announce_compiling() -> AbstractContextManager[object]:
    """Return a context that logs one line if numba compiles a kernel that it has not cached."""
    return event.install_listener("numba:compile", _Announcer())
