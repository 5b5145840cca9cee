"""The compiled search behind `anchored.match`, which describes the method.

Tables are flat, behind pointers. A row has a column for each node that some part may take, and
is padded to whole `LANES` with nodes of infinite cost. Within the search, a node is its column.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import carray

from partgraph.core.arrays import Array, inlined, kernel
from partgraph.core.features.addresses import relate_at
from partgraph.core.matching import lanes
from partgraph.core.matching.lanes import LANES, load, multiply_add, pointer, splat, store

SWEEPS = 30
"""A bound on descent and shaking, which rounding could keep alive. They settle in a handful."""

NONE: Any = np.int64(-1)
"""No part or node. A literal -1 would have Numba compile each callee a second time."""

GAIN = 1e-6
"""The least relative gain that counts as one."""

KEPT_NUMBERS = 1 << 17
"""Of the rows of pairwise attributes that a search keeps, which then fit the processor's cache."""


class Problem(NamedTuple):
    """m `parts`, a `width` of N columns, and a `depth` of Q attributes, padded to be even.

    Attributes:
        costs: (m, N) unary.
        wanted: (m, m, Q) the pattern's attributes, times the roots of their weights.
        rows, owners: (slots, Q, N) the weighted attributes from (slots,) nodes to all. A node's
            slot is in the bits of `slot_mask`.
        source: What `_derive` makes rows from.
    """

    parts: int
    width: int
    depth: int
    costs: Any
    wanted: Any
    dummy_unary: float
    dummy_pairwise: float
    rows: Any
    owners: Any
    slot_mask: int
    source: Any


class State(NamedTuple):
    """Labels (m,), the field (m, N), and in the row after it, infinity where a node is taken."""

    labels: Any
    field: Any
    taken: Any


@kernel
def _derive(source: Any, node: int, rows: Any, start: int, width: int) -> None:
    geometry, nodes, roots, raw, relate, (height, total, count, attributes) = source
    out = carray(raw, (attributes, total))
    relate_at(relate, carray(geometry, (height, total)), nodes[node], out)
    for q in range(attributes):
        for b in range(count):
            rows[start + q * width + b] = raw[q * total + nodes[b]] * roots[q]


@inlined
def _spread(problem: Problem, field: Any, part: int, node: int, sign: float) -> None:
    """Add to the field, or take from it, the penalties of all other parts against one."""
    parts, width, depth = problem.parts, problem.width, problem.depth
    slot = node & problem.slot_mask
    if problem.owners[slot] != node:
        problem.owners[slot] = node
        _derive(problem.source, node, problem.rows, slot * depth * width, width)
    factor = splat(sign)
    for q in range(0, depth, 2):
        row = (slot * depth + q) * width
        for t in range(parts):
            if t != part:
                pair = (part * parts + t) * depth + q
                first, second = splat(problem.wanted[pair]), splat(problem.wanted[pair + 1])
                for b in range(0, width, LANES):
                    u = load(problem.rows, row + b) - first
                    v = load(problem.rows, row + width + b) - second
                    squares, place = multiply_add(u, u, v * v), t * width + b
                    store(field, place, multiply_add(factor, squares, load(field, place)))


@inlined
def _totals(problem: Problem, state: State, part: int, weight: float, b: int) -> Any:
    """Unary cost plus weighted field, at the lanes of nodes from `b` on."""
    place = part * problem.width + b
    own = multiply_add(splat(weight), load(state.field, place), load(problem.costs, place))
    return own + load(state.taken, b)


@inlined
def _lowest(problem: Problem, state: State, part: int, weight: float) -> Any:
    """The least of a part's `_totals`."""
    best = splat(np.inf)
    for b in range(0, problem.width, LANES):
        best = lanes.minimum(best, _totals(problem, state, part, weight, b))
    return lanes.least(best)


