"""`partgraph pick`."""

import contextlib
import os
import signal
import threading
from typing import TYPE_CHECKING, Annotated

import typer

from partgraph.pipeline.cli.mining import Weights
from partgraph.pipeline.cli.options import DONE, Cache, Device, Scheduler, Workers, option, say

if TYPE_CHECKING:
    from partgraph.pipeline.picker.session import Session


def pick(
    input: Annotated[str, typer.Argument(metavar="INPUT", help="A folder of images, or a video.")],
    output: Annotated[
        str | None,
        option("FILE", "Where marks are saved. Default: annotation.json.", "--output", "-o"),
    ] = None,
    after: Annotated[
        str | None, option("OUT", "Correct this run, with its own marks and settings.")
    ] = None,
    out: Annotated[
        str | None, option("DIR", "Where Update writes. Default: that of --after, or out.")
    ] = None,
    annotation: Annotated[
        list[str] | None, option("FILE", "Start from another tool's marks. May be repeated.")
    ] = None,
    features: Annotated[str | None, option("NAME", "patches (default), sift or edges.")] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="On 127.0.0.1; 0 is any free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
    weights: Weights = None,
    cache: Cache = None,
    workers: Workers = None,
    device: Device = None,
    scheduler: Scheduler = None,
) -> None:
    """Mark objects in a browser, mine, correct the results, and export them.

    Example: partgraph pick photos -o annotation.json
    """
    settings = dict(locals())
    import webbrowser

    from partgraph.pipeline.picker.places import Places
    from partgraph.pipeline.picker.server import Picker
    from partgraph.pipeline.picker.session import Session

    for name in ("input", "output", "after", "out", "annotation", "port", "browser"):
        del settings[name]
    places = Places.choose(input, output, after, out)
    session = Session(input, places, annotation or (), **settings)
    with Picker(session, port) as picker, contextlib.suppress(KeyboardInterrupt):
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        say(f"Mark objects at {picker.url}")
        for note in session.notes:
            say(note)
        say(f"Each edit is saved in {places.file}. Press Finish there, or Ctrl-C here.")
        if browser:  # Some browsers do not return until they close.
            threading.Thread(target=webbrowser.open, args=(picker.url,), daemon=True).start()
        while not picker.finished.wait(0.2):  # Windows cannot interrupt an endless wait.
            pass
    _sum_up(session)
    if session.worker.running:  # Every artifact is whole or absent, so there is no need to wait.
        os._exit(DONE)


def _sum_up(session: "Session") -> None:
    from partgraph.pipeline.picker.settings import command_line

    count = len(session.file.current()[0].images)
    if not count:
        return say("Nothing is marked.")
    marked = f"{session.file.path} marks {count:,} image{'s' * (count != 1)}."
    current = f"The results in {session.results} have them all. To mine again:"
    say(f"{marked} {'Next:' if session.stale else current}")
    say(f"  {command_line(session.job())}")
