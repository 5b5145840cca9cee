"""What a run tells its user: nothing, plain lines for a log, or bars for a terminal."""

import sys
import time
from typing import Any

from partgraph.data.files.names import printable

SECONDS_A_LINE = 10


class Progress:
    """Says nothing."""

    def say(self, message: str) -> None:
        """Tell the user one thing."""

    def update(self, label: str, done: int, total: int) -> None:
        """Report how far a stage has come."""

    def close(self) -> None:
        """Leave the terminal as it was."""


class Lines(Progress):
    """A dated line at the start and end of a stage, and now and then between."""

    def __init__(self) -> None:
        self._shown: dict[str, float] = {}

    def say(self, message: str) -> None:
        stamp = time.strftime("%Y-%m-%d %H:%M:%S")
        print(stamp, printable(message), file=sys.stderr, flush=True)

    def update(self, label: str, done: int, total: int) -> None:
        now, last = time.monotonic(), self._shown.get(label)
        if last is None or done == total or now - last > SECONDS_A_LINE:
            self._shown[label] = now
            self.say(f"{label}: {done:,} of {total:,}")


class Bars(Progress):
    """A bar a stage."""

    def __init__(self) -> None:
        from rich import console, progress

        self._bars = progress.Progress(
            progress.TextColumn("{task.description:<10}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            console=console.Console(stderr=True),
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._rows: dict[str, Any] = {}

    def say(self, message: str) -> None:
        self._bars.console.print(printable(message), markup=False, highlight=False, emoji=False)

    def update(self, label: str, done: int, total: int) -> None:
        if label not in self._rows:
            self._bars.start()
            self._rows[label] = self._bars.add_task(label, total=total)
        self._bars.update(self._rows[label], completed=done, total=total)

    def close(self) -> None:
        if self._rows:
            self._bars.stop()


def choose(progress: bool | Progress) -> Progress:
    """For True, bars in a terminal and lines anywhere else."""
    if isinstance(progress, Progress):
        return progress
    if not progress:
        return Progress()
    return Bars() if sys.stderr.isatty() else Lines()
