"""The `partgraph` command: a thin layer over the Python API."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from partgraph.core.errors import InputError, PartgraphError
from partgraph.pipeline.cli import (
    evaluate_mining,
    export,
    mining,
    options,
    pick,
    recognition,
    upkeep,
)

_PLAIN: dict[str, Any] = {
    "no_args_is_help": True,
    "add_completion": False,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
}
_CONTEXT = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
_SHOW_CURSOR = b"\x1b[?25h\n"

app = typer.Typer(name="partgraph", **_PLAIN)
evaluate = typer.Typer(**_PLAIN)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("partgraph", version("partgraph"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find and label the object that a collection of images shares, and recognise shapes.

    Exit status: 0 done, 1 failed, 2 wrong usage or unusable input, 3 done with files skipped.

    Example: partgraph demo
    """


@evaluate.callback()
def _evaluate() -> None:
    """Score mining or recognition on a labelled data set.

    Example: partgraph evaluate mining ducks -o scores
    """


for command in (
    mining.demo,
    mining.mine,
    mining.detect,
    recognition.index,
    recognition.recognize,
    pick.pick,
    export.export,
    upkeep.run,
    upkeep.status,
    upkeep.clean,
):
    app.command(short_help=(command.__doc__ or "").splitlines()[0])(command)
evaluate.command("mining")(evaluate_mining.evaluate_mining)
evaluate.command("recognition")(recognition.evaluate_recognition)
app.add_typer(evaluate, name="evaluate")


def _stop(number: int, _: Any) -> None:
    """End at once. Every artifact is whole or absent, so there is nothing to wind down."""
    cursor = _SHOW_CURSOR if os.isatty(2) else b""
    os.write(2, cursor + b"Stopped. Finished work is kept; run the same command to go on.\n")
    os._exit(128 + number)


def command_status(arguments: Sequence[str]) -> int:
    """Run a command. A mistake of the user's ends in one sentence, and no traceback."""
    command: Any = typer.main.get_command(app)
    words, path = list(arguments), ["partgraph"]
    # Straight to the command: for a group's options Typer loads pydantic, doubling help's time.
    while words and words[0] in getattr(command, "commands", ()):
        path.append(words.pop(0))
        command = command.commands[path[-1]]
    # The mark keeps an example on one line, ready to copy.
    command.help = command.help.replace("Example:", "\b\nExample:")
    try:
        command.main(words, " ".join(path), **_CONTEXT)
    except SystemExit as stop:
        return int(stop.code or 0)
    except (PartgraphError, OSError) as error:
        options.say(f"Error: {error}", error=True)
        return options.UNUSABLE if isinstance(error, InputError) else options.FAILED
    return options.DONE


def main() -> None:
    """Set up the process, which the Python API never does, and run the command."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"
    logging.getLogger("distributed.client").disabled = True  # Our own error says it once.
    if sys.argv[1:2] != ["pick"]:  # There, Ctrl-C is a way to finish.
        signal.signal(signal.SIGINT, _stop)
        signal.signal(signal.SIGTERM, _stop)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Imports and results make many objects and few cycles, so collecting them is mostly waste.
    gc.set_threshold(100_000)
    status = command_status(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
