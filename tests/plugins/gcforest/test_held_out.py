"""With shuffled labels, a class vector that beats chance has seen its own label."""

import numpy as np
import pytest
from scipy import ndimage

from grovebench_plugins.gcforest import GCForestClassifier, forest
from grovebench_plugins.gcforest.samples import layout_for_prediction
from grovebench_plugins.gcforest.scanning import Window
from support.forests import EngineForest

N_ROWS, CHANCE = 2000, 0.1
# The margin is four standard errors.
MARGIN = 4 * (CHANCE * (1 - CHANCE) / N_ROWS) ** 0.5


@pytest.fixture(scope="module")
def images():
    """Smooth images, in which a patch reveals the image that its neighbours come from."""
    random = np.random.default_rng(0)
    pixels = ndimage.gaussian_filter(random.normal(size=(N_ROWS, 8, 8)), (0, 4, 4))
    return pixels.reshape(N_ROWS, -1), random.integers(10, size=N_ROWS)


def accuracies_of_vectors(monkeypatch, estimator, X, y, **settings):
    """Return the accuracy of each forest's class vectors on its own training rows."""
    found, vectors = [], forest.Forest.class_vectors

    def spy(self, samples, threads, held_out, *postprocess):
        found.append(np.mean(vectors(self, samples, 1, held_out).sum(axis=1).argmax(axis=1) == y))
        return vectors(self, samples, threads, held_out, *postprocess)

    monkeypatch.setattr(forest.Forest, "class_vectors", spy)
    estimator.fit(X, y, **settings)
    return np.array(found)


def small(**settings):
    sizes = {
        "n_trees": 20,
        "scan_trees": 12,
        "scan_max_depth": None,
        "max_levels": 3,
        "patience": 3,
    }
    return GCForestClassifier(random_state=0, **sizes | settings)


@pytest.mark.parametrize(
    "holdout_settings", [{}, {"folds": 3}, {"validation_fraction": 0.3}], ids=str
)
def test_no_class_vector_beats_chance(monkeypatch, images, holdout_settings):
    estimator = small(shape=(8, 8), windows=[6], **holdout_settings)
    found = accuracies_of_vectors(monkeypatch, estimator, *images)
    assert len(found) == 2 + 3 * 2
    assert found == pytest.approx(CHANCE, abs=MARGIN)
    assert estimator.level_scores_.max() < CHANCE + 2 * MARGIN


def test_holding_out_by_patch_would_be_caught(images):
    X, y = images
    window = Window.for_shape((8, 8), 6, 1, 1)
    patches = X[:, window.patch_offsets[:, None] + window.pixel_offsets].reshape(-1, 36)
    leaky = EngineForest(12).fit(patches, y.repeat(9))
    vectors = leaky.forest.class_vectors(
        layout_for_prediction(leaky.binner.transform(patches)), 1, leaky.held_out
    )
    assert np.mean(vectors.reshape(N_ROWS, 9, 10).sum(axis=1).argmax(axis=1) == y) > CHANCE + MARGIN


def test_letting_every_tree_vote_would_be_caught(monkeypatch, images):
    def leaky(*arguments):
        grown, held_out = forest.grow_forest(*arguments)
        return grown, np.ones_like(held_out)

    monkeypatch.setattr("grovebench_plugins.gcforest.cascade.grow_forest", leaky)
    assert accuracies_of_vectors(monkeypatch, small(), *images).min() > CHANCE + MARGIN


@pytest.mark.parametrize("folds", [None, 3])
def test_groups_are_held_out_whole(images, folds):
    X, y = (part[:400].repeat(5, axis=0) for part in images)
    estimator = small(max_levels=1, folds=folds)
    assert estimator.fit(X, y).level_scores_[0] > 0.9
    assert estimator.fit(X, y, groups=np.arange(400).repeat(5)).level_scores_[0] < 0.17
