"""The `chamferlab` command. Heavy modules load only once a command needs them."""

import atexit
import gc
import logging
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack

from pipeline.cli import commands
from pipeline.cli.parser import parse_arguments
from synth.errors import InputError

# As shells report the signals behind them.
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if hasattr(sys.stdout, "reconfigure"):
        # A name that the terminal can't spell must not end a batch.
        sys.stdout.reconfigure(errors="backslashreplace")
    if argv is None:  # The process is ours, and most of its objects are those of imports.
        gc.set_threshold(10_000)
        atexit.register(gc.freeze)
    arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    _log_to_stderr()
    # Pillow calls a phone's 108 megapixels an attack. `synth.images` has the limit that counts.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    try:
        status = _run(arguments)
        print(end="", flush=True)
        return status or 0
    except InputError as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        resumes = arguments.run in (commands.render, commands.learn, commands.demo)
        return _fail("interrupted." + " The same command resumes." * resumes, _INTERRUPTED)
    except BrokenPipeError:
        _drop_unwritten_output()
        return _PIPE_CLOSED
    except OSError as error:
        _drop_unwritten_output()
        cause = error.strerror or str(error)
        return _fail(f"{error.filename}: {cause}." if error.filename else f"{cause}.")
    except MemoryError:
        return _fail("out of memory. Use fewer workers or threads, or smaller inputs.")


def _run(arguments: Namespace) -> int | None:
    with ExitStack() as stack:
        if getattr(arguments, "scheduler", "") is None:
            from pipeline.runner.processes import head_start

            stack.enter_context(head_start(arguments.workers))
        if arguments.run in commands.COMPILING:  # Importing numba would slow the others down.
            from pipeline.cli.compiling import announce_compiling

            stack.enter_context(announce_compiling())
        return arguments.run(arguments)


def _fail(message: str, status: int = 1) -> int:
    print(f"error: {message}", file=sys.stderr)
    return status


def _drop_unwritten_output() -> None:
    """Keep Python's last flush of a closed or full standard output from printing a traceback."""
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return prefix + record.getMessage()


def _log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    for package in ("pipeline", "synth"):
        logger = logging.getLogger(package)
        logger.handlers = [handler]
        logger.setLevel(logging.INFO)
