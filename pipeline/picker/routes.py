"""What the page can ask of a session. Images go by number, so no file is ever served by name."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flask
import pydantic
from flask import request

from partgraph.core.errors import InputError, PartgraphError
from partgraph.data.files import locations
from partgraph.data.files.names import base_name, printable
from partgraph.data.report import page
from partgraph.data.report.drawing import class_colour
from partgraph.data.report.quality import describe_changes, describe_estimate
from partgraph.pipeline.jobs.exporting import TARGETS
from partgraph.pipeline.picker.edits import MIN_POINTS, Edit
from partgraph.pipeline.picker.outlining import Prompt
from partgraph.pipeline.picker.review import Suggestion
from partgraph.pipeline.picker.session import Session

FILES = Path(__file__).with_name("templates")
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
COLOURS = 64
MAX_CROPS = 500

_Crop = tuple[str, tuple[int, int], Suggestion]
"""An image's name and size, and an object in it."""


class _Export(pydantic.BaseModel):
    formats: list[str]
    min_score: float = pydantic.Field(0, ge=0, le=1)


def routes(session: Session, identity: str, finish: Callable[[], None]) -> flask.Blueprint:
    """All routes.

    Args:
        identity: Stands for these images and this file in the browser's storage.
    """
    blueprint = flask.Blueprint("pick", __name__)
    _add_files(blueprint)
    _add_state(blueprint, session, identity)
    _add_images(blueprint, session)
    _add_actions(blueprint, session, finish)

    @blueprint.errorhandler(PartgraphError)
    def explain(error: PartgraphError) -> tuple[dict[str, str], int]:
        """422 is final. After 409 the same request may succeed, so the page tries again."""
        return {"error": printable(str(error))}, 422 if isinstance(error, InputError) else 409

    @blueprint.errorhandler(pydantic.ValidationError)
    def refuse(_: Exception) -> tuple[dict[str, str], int]:
        return {"error": "This is not a request from the page."}, 422

    return blueprint


def _add_files(blueprint: flask.Blueprint) -> None:
    own = {file.name: file for file in FILES.iterdir() if file.suffix in MEDIA_TYPES}

    @blueprint.get("/")
    @blueprint.get("/<name>")
    def file(name: str = "index.html") -> flask.Response:
        if name == "base.css":
            return flask.Response(page.render(name), mimetype=MEDIA_TYPES[".css"])
        if name not in own:
            flask.abort(404)
        return flask.Response(own[name].read_bytes(), mimetype=MEDIA_TYPES[own[name].suffix])


def _add_state(blueprint: flask.Blueprint, session: Session, identity: str) -> None:
    @blueprint.get("/session")
    def describe() -> dict[str, Any]:
        unfit = {"graphml"} | ({"video"} if session.inputs.kind != "video" else set())
        return {
            "identity": identity,
            "title": printable(base_name(locations.without_password(session.inputs.source))),
            "file": printable(str(session.file.path)),
            "names": session.names,
            "notes": [printable(note) for note in session.notes],
            "colours": [class_colour(number) for number in range(COLOURS)],
            "formats": [name for name in TARGETS if name not in unfit],
            "minPoints": MIN_POINTS,
        }

    @blueprint.get("/status")
    def status() -> dict[str, Any]:
        work = session.worker.status  # First, so that finished work comes with its results.
        stale = session.stale
        return {
            "work": work,
            "stale": stale,
            "revision": session.file.revision,
            "round": session.round,
        }

    @blueprint.get("/marks")
    def marks() -> dict[str, Any]:
        """In pairs, since neither JSON nor JavaScript keeps the order of keys."""
        said, revision = session.file.current()
        classes = [[key, one.name, list(one.points.items())] for key, one in said.classes.items()]
        images = [
            [name, one.complete, [[key, vars(shape)] for key, shape in one.shapes.items()]]
            for name, one in said.images.items()
        ]
        return {"revision": revision, "classes": classes, "images": images}

    @blueprint.get("/results")
    def results() -> dict[str, Any]:
        number, review = session.round, session.review
        if review is None:
            return {"round": number}
        counts, estimates = review.counts(), review.record.get("estimates") or {}
        return {
            "round": number,
            "threshold": review.threshold,
            "minScore": review.min_score,
            "classes": review.classes(),
            "ranking": review.ranking(),
            "counts": [counts.get(name, 0) for name in session.names],
            "estimates": [[name, describe_estimate(one)] for name, one in estimates.items()],
            "changes": describe_changes(review.record.get("changes")),
        }


