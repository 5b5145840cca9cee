import numpy as np
import pytest

from partgraph.core.baselines import compatibility
from partgraph.core.baselines.rivals import RIVALS, Training
from partgraph.core.features.graphs import from_arrays
from partgraph.core.pattern import DUMMY, Pattern

PARTS = np.arange(6)


def planted(seed, parts=6):
    """A graph whose first `parts` nodes are a noisy copy of one fixed pattern."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(16, 5))
    values[:parts] = np.random.default_rng(99).normal(size=(6, 5))[:parts] + 0.05 * values[:parts]
    offsets = values[:, None, 3:] - values[:, 3:]
    return from_arrays({"colour": values[:, :3]}, {"offset": offsets}, directed=True)


@pytest.mark.parametrize("name", RIVALS)
def test_each_rival_finds_a_planted_pattern(name):
    template = Pattern.of(planted(0), PARTS, 3, 3)
    trained = RIVALS[name](Training(template, [planted(k) for k in range(1, 5)], 2, 6))
    assert trained.assign(planted(9)).tolist() == PARTS.tolist()
    empty = from_arrays(
        {"colour": np.zeros((0, 3))}, {"offset": np.zeros((0, 0, 2))}, directed=True
    )
    assert (trained.assign(empty) == DUMMY).all()


def test_only_structural_refinement_drops_false_parts():
    template = Pattern.of(planted(0), PARTS, 3, 3)
    training = Training(template, [planted(k, parts=4) for k in range(1, 9)], 3, 4)
    assert RIVALS["SR"](training).parts.tolist() == [0, 1, 2, 3]
    assert len(RIVALS["SM"](training).parts) == 6


def test_the_learning_gradient_matches_finite_differences():
    weights = np.array([0.5, 0.5, 0.5])
    pattern = Pattern.of(planted(0), PARTS, 3, 3)
    differences = compatibility.Differences.of(pattern, planted(1), weights)
    matrix = differences.compatibility(weights)
    labels = compatibility.spectral_labels(matrix, differences.nodes)

    def agreement(w):
        vector = np.abs(np.linalg.eigh(differences.compatibility(w).astype(float))[1][:, -1])
        return vector.reshape(differences.nodes.shape)[PARTS, labels].sum()

    numeric = [(agreement(weights + h) - agreement(weights - h)) / 2e-3 for h in 1e-3 * np.eye(3)]
    gradient = compatibility.agreement_gradient(differences, matrix, labels)
    assert gradient == pytest.approx(numeric, abs=0.02)
    assert agreement(compatibility.ascend(weights, gradient)) > agreement(weights)
