"""report.html for `index`, `recognize` and `evaluate recognition`.

Each picture is embedded once, and the page draws graphs on a screenful at a time.
"""

import base64
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from partgraph.core.evaluation.recognition import PROTOCOLS
from partgraph.core.shape.figure import SIDE
from partgraph.core.shape.nodes import ANGLE, LENGTH, MAX_NODES, WIDTH, X, Y
from partgraph.core.shape.views import View
from partgraph.data.files.names import printable
from partgraph.data.recognition.results import Recognition, Recognitions
from partgraph.data.recognition.scores import COLUMNS, RecognitionEvaluation, RecognitionTrial
from partgraph.data.recognition.shapes import Portrait
from partgraph.data.report import charts, page
from partgraph.data.report.drawing import part_colours

MOST_CARDS = 5000
"""Pictures in one list. Each adds about 5 kB to the page."""
FURTHER_CARDS = 100
"""Pictures for each trial after the first, the wrong answers first."""
MATCHES_SHOWN = 3
MOST_CLASSES = 100
"""A larger confusion matrix is left to confusion.csv."""


class _Album:
    """The page's data: pictures and graphs, each once, and lists of cards that point to them."""

    def __init__(self) -> None:
        self._previews: dict[bytes, int] = {}
        self._portraits: dict[tuple[int, bytes], int] = {}
        self._graphs: list[Any] = []
        self._lists: list[Any] = []

    def portrait(self, portrait: Portrait) -> int:
        preview = self._previews.setdefault(portrait.preview.tobytes(), len(self._previews))
        number = self._portraits.setdefault((preview, portrait.nodes.tobytes()), len(self._graphs))
        if number == len(self._graphs):
            tenths = portrait.nodes[:, [X, Y, LENGTH, WIDTH]] * 10
            ellipses = np.column_stack([tenths, np.degrees(portrait.nodes[:, ANGLE])])
            self._graphs.append([preview, ellipses.round().astype(int).tolist()])
        return number

    def card(self, result: Recognition, verdict: str = "") -> dict[str, Any]:
        matches = [
            {
                "graph": self.portrait(match.portrait),
                "title": printable(match.object),
                "file": printable(match.file),
                "note": f"score {match.score:.3f} · turned {round(match.rotation)}° · "
                f"size {match.scale:.2f}{_pose(match)}",
                "pairs": match.pairs.tolist(),
            }
            for match in result.matches[:MATCHES_SHOWN]
        ]
        graph, note = self.portrait(result.portrait), result.reason or verdict
        title = printable(result.file)
        if result.detection:
            title += " at {:.0f}, {:.0f}".format(*result.detection.box)
        return {"graph": graph, "title": title, "note": note, "matches": matches}

    def add(self, title: str, cards: list[dict[str, Any]], total: int) -> None:
        self._lists.append({"title": title, "cards": cards, "total": total})

    def render(self, **context: Any) -> bytes:
        album = {
            "previews": [base64.b64encode(content).decode() for content in self._previews],
            "graphs": self._graphs,
            "lists": self._lists,
            "colours": part_colours(MAX_NODES),
            "side": SIDE,
        }
        return page.render("recognition.html", album=album, **context)


def _pose(view: View) -> str:
    if view.azimuth is None:
        return ""
    return f" · pose {view.azimuth:g}°" + (f", {view.elevation:g}°" if view.elevation else "")


def index_report(views: Sequence[View], portraits: Sequence[Portrait], **run: Any) -> bytes:
    """The gallery's graphs, by which to check that each object was found.

    Args:
        run: `title`, and run.json's `stages` and `skipped`.
    """
    album, step = _Album(), -(-len(views) // MOST_CARDS)
    cards = [
        {
            "graph": album.portrait(portrait),
            "title": printable(view.file),
            "note": printable(view.object) + _pose(view),
            "matches": [],
        }
        for view, portrait in zip(views[::step], portraits[::step], strict=True)
    ]
    album.add("views", cards, len(views))
    tiles = [
        (len(views), "views"),
        (len({view.object for view in views}), "objects"),
        (len({view.category for view in views}), "categories"),
    ]
    return album.render(tiles=tiles, heading="Views", **run)


def recognition_report(results: Recognitions, **run: Any) -> bytes:
    """Each query beside its best matches, the least certain first."""
    album = _Album()
    ordered = sorted(results, key=lambda result: result.best.score if result.best else -1)
    album.add("queries", [album.card(result) for result in ordered[:MOST_CARDS]], len(results))
    found = Counter(result.object for result in results if result.object is not None)
    blank = sum(not result.matches for result in results)
    tiles = [
        (len(results), "queries"),
        (len(found), "objects found"),
        (len(results) - found.total() - blank, "unknown"),
        (blank, "blank"),
    ]
    figures = {"Queries by object": charts.bar_chart(dict(found.most_common(20)))} if found else {}
    return album.render(tiles=tiles, heading="Queries, least certain first", figures=figures, **run)


def evaluation_report(evaluation: RecognitionEvaluation, **run: Any) -> bytes:
    """Scores, confusion matrices, and the queries of each trial, wrong answers first."""
    album, figures = _Album(), _deletion_chart(evaluation.trials)
    for number, trial in enumerate(evaluation.trials):
        score, title = trial.score, f"{trial.method}, {trial.protocol}"
        posed = score.right if score.posed is None else score.posed
        grades = score.right.astype(int) + (score.right & posed)
        verdicts = "wrong", "right class, wrong pose", "right"
        order = np.argsort(grades, kind="stable")[: FURTHER_CARDS if number else MOST_CARDS]
        cards = [album.card(trial.results[n], verdicts[grades[n]]) for n in order.tolist()]
        album.add(title, cards, len(trial.results))
        protocol = PROTOCOLS[trial.protocol]
        if not (protocol.change or protocol.deleted) and len(score.classes) <= MOST_CLASSES:
            matrix = charts.heat_map(score.confusion, score.classes, score.classes)
            figures[f"{title}: truth in rows, answers in columns"] = matrix
    first = evaluation.trials[0]
    tiles = [(f"{first.score.recognition:.3f}", f"recognition: {first.method}, {first.protocol}")]
    if first.score.pose is not None:
        tiles.append((f"{first.score.pose:.3f}", f"pose within {evaluation.pose_tolerance:g}°"))
    table = COLUMNS, [trial.row for trial in evaluation.trials]
    heading = "Queries, wrong answers first"
    return album.render(tiles=tiles, heading=heading, table=table, figures=figures, **run)


def _deletion_chart(trials: Sequence[RecognitionTrial]) -> dict[str, Any]:
    points: dict[str, list[tuple[float, float]]] = {}
    for trial in trials:
        deleted = PROTOCOLS[trial.protocol].deleted
        if deleted or trial.protocol == "view-out":
            points.setdefault(trial.method, []).append((100 * deleted, trial.score.recognition))
    series: Mapping[str, Any] = {
        method: np.transpose(sorted(line)) for method, line in points.items() if len(line) > 1
    }
    if not series:
        return {}
    return {"Missing parts": charts.line_chart(series, "% of nodes deleted", "recognition")}
