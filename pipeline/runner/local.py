"""A cluster on this machine, listening on loopback only.

Dask's own local workers start through `multiprocessing`, which runs a user's script again unless
it guards its main code. These are plain child processes instead.
"""

import logging
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import dask.config
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster

from pipeline.runner.on_worker import ONE_THREAD
from pipeline.runner.scratch import scratch_folder
from synth.errors import InputError

MAX_WORKERS = 1024

_WORKER_SETTINGS = {
    **ONE_THREAD,
    "NUMBA_NUM_THREADS": "1",
    # Dask's samplers and monitors would take a few per cent of a core.
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__GIL__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "500ms",
    "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]",
}
_SCHEDULER_SETTINGS: dict[str, Any] = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.scheduler.http.routes": [],
    # A fit may hold its worker's interpreter, and so its heartbeat, for minutes.
    "distributed.scheduler.worker-ttl": "30 minutes",
}


class LocalClient(Client):
    """A client whose workers are this process's children, with its files and its package."""

    processes: list[subprocess.Popen[str]]
    scratch: Path

    def revive(self) -> list[int]:
        """Replace the workers that have died, and return their exit statuses."""
        statuses = []
        for slot, process in enumerate(self.processes):
            if process.poll() is not None:
                statuses.append(process.returncode)
                _stop([process])
                self.processes[slot] = _start(self.scratch)
                _direct(self.processes[slot], self.scheduler.address)
        return statuses


@contextmanager
def local_cluster(
    workers: int | None = None, warm_up: Callable[[], object] | None = None
) -> Iterator[LocalClient]:
    """Yield a client of `workers` one-thread processes, by default one for each core.

    `warm_up` is called before any worker takes a task, so that numba compiles once, into its
    cache, and not in every worker.
    """
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        processes: list[subprocess.Popen[str]] = []
        stack.callback(_stop, processes)
        processes.extend(_start(scratch) for _ in range(worker_count(workers)))
        if warm_up:
            warm_up()
        stack.enter_context(quiet_dask())
        with dask.config.set(_SCHEDULER_SETTINGS):
            cluster = LocalCluster(
                n_workers=0,
                host="127.0.0.1",
                scheduler_port=0,
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=False,
            )
        stack.enter_context(cluster)
        client = LocalClient(
            cluster.scheduler_address, set_as_default=False, direct_to_workers=True
        )
        stack.callback(client.close)
        # Again here, so that they go first: the scheduler would wait for their tasks to end.
        stack.callback(_stop, processes)
        client.processes, client.scratch = processes, scratch
        for process in processes:
            _direct(process, cluster.scheduler_address)
        yield client


@contextmanager
def quiet_dask() -> Iterator[None]:
    """Silence Dask's log while we own the client, since the runner reports failures itself."""
    with ExitStack() as stack:
        for log in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL + 1)
        yield


def worker_count(workers: int | None) -> int:
    """Return the size of the local cluster that `workers` asks for."""
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"--workers must be from 1 to {MAX_WORKERS}, not {workers}.")
    return workers or CPU_COUNT


def _start(scratch: Path) -> subprocess.Popen[str]:
    program = Path(__file__).with_name("local_worker.py")
    return subprocess.Popen(
        [sys.executable, "-P", program, scratch],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        text=True,
        env=os.environ | _WORKER_SETTINGS | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        start_new_session=True,  # Ctrl-C is for the driver, which then stops its workers.
    )


def _direct(process: subprocess.Popen[str], address: str) -> None:
    with suppress(BrokenPipeError):  # It has died already, which `revive` will see.
        print(address, file=process.stdin, flush=True)


def _stop(processes: list[subprocess.Popen[str]]) -> None:
    for process in processes:
        process.kill()
        process.wait()
        if process.stdin:
            with suppress(BrokenPipeError):
                process.stdin.close()
