import numpy as np
import plain_dag
import pytest
from scipy.optimize import linear_sum_assignment, linprog
from shapes import creature, creatures, graph_of, moved, node, random_graph

from partgraph.core.baselines.recognition import EmdRecognizer, HogRecognizer, SiddiqiRecognizer
from partgraph.core.errors import InputError
from partgraph.core.shape import signatures, structure
from partgraph.core.shape.contents import root_content
from partgraph.core.shape.dag import DagRecognizer
from partgraph.core.shape.perturb import delete_subgraphs

COUNT = 14
ALL = np.ones(COUNT, bool)


@pytest.fixture(scope="module")
def graphs():
    return [random_graph(seed) for seed in range(COUNT)]


def test_a_small_hierarchy():
    # Two overlapping bodies share node 2; node 3 is on the first only; node 4 stands apart.
    rows = [node(20, 30, 10), node(36, 30, 10), node(28, 30, 2), node(14, 30, 2), node(60, 5, 2)]
    nodes = np.array(rows)
    edges = structure.hierarchy(nodes)
    assert np.argwhere(edges).tolist() == [[0, 2], [0, 3], [1, 2], [5, 0], [5, 1], [5, 4]]
    siblings = np.argwhere(np.triu(structure.siblings(edges))).tolist()
    assert siblings == [[0, 1], [0, 4], [1, 4], [2, 3]]
    nephews = structure.sibling_descendants(edges)
    assert nephews[3, 4] and not nephews[4, 3]
    assert structure.cumulative_masses(edges) * 14 == pytest.approx([5, 3, 1, 1, 1, 14])
    # A star of k leaves has two eigenvalues of magnitude root k.
    assert structure.topological_signatures(edges)[5, :3] == pytest.approx([2 * 2**0.5, 1, 0])
    distance, _, bearing, ratio = structure.relations(nodes, edges)
    assert [distance[0, 2], distance[2, 3], distance[0, 1]] == pytest.approx([0.8, 5, 0])
    assert bearing[0, 4] == pytest.approx(np.arctan2(25, 40))
    assert ratio[0, 2] == pytest.approx(np.log(4 / 100))


def test_closed_form_emd_equals_the_transport_problem():
    pair = creatures()[:2]
    ours, theirs = (signatures.Signatures.of([graph]) for graph in pair)
    sigma = signatures.geometric_similarity(ours, len(pair[0]), theirs, slice(None))
    steps = np.abs(np.subtract.outer(np.arange(8), np.arange(8)))
    around = np.minimum(steps, 8 - steps)
    sums = np.vstack([np.kron(np.eye(8), np.ones(8)), np.kron(np.ones(8), np.eye(8))])[:-1]
    for q, m in [(0, 0), (3, 7), (9, 2), (5, 5)]:
        a, b = (
            np.diff(side.geometry[:, n].reshape(4, 8).astype(float), prepend=0)
            for side, n in ((ours, q), (theirs, m))
        )
        work = sum(
            linprog(ground.ravel(), A_eq=sums, b_eq=np.append(a[p], b[p])[:-1]).fun
            for p, ground in enumerate([steps, around, around, steps])
        )
        assert sigma[q, m] == pytest.approx(np.exp(-work / 8), abs=1e-4)


@pytest.mark.parametrize("seed", range(100, 104))
@pytest.mark.parametrize("rules", [(0.7, 0.8, 0.7), (0.3, 0.2, 1.0)])
def test_the_kernels_agree_with_the_plain_version(graphs, seed, rules):
    query = random_graph(seed)
    matches = DagRecognizer(graphs, *rules).rank(query, COUNT, ALL)
    assert len(matches) == COUNT
    for match in matches:
        score, pairs = plain_dag.match(*map(plain_dag.prepare, (query, graphs[match.view])), *rules)
        assert match.score == pytest.approx(score, abs=1e-4)
        assert sorted(pairs) == match.pairs.tolist()


