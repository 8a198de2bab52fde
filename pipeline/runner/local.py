"""A cluster on this machine, listening on loopback only."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dask.config
from distributed import Client, LocalCluster

from pipeline.runner.processes import Process, direct, start, stop, worker_count
from pipeline.runner.scratch import scratch_folder

_SCHEDULER_SETTINGS: dict[str, Any] = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.scheduler.http.routes": [],
    # A fit may hold its worker's interpreter, and so its heartbeat, for minutes.
    "distributed.scheduler.worker-ttl": "30 minutes",
}


class LocalClient(Client):
    """A client whose workers are this process's children, with its files and its package."""

    processes: list[Process]
    scratch: Path

    def revive(self) -> list[int]:
        """Replace the workers that have died, and return their exit statuses."""
        statuses = []
        for slot, process in enumerate(self.processes):
            if process.poll() is not None:
                statuses.append(process.returncode)
                stop([process])
                self.processes[slot] = start()
                direct(self.processes[slot], self.scheduler.address, self.scratch)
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
        processes: list[Process] = []
        stack.callback(stop, processes)
        processes.extend(start() for _ in range(worker_count(workers)))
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
        stack.callback(stop, processes)
        client.processes, client.scratch = processes, scratch
        for process in processes:
            direct(process, cluster.scheduler_address, scratch)
        yield client


@contextmanager
def quiet_dask() -> Iterator[None]:
    """Silence Dask's log while we own the client, since the runner reports failures itself."""
    with ExitStack() as stack:
        for log in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL + 1)
        yield
