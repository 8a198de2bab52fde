"""The processes of a local cluster. This module loads quickly, so that they can start early.

Dask's own local workers start through `multiprocessing`, which runs a user's script again unless
it guards its main code. These are plain child processes instead.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dask.system import CPU_COUNT

from synth.errors import InputError

Process = subprocess.Popen[str]

MAX_WORKERS = 1024
ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMEXPR")
} | {"VECLIB_MAXIMUM_THREADS": "1"}

_WORKER_SETTINGS = {
    **ONE_THREAD,
    "NUMBA_NUM_THREADS": "1",
    # Dask's samplers and monitors would take a few per cent of a core.
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__GIL__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "500ms",
    "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]",
}

_started_early: list[Process] = []


def worker_count(workers: int | None) -> int:
    """Return the size of the local cluster that `workers` asks for."""
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"--workers must be from 1 to {MAX_WORKERS}, not {workers}.")
    return workers or CPU_COUNT


@contextmanager
def head_start(workers: int | None) -> Iterator[None]:
    """Start the next local cluster's processes now, to load their libraries while this one does."""
    try:
        _started_early.extend(_spawn() for _ in range(worker_count(workers)))
        yield
    finally:
        stop(_started_early)
        _started_early.clear()


def start() -> Process:
    """Return a process that waits for `direct`."""
    return _started_early.pop() if _started_early else _spawn()


def direct(process: Process, scheduler: str, scratch: Path) -> None:
    """Tell a process which scheduler to work for, and where to keep its files."""
    with suppress(BrokenPipeError):  # It has died already, which the cluster will see.
        print(json.dumps([scheduler, str(scratch)]), file=process.stdin, flush=True)


def stop(processes: list[Process]) -> None:
    """Kill processes, and wait for them to end."""
    for process in processes:
        process.kill()
        process.wait()
        if process.stdin:
            with suppress(BrokenPipeError):
                process.stdin.close()


def _spawn() -> Process:
    return subprocess.Popen(
        [sys.executable, "-P", Path(__file__).with_name("local_worker.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        text=True,
        env=os.environ | _WORKER_SETTINGS | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        start_new_session=True,  # Ctrl-C is for the driver, which then stops its workers.
    )
