"""The one thread that mines and exports for the page. It lives on, so later runs start warm."""

import queue
import threading
import traceback
from collections.abc import Callable
from typing import Any

from partgraph.core.errors import PartgraphError
from partgraph.data.files.names import printable
from partgraph.pipeline.engine.progress import Progress

Work = Callable[[Progress], list[str]]
"""Does something long, and gives the lines that sum it up."""


class _Stopped(PartgraphError):
    """The user pressed Stop."""


class Worker(Progress):
    """Does one piece of work at a time, and holds its progress for the page to ask for.

    Attributes:
        status: Of the latest work: its `number`, `title` and `state` (idle, running, done, stopped
            or failed), its `stage` with `done` of `total`, a `note`, and its closing `lines`.
    """

    def __init__(self) -> None:
        self.status: dict[str, Any] = {"number": 0, "state": "idle"}
        self._waiting: queue.SimpleQueue[Work | None] = queue.SimpleQueue()
        self._stop = threading.Event()
        self._lock = threading.Lock()
        threading.Thread(target=self._serve, name="partgraph-pick", daemon=True).start()

    @property
    def running(self) -> bool:
        """Whether work that the user asked for is under way."""
        return bool(self.status["state"] == "running")

    def start(self, title: str, work: Work) -> None:
        """Begin, unless other work is under way."""
        with self._lock:
            if self.running:
                raise PartgraphError(f"Wait for the {self.status['title'].lower()} to end.")
            self._stop.clear()
            self.status = {"number": self.status["number"] + 1, "title": title, "state": "running"}
        self._waiting.put(work)

    def stop(self) -> None:
        """End the work at its next report of progress. What it has finished is kept."""
        self._stop.set()

    def retire(self) -> None:
        """Stop, and end the thread."""
        self.stop()
        self._waiting.put(None)

    def say(self, message: str) -> None:
        self.status = self.status | {"note": printable(message)}

    def update(self, label: str, done: int, total: int) -> None:
        if self._stop.is_set():
            raise _Stopped("It was stopped from the page.")
        note = "" if 0 < total == done else self.status.get("note", "")  # It was about this stage.
        self.status = self.status | {"stage": label, "done": done, "total": total, "note": note}

    def _serve(self) -> None:
        while work := self._waiting.get():
            self._do(work)

    def _do(self, work: Work) -> None:
        try:
            state, lines = "done", work(self)
        except _Stopped:
            state, lines = "stopped", ["Stopped. Finished work is kept."]
        except (PartgraphError, OSError) as error:
            state, lines = "failed", [str(error)]
        except Exception as error:  # Even after a bug, the page must go on saving marks.
            traceback.print_exc()
            state, lines = "failed", [f"{error!r}. The terminal shows where."]
        self.status = self.status | {"state": state, "lines": [printable(one) for one in lines]}
