"""A run: stages of tasks over batches of samples, checkpointed so that it can resume."""

import hashlib
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from toolz import merge_with

from pipeline.progress import progress_bar
from pipeline.runner.checkpoints import Arrays, Checkpoints
from pipeline.runner.cluster import ClientLike, Cluster
from pipeline.runner.parcel import Shared
from pipeline.runner.stream import stream
from pipeline.stores.detector import NamedArrays, is_settled, publish_arrays
from pipeline.stores.folder import Location
from pipeline.stores.output import Output, claim_output
from pipeline.stores.spans import Spans
from synth.errors import InputError

Task: TypeAlias = Callable[..., Mapping[str, Any]]

_DONE = "finished batches"  # stands beside the sums in a checkpoint
_SAVING_SHARE = 0.05  # of the driver's time, at most


class Run:
    """Stages that each return arrays by name. Get one from `open_run`.

    A task must be a pure function of its arguments, since it may run twice or not at all.
    Arguments reach each worker once for a stage, or once for the run if they are from `share`.

    Attributes
    ----------
    finished
        Whether the output already holds this run's detector, so that nothing needs doing.
    """

    def __init__(self, cluster: Cluster, output: Output | None, finished: bool) -> None:
        self.finished = finished
        self._cluster, self._output = cluster, output
        self._checkpoints = Checkpoints(output)
        self._uses: Counter[str] = Counter()

    def share(self, value: Any) -> Shared:
        """Return a stand-in to put in tasks' arguments. They receive `value` itself."""
        return self._cluster.share(value)

    def reduce(self, name: str, task: Task, batches: Sequence[range], *args: Any) -> Arrays:
        """Return the sums, as int64, of the integer arrays from `task(batch, *args)`."""
        key = self._key(name, batches)
        saved = self._checkpoints.load(key) or {}
        # One value, replaced at a stroke, so that Ctrl-C can't part the sums from their batches.
        state = (Spans.of(saved.pop(_DONE, ())), saved)
        before = state[0]
        todo = (one for one in enumerate(batches) if not before.covers(one[0], one[0] + 1))
        done = sum(len(batches[i]) for start, stop in before.pairs for i in range(start, stop))
        results = stream(self._cluster, name, partial(_count, task, args), todo, summed=True)

        def save() -> None:
            if state[0] is not before:
                self._checkpoints.save(key, {**state[1], _DONE: np.array(state[0].pairs)})

        next_save = 0.0
        with progress_bar(name, sum(map(len, batches)), done) as bar, closing(results):
            try:
                for finished in results:
                    items = [item for group, _ in finished for item in group]
                    state = (
                        state[0].adding((i, i + 1) for i, _ in items),
                        merge_with(sum, state[1], *(sums for _, sums in finished)),
                    )
                    if (now := time.monotonic()) >= next_save:
                        save()
                        next_save = now + (time.monotonic() - now) / _SAVING_SHARE
                    bar.update(sum(len(batch) for _, batch in items))
            except BaseException:
                with suppress(InputError):
                    save()
                raise
        save()
        return {field: np.asarray(total) for field, total in state[1].items()}

    def collect(self, name: str, task: Task, batches: Sequence[range], *args: Any) -> Arrays:
        """Return the arrays from `task(batch, *args)`, joined along axis 0 in batch order."""
        key = self._key(name, batches)
        parts = [self._checkpoints.load(f"{key}/{i}") for i in range(len(batches))]
        todo = [(i, batch) for i, batch in enumerate(batches) if parts[i] is None]
        total = sum(map(len, batches))
        done = total - sum(len(batch) for _, batch in todo)
        results = stream(self._cluster, name, partial(_gather, task, args), todo)
        with progress_bar(name, total, done) as bar, closing(results):
            for finished in results:
                for [(i, batch)], arrays in finished:
                    self._checkpoints.save(f"{key}/{i}", arrays)
                    parts[i] = arrays
                    bar.update(len(batch))
        whole = [part for part in parts if part]
        fields = dict.fromkeys(field for part in whole for field in part)
        return {field: _join([p.pop(field) for p in whole if field in p]) for field in fields}

    def together(self, jobs: Mapping[str, tuple[Any, ...]]) -> dict[str, Arrays]:
        """Run tasks side by side, each on one thread and given as name: (task, *args)."""
        keys = {name: self._key(name, ()) for name in jobs}
        found = {name: self._checkpoints.load(key) for name, key in keys.items()}
        done = {name: arrays for name, arrays in found.items() if arrays is not None}
        todo = {name: job for name, job in jobs.items() if name not in done}
        title = ", ".join(jobs)
        results = stream(
            self._cluster, title, partial(_run_job, todo), todo, most_workers=len(todo)
        )
        with progress_bar(title, len(jobs), len(done), " tasks") as bar, closing(results):
            for finished in results:
                for [name], arrays in finished:
                    self._checkpoints.save(keys[name], arrays)
                    done[name] = arrays
                    bar.update()
        return {name: done[name] for name in jobs}

    def publish(self, attrs: Mapping[str, Any], arrays: NamedArrays) -> None:
        """Write the detector store atomically, and drop the checkpoints."""
        if self._output is not None:
            self._checkpoints.start()
            publish_arrays(self._output, attrs, arrays)
        self.finished = True

    def _key(self, name: str, batches: Sequence[range]) -> str:
        """Name a stage's checkpoint, so that only the same stage and batches can resume it."""
        self._uses[name] += 1
        digest = hashlib.sha256(repr((name, self._uses[name])).encode())
        for batch in batches:
            digest.update(repr(batch).encode())
        return digest.hexdigest()[:16]


