"""The driver's hold on a Dask cluster: connecting, and readying its workers for a stage."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import dask.config
from dask.utils import parse_timedelta
from distributed import Client

from pipeline.disk import explained
from pipeline.runner import on_worker
from pipeline.runner.local import LocalClient, local_cluster, quiet_dask
from pipeline.runner.parcel import Parcel, Shared, pack
from pipeline.runner.processes import worker_count
from pipeline.runner.scratch import scratch_folder
from synth.errors import InputError

ClientLike: TypeAlias = Client | str | None

MAX_DEATHS = 4  # for each local worker, without any task finishing in between
_MESSAGE_BYTES = 16 * 2**20

log = logging.getLogger(__name__)


class ClusterError(InputError):
    """The cluster can't do the work. What was finished is kept."""


class Cluster(ExitStack):
    """A context manager that connects, or starts a local cluster, when it is first needed.

    Parameters
    ----------
    workers
        The size of the local cluster.
    client
        A client, which is left open, or a scheduler's address, in place of a local cluster.
    warm_up
        Called in this process before a new local cluster takes any task.
    """

    def __init__(
        self,
        workers: int | None = None,
        client: ClientLike = None,
        warm_up: Callable[[], object] | None = None,
    ) -> None:
        super().__init__()
        if workers is not None and client is not None and not isinstance(client, LocalClient):
            raise InputError("--workers sizes a local cluster, so it can't go with --scheduler.")
        self._workers, self._given, self._warm_up = worker_count(workers), client, warm_up
        self._shared: list[Parcel] = []
        self._stages: list[Parcel] = []
        self._deaths = 0

    @cached_property
    def client(self) -> Client:
        """The connected client."""
        if self._given is None:
            return self.enter_context(local_cluster(self._workers, self._warm_up))
        client = self._given
        if isinstance(client, str):
            self.enter_context(quiet_dask())
            client = _connect(client)
            self.callback(client.close)
        self.callback(lambda: self._forget(client, self._shared + self._stages))
        return client

    def share(self, value: Any) -> Shared:
        """Return a stand-in for `value`, which each worker loads once for the whole run."""
        self._shared.append(pack(value, self._scratch))
        return Shared(self._shared[-1].key)

    @contextmanager
    def stage(self, function: Callable[[Any], Any]) -> Iterator[Parcel]:
        """Pack the function that a stage's tasks call, and clear it away afterwards."""
        parcel = pack(function, self._scratch)
        self._stages.append(parcel)
        try:
            yield parcel
            self._forget(self.client, [parcel])
        finally:
            parcel.discard()

    def wait_for_workers(self) -> dict[str, int]:
        """Return each worker's thread count, waiting a bounded time if there is no worker."""
        limit = parse_timedelta(dask.config.get("chamferlab.worker-timeout", "60s"))
        started = time.monotonic()
        while True:
            self._revive()
            with self._scheduler_reached():
                if threads := self.client.nthreads():
                    return threads
            if time.monotonic() - started > limit:
                raise ClusterError(
                    f"{self._name}: no worker for {limit:g} s. Start some and run the same command "
                    "again, or set DASK_CHAMFERLAB__WORKER_TIMEOUT=10m to wait longer."
                )
            time.sleep(0.05)

    def note_progress(self) -> None:
        """Record that a task has finished, so earlier deaths of workers were not a loop."""
        self._deaths = 0

    def admit(self, stage: Parcel, most: int | None = None) -> list[str]:
        """Ready the present workers, or `most` of them, for a stage, and return their addresses.

        That checks their versions, and sends them whichever files they can't see.
        """
        workers = list(self.wait_for_workers())[:most]
        is_local = isinstance(self.client, LocalClient)
        if not is_local:
            workers = self._check_versions(workers)
        parcels = [*self._shared, stage]
        wanted = self._ask(workers, on_worker.offer, parcels, is_local)
        by_need = defaultdict(list)
        for worker, names in wanted.items():
            by_need[tuple(dict.fromkeys(names))].append(worker)
        files = {name: path for parcel in parcels for name, path in parcel.files.items()}
        for names, group in by_need.items():
            for pieces in _messages({name: files[name] for name in names}):
                group = list(self._ask(group, on_worker.receive, pieces))
            self._ask(group, on_worker.admit, stage.key)
        return list(wanted)

    def _check_versions(self, workers: list[str]) -> list[str]:
        ours = on_worker.package_version()
        with self._scheduler_reached():
            replies = self.client.run(on_worker.package_version, workers=workers, on_error="return")
        for worker, theirs in replies.items():
            if theirs != ours and not isinstance(theirs, OSError):
                has = f"chamferlab {theirs}"
                if not isinstance(theirs, str):
                    has = f"no usable chamferlab ({theirs})"
                raise ClusterError(
                    f"worker {worker} has {has}, but this is version {ours}. "
                    "Install the same version on every worker."
                )
        return [worker for worker, theirs in replies.items() if theirs == ours]

    def _ask(self, workers: list[str], function: Callable[..., Any], *args: Any) -> dict[str, Any]:
        """Call a function on workers, and return the replies of those that are still there."""
        if not workers:
            return {}
        with self._scheduler_reached():
            replies = self.client.run(function, *args, workers=workers, on_error="return")
        for reply in replies.values():
            if isinstance(reply, Exception) and not isinstance(reply, OSError):
                raise reply
        return {worker: one for worker, one in replies.items() if not isinstance(one, OSError)}

    def _forget(self, client: Client, parcels: Sequence[Parcel]) -> None:
        if client.status == "running":
            with suppress(OSError):
                client.run(on_worker.forget, [one.key for one in parcels], on_error="ignore")

    def _revive(self) -> None:
        if isinstance(self.client, LocalClient):
            for status in self.client.revive():
                self._deaths += 1
                if self._deaths > MAX_DEATHS * len(self.client.processes):
                    raise ClusterError(
                        f"workers keep dying (exit status {status}). If memory is short, run the "
                        "same command again with fewer --workers."
                    )
                log.warning("A worker died (exit status %d). Another takes its place.", status)

    @contextmanager
    def _scheduler_reached(self) -> Iterator[None]:
        lost = ClusterError(
            f"{self._name}: lost the scheduler. Run the same command again to resume."
        )
        if self.client.status != "running":
            raise lost
        try:
            yield
        except (OSError, RuntimeError) as error:
            raise lost from error

    @cached_property
    def _name(self) -> str:
        return self._given if isinstance(self._given, str) else "the cluster"

    @cached_property
    def _scratch(self) -> Path:
        return self.enter_context(scratch_folder())


