"""Find a gallery's object in an uncut image: propose many figures, and let verification choose."""

from dataclasses import replace
from operator import attrgetter

import cv2
import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.picture import Picture
from partgraph.core.shape.aligned import COLOUR_POWER, OTHER_COLOURS, AlignedRecognizer, Fit
from partgraph.core.shape.backdrop import shrink
from partgraph.core.shape.colours import colour_bins
from partgraph.core.shape.contents import root_content
from partgraph.core.shape.figure import CENTRE, Figure, find_figure
from partgraph.core.shape.graph import BlobGraph, graph_of
from partgraph.core.shape.regions import MIN_AREA, Superpixels, mats, propose

SEARCH_SIDE = 160
"""Regions are found at no more than this many pixels a side. Time grows with its square."""
SCREENED, VERIFIED = 24, 5
"""How many regions are redrawn and compared whole with the gallery, and how many part by part."""
BY_ROOT, BY_PARTS = 16, 8
"""How many views each proposer has verified for each of the latter."""
RECUTS = 2
"""How many times the two best fits cut the figure anew."""

# Rounded weights of two logistic models of which region is the object, in made-up scenes.
SCREENING = np.array([10, 3.5, -2, -4, -4.5])
"""For the columns of `_cues`."""
SHORTLISTING = np.array([12, 2.5, 0, -3, -2.5, -4.5])
"""For the same, and the log of the distance from the nearest view's root content."""

_cost = attrgetter("cost")


def locate(
    gallery: AlignedRecognizer,
    picture: Picture,
    band_weights: tuple[float, ...],
    allowed: Array,
    rival: tuple[Figure, float] | None = None,
    min_area: float = MIN_AREA,
) -> BlobGraph | None:
    """The region of `picture` that an `allowed` view fits best.

    Args:
        rival: A figure and its score. If no region beats it, the result is None.
        min_area: The least share of the picture that the object may cover.
    """
    small = replace(picture, pixels=shrink(picture.pixels, SEARCH_SIDE))
    pieces, tried = Superpixels.of(small.pixels), set[bytes]()

    def nearest(figure: Figure) -> tuple[float, int]:
        distances = gallery.shortlist.root_distances(root_content(figure.canvas))
        view = int(np.where(allowed, distances, np.inf).argmin())
        return float(distances[view]), view

    def strangeness(figure: Figure) -> float:
        # Without it, any smooth patch of the backdrop would pass for a plain cup.
        distance = gallery.palettes.distances_from(figure.canvas)[allowed].min()
        return float(max(distance / OTHER_COLOURS[-1], 1) ** COLOUR_POWER)

    def verify(figure: Figure, by_parts: int = BY_PARTS) -> list[Fit]:
        if (key := figure.canvas.tobytes()) in tried:
            return []
        tried.add(key)
        # Blobs are found as they were in the view, where a light backdrop inverts them.
        on_light = gallery.graphs[nearest(figure)[1]].figure.on_light
        graph = graph_of(replace(figure, on_light=on_light), picture.size, band_weights)
        fits = sorted(gallery.verify(graph, allowed, BY_ROOT, by_parts), key=_cost)
        return [replace(fit, cost=fit.cost * strangeness(figure)) for fit in fits[:1]]

    regions = propose(small.pixels, pieces, min_area)
    cues = _cues(gallery, small.pixels, pieces, regions, allowed)
    screened = np.argsort(-cues @ SCREENING, kind="stable")[:SCREENED]
    masks = regions[screened][:, pieces.labels]
    distances = np.array([nearest(find_figure(small, mask))[0] for mask in masks])
    merits = np.column_stack([cues[screened], np.log(distances + 1e-4)]) @ SHORTLISTING
    figures = [
        find_figure(picture, masks[n]) for n in np.argsort(-merits, kind="stable")[:VERIFIED]
    ]
    on_mats = [_on_mat(picture, *mat) for mat in mats(small.pixels, pieces, min_area)]
    figures += sorted(on_mats, key=nearest)[:1]
    fits = [fit for figure in figures for fit in verify(figure)]
    for _ in range(RECUTS):
        # A view that fits a part of the object says where the rest of it lies.
        for fit in sorted(fits, key=_cost)[:2]:
            mask = pieces.covered(_footprint(fit, small))[pieces.labels]
            if mask.mean() > min_area:
                fits += verify(find_figure(picture, mask), by_parts=0)
    best = min(fits, key=_cost, default=None)
    limit = (1 - rival[1]) ** 2 * strangeness(rival[0]) if rival else np.inf
    return best.graphs[0] if best and best.cost < limit else None


def _on_mat(picture: Picture, hull: Array, colour: Array) -> Figure:
    """The figure that there would be if a mat went on to the picture's border."""
    inside = cv2.resize(hull, picture.pixels.shape[1::-1]) > 127
    return find_figure(replace(picture, pixels=np.where(inside[..., None], picture.pixels, colour)))


def _footprint(fit: Fit, picture: Picture) -> Array:
    """The opacity of a fitted view, from 0 to 1, on the pixels of the query's picture."""
    query, view = fit.graphs
    x, y, zoom = query.figure.frame
    size = picture.pixels.shape[1::-1]
    step = np.divide(picture.size, size)
    matrix = fit.transform[:, :2] @ np.column_stack([np.diag(step), step / 2 - (x, y)]) / zoom
    matrix[:, 2] += fit.transform[:, 2] + CENTRE
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(view.figure.canvas[..., 3], matrix, size, flags=flags) / 255)


def _cues(
    gallery: AlignedRecognizer, pixels: Array, pieces: Superpixels, regions: Array, allowed: Array
) -> Array:
    """(k, 5) what tells an object from other regions without redrawing it.

    They are the logs of its outline's strength, its area and its raggedness; how far it shares its
    colours with the rest of the image; and the log of their distance from the nearest view's.
    """
    bins, numbers = np.unique(colour_bins(pixels), return_inverse=True)
    histograms = pieces.histograms(numbers)
    counts = regions.astype(np.float32) @ histograms
    rest, areas = histograms.sum(axis=0) - counts, counts.sum(axis=1)
    shared = np.sqrt(counts * rest).sum(axis=1) / np.sqrt(areas * rest.sum(axis=1))
    colours = gallery.palettes.distances(counts, bins).min(axis=1, where=allowed, initial=1)
    lengths, strengths, _ = pieces.outlines(regions)
    geometry = np.log([strengths + 0.01, areas, lengths**2 / areas])
    return np.column_stack([*geometry, shared, np.log(colours + 0.02)])