@inlined
def _node_at(problem: Problem, state: State, part: int, weight: float, lowest: float) -> int:
    """The first node that has this `_lowest` total."""
    for b in range(0, problem.width, LANES):
        lane: int = lanes.first_within(_totals(problem, state, part, weight, b), splat(lowest))
        if lane < LANES:
            return b + lane
    return 0


@kernel
def _move(problem: Problem, state: State, part: int, node: int) -> None:
    """Give a part another label."""
    for label, sign in ((state.labels[part], -1.0), (node, 1.0)):
        if label >= 0:
            _spread(problem, state.field, part, label, sign)
            state.taken[label] = np.inf if sign > 0 else 0.0
    state.labels[part] = node


@inlined
def _placed(problem: Problem, state: State) -> int:
    count = 0
    for part in range(problem.parts):
        count += state.labels[part] >= 0
    return count


@inlined
def _returns(problem: Problem, labels: Any, part: int, node: int, home: Any) -> bool:
    """Whether this move would make the labels those of `home`."""
    differences = 0
    for t in range(problem.parts):
        differences += (node if t == part else labels[t]) != home[t]
    return differences == 0


@kernel
def _descend(problem: Problem, state: State, held: int, home: Any) -> bool:
    """Give each part its best label in turn until none changes; `held` sits out one sweep.

    If a part is held, it gives up and returns False on the way back to the labels `home`.
    """
    parts, weight = problem.parts, 2.0 / max(problem.parts - 1, 1)
    placed, settled = _placed(problem, state), 0
    for sweep in range(SWEEPS):
        for part in range(parts):
            if sweep == 0 and part == held:
                settled = 0
                continue
            label = state.labels[part]
            others, place = placed - (label >= 0), part * problem.width + label
            dummy = problem.dummy_unary + weight * others * problem.dummy_pairwise
            now = abs(problem.costs[place] + weight * state.field[place]) if label >= 0 else dummy
            cost = _lowest(problem, state, part, weight)
            if min(abs(cost), dummy) < now * (1 - GAIN) - GAIN * 1e-3:
                node = NONE if dummy < cost else _node_at(problem, state, part, weight, cost)
                if held >= 0 and _returns(problem, state.labels, part, node, home):
                    return False
                _move(problem, state, part, node)
                placed, settled = others + (node >= 0), 0
            settled += 1
            if settled == parts:
                return True
    return True


@kernel
def _energy(problem: Problem, state: State, penalties: Any) -> float:
    """Eq. 1. The parts' unary and then their pairwise penalties are written to `penalties`."""
    parts, total = problem.parts, 0.0
    missing = parts - _placed(problem, state)
    for part in range(parts):
        unary, pairs = problem.dummy_unary, (parts - 1) * problem.dummy_pairwise
        if state.labels[part] >= 0:
            place = part * problem.width + state.labels[part]
            unary = problem.costs[place]
            pairs = max(state.field[place], 0.0) + missing * problem.dummy_pairwise
        penalties[part], penalties[parts + part] = unary, pairs / max(parts - 1, 1)
        total += unary + penalties[parts + part]
    return total


@inlined
def _clear(problem: Problem, state: State) -> None:
    for part in range(problem.parts):
        state.labels[part] = NONE
    for place in range(0, (problem.parts + 1) * problem.width, LANES):
        store(state.field, place, splat(0))


@inlined
def _copy(problem: Problem, source: State, target: State) -> None:
    for part in range(problem.parts):
        target.labels[part] = source.labels[part]
    for place in range(0, (problem.parts + 1) * problem.width, LANES):
        store(target.field, place, load(source.field, place))


@kernel
def _seed(problem: Problem, state: State, part: int, node: int, outlook: Any) -> float:
    """Place one part alone. `outlook` gets each part's best penalty judged by that one."""
    _clear(problem, state)
    _move(problem, state, part, node)
    total, own = 0.0, problem.costs[part * problem.width + node]
    for t in range(problem.parts):
        best = own if t == part else _lowest(problem, state, t, 1.0)
        outlook[t] = min(best, problem.dummy_unary + problem.dummy_pairwise)
        total += outlook[t]
    return total