def _connect(address: str) -> Client:
    # In two steps, so that a client that fails can be closed. Left to the garbage collector,
    # its closing can deadlock the start of the next one.
    client = Client.__new__(Client)
    try:
        Client.__init__(client, address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        with suppress(AttributeError):  # It may have failed before there was anything to close.
            client.close()
        advice = "Check the address, and that the scheduler runs."
        if address.startswith("tls://"):
            advice = (
                "Check the address, and DASK_DISTRIBUTED__COMM__TLS__CA_FILE, "
                "__CLIENT__CERT and __CLIENT__KEY."
            )
        raise ClusterError(f"{address}: can't connect ({error}). {advice}") from error
    return client


def _messages(files: Mapping[str, Path]) -> Iterator[list[tuple[str, int, bytes, bool]]]:
    """Cut files into pieces for `on_worker.receive`, a bounded number of bytes at a time."""
    pieces, size = [], 0
    for name, path in files.items():
        with explained(path, "read"), path.open("rb") as file:
            last = False
            while not last:
                offset, data = file.tell(), file.read(_MESSAGE_BYTES)
                last = len(data) < _MESSAGE_BYTES
                pieces.append((name, offset, data, last))
                size += len(data)
                if size >= _MESSAGE_BYTES:
                    yield pieces
                    pieces, size = [], 0
    if pieces:
        yield pieces
