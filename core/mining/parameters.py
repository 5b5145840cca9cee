"""Attribute weights and dummy penalties, estimated from matches (Zhang et al., section 4.3)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.features import pairwise_rows
from partgraph.core.graph import Attribute, Graph, Schema
from partgraph.core.matching import match, squared_distances, unary_costs
from partgraph.core.pattern import Match, Pattern

# A matched part's mean penalty, in nats, while learning; Eq. 10 has no maximum without a fixed
# scale. The sharp one weighs a match against its closest rivals, the soft one against all nodes.
SHARP, SOFT = 4.0, 0.25
# Steps of ascent, and the largest change of a log weight in the first. Few steps keep the result
# near the starting weights, which guards against a handful of poor matches.
STEPS, FIRST_STEP = 30, 0.4
# The share of parts that a fresh match must leave in place to count as the same object. Weights
# that ignore appearance fit some clutter very well, and this keeps them out.
AGREEMENT = 0.5
# An attribute counts as at least this noisy, as a share of its penalty at wrong nodes.
NOISE_FLOOR = 0.01
# The same for `noise_weights`. Lower trusts an exact attribute more, and forgives it no slip.
LEAST_NOISE = 0.05


@dataclass(frozen=True)
class Neighbourhood:
    """Unweighted penalties, for each of K attributes, of the assignments that Eq. 9 sums over.

    Attributes:
        chosen: (k, K) of each matched part at its node.
        moved: (k, n, K) of each matched part at each node, with the others held still. Pairwise
            columns sum over the other matched parts.
        allowed: (k, n) whether that node is not held by another part.
    """

    chosen: Array
    moved: Array
    allowed: Array


def neighbourhood(pattern: Pattern, graph: Graph, matched: Match) -> Neighbourhood:
    """The penalties of moving each matched part alone."""
    schema, part = pattern.schema, pattern.take(np.flatnonzero(matched.found))
    nodes = matched.assignment[matched.found]
    attributes = graph.attributes()
    alone = np.eye(len(schema.weights))[: len(schema.unary)]
    unary = [squared_distances(schema.with_weights(w), part.unary, attributes) for w in alone]

    others = 1 - np.eye(len(nodes))
    rows = pairwise_rows(graph, nodes).astype(np.float64).transpose(1, 0, 2)  # (Q, t, n)
    wanted = part.pairwise.transpose(2, 1, 0) * others  # (Q, s, t)
    squared = others @ rows**2 - 2 * wanted @ rows + (wanted**2).sum(2, keepdims=True)
    pairwise = np.maximum(_by_attribute(squared, schema.pairwise), 0)

    moved = np.stack([*unary, *pairwise], axis=-1).astype(np.float32)
    allowed = np.ones(moved.shape[:2], bool)
    allowed[:, nodes] = others == 0
    return Neighbourhood(moved[np.arange(len(nodes)), nodes], moved, allowed)


def _by_attribute(columns: Array, attributes: Sequence[Attribute]) -> Array:
    """Sum the first axis within each attribute."""
    starts = np.cumsum([0, *(attribute.width for attribute in attributes)])[:-1]
    return np.asarray(np.add.reduceat(columns, starts)) if len(starts) else columns


def _scale_pairwise(schema: Schema, factor: float) -> Array:
    return np.array([1.0] * len(schema.unary) + [factor] * len(schema.pairwise), np.float32)


def energy_rises(pattern: Pattern, around: Neighbourhood) -> Array:
    """(moves, K) unweighted rise of Eq. 1 for each move. A pair counts in both orders."""
    rises = (around.moved - around.chosen[:, None])[around.allowed]
    return np.asarray(rises * _scale_pairwise(pattern.schema, 2 / (len(pattern) - 1)))


def log_likelihood(weights: Array, rises: Sequence[Array]) -> tuple[float, Array]:
    """The mean over graphs of log P (Eqs. 8 to 10), and its gradient in `weights`."""
    total, gradient = 0.0, np.zeros(len(weights))
    for rise in rises:
        energies = rise @ weights.astype(rise.dtype)
        odds = np.exp(np.maximum(energies.min() - energies, -60))
        total += float(energies.min() - np.log(odds.sum()))
        gradient += odds @ rise / odds.sum()
    return total / len(rises), gradient / len(rises)


@dataclass(frozen=True)
class _Likelihood:
    """Eq. 10 for fixed matches, over the weights that give them one mean energy.

    Attributes:
        rises: Each graph's `energy_rises`.
        usual: (K,) a matched part's mean unweighted penalties.
    """

    rises: list[Array]
    usual: Array

    @classmethod
    def of(
        cls, pattern: Pattern, graphs: Sequence[Graph], matches: Sequence[Match]
    ) -> "_Likelihood | None":
        rises, usual = [], []
        for graph, matched in zip(graphs, matches, strict=True):
            if (count := matched.found.sum()) > 1:
                around = neighbourhood(pattern, graph, matched)
                rises.append(energy_rises(pattern, around))
                floored = around.chosen.mean(0) + NOISE_FLOOR * around.moved.mean((0, 1))
                usual.append(floored * _scale_pairwise(pattern.schema, 1 / (count - 1)))
        if not rises or pattern.schema.weights @ np.mean(usual, 0) <= 0:
            return None
        return cls(rises, np.array(usual, np.float64).mean(0))

    def scaled(self, weights: Array, energy: float) -> Array:
        return np.asarray(weights * energy / (weights @ self.usual))

    def value(self, weights: Array) -> float:
        return log_likelihood(self.scaled(weights, SHARP), self.rises)[0]

    def ascend(self, weights: Array, energy: float, steps: int) -> Array:
        weights, active = self.scaled(weights, energy), (self.usual > 0) & (weights > 0)
        for step in np.linspace(FIRST_STEP, 0, steps, endpoint=False):
            gradient = log_likelihood(weights, self.rises)[1]
            # The gain from each attribute for the energy that it takes, against the mixture's.
            gain = gradient[active] / self.usual[active] - gradient @ weights / energy
            weights[active] *= np.exp(step * np.tanh(gain / (np.abs(gain).mean() + 1e-30)))
            weights = self.scaled(weights, energy)
        return weights


def learn_weights(
    pattern: Pattern,
    graphs: Sequence[Graph],
    matches: Sequence[Match],
    steps: int = STEPS,
    normalise: bool = False,
) -> tuple[Pattern, float]:
    """Raise the likelihood of the pattern's matches by steepest ascent (Eq. 10).

    Matches tend to confirm the weights that chose them, even those of pure noise. So a second
    ascent starts at a soft scale and matches afresh, and the likelier of the two wins.

    Steps are multiplicative, so weights stay non-negative, a weight of 0 stays 0, and the
    attributes' units do not matter. The matches keep their mean energy, which keeps tau and the
    dummy penalties valid, unless `normalise` asks for weights that sum to 1 as in the paper.

    Returns:
        The pattern with the new weights, and the factor by which tau must follow them.
    """
    given, schema = _Likelihood.of(pattern, graphs, matches), pattern.schema
    if given is None:
        return pattern, 1.0
    energy = float(schema.weights @ given.usual)
    starts = [(given, schema.weights)]
    softened = given.scaled(given.ascend(schema.weights, SOFT, steps), energy)
    other = replace(pattern, schema=schema.with_weights(softened))
    again = [match(other, graph) for graph in graphs]
    same = np.mean([a.assignment == b.assignment for a, b in zip(again, matches, strict=True)])
    if same >= AGREEMENT and (fresh := _Likelihood.of(other, graphs, again)):
        starts.append((fresh, softened))
    ends = [(likelihood, likelihood.ascend(start, SHARP, steps)) for likelihood, start in starts]
    likelihood, weights = max(ends, key=lambda end: end[0].value(end[1]))
    weights = likelihood.scaled(weights, energy)

    factor = float(1 / weights.sum()) if normalise else 1.0
    learned = replace(
        pattern,
        schema=schema.with_weights(weights * factor),
        dummy_unary=pattern.dummy_unary * factor,
        dummy_pairwise=pattern.dummy_pairwise * factor,
    )
    return learned, factor


def noise_weights(pattern: Pattern, graphs: Sequence[Graph], matches: Sequence[Match]) -> Pattern:
    """Weight each attribute by one over its penalty at right nodes, as a Gaussian likelihood does.

    A wrong node keeps its mean penalty, so that tau keeps its meaning.
    """
    schema, rows = pattern.schema, []
    for graph, matched in zip(graphs, matches, strict=True):
        if (count := matched.found.sum()) > 1:
            around = neighbourhood(pattern, graph, matched)
            both = around.chosen.mean(0), around.moved.mean((0, 1))
            rows.append(both * _scale_pairwise(schema, 1 / (count - 1)))
    if not rows:
        return pattern
    right, wrong = np.median(rows, axis=0).astype(np.float64)
    noise = right + LEAST_NOISE * wrong
    usable = (noise > 0) & (schema.weights > 0)
    if not wrong[usable].any():
        return pattern
    weights = schema.weights
    weights[usable] = 1 / noise[usable]
    weights[usable] *= (schema.weights @ wrong) / (weights @ wrong)
    return replace(pattern, schema=schema.with_weights(weights))


def dummy_penalties(
    pattern: Pattern, graphs: Sequence[Graph], matches: Sequence[Match], alpha: float = 0.5
) -> Pattern:
    """Set P_epsilon and Q_epsilon `alpha` of the way from right to wrong matches (Eq. 11).

    Unmatched parts are left out of the means, which would otherwise feed on their own result.
    """
    both = zip(graphs, matches, strict=True)
    rows = [
        _right_and_wrong(pattern, graph, matched)
        for graph, matched in both
        if matched.found.sum() > 1
    ]
    if not rows:
        return pattern
    right, wrong = np.concatenate(rows, axis=-1).mean(axis=-1)
    unary, pairwise = (right + alpha * (wrong - right)).tolist()
    return replace(pattern, dummy_unary=unary, dummy_pairwise=pairwise)


def _right_and_wrong(pattern: Pattern, graph: Graph, matched: Match) -> Array:
    """(2, 2, k) the matched parts' P and Q at their own nodes, then averaged over all nodes."""
    part, nodes = pattern.take(np.flatnonzero(matched.found)), matched.assignment[matched.found]
    costs, rows = unary_costs(part, graph), pairwise_rows(graph, nodes)
    right = np.square(part.pairwise - rows[:, :, nodes].transpose(0, 2, 1))
    wrong = np.square(part.pairwise - rows.mean(2)[:, None]) + rows.var(2)[:, None]
    others = (1 - np.eye(len(nodes))) / (len(nodes) - 1)
    near, far = (
        (pairs @ pattern.schema.pairwise_weights * others).sum(0) for pairs in (right, wrong)
    )
    return np.array([[costs[np.arange(len(nodes)), nodes], near], [costs.mean(1), far]])


def balanced_schema(graphs: Sequence[Graph], rows: int = 64) -> Schema:
    """Weight each attribute by one over its variance, so that its unit does not matter.

    Pairwise variances come from at most `rows` nodes of each graph. A constant gets weight 0.
    """
    schema = graphs[0].schema
    unary, pairwise = [], []
    for graph in graphs:
        nodes = np.arange(0, len(graph), max(1, -(-len(graph) // rows)))
        distinct = nodes[:, None] != np.arange(len(graph))
        unary.append(graph.attributes())
        pairwise.append(pairwise_rows(graph, nodes).transpose(0, 2, 1)[distinct])
    variances = np.concatenate(
        [
            _by_attribute(np.vstack(samples).var(0, dtype=np.float64), attributes)
            for samples, attributes in ((unary, schema.unary), (pairwise, schema.pairwise))
        ]
    )
    weights = np.divide(1, variances, out=np.zeros_like(variances), where=variances > 1e-30)
    return schema.with_weights(weights)