@inlined
def _pop(values: Any, count: int) -> int:
    """The index of the least value, which is then struck out."""
    best, lowest = 0, values[0]
    for index in range(count):
        if values[index] < lowest:
            best, lowest = index, values[index]
    values[best] = np.inf
    return best


@kernel
def _rank_by_links(problem: Problem, state: State, outlook: Any, weight: float) -> None:
    """Put first, of the parts that wait, the one whose best node gains most over the average.

    A part with no link to those placed fits anywhere, and would be placed at random.
    """
    for part in range(problem.parts):
        if outlook[part] < np.inf:
            node = _node_at(problem, state, part, weight, _lowest(problem, state, part, weight))
            start, total = part * problem.width, 0.0
            for b in range(problem.width):
                total += state.field[start + b]
            outlook[part] = state.field[start + node] - total / problem.width


@kernel
def _complete(problem: Problem, state: State, outlook: Any, sparse: bool) -> None:
    """Place the other parts, the most promising first, each judged by all before it."""
    placed = 1
    for _ in range(problem.parts):
        if sparse:
            _rank_by_links(problem, state, outlook, 1.0 / placed)
        part = _pop(outlook, problem.parts)
        if state.labels[part] < 0:
            cost = _lowest(problem, state, part, 1.0 / placed)
            if cost < problem.dummy_unary + 1.5 * problem.dummy_pairwise:
                _move(problem, state, part, _node_at(problem, state, part, 1.0 / placed, cost))
                placed += 1


@kernel
def _shake(problem: Problem, state: State, trial: State, penalties: Any) -> None:
    """Force each part onto its next best node, evicting any owner, and keep what ends lower."""
    parts, weight = problem.parts, 2.0 / max(problem.parts - 1, 1)
    energy, evicting = (
        _energy(problem, state, penalties),
        State(state.labels, state.field, trial.taken),
    )
    part, fruitless = 0, 0
    for _ in range(SWEEPS * parts):
        if fruitless == parts:
            return
        part, fruitless = (part + 1) % parts, fruitless + 1
        for b in range(0, problem.width, LANES):
            store(evicting.taken, b, splat(0))
        if state.labels[part] >= 0:
            evicting.taken[state.labels[part]] = np.inf
        cost = _lowest(problem, evicting, part, weight)
        if cost == np.inf:
            continue
        node = _node_at(problem, evicting, part, weight, cost)
        _copy(problem, state, trial)
        for owner in range(parts):
            if state.labels[owner] == node:
                _move(problem, trial, owner, NONE)
        _move(problem, trial, part, node)
        if _descend(problem, trial, part, state.labels):
            shaken = _energy(problem, trial, penalties)
            if shaken < energy * (1 - 10 * GAIN) - GAIN:
                energy, fruitless = shaken, 0
                _copy(problem, trial, state)


@inlined
def _problem(relate: int, tables: Any, dummies: Any) -> Problem:
    geometry, nodes, roots, raw, costs, wanted, rows, owners = tables
    sizes = (*geometry.shape, len(nodes), len(roots))
    source = pointer(geometry), pointer(nodes), pointer(roots), pointer(raw), relate, sizes
    own = len(costs), costs.shape[1], rows.shape[1], pointer(costs), pointer(wanted)
    return Problem(*(own + dummies + (pointer(rows), pointer(owners), len(rows) - 1, source)))


