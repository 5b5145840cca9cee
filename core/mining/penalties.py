"""A prototype's weights, dummy penalties and tau, taken from its matches (section 4.3)."""

from dataclasses import replace

import numpy as np

from partgraph.core.mining import parameters
from partgraph.core.mining.evidence import Evidence
from partgraph.core.mining.search import Search, tests_chance
from partgraph.core.mining.settings import Mining
from partgraph.core.model import ClassModel, Prototype
from partgraph.core.pattern import Pattern

TOLERANCE = 0.5
"""Where the default tau lies, from the parts' mean penalty (0) to that of a missing part (1)."""


def estimate_parameters(
    prototype: Prototype, evidence: Evidence, search: Search, settings: Mining
) -> Prototype:
    """Weights and dummy penalties, and tau unless it is given."""
    if len(evidence.graphs) < 2 or (settings.published and not settings.learn_weights):
        return prototype
    pattern = prototype.pattern
    if settings.learn_weights:
        matches = evidence.matches(pattern)[1:]
        pattern, _ = parameters.learn_weights(pattern, evidence.graphs[1:], matches)
    elif tests_chance(search, settings):
        matches = evidence.matches(pattern)[1:]
        pattern = parameters.noise_weights(pattern, evidence.graphs[1:], matches)
    pattern, tau = search.penalties(pattern, evidence)
    return replace(prototype, pattern=pattern, tau=settings.tau or tau)


def between_right_and_wrong(
    pattern: Pattern, evidence: Evidence, alpha: float = 0.5
) -> tuple[Pattern, float]:
    """The pattern with the dummy penalties of Eq. 11, and the default tau for them."""
    matches = evidence.matches(pattern)[1:]
    pattern = parameters.dummy_penalties(pattern, evidence.graphs[1:], matches, alpha)
    return pattern, default_tau(pattern, float(np.mean([match.penalties for match in matches])))


def default_tau(pattern: Pattern, usual: float) -> float:
    """The threshold for parts whose penalty is `usual`."""
    return usual + TOLERANCE * (pattern.dummy_unary + pattern.dummy_pairwise - usual)


def tau_sweep(model: ClassModel) -> tuple[float, ...]:
    """Other values of tau worth mining with, when negatives can judge among them (section 6)."""
    missing = model.pattern.dummy_unary + model.pattern.dummy_pairwise
    gap = max(missing - model.tau, 0.1 * model.tau)
    return max(model.tau - gap, model.tau / 2), model.tau + gap / 2
