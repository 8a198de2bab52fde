"""The program that each worker of a local cluster runs.

It reads the scheduler's address from standard input, and dies when that closes. So it can load
its libraries while the driver gets ready, and it never outlives a driver that was killed.
"""

import asyncio
import gc
import json
import logging
import os
import sys
import threading


async def _serve(address: str, scratch: str) -> None:
    from distributed import Worker

    logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)
    # With no memory limit, Dask neither pauses nor spills a worker in the middle of a large fit.
    async with Worker(
        address,
        nthreads=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        memory_limit=0,
        local_directory=scratch,
        death_timeout=60,
    ) as worker:
        await worker.finished()


def _die_with_driver() -> None:
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    gc.disable()  # Imports leave no garbage, and searching them for it takes a tenth of their time.
    import pipeline.runner.stream  # noqa: F401
    import synth.scene  # noqa: F401

    gc.freeze()
    gc.enable()
    if directions := sys.stdin.readline():
        threading.Thread(target=_die_with_driver, daemon=True).start()
        asyncio.run(_serve(*json.loads(directions)))
    os._exit(0)
