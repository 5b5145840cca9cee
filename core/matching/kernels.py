"""The compiled search behind `anchored.match`, which describes the method.

Three tuples keep the signatures short:
    problem: geometry, unary costs (m, N), pattern attributes (m, m, Q) times the roots of their
        weights, those roots, P_epsilon and Q_epsilon. N is n with padding.
    scratch: one raw row (Q, n), and the same weighted and padded (Q + 1, N).
    state: labels (m,), the field (m, N), and (N,) infinity where a node is taken.
"""

from typing import Any

import numpy as np

from partgraph.core.arrays import Array, kernel

SWEEPS = 30
"""A bound on descent and shaking, which rounding could keep alive. They settle in a handful."""

NONE: Any = np.int64(-1)
"""No part or node. A literal -1 would have Numba compile each callee a second time."""

GAIN = 1e-6
"""The least relative gain that counts as one."""


@kernel
def _load_row(relate: Any, problem: Any, scratch: Any, node: int) -> None:
    geometry, roots = problem[0], problem[3]
    raw, row = scratch
    relate(geometry, node, raw)
    for q in range(raw.shape[0]):
        root = roots[q]
        for b in range(raw.shape[1]):
            row[q, b] = raw[q, b] * root


@kernel
def _spread(field: Array, wanted: Array, row: Array, part: int, sign: float) -> None:
    """Add to the field, or take from it, the penalties of all other parts against one."""
    width = wanted.shape[2]
    factor = np.float32(sign)
    for t in range(field.shape[0]):
        if t == part:
            continue
        for q in range(0, width, 2):
            first = wanted[part, t, q]
            second = wanted[part, t, q + 1] if q + 1 < width else np.float32(0)
            for b in range(field.shape[1]):
                u, v = row[q, b] - first, row[q + 1, b] - second
                field[t, b] += factor * (u * u + v * v)


@kernel
def _cheapest(costs: Array, field: Array, taken: Array, part: int, weight: float) -> int:
    """The free node of least unary cost plus weighted field.

    Floats that are not negative sort as their bits do, and an integer minimum vectorises.
    """
    factor = np.float32(weight)
    least = np.int64(1) << 62
    best = least + (least - 1)
    for b in range(costs.shape[1]):
        cost = np.float32(abs(costs[part, b] + factor * field[part, b] + taken[b]))
        best = min(best, (np.int64(cost.view(np.int32)) << 32) | b)
    return int(best & 0xFFFFFFFF)


@kernel
def _move(relate: Any, problem: Any, scratch: Any, state: Any, part: int, node: int) -> None:
    """Give a part another label."""
    labels, field, taken = state
    for label, sign in ((labels[part], -1.0), (node, 1.0)):
        if label >= 0:
            _load_row(relate, problem, scratch, label)
            _spread(field, problem[2], scratch[1], part, sign)
            taken[label] = np.inf if sign > 0 else 0.0
    labels[part] = node


@kernel
def _placed(labels: Array) -> int:
    count = 0
    for label in labels:
        count += label >= 0
    return count


@kernel
def _descend(relate: Any, problem: Any, scratch: Any, state: Any, held: int) -> None:
    """Give each part its best label in turn until none changes; `held` sits out one sweep."""
    costs, dummy_unary, dummy_pairwise = problem[1], problem[4], problem[5]
    labels, field, taken = state
    weight = 2.0 / max(len(labels) - 1, 1)
    placed = _placed(labels)
    for sweep in range(SWEEPS):
        changed = False
        for part in range(len(labels)):
            if sweep == 0 and part == held:
                changed = True
                continue
            label = labels[part]
            others = placed - (label >= 0)
            dummy = dummy_unary + weight * others * dummy_pairwise
            now = abs(costs[part, label] + weight * field[part, label]) if label >= 0 else dummy
            node = _cheapest(costs, field, taken, part, weight)
            cost = abs(costs[part, node] + weight * field[part, node]) + taken[node]
            if dummy < cost:
                node, cost = -1, dummy
            if cost < now * (1 - GAIN) - GAIN * 1e-3:
                _move(relate, problem, scratch, state, part, node)
                placed = others + (node >= 0)
                changed = True
        if not changed:
            return


@kernel
def _energy(problem: Any, state: Any, unary: Array, pairwise: Array) -> float:
    """Eq. 1. Each part's two penalties are written to `unary` and `pairwise`."""
    costs, dummy_unary, dummy_pairwise = problem[1], problem[4], problem[5]
    labels, field, _ = state
    size = len(labels)
    missing = size - _placed(labels)
    total = 0.0
    for part in range(size):
        label = labels[part]
        unary[part] = costs[part, label] if label >= 0 else dummy_unary
        if label >= 0:
            pairs = max(field[part, label], 0.0) + missing * dummy_pairwise
        else:
            pairs = (size - 1) * dummy_pairwise
        pairwise[part] = pairs / max(size - 1, 1)
        total += unary[part] + pairwise[part]
    return total


@kernel
def _clear(state: Any) -> None:
    labels, field, taken = state
    labels.fill(-1)
    field.fill(0)
    taken.fill(0)


@kernel
def _copy(source: Any, target: Any) -> None:
    for part in range(len(source[0])):
        target[0][part] = source[0][part]
        for b in range(len(source[2])):
            target[1][part, b] = source[1][part, b]
    for b in range(len(source[2])):
        target[2][b] = source[2][b]


@kernel
def _seed(
    relate: Any, problem: Any, scratch: Any, state: Any, part: int, node: int, outlook: Array
) -> float:
    """Place one part alone. `outlook` gets each part's best penalty judged by that one."""
    costs = problem[1]
    _, field, taken = state
    _clear(state)
    _move(relate, problem, scratch, state, part, node)
    total = 0.0
    for t in range(len(outlook)):
        b = node if t == part else _cheapest(costs, field, taken, t, 1.0)
        outlook[t] = min(costs[t, b] + field[t, b], problem[4] + problem[5])
        total += outlook[t]
    return total


