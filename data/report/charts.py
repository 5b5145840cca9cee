"""Small charts as inline SVG, which follow the page's theme and cost no plotting library."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from partgraph.data.report.page import PALETTE, render

_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 14, 12, 40


@dataclass(frozen=True)
class _Axis:
    """Round values that span the data, laid between two positions on the page."""

    ticks: list[float]
    start: float
    end: float

    @classmethod
    def over(cls, values: Sequence[float], start: float, end: float) -> "_Axis":
        low, high = min(values, default=0), max(values, default=1)
        if math.isclose(low, high):
            low, high = min(0, low), max(0, high) + (high == 0)
        rough = (high - low) / 5
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        if all(value == int(value) for value in values):
            step = max(step, 1)
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        return cls([n * step for n in range(first, last + 1)], start, end)

    def place(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


def line_chart(
    series: Mapping[str, tuple[ArrayLike, ArrayLike]],
    x_label: str = "",
    y_label: str = "",
    size: tuple[int, int] = (420, 240),
    colours: Mapping[str, str] | None = None,
) -> Markup:
    """One line for each named (xs, ys). Points that are not finite are left out."""
    pairs = {name: np.array(xy, float).T for name, xy in series.items()}
    lines = {name: xy[np.isfinite(xy).all(axis=1)].tolist() for name, xy in pairs.items()}
    points = [point for line in lines.values() for point in line]
    x = _Axis.over([point[0] for point in points], _LEFT, size[0] - _RIGHT)
    y = _Axis.over([point[1] for point in points], size[1] - _BOTTOM, _TOP)
    colours = colours or {name: PALETTE[n % len(PALETTE)] for n, name in enumerate(lines)}
    return _chart(
        "lines", lines=lines, colours=colours, x=x, y=y, labels=(x_label, y_label), size=size
    )


def bar_chart(values: Mapping[str, float], unit: str = "") -> Markup:
    """One bar from zero for each label."""
    longest = max((value for value in values.values() if math.isfinite(value)), default=0)
    bars = [
        (label, value, 100 * value / longest if 0 < value <= longest else 0)
        for label, value in values.items()
    ]
    return _chart("bars", bars=bars, unit=unit)


def heat_map(matrix: ArrayLike, rows: Sequence[str], columns: Sequence[str]) -> Markup:
    """A table of values from zero up, darker where larger, such as a confusion matrix."""
    values = np.nan_to_num(np.asarray(matrix, float)).reshape(len(rows), len(columns))
    shades = np.sqrt(values.clip(0) / (values.max(initial=0) or 1))
    cells = [(i, j, values[i, j], shades[i, j]) for i, j in np.argwhere(values).tolist()]
    margin = 12 + 7 * min(24, max((len(str(name)) for name in [*rows, *columns]), default=0))
    return _chart("heat", cells=cells, rows=rows, columns=columns, margin=margin)


def _chart(kind: str, **context: object) -> Markup:
    return Markup(render("chart.html", kind=kind, **context).decode())
