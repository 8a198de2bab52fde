"""Feed a stage's tasks to the cluster a few at a time, and hand back results as they finish.

The scheduler never holds more than a few tasks for each thread, however long the stage is.
Tasks depend on no data in the cluster, so any worker can be lost at any time.
"""

import asyncio
import math
import pickle
import time
import uuid
from collections.abc import Callable, Generator, Iterable
from concurrent import futures
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, TypeVar

from distributed import Client, Future, KilledWorker
from toolz import merge_with

from pipeline.runner.cluster import Cluster, ClusterError
from pipeline.runner.on_worker import NotAdmitted, run_task
from pipeline.runner.parcel import Parcel
from synth.errors import InputError

Item = TypeVar("Item")

MAX_FAILURES = 3  # of one task
MAX_REFUSALS = 20  # of one task, by workers that have only just joined
MAX_FAN_IN = 16
_POLL_SECONDS = 0.25


@dataclass
class _Unit:
    """Items whose results come back as one."""

    items: list[Any]
    failures: int = 0
    refusals: int = 0
    submitted: float = 0.0
    tasks: list[Future] = field(default_factory=list)

    def release(self) -> None:
        for task in self.tasks:
            task.release()


@dataclass(frozen=True)
class _Call:
    """Unpickling this runs the task. The scheduler sees only bytes, and needs no chamferlab."""

    key: str
    item: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return run_task, (self.key, self.item)


def stream(
    cluster: Cluster,
    name: str,
    function: Callable[[Item], Any],
    items: Iterable[Item],
    *,
    summed: bool = False,
    most_workers: int | None = None,
) -> Generator[list[tuple[list[Item], Any]], None, None]:
    """Run `function` on each item, and yield lists of the (items, result) that have finished.

    Parameters
    ----------
    summed
        The results are dictionaries of arrays to be added up. A large cluster then adds several
        on its workers, so that the driver's load doesn't grow with the number of workers.
        Otherwise each result is of one item.
    most_workers
        For a few long tasks on much data: only so many workers are sent `function`, and no task
        is submitted until a thread is free for it.
    """
    waiting = iter(items)
    if not (first := list(islice(waiting, 1))):
        return  # Without starting a cluster.
    waiting = chain(first, waiting)
    with (
        cluster.stage(function) as parcel,
        closing(_Flight(cluster, name, parcel, most_workers)) as flight,
    ):
        counted, threads = -math.inf, 0
        while True:
            if time.monotonic() - counted > _POLL_SECONDS:
                threads, counted = sum(cluster.wait_for_workers().values()), time.monotonic()
            fan_in = min(max(threads // 2, 1), MAX_FAN_IN) if summed else 1
            room = threads if most_workers else 2 * threads + fan_in
            while len(flight.units) * fan_in < room and (group := list(islice(waiting, fan_in))):
                flight.submit(_Unit(group))
            if not flight.units:
                return
            finished, failed = flight.land()
            if finished:
                cluster.note_progress()
                yield finished
            for unit, error in failed:
                flight.retry(unit, error)


class _Flight:
    """The tasks of one stage that are in the scheduler."""

    def __init__(
        self, cluster: Cluster, name: str, parcel: Parcel, most_workers: int | None
    ) -> None:
        self.units: dict[futures.Future[Any], _Unit] = {}
        self._cluster, self._name, self._parcel = cluster, name, parcel
        self._most_workers = most_workers
        self._admit()

    def submit(self, unit: _Unit) -> None:
        client = self._cluster.client
        placement: dict[str, Any] = {}
        if self._most_workers and (workers := self._admit()):
            placement = {"workers": workers, "allow_other_workers": True}
        unit.submitted = time.monotonic()
        calls = (pickle.dumps(_Call(self._parcel.key, item)) for item in unit.items)
        unit.tasks = [
            client.submit(pickle.loads, call, key=_key(self._name), **placement) for call in calls
        ]
        if len(unit.tasks) > 1:
            total = client.submit(merge_with, sum, *unit.tasks, key=_key("sum"), priority=1)
            unit.tasks.append(total)
        loop = client.loop.asyncio_loop  # type: ignore[union-attr]
        self.units[asyncio.run_coroutine_threadsafe(_fetch(client, unit.tasks[-1]), loop)] = unit

    def land(self) -> tuple[list[tuple[list[Any], Any]], list[tuple[_Unit, BaseException]]]:
        """Wait briefly, and return the results and the failures that have come in."""
        finished, failed = [], []
        for fetched in futures.wait(self.units, _POLL_SECONDS, futures.FIRST_COMPLETED).done:
            unit = self.units.pop(fetched)
            result, error = fetched.result()
            unit.release()
            if error is None:
                finished.append((unit.items, result))
            else:
                failed.append((unit, error))
        return finished, failed

    def retry(self, unit: _Unit, error: BaseException) -> None:
        if isinstance(error, InputError):
            raise error
        # Any other failure may come from a newcomer, perhaps with another version.
        if unit.submitted >= self._admitted:
            self._admit()
        _count_failure(self._name, unit, error)
        self.submit(unit)

    def close(self) -> None:
        for unit in self.units.values():
            unit.release()
        # That ends each fetch. Cancelling one would leave a waiter of Dask's to log an error.
        futures.wait(self.units, timeout=2)

    def _admit(self) -> list[str]:
        workers = self._cluster.admit(self._parcel, self._most_workers)
        self._admitted = time.monotonic()
        return workers


async def _fetch(client: Client, task: Future) -> tuple[Any, BaseException | None]:
    """Fetch in the client's own loop, so that a lost result never stalls the driver."""
    try:
        return await client.gather(task, asynchronous=True), None
    except (Exception, asyncio.CancelledError) as error:
        return None, error


def _count_failure(name: str, unit: _Unit, error: BaseException) -> None:
    if isinstance(error, NotAdmitted):
        unit.refusals += 1
    else:
        unit.failures += 1
    if unit.failures < MAX_FAILURES and unit.refusals < MAX_REFUSALS:
        return
    if isinstance(error, KilledWorker | NotAdmitted):
        raise ClusterError(
            f"workers keep dying in the stage {name!r}. See their logs, give them more memory "
            "if they lack it, and run the same command again."
        ) from error
    raise error


def _key(name: str) -> str:
    return f"{name}-{uuid.uuid4().hex}"
