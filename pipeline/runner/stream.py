"""Feed a stage's tasks to the cluster a few at a time, and hand back results as they finish.

The scheduler never holds more than a few tasks for each thread, however long the stage is.
Tasks depend on no data in the cluster, so any worker can be lost at any time.
"""

import asyncio
import pickle
import time
import uuid
from collections.abc import Callable, Generator, Iterable
from concurrent import futures
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeVar

from distributed import Client, Future, KilledWorker
from toolz import merge_with

from pipeline.runner.cluster import Cluster, ClusterError
from pipeline.runner.on_worker import NotAdmitted, run_task
from synth.errors import InputError

Item = TypeVar("Item")

MAX_FAILURES = 3  # of one task
MAX_REFUSALS = 20  # of one task, by workers that have only just joined
MAX_FAN_IN = 16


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
    long: bool = False,
) -> Generator[list[tuple[list[Item], Any]], None, None]:
    """Run `function` on each item, and yield lists of the (items, result) that have finished.

    Parameters
    ----------
    summed
        The results are dictionaries of arrays to be added up. A large cluster then adds several
        on its workers, so that the driver's load doesn't grow with the number of workers.
        Otherwise each result is of one item.
    long
        Tasks take minutes, so none is submitted until a thread is free for it.
    """
    waiting = iter(items)
    first = list(islice(waiting, 1))
    if not first:
        return
    flying: dict[futures.Future[Any], _Unit] = {}
    with cluster.stage(function) as parcel:
        client = cluster.client
        loop = client.loop.asyncio_loop  # type: ignore[union-attr]

        def submit(unit: _Unit) -> None:
            unit.submitted = time.monotonic()
            unit.tasks = [
                client.submit(pickle.loads, pickle.dumps(_Call(parcel.key, item)), key=_key(name))
                for item in unit.items
            ]
            if len(unit.tasks) > 1:
                total = client.submit(merge_with, sum, *unit.tasks, key=_key("sum"), priority=1)
                unit.tasks.append(total)
            fetch = _fetch(client, unit.tasks[-1])
            flying[asyncio.run_coroutine_threadsafe(fetch, loop)] = unit

        cluster.admit(parcel)
        admitted = time.monotonic()
        counted, threads = -1.0, 0
        try:
            while True:
                if time.monotonic() - counted > 0.25:
                    threads, counted = sum(cluster.wait_for_workers().values()), time.monotonic()
                fan_in = min(max(threads // 2, 1), MAX_FAN_IN) if summed else 1
                while len(flying) * fan_in < (threads if long else 2 * threads + fan_in):
                    group, first = first or list(islice(waiting, fan_in)), []
                    if not group:
                        break
                    submit(_Unit(group))
                if not flying:
                    return
                finished, failed = [], []
                for fetched in futures.wait(flying, 0.25, futures.FIRST_COMPLETED).done:
                    unit = flying.pop(fetched)
                    result, error = fetched.result()
                    unit.release()
                    if error is None:
                        finished.append((unit.items, result))
                    else:
                        failed.append((unit, error))
                if finished:
                    cluster.note_progress()
                    yield finished
                for unit, error in failed:
                    if isinstance(error, InputError):
                        raise error
                    # Any other failure may come from a newcomer, perhaps with another version.
                    if unit.submitted >= admitted:
                        cluster.admit(parcel)
                        admitted = time.monotonic()
                    _count_failure(name, unit, error)
                    submit(unit)
        finally:
            for fetched, unit in flying.items():
                fetched.cancel()
                unit.release()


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
