"""`partgraph pick`."""

import contextlib
import shlex
import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from partgraph.pipeline.cli.options import say


def pick(
    input: Annotated[str, typer.Argument(metavar="INPUT", help="A folder of images, or a video.")],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="The annotation file to save.")
    ] = "annotation.json",
    after: Annotated[
        str | None,
        typer.Option(metavar="OUT", help="Go on from this run: least certain images first."),
    ] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="On 127.0.0.1; 0 is any free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
) -> None:
    """Mark the object in a browser, and save the marks for mine --annotation.

    Example: partgraph pick photos -o annotation.json
    """
    import webbrowser

    from partgraph.core.errors import InputError
    from partgraph.data.files import locations
    from partgraph.data.inputs.listing import scan
    from partgraph.data.inputs.sources import Source
    from partgraph.pipeline.picker.review import after_run
    from partgraph.pipeline.picker.server import Picker

    file = Path(locations.absolute(output))
    if file.suffix.lower() != ".json":
        raise InputError(f"The annotation file must end in .json, and {output} does not.")
    inputs = scan(input, kinds=("image", "video"))
    names, start = (inputs.names, None) if after is None else after_run(after, inputs.names)
    with Picker(
        names, lambda name, side: Source(inputs.named(name)).picture(side), file, port, start
    ) as picker:
        say(f"Mark the object at {picker.url}")
        say("Press Save and finish there, or Ctrl-C here.")
        if browser:  # Some browsers do not return until they close.
            threading.Thread(target=webbrowser.open, args=(picker.url,), daemon=True).start()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt):
            picker.serve_forever(poll_interval=0.1)
    if picker.saved is None:
        return say("Nothing was saved.")
    count = len(picker.saved.images)
    say(f"{output} marks {count} image{'s' * (count != 1)}. Next:")
    say(
        "  "
        + shlex.join(["partgraph", "mine", input, "--annotation", output, "-o", after or "out"])
    )