def _add_images(blueprint: flask.Blueprint, session: Session) -> None:
    numbers = {name: number for number, name in enumerate(session.names)}

    def name_of(number: int) -> str:
        return session.names[number] if number < len(session.names) else flask.abort(404)

    @blueprint.get("/images/<int:number>")
    def image(number: int) -> dict[str, Any]:
        name, review = name_of(number), session.review
        found = review.suggestions(name, "weak" in request.args) if review else []
        return {"size": session.pictures.size(name), "found": [one._asdict() for one in found]}

    @blueprint.post("/images/<int:number>/mask")
    def mask(number: int) -> dict[str, Any]:
        return session.outliner.answer(name_of(number), Prompt.model_validate(request.json))

    @blueprint.get("/pixels/<int:number>/<int:side>")
    def pixels(number: int, side: int) -> flask.Response:
        region = None
        if "region" in request.args:
            values = request.args.getlist("region", type=float)
            if len(values) != 4 or not all(map(math.isfinite, values)):
                flask.abort(400)
            region = values[0], values[1], values[2], values[3]
        content = session.pictures.jpeg(name_of(number), side, region)
        keep = {"Cache-Control": "private, max-age=3600"}
        return flask.Response(content, mimetype="image/jpeg", headers=keep)

    @blueprint.get("/crops")
    def crops() -> dict[str, Any]:
        asked = request.args
        if "marked" in asked:
            found = _marked_crops(session, asked["category"])
        else:
            found = _found_crops(session, asked["category"], asked.get("min_score", 0.0, float))
        found = [one for one in found[:: -1 if "best_first" in asked else 1] if one[0] in numbers]
        shown = found[asked.get("start", 0, int) :][: min(asked.get("count", 0, int), MAX_CROPS)]
        listed = [
            {"number": numbers[name], "size": size, **one._asdict()} for name, size, one in shown
        ]
        return {"total": len(found), "crops": listed}


def _found_crops(session: Session, category: str, min_score: float) -> list[_Crop]:
    if (review := session.review) is None:
        return []
    found = review.unchecked(session.names, category, min_score, session.file.current()[0])
    # A crop shows no mask, so accepting it must not vouch for one.
    return [(name, review.sizes[name], one._replace(mask=None)) for name, one in found]


def _marked_crops(session: Session, category: str) -> list[_Crop]:
    return [
        (name, image.size, Suggestion(key, category, shape.box, 1, shape.points, shape.mask))
        for name, image in session.file.current()[0].images.items()
        for key, shape in image.shapes.items()
        if shape.category == category and shape.box and not shape.rejected
    ]


def _add_actions(blueprint: flask.Blueprint, session: Session, finish: Callable[[], None]) -> None:
    @blueprint.post("/edit")
    def edit() -> dict[str, int]:
        before, revision = session.edit(Edit.model_validate(request.json))
        return {"before": before, "revision": revision}

    @blueprint.post("/update")
    def update() -> dict[str, Any]:
        session.worker.start("Update", session.update)
        return {}

    @blueprint.post("/export")
    def export() -> dict[str, Any]:
        asked = _Export.model_validate(request.json)
        session.worker.start(
            "Export", lambda to: session.export(to, asked.formats, asked.min_score)
        )
        return {}

    @blueprint.post("/stop")
    def stop() -> dict[str, Any]:
        session.worker.stop()
        return {}

    @blueprint.post("/finish")
    def end() -> flask.Response:
        session.file.restore()
        response = flask.jsonify({})
        response.call_on_close(finish)
        return response
