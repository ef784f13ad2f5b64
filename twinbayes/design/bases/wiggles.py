"""The wiggles of a penalised smooth: a cubic smoothing spline, less its straight line.

The prior is that of the penalty ∫f″(x)²dx, under which f″ is white noise. On a fine set of knots,
at quantiles of x, it is a Gaussian over natural cubic splines. The wiggles are its leading
principal components over the training rows, once each curve's least-squares line is taken out
(Demmler and Reinsch's basis). Like a thin-plate regression spline, they keep as much of the full
smoothing spline as that many columns can, however x is spread.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from twinbayes.common.arrays import Array
from twinbayes.design.bases.ranks import Brackets, Ranks

#: Knots closer than this share of the range are one knot.
TIE = 1e-11
#: A component whose sd is below this share of the first one's is rounding error.
NEGLIGIBLE = 1e-13


class Wiggles(NamedTuple):
    """Natural cubic splines, which go on as straight lines outside the knots.

    With independent weights of sd 1, the mean square of their sum over the training rows is 1.

    Attributes:
        knots: Increasing values of x.
        values: Knots by wiggles.
        curvatures: The second derivatives there, taking the range of the knots as the unit of x.
    """

    knots: Array
    values: Array
    curvatures: Array

    @property
    def size(self) -> int:
        return int(self.values.shape[1])

    def __call__(self, x: Array) -> Array:
        """Values of x by wiggles."""
        knots, gaps = self.knots, np.diff(self.knots)
        inside = x.clip(knots[0], knots[-1])
        left = np.searchsorted(knots[1:-1], inside, "right")
        t = (inside - knots[left]) / gaps[left]
        beyond = (x - inside) / gaps[left]
        # In an interval of width h, f = s·f₀ + t·f₁ + ((s³ − s)·f₀″ + (t³ − t)·f₁″)·h²/6.
        s, bend = 1 - t, np.square(gaps / (knots[-1] - knots[0]))[left] / 6
        entries = np.empty((len(x), 4))
        entries[:, 0], entries[:, 2] = s - beyond, t + beyond
        entries[:, 1] = bend * (s * (s * s - 1) - beyond * (3 * s * s - 1))
        entries[:, 3] = bend * (t * (t * t - 1) + beyond * (3 * t * t - 1))
        places = (2 * left[:, None] + np.arange(4)).ravel()
        local = sparse.csr_array(
            (entries.ravel(), places, np.arange(0, entries.size + 1, 4)), (len(x), 2 * len(knots))
        )
        table = np.stack([self.values, self.curvatures], axis=1).reshape(2 * len(knots), self.size)
        return np.asarray(local @ table)


def learn_wiggles(ranks: Ranks, most: int) -> Wiggles | Brackets:
    """At most `most` wiggles; or, if the values were thinned, where a second pass should look."""
    count = max(4 * most, 64)
    knots, shares = ranks.points, ranks.weights / ranks.weights.sum()
    if len(knots) > count:
        # These levels crowd towards both ends, where the rows thin out.
        levels = (1 - np.cos(np.linspace(0, np.pi, count))) / 2
        if ranks.slack:
            return ranks.brackets(levels)
        # Each knot is a value of x, and stands for the rows halfway to the knots beside it.
        places = np.round(levels * max(ranks.weights.sum() - 1, 1))
        knots = np.r_[knots[0], ranks.at(places[1:-1]), knots[-1]]
        shares = (np.r_[places[1:], places[-1] + 1] - np.r_[-1, places[:-1]]) / (2 * places[-1] + 2)
    distinct = np.append(True, np.diff(knots) > TIE * (knots[-1] - knots[0]))
    knots, shares = knots[distinct], np.bincount(np.cumsum(distinct) - 1, shares)
    if len(knots) < 3:
        return Wiggles(knots, np.empty((len(knots), 0)), np.empty((len(knots), 0)))
    return Wiggles(knots, *_components((knots - knots[0]) / (knots[-1] - knots[0]), shares, most))


def _components(u: Array, shares: Array, most: int) -> tuple[Array, Array]:
    """The values and curvatures of the leading components, at knots u from 0 to 1."""
    gaps = np.diff(u)[:, None]
    # f″ is piecewise linear and 0 at the ends, so ∫f″² = γᵀRγ for its values γ at the inner knots.
    beside = np.diag(gaps[1:-1, 0] / 6, 1)
    root = np.linalg.cholesky(np.diag((gaps[:-1] + gaps[1:])[:, 0] / 3) + beside + beside.T).T
    # SciPy's triangular solver has threads of its own, which would stall NumPy's in the SVD below.
    curvatures = np.pad(np.linalg.inv(root), [(1, 1), (0, 0)])
    # Integrate twice, outwards from the median, where the rows are, so as to lose no digits there.
    middle = int(np.searchsorted(np.cumsum(shares), 0.5))
    below = _integrated(curvatures[middle::-1], gaps[:middle][::-1])
    values = np.vstack([below[:0:-1], _integrated(curvatures[middle:], gaps[middle:])])
    centred = u - shares @ u
    values -= shares @ values
    values -= np.outer(centred, (shares * centred) @ values / (shares @ centred**2))
    _, sds, rotation = np.linalg.svd(np.sqrt(shares)[:, None] * values, full_matrices=False)
    kept = min(most, int(np.count_nonzero(sds > NEGLIGIBLE * sds[0])))
    rotation = rotation[:kept].T / np.linalg.norm(sds[:kept])
    values, curvatures = values @ rotation, curvatures @ rotation
    # Each starts above its line, so that the signs do not rest on rounding.
    first = np.argmax(np.abs(values) > 1e-3 * np.abs(values).max(axis=0), axis=0)
    signs = np.sign(values[first, np.arange(kept)])
    return values * signs, curvatures * signs


def _integrated(curvatures: Array, gaps: Array) -> Array:
    """The values at the knots of splines that start from 0 with no slope."""
    near, far = curvatures[:-1], curvatures[1:]
    turns = gaps * (near + far) / 2
    slopes = np.cumsum(turns, axis=0) - turns
    steps = gaps * slopes + gaps**2 * (2 * near + far) / 6
    return np.pad(np.cumsum(steps, axis=0), [(1, 0), (0, 0)])