@kernel
def _pop(values: Array) -> int:
    """The index of the least value, which is then struck out."""
    best = 0
    for index in range(len(values)):
        if values[index] < values[best]:
            best = index
    values[best] = np.inf
    return best


@kernel
def _rank_by_links(problem: Any, state: Any, outlook: Array, placed: int) -> None:
    """Put first, of the parts that wait, the one whose best node gains most over the average.

    A part with no link to those placed fits anywhere, and would be placed at random.
    """
    costs = problem[1]
    _, field, taken = state
    for part in range(len(outlook)):
        if outlook[part] < np.inf:
            node = _cheapest(costs, field, taken, part, 1.0 / placed)
            outlook[part] = field[part, node] - field[part].mean()


@kernel
def _complete(
    relate: Any, problem: Any, scratch: Any, state: Any, outlook: Array, sparse: bool
) -> None:
    """Place the other parts, the most promising first, each judged by all before it."""
    costs = problem[1]
    labels, field, taken = state
    placed = 1
    for _ in range(len(labels)):
        if sparse:
            _rank_by_links(problem, state, outlook, placed)
        part = _pop(outlook)
        if labels[part] < 0:
            node = _cheapest(costs, field, taken, part, 1.0 / placed)
            cost = costs[part, node] + field[part, node] / placed + taken[node]
            if cost < problem[4] + 1.5 * problem[5]:
                _move(relate, problem, scratch, state, part, node)
                placed += 1


@kernel
def _shake(
    relate: Any, problem: Any, scratch: Any, state: Any, trial: Any, unary: Array, pairwise: Array
) -> None:
    """Force each part onto its next best node, evicting any owner, and keep what ends lower."""
    costs = problem[1]
    labels, field, _ = state
    size = len(labels)
    energy = _energy(problem, state, unary, pairwise)
    barred = np.zeros(costs.shape[1], np.float32)
    part, fruitless = 0, 0
    for _ in range(SWEEPS * size):
        if fruitless == size:
            return
        part, fruitless = (part + 1) % size, fruitless + 1
        barred.fill(0)
        if labels[part] >= 0:
            barred[labels[part]] = np.inf
        node = _cheapest(costs, field, barred, part, 2.0 / max(size - 1, 1))
        if costs[part, node] + barred[node] == np.inf:
            continue
        _copy(state, trial)
        for owner in range(size):
            if labels[owner] == node:
                _move(relate, problem, scratch, trial, owner, NONE)
        _move(relate, problem, scratch, trial, part, node)
        _descend(relate, problem, scratch, trial, part)
        shaken = _energy(problem, trial, unary, pairwise)
        if shaken < energy * (1 - 10 * GAIN) - GAIN:
            energy, fruitless = shaken, 0
            _copy(trial, state)


@kernel
def _new_state(costs: Array) -> Any:
    size, padded = costs.shape
    field = np.zeros((size, padded), np.float32)
    return np.zeros(size, np.int64), field, np.zeros(padded, np.float32)


@kernel
def solve(
    relate: Any,
    geometry: Array,
    costs: Array,
    wanted: Array,
    roots: Array,
    dummy_unary: float,
    dummy_pairwise: float,
    anchors_a_part: int,
    starts: int,
    shaken: int,
    sparse: bool,
) -> tuple[Array, Array, Array]:
    """The labels, unary penalties and pairwise penalties (each k, m) of k local minima."""
    size, padded = costs.shape
    problem = geometry, costs, wanted, roots, dummy_unary, dummy_pairwise
    raw = np.zeros((len(roots), geometry.shape[1]), np.float32)
    scratch = raw, np.zeros((len(roots) + 1, padded), np.float32)
    state, trial = _new_state(costs), _new_state(costs)
    outlook = np.zeros(size, np.float64)

    anchors = np.zeros(size * anchors_a_part, np.int64)
    promise = np.zeros(len(anchors), np.float64)
    for index in range(len(anchors)):
        part = index // anchors_a_part
        if index % anchors_a_part == 0:
            trial[2].fill(0)
        node = anchors[index] = _cheapest(costs, trial[1], trial[2], part, 0.0)
        trial[2][node] = np.inf
        promise[index] = _seed(relate, problem, scratch, state, part, node, outlook)

    found = np.zeros((starts, size), np.int64)
    unary, pairwise = np.zeros((starts, size), np.float64), np.zeros((starts, size), np.float64)
    energies = np.zeros(starts, np.float64)
    count = 0
    for _ in range(len(anchors)):
        index = _pop(promise)
        part, node = index // anchors_a_part, anchors[index]
        known = False  # An anchor inside an earlier result would only lead back to it.
        for earlier in range(count):
            known |= found[earlier, part] == node
        if known:
            continue
        _seed(relate, problem, scratch, state, part, node, outlook)
        _complete(relate, problem, scratch, state, outlook, sparse)
        _descend(relate, problem, scratch, state, NONE)
        energies[count] = _energy(problem, state, unary[count], pairwise[count])
        for t in range(size):
            found[count, t] = state[0][t]
        count += 1
        if count == starts:
            break

    for _ in range(min(shaken, count)):
        best = _pop(energies[:count])
        _clear(state)
        for t in range(size):
            _move(relate, problem, scratch, state, t, found[best, t])
        _shake(relate, problem, scratch, state, trial, unary[best], pairwise[best])
        _energy(problem, state, unary[best], pairwise[best])
        for t in range(size):
            found[best, t] = state[0][t]
    return found[:count], unary[:count], pairwise[:count]
