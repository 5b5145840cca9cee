"""Merge repeated responses, and link ridges (Shokoufandeh et al., sections 3.1.1 and 3.1.2)."""

import numpy as np

from partgraph.core.arrays import Array, kernel
from partgraph.core.shape.nodes import (
    ANGLE,
    ANISOTROPY,
    IS_RIDGE,
    LENGTH,
    POLARITY,
    SIGMA,
    STRENGTH,
    WIDTH,
    X,
    Y,
    reach,
)

SAME_STRUCTURE = 0.035
"""Features with a smaller disjunct volume are one. Two equal ones far apart have 1 / (2 pi)."""
MAX_BEND = np.radians(20)
"""How far two ridges, and the line between them, may differ in direction and still be linked."""
MAX_WIDTH_RATIO = 1.6


def disjunct_volumes(nodes: Array) -> Array:
    """(n, n) Eq. 5, in closed form. Each Gaussian's deviations are the support's half-axes."""
    cos, sin = np.cos(nodes[:, ANGLE]), np.sin(nodes[:, ANGLE])
    along, across = nodes[:, LENGTH] ** 2, nodes[:, WIDTH] ** 2
    xx, yy = along * cos**2 + across * sin**2, along * sin**2 + across * cos**2
    gaussians = np.array([nodes[:, X], nodes[:, Y], xx, (along - across) * cos * sin, yy])
    roots = nodes[:, LENGTH] * nodes[:, WIDTH]
    return _disjunct_volumes(gaussians, roots, np.zeros((len(nodes), len(nodes))))


@kernel
def _disjunct_volumes(gaussians: Array, roots: Array, volumes: Array) -> Array:
    x, y, xx, xy, yy = gaussians[0], gaussians[1], gaussians[2], gaussians[3], gaussians[4]
    for a in range(len(roots)):
        for b in range(a):
            dx, dy = x[a] - x[b], y[a] - y[b]
            sxx, sxy, syy = xx[a] + xx[b], xy[a] + xy[b], yy[a] + yy[b]
            determinant = sxx * syy - sxy * sxy
            distance = (syy * dx * dx - 2 * sxy * dx * dy + sxx * dy * dy) / determinant
            shared = np.exp(-0.5 * distance) / np.sqrt(determinant)
            integral = (0.25 / roots[a] + 0.25 / roots[b] - shared) / np.pi
            volumes[a, b] = volumes[b, a] = np.sqrt((roots[a] ** 2 + roots[b] ** 2) / 2) * integral
    return volumes


def merge_responses(responses: Array, bands: Array) -> Array:
    """Keep the strongest response of each structure, adding its strength in the other bands."""
    order = np.argsort(-responses[:, STRENGTH], kind="stable")
    responses, bands = responses[order], bands[order]
    same = disjunct_volumes(responses) < SAME_STRUCTURE
    same &= responses[:, POLARITY, None] == responses[:, POLARITY]
    by_band = np.zeros((len(responses), bands.max(initial=0) + 1))
    _absorb(same, responses[:, STRENGTH].copy(), bands, by_band, np.ones(len(responses), bool))
    responses[:, STRENGTH] = by_band.sum(axis=1)
    return np.asarray(responses[responses[:, STRENGTH] > 0])


@kernel
def _absorb(same: Array, strengths: Array, bands: Array, by_band: Array, free: Array) -> None:
    for leader in range(len(free)):
        if free[leader]:
            for other in range(leader, len(free)):
                if free[other] and same[leader, other]:
                    free[other] = False
                    band = bands[other]
                    by_band[leader, band] = max(by_band[leader, band], strengths[other])


def link_ridges(nodes: Array) -> Array:
    """Join aligned ridges whose supports overlap, the closest pair first."""
    blobs, ridges = nodes[nodes[:, IS_RIDGE] == 0], nodes[nodes[:, IS_RIDGE] > 0]
    while len(ridges) > 1:
        gaps = _gaps(ridges)
        first, second = np.unravel_index(gaps.argmin(), gaps.shape)
        if gaps[first, second] > 1:
            break
        ridges[first] = _joined(ridges[[first, second]])
        ridges = np.delete(ridges, second, axis=0)
    return np.concatenate([blobs, ridges])


def _gaps(ridges: Array) -> Array:
    """Distance between centres over the sum of the radii that way; infinite unless aligned."""
    dx, dy = ridges[:, X] - ridges[:, X, None], ridges[:, Y] - ridges[:, Y, None]
    angles, widths = ridges[:, ANGLE, None], ridges[:, WIDTH, None]
    sideways = np.abs(dy * np.cos(angles) - dx * np.sin(angles))
    aligned = (
        (np.abs(np.sin(angles - angles.T)) < np.sin(MAX_BEND))
        & (sideways < np.maximum(np.sin(MAX_BEND) * np.hypot(dx, dy), widths / 2))
        & (widths < MAX_WIDTH_RATIO * widths.T)
        & (ridges[:, POLARITY, None] == ridges[:, POLARITY])
    )
    np.fill_diagonal(aligned, False)
    reaches = reach(ridges, ridges) + 1e-9
    return np.where(aligned & aligned.T, 1 / (1 / reaches + 1 / reaches.T), np.inf)


def _joined(pair: Array) -> Array:
    weights = pair[:, LENGTH] / pair[:, LENGTH].sum()
    ridge = pair[0].copy()
    ridge[[SIGMA, WIDTH]] = weights @ pair[:, [SIGMA, WIDTH]]
    ridge[STRENGTH] = pair[:, STRENGTH].max()
    centres = pair[:, X] + 1j * pair[:, Y]
    halves = pair[:, LENGTH] * np.exp(1j * pair[:, ANGLE])
    middle = weights @ centres
    ends = np.concatenate([centres - halves, centres + halves]) - middle
    angle = np.angle((ends**2).sum()) / 2
    along = (ends * np.exp(-1j * angle)).real
    middle += np.exp(1j * angle) * (along.max() + along.min()) / 2
    ridge[[X, Y, ANGLE, LENGTH]] = middle.real, middle.imag, angle % np.pi, np.ptp(along) / 2
    ridge[ANISOTROPY] = 1 - ridge[WIDTH] / ridge[LENGTH]
    return np.asarray(ridge)
