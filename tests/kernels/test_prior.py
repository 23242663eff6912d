import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hyperswath_kernels.prior import UPDATES, smooth, squared_steps


def inputs(shape, seed, holes=0.2):
    random = np.random.default_rng(seed)
    features = random.integers(-20, 20, (3, *shape)).astype(np.int16)
    return random.normal(size=(2, *shape)).astype(np.float32), features, random.random(shape) >= holes


def link_matrix(features, present, contrast):
    rows, columns = np.indices(present.shape).reshape(2, -1, 1)
    adjacent = (abs(rows - rows.T) + abs(columns - columns.T) == 1) & np.outer(present, present)
    flat = features.reshape(len(features), -1, 1).astype(float)
    return adjacent * np.exp(-((flat - flat.transpose(0, 2, 1)) ** 2).sum(axis=0) / contrast)


@given(st.tuples(st.integers(1, 9), st.integers(1, 9)), st.integers(0, 99))
def test_a_weak_prior_gives_the_maximum_a_posteriori_scores(shape, seed):
    scores, features, present = inputs(shape, seed)
    links = 0.2 * link_matrix(features, present, 600)
    exact = np.linalg.solve(np.diag(1 + links.sum(axis=1)) - links, scores.reshape(2, -1).T).T
    found = smooth(scores, squared_steps(features, present), 600, 0.2)
    np.testing.assert_allclose(found.reshape(2, -1), exact, atol=1e-3)


def test_a_window_with_its_halo_gives_exactly_the_whole_scenes_answer():
    scores, features, present = inputs((40, 40), 0, holes=0.02)
    whole = smooth(scores, squared_steps(features, present), 5000, 20)[:, 15:25, 15:25]

    def from_window(halo):
        part = (..., slice(15 - halo, 25 + halo), slice(15 - halo, 25 + halo))
        found = smooth(scores[part], squared_steps(features[part], present[part]), 5000, 20)
        return found[:, halo:-halo, halo:-halo]

    np.testing.assert_array_equal(from_window(UPDATES), whole)
    assert not np.array_equal(from_window(UPDATES - 1), whole)