@contextmanager
def open_run(
    output: Location | None,
    fingerprint: str,
    *,
    workers: int | None = None,
    client: ClientLike = None,
    overwrite: bool = False,
    warm_up: Callable[[], object] | None = None,
) -> Iterator[Run]:
    """Start or resume the run that makes the detector at `output`.

    Parameters
    ----------
    output
        A path or an fsspec URL. With None, nothing is checkpointed or published.
    fingerprint
        Covers everything that the results depend on.
    workers, client, warm_up
        As for `Cluster`. No cluster starts until a stage has work to do.
    overwrite
        Replace another of our stores, or a finished one. It stays usable until `Run.publish`.
    """
    with ExitStack() as stack:
        cluster = Cluster(workers, client, warm_up)
        claimed, finished = None, False
        if output is not None:
            claimed = stack.enter_context(claim_output(output, "detector", fingerprint, overwrite))
            finished = not overwrite and is_settled(claimed)
        yield Run(stack.enter_context(cluster), claimed, finished)


def _count(task: Task, args: tuple[Any, ...], item: tuple[int, range]) -> Arrays:
    # Integers add up to the same total in any order, which floats would not.
    counts = _gather(task, args, item)
    return {name: array.astype(np.int64, casting="same_kind") for name, array in counts.items()}


def _gather(task: Task, args: tuple[Any, ...], item: tuple[int, range]) -> Arrays:
    return _as_arrays(task(item[1], *args))


def _run_job(jobs: Mapping[str, tuple[Any, ...]], name: str) -> Arrays:
    task, *args = jobs[name]
    return _as_arrays(task(*args))


def _as_arrays(result: Mapping[str, Any]) -> Arrays:
    arrays = {name: np.asarray(value) for name, value in result.items()}
    if objects := [name for name, array in arrays.items() if array.dtype.hasobject]:
        raise TypeError(f"a task returned Python objects, which no checkpoint holds: {objects}")
    return arrays


def _join(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """Concatenate, freeing each part once it is copied, so that memory never doubles."""
    parts = [part for part in parts if len(part)] or parts[:1]
    stop = sum(map(len, parts))
    whole = np.empty((stop, *parts[0].shape[1:]), np.result_type(*{part.dtype for part in parts}))
    while parts:
        part = parts.pop()
        whole[stop - len(part) : stop] = part
        stop -= len(part)
    return whole
