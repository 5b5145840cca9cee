"""The one rule by which values of more than 8 bits become a picture."""

import numpy as np

from partgraph.core.arrays import Array

TAIL = 0.001
"""The share of values at each end that may be outliers. More would saturate small objects."""

REACH = 0.25
"""Values that lie this far beyond the others, as a share of their range, still set the range."""

FILL_GAP = 2.0
"""The least or greatest value is a fill, such as -9999, if it lies this many ranges away."""

MAX_SAMPLE = 1 << 18
"""Pixels from which the range is found."""

_VALUES_AT_ONCE = 1 << 20


def stretch(values: Array, visible: Array | None = None) -> Array:
    """(height, width, channels) uint8, from black to white over the range that the values use.

    All channels share the range, so colours keep their balance. Hot and dead pixels or lines, and
    fill values, do not count, and saturate. NaN is black.

    Args:
        values: (height, width, channels) numbers of any type, with 1 or 3 channels.
        visible: (height, width) bool, the pixels that count.
    """
    low, high = _used_range(values, visible)
    gain = 255 / (high - low) if high > low else 0.0

    def levels(some: Array) -> Array:
        with np.errstate(all="ignore"):
            scaled = np.nan_to_num((some.astype(np.float64) - low) * gain, copy=False)
        return np.asarray(np.rint(scaled.clip(0, 255)), np.uint8)

    convert = levels(np.arange(1 << 16)).take if values.dtype == np.uint16 else levels
    pieces = min(len(values), values.size // _VALUES_AT_ONCE + 1)
    return np.concatenate([convert(rows) for rows in np.array_split(values, pieces)])


def _used_range(values: Array, visible: Array | None) -> tuple[float, float]:
    step = int(np.ceil(np.sqrt(values.shape[0] * values.shape[1] / MAX_SAMPLE)))
    for spacing in dict.fromkeys((step, 1)):  # A thin drawing may lie wholly between the samples.
        sample = values[::spacing, ::spacing]
        counted = np.isfinite(sample)
        if visible is not None:
            counted &= visible[::spacing, ::spacing, None]
        present = sample[counted]
        if present.size and present.min() < present.max():
            break
    else:
        return 0.0, 0.0
    if spacing == step:
        smooth = _without_fill(_median_filtered(sample, counted)[counted])
        for low, high in (_bulk(smooth), (smooth.min(), smooth.max())):
            if high > low:
                present = _near(present, low, high, REACH)
                break
    return float(present.min()), float(present.max())


def _median_filtered(sample: Array, counted: Array) -> Array:
    """Over 3 x 3 pixels, which removes specks and lines. Each result is one of the values."""
    usual = np.quantile(sample[counted], 0.5, method="lower")
    padded = np.pad(np.where(counted, sample, usual), [(1, 1), (1, 1), (0, 0)], "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(0, 1))
    return np.partition(windows.reshape(*sample.shape, 9), 4)[..., 4]


def _without_fill(values: Array) -> Array:
    inner = values[(values > values.min()) & (values < values.max())]
    low, high = _bulk(inner) if inner.size else (0.0, 0.0)
    return _near(values, low, high, FILL_GAP) if high > low else values


def _bulk(values: Array) -> tuple[float, float]:
    low, high = np.quantile(values, [TAIL, 1 - TAIL], method="nearest")
    return float(low), float(high)


def _near(values: Array, low: float, high: float, share: float) -> Array:
    margin = np.float64(share * (float(high) - float(low)))
    return values[(values >= low - margin) & (values <= high + margin)]
