"""The command line: parse arguments, call one function, print."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
import threading
from typing import Any

import click

from plsa_cli import __version__
from plsa_cli.cli import describe, download, evaluate, predict, recommend, similar, split, train, tune, update
from plsa_cli.errors import PlsaError
from plsa_cli.progress import log

_INTERRUPTED, _PIPE_CLOSED = 130, 141
_interrupted = threading.Event()


def _interrupt(*_: object) -> None:
    _interrupted.set()
    raise KeyboardInterrupt


class _Mistake(click.ClickException):
    exit_code = 2


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


class _Commands(click.Group):
    """Turns what can go wrong around a command into a message and an exit code."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BaseException as error:
            # Libraries may turn Ctrl-C into errors of their own.
            if _interrupted.is_set() or isinstance(error, KeyboardInterrupt):
                click.echo("\nInterrupted.", err=True)
                ctx.exit(_INTERRUPTED)
            match error:
                case PlsaError():
                    raise _Mistake(str(error)) from None
                case BrokenPipeError():
                    ctx.exit(_PIPE_CLOSED)
                case OSError():
                    raise _Mistake(f"{error.filename or 'Output'}: {error.strerror or error}.") from None
                case MemoryError():
                    raise _Mistake(
                        "Out of memory. Use fewer states or factors, fewer ratings, or --jobs 1."
                    ) from None
            raise


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="plsa")
def plsa() -> None:
    """Fit, compare and use models that predict ratings and recommend items.

    \b
    Example:
      plsa evaluate --dataset ratings.csv
      plsa train --dataset ratings.csv --out model.plsa
      plsa recommend model.plsa --user 42
    """
    log.handlers, log.propagate = [_Notes()], False
    log.setLevel(logging.INFO)


for module in download, split, tune, train, evaluate, predict, recommend, similar, update, describe:
    plsa.add_command(module.command)


def main() -> None:
    # Importing the libraries makes a great many lasting objects, and searching them for cycles is wasted time.
    gc.set_threshold(2_000_000)
    atexit.register(gc.freeze)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        plsa(prog_name="plsa")
    except SystemExit as ended:
        if ended.code in (_INTERRUPTED, _PIPE_CLOSED):
            os._exit(ended.code)  # At once: no waiting for threads, and no flushing into a closed pipe.
        try:
            sys.stdout.flush()
        except OSError:
            os._exit(2)
        raise