def test_no_result_breaks_an_ancestor_relation(graphs):
    recognizer = DagRecognizer(graphs)
    for query in [*map(random_graph, range(200, 225)), *creatures()]:
        for match in recognizer.rank(query, COUNT, ALL):
            q, m = match.pairs.T
            assert len(set(m)) == len(m) > 0
            ours, theirs = (structure.closure(g.edges) for g in (query, graphs[match.view]))
            np.testing.assert_array_equal(ours[np.ix_(q, q)], theirs[np.ix_(m, m)])


@pytest.mark.parametrize("method", [DagRecognizer, SiddiqiRecognizer, EmdRecognizer])
def test_a_graph_matches_itself_with_one(graphs, method):
    gallery = graphs + creatures()
    recognizer = method(gallery)
    for view, graph in enumerate(gallery):
        [match] = recognizer.rank(graph, 1, np.ones(len(gallery), bool))
        assert (match.view, match.score) == (view, pytest.approx(1))
        assert match.pairs.tolist() == [[n, n] for n in range(len(graph))]


@pytest.mark.parametrize("method", [DagRecognizer, SiddiqiRecognizer, EmdRecognizer])
def test_pruning_leaves_the_ranking_as_it_is(graphs, method):
    recognizer, allowed = method(graphs), np.arange(COUNT) % 4 > 0
    for query in map(random_graph, range(300, 315)):
        full = [match.view for match in recognizer.rank(query, COUNT, ALL) if allowed[match.view]]
        assert [match.view for match in recognizer.rank(query, 2, allowed)] == full[:2]


def test_emd_is_the_best_one_to_one_flow(graphs):
    recognizer, query = EmdRecognizer(graphs), random_graph(400)
    for match in recognizer.rank(query, COUNT, ALL):
        weights, n, m = recognizer.weights(query)[match.view], len(query), len(graphs[match.view])
        total = weights[linear_sum_assignment(weights, maximize=True)].sum()
        assert match.score == pytest.approx(total * (n + m) / (2 * n * m), rel=1e-5)


def test_alpha_for_each_model_node(graphs):
    alphas = [np.arange(len(graph)) % 2 for graph in graphs]
    mixed, low, high = (DagRecognizer(graphs, a).weights(graphs[3]) for a in (alphas, 0, 1))
    np.testing.assert_array_equal(mixed[..., ::2], low[..., ::2])
    np.testing.assert_array_equal(mixed[..., 1::2], high[..., 1::2])
    assert not np.allclose(low, high)
    for wrong in (alphas[1:], 1.5):
        with pytest.raises(InputError, match="alpha"):
            DagRecognizer(graphs, wrong)


def test_dag_reports_rotation_and_scale():
    query = graph_of(moved(creature(4), 70, 1.5)[0])
    [match] = DagRecognizer(creatures()).rank(query, 1, np.ones(12, bool))
    assert match.view == 4
    assert (match.rotation, match.scale) == (pytest.approx(70, abs=4), pytest.approx(1.5, rel=0.08))


def test_hog_finds_upright_views():
    [match] = HogRecognizer(creatures()).rank(graph_of(creature(5, 5, 200)), 1, np.ones(12, bool))
    assert (match.view, match.scale) == (5, pytest.approx(200 / 128, rel=0.1))


@pytest.mark.parametrize("share", [0.1, 0.3, 0.5])
def test_deletion_takes_whole_subgraphs_and_exactly_its_share(share):
    for seed, graph in enumerate(creatures()):
        rest = delete_subgraphs(graph, share, np.random.default_rng(seed))
        kept = (graph.nodes[:, None] == rest.nodes).all(axis=2).any(axis=1)
        assert (~kept).sum() == int(share * len(graph)) == len(graph) - len(rest)
        assert not graph.edges[:-1, :-1][~kept][:, kept].any()


def test_deletion_erases_the_canvas_under_the_deleted_nodes_alone():
    graph = creatures()[0]
    rest = delete_subgraphs(graph, 0.5, np.random.default_rng(0))
    before, after = graph.figure.canvas, rest.figure.canvas
    changed = (before != after).any(axis=2)
    assert not after[changed].any() and 0.1 < changed.sum() / before.any(axis=2).sum() < 0.9
    np.testing.assert_array_equal(rest.root, root_content(after))