@kernel
def _search(relate: int, tables: Any, dummies: Any, effort: Any, sparse: bool, memory: Any) -> int:
    """The index of the best local minimum. The caller's arrays outlive the pointers to them."""
    anchors_a_part, starts, shaken = effort
    labels, fields, anchors, promise, found, penalties, energies, outlook = memory
    problem, parts = _problem(relate, tables, dummies), len(outlook)
    state = State(pointer(labels[0]), pointer(fields[0]), pointer(fields[0, parts]))
    trial = State(pointer(labels[1]), pointer(fields[1]), pointer(fields[1, parts]))
    for index in range(len(anchors)):
        part = index // anchors_a_part
        if index % anchors_a_part == 0:
            fields[1, parts] = 0
        node = anchors[index] = _node_at(problem, trial, part, 0, _lowest(problem, trial, part, 0))
        trial.taken[node] = np.inf
        promise[index] = _seed(problem, state, part, node, pointer(outlook))

    count = 0
    for _ in range(len(anchors)):
        index = _pop(pointer(promise), len(anchors))
        part, node = index // anchors_a_part, anchors[index]
        known = False  # An anchor inside an earlier result would only lead back to it.
        for earlier in range(count):
            known |= found[earlier, part] == node
        if not known:
            _seed(problem, state, part, node, pointer(outlook))
            _complete(problem, state, pointer(outlook), sparse)
            _descend(problem, state, NONE, state.labels)
            energies[count] = _energy(problem, state, pointer(penalties[count]))
            for t in range(parts):
                found[count, t] = state.labels[t]
            count += 1
            if count == starts:
                break

    for index in range(count):
        promise[index] = energies[index]
    for _ in range(min(shaken, count)):
        best = _pop(pointer(promise), count)
        _clear(problem, state)
        for t in range(parts):
            _move(problem, state, t, found[best, t])
        _shake(problem, state, trial, pointer(penalties[best]))
        energies[best] = _energy(problem, state, pointer(penalties[best]))
        for t in range(parts):
            found[best, t] = state.labels[t]
    return _pop(pointer(energies), count)


@kernel
def solve(
    relate: int,
    geometry: Array,
    costs: Array,
    pairwise: Array,
    weights: Array,
    dummies: tuple[float, float],
    effort: tuple[int, int, int],
    sparse: bool,
) -> tuple[Array, Array]:
    """The (m,) labels and the (2, m) unary and pairwise penalties of the best local minimum."""
    parts, usable = len(costs), np.zeros(costs.shape[1], np.bool_)
    for part in range(parts):
        for b in range(len(usable)):
            usable[b] |= costs[part, b] < np.inf
    usable[0] |= not usable.any()
    nodes, roots = np.flatnonzero(usable), np.sqrt(weights)
    width, depth = -(-len(nodes) // LANES) * LANES, len(roots) + len(roots) % 2
    own = np.full((parts, width), np.inf, np.float32)
    wanted = np.zeros((parts, parts, depth), np.float32)
    for part in range(parts):
        for b in range(len(nodes)):
            own[part, b] = costs[part, nodes[b]]
        for q in range(len(roots)):
            for t in range(parts):
                wanted[part, t, q] = pairwise[part, t, q] * roots[q]
    slots = 1
    while slots < width and 2 * slots * depth * width <= KEPT_NUMBERS:
        slots *= 2
    rows, owners = np.zeros((slots, depth, width), np.float32), np.full(slots, NONE)
    raw = np.zeros((len(roots), geometry.shape[1]), np.float32)

    anchors_a_part, starts = min(len(nodes), -(-effort[0] // parts)), effort[1]
    anchors = np.empty(parts * anchors_a_part, np.int64)
    found, penalties = np.empty((starts, parts), np.int64), np.empty((starts, 2, parts))
    states = np.empty((2, parts), np.int64), np.zeros((2, parts + 1, width), np.float32)
    results = found, penalties, np.empty(starts), np.empty(parts)
    memory = (*states, anchors, np.empty(len(anchors)), *results)
    tables = geometry, nodes, roots, raw, own, wanted, rows, owners
    best = _search(relate, tables, dummies, (anchors_a_part, starts, effort[2]), sparse, memory)
    labels = found[best]
    for part in range(parts):
        labels[part] = nodes[labels[part]] if labels[part] >= 0 else NONE
    return labels, penalties[best]
