"""The spatial prior: neighbours should have like class scores, unless an edge runs between them.

The maximum a posteriori scores u, given each pixel's own scores s, minimise

    sum |u_i - s_i|^2 + strength * sum w_ij |u_i - u_j|^2,    w_ij = exp(-|f_i - f_j|^2 / contrast)

over 4-neighbours with features f. A fixed number of Jacobi updates approaches them, so a window with a
halo of that many pixels gives exactly the whole scene's answer.
"""

import numpy as np

from hyperswath_kernels.compile import Array, first, kernel, namespace, stride

UPDATES = 8
_WEAKEST_LINK = 20
"""The exponent past which links are all alike, so that no weight is subnormal."""


@kernel
def _add_square(count: int, values: Array, neighbours: Array, sums: Array) -> None:
    for i in range(first(), count, stride()):
        step = np.float32(values[i]) - np.float32(neighbours[i])
        sums[i] += step * step


def squared_steps(features: Array, present: Array) -> Array:
    """|f_i - f_j|^2 to the pixel on the right and to the one below, float32 (2, row, column).

    `features` is (feature, row, column). A step off the window, or from or to a missing pixel, is infinite.
    """
    xp = namespace(features)
    width = present.shape[1]
    steps = xp.zeros((2, present.size), np.float32)
    for plane in xp.ascontiguousarray(features).reshape(len(features), -1):
        for sums, shift in zip(steps, (1, width), strict=True):
            _add_square(len(plane) - shift, plane, plane[shift:], sums)
    linked = xp.zeros((2, *present.shape), bool)
    linked[0, :, :-1], linked[1, :-1] = present[:, :-1] & present[:, 1:], present[:-1] & present[1:]
    return xp.where(linked, steps.reshape(linked.shape), np.float32(np.inf))


@kernel
def _update(
    count: int,
    own: Array,
    shares: Array,
    left: Array,
    right: Array,
    above: Array,
    below: Array,
    updated: Array,
) -> None:
    for i in range(first(), count, stride()):
        across = shares[1, i] * left[i] + shares[2, i] * right[i]
        down = shares[3, i] * above[i] + shares[4, i] * below[i]
        updated[i] = shares[0, i] * own[i] + (across + down)


def smooth(scores: Array, steps: Array, contrast: float, strength: float) -> Array:
    """Scores (class, row, column) after the prior, as float32. `steps` is from `squared_steps`."""
    xp = namespace(scores)
    width, count = scores.shape[2], steps[0].size
    links = xp.exp(-xp.minimum(steps / np.float32(contrast), _WEAKEST_LINK)) * np.float32(strength)
    across, down = (links * xp.isfinite(steps)).reshape(2, count)
    shares = xp.zeros((5, count), np.float32)
    shares[0], shares[2], shares[4] = 1, across, down
    shares[1, 1:], shares[3, width:] = across[:-1], down[:-width]
    shares /= shares.sum(axis=0)

    # A row of padding at each end lets every neighbour be a shifted view, which the compiler vectorises.
    buffers = xp.zeros((2, count + 2 * width), np.float32)
    inner = [buffer[width : width + count] for buffer in buffers]
    around = [[buffer[width + shift :] for shift in (-1, 1, -width, width)] for buffer in buffers]
    planes = xp.ascontiguousarray(scores, np.float32).reshape(len(scores), count)
    smoothed = xp.empty_like(planes)
    for own, result in zip(planes, smoothed, strict=True):
        inner[0][:] = own
        for update in range(UPDATES):
            target = result if update == UPDATES - 1 else inner[1 - update % 2]
            _update(count, own, shares, *around[update % 2], target)
    return smoothed.reshape(scores.shape)
