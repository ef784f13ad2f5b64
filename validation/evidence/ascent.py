"""L-BFGS uphill from many starts at once.

SciPy's L-BFGS takes one start at a time, and its overhead would be most of an evidence's cost.
"""

from collections.abc import Callable

import numpy as np

from twinbayes.common.arrays import Array, Indices

MEMORY = 6
MAX_EVALUATIONS = 200
#: A run has arrived when its gradient is this short, in the units of its starts.
FLAT = 1e-2
#: A run gives up when no step of this length, relative to L-BFGS's own, goes uphill.
SHORTEST_STEP = 1e-8


def ascend(
    logp_and_gradient: Callable[[Array], tuple[Array, Array]], starts: Array
) -> tuple[Array, Array, np.ndarray]:
    """The end of the climb from each start, the log density there, and whether that is flat.

    A unit of each coordinate should be about a posterior sd. Each pass evaluates one trial point
    for each run, so a run that has to shorten its step does not hold up the others.
    """
    points = starts.copy()
    logp, gradient = logp_and_gradient(points)
    usable = np.isfinite(logp + gradient.sum(axis=1))
    heights = np.where(usable, logp, -np.inf)
    flat = np.zeros(len(starts), dtype=bool)
    runs: Indices = np.flatnonzero(usable)
    x, logp, gradient = points[runs], logp[runs], gradient[runs]
    # The latest moves and the falls in the gradient along them, newest last; zero where none.
    moves, falls = np.zeros((2, MEMORY, *x.shape))
    length: Array = np.ones(len(runs))
    scale = 1 / np.maximum(np.linalg.norm(gradient, axis=1), 1)
    for _ in range(MAX_EVALUATIONS):
        if not len(runs):
            break
        move = length[:, None] * _direction(gradient, moves, falls, scale)
        trial, trial_gradient = logp_and_gradient(x + move)
        gain, fall = trial - logp, gradient - trial_gradient
        uphill = np.isfinite(trial + fall.sum(axis=1)) & (gain >= 1e-4 * np.vecdot(move, gradient))
        curvature = np.vecdot(move, fall)
        concave = uphill & (curvature > 0)
        for history, newest in (moves, move), (falls, fall):
            history[:-1, concave], history[-1, concave] = history[1:, concave], newest[concave]
        scale[concave] = (curvature / np.vecdot(fall, fall))[concave]
        x[uphill] += move[uphill]
        logp[uphill], gradient[uphill] = trial[uphill], trial_gradient[uphill]
        # Where the density curves upwards the steps grow, to cross a heavy tail quickly.
        length = np.where(concave, 1, length * np.where(uphill, 3, 0.2))

        flat[runs] = np.linalg.norm(gradient, axis=1) < FLAT
        done = flat[runs] | (length < SHORTEST_STEP)
        points[runs], heights[runs] = x, logp
        if done.any():
            runs, x, logp, gradient = runs[~done], x[~done], logp[~done], gradient[~done]
            length, scale = length[~done], scale[~done]
            moves, falls = moves[:, ~done], falls[:, ~done]
    return points, heights, flat


def _direction(gradient: Array, moves: Array, falls: Array, scale: Array) -> Array:
    """The two-loop recursion (Nocedal and Wright, algorithm 7.4), for each run."""
    curvatures = np.vecdot(moves, falls)
    inverse = np.divide(1, curvatures, out=np.zeros_like(curvatures), where=curvatures > 0)
    direction, along = gradient.copy(), np.empty_like(inverse)
    for k in reversed(range(MEMORY)):
        along[k] = inverse[k] * np.vecdot(moves[k], direction)
        direction -= along[k][:, None] * falls[k]
    direction *= scale[:, None]
    for k in range(MEMORY):
        direction += (along[k] - inverse[k] * np.vecdot(falls[k], direction))[:, None] * moves[k]
    return direction
