import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from hyperswath_kernels import likelihood

RANDOM = np.random.default_rng(0)
POINTS, CENTRES = (RANDOM.normal(size=(count, 5)).astype(np.float32) for count in (9000, 70))
WEIGHTS = RANDOM.normal(size=(3, 70)).astype(np.float32)
LIKENESS = 1 / (1 + np.hypot(cdist(CENTRES, POINTS), 0.05) / 1.5)


def test_scores_are_weighted_sums_of_likeness():
    np.testing.assert_allclose(likelihood.expand(POINTS, CENTRES, WEIGHTS), WEIGHTS @ LIKENESS, atol=2e-3)


def test_likeness_fades_to_exactly_nothing_at_the_reach():
    places, sites = 1e4 + RANDOM.uniform(0, 6, (9000, 2)), 1e4 + RANDOM.uniform(-3, 4, (70, 2))
    apart = np.minimum(cdist(sites, places), 1)
    scores, nearest = likelihood.expand_nearby(POINTS, places, CENTRES, sites, WEIGHTS)
    np.testing.assert_allclose(scores, WEIGHTS @ (LIKENESS * (1 - apart) ** 8 * (8 * apart + 1)), atol=1e-3)
    np.testing.assert_allclose(nearest, apart.min(axis=0) ** 2, atol=1e-5)
    assert 0 < np.mean(nearest == 1) < 1
    assert not scores[:, nearest == 1].any()


def test_the_most_probable_class_is_the_softmaxs():
    scores = RANDOM.normal(0, 30, (7, 20, 30)).astype(np.float32)
    winners, chances = likelihood.most_probable(likelihood.probabilities(scores, 0.4))
    np.testing.assert_array_equal(winners, scores.argmax(axis=0))
    np.testing.assert_allclose(chances, softmax(0.4 * scores, axis=0).max(axis=0), rtol=1e-5)
