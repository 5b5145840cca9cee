"""The `estimates` and `changes` of run.json in words, for the report and for the page of `pick`."""

from collections.abc import Mapping
from typing import Any

Estimates = Mapping[str, Mapping[str, Any]]
"""By class: `precision` and `recall`, each None if it is unknown, and the number of `marks`."""

_UNKNOWN = "too few marks to tell"
_KINDS_OF_CHANGE = ("added", "removed", "reclassified", "kept")


def describe_estimate(estimate: Mapping[str, Any]) -> str:
    """One class's precision and recall, in a phrase."""
    figures = {name: estimate[name] for name in ("precision", "recall")}
    known = ", ".join(f"{name} {one:.0%}" for name, one in figures.items() if one is not None)
    unknown = [name for name, one in figures.items() if one is None]
    if not known:
        return _UNKNOWN
    return f"{known}; {_UNKNOWN} {unknown[0]}" if unknown else known


def estimate_rows(estimates: Estimates | None) -> list[list[str]]:
    """For each class its name, precision, recall and number of marks."""

    def share(value: float | None) -> str:
        return _UNKNOWN if value is None else f"{value:.0%}"

    return [
        [name, share(one["precision"]), share(one["recall"]), f"{one['marks']:,}"]
        for name, one in (estimates or {}).items()
    ]


def describe_changes(changes: Mapping[str, int] | None) -> str:
    """One sentence, or none after a first run."""
    if not changes:
        return ""
    counts = ", ".join(f"{changes[kind]:,} {kind}" for kind in _KINDS_OF_CHANGE)
    return f"Labels since the last run: {counts}."


def summary_lines(estimates: Estimates, changes: Mapping[str, int] | None) -> list[str]:
    """For the closing summary."""
    phrases = {name: describe_estimate(one) for name, one in estimates.items()}
    lines = [f"Estimated for {name}: {one}." for name, one in phrases.items() if one != _UNKNOWN]
    if unknown := [name for name, one in phrases.items() if one == _UNKNOWN]:
        which = f" for {', '.join(unknown)}" if lines else ""
        lines.append(f"Precision and recall{which}: {_UNKNOWN}.")
    return [*lines, *filter(None, [describe_changes(changes)])]
