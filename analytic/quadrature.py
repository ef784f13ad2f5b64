"""Integrating the precisions out, by the trapezoid rule over t = log(α/β) and u = log β.

The integrand is smooth and decays at both ends, so the rule's error falls exponentially with the
step. Given t it is log-concave in u, with a mode in closed form. All the modes and plateaus lie
along t, where the grid grows until both ends are negligible and is refined by its curvature.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twinbayes.analytic.nodes import Nodes
from twinbayes.analytic.spectrum import Curve
from twinbayes.arrays import Array
from twinbayes.problems.priors import LogPrecisionDensity

#: Truncation and step errors are each held to about exp(−DEPTH) of the integral.
DEPTH = 24.0
#: No grid reaches further than this in t or u, which keeps every term inside double precision.
REACH = 250.0
NO_PRIOR = LogPrecisionDensity()


class Slices(NamedTuple):
    """At each λ, with x = u − log(centre), the integrand is

    exp(level + power·x − upper·expm1(x) − lower·expm1(−x)) / Π (1 + knee·e⁻ˣ).
    """

    ratio: Array
    centre: Array
    level: Array
    upper: Array
    lower: Array
    knees: list[Array]


@dataclass(eq=False)
class Joint:
    """p(y, t, u), under priors on log α, on log β and on log λ."""

    curve: Curve
    weight: LogPrecisionDensity = NO_PRIOR
    noise: LogPrecisionDensity = NO_PRIOR
    ratio: LogPrecisionDensity = NO_PRIOR

    def __post_init__(self) -> None:
        weight, noise = self.weight, self.noise
        self.power = self.curve.freedom / 2 + weight.power + noise.power
        self.constant = self.curve.constant + weight.constant + noise.constant + self.ratio.constant
        rank = len(self.curve.spectrum.squares)
        # As the precision goes to 0 its posterior falls as these powers of it.
        self.noise_has_mean = self.curve.freedom / 2 + _left_power(noise) > 1
        self.prior_has_mean = rank / 2 + _left_power(weight) + self.ratio.power > 1

    def slices(self, t: Array, terms: tuple[Array, Array] | None = None) -> Slices:
        weight, noise, ratio = self.weight, self.noise, np.exp(t)
        log_det, misfit = terms or self.curve.terms(ratio)
        rate = 0.5 * misfit
        if weight.rate or noise.rate:
            rate += weight.rate * ratio + noise.rate
        normal = noise.normal + weight.normal / ratio if weight.normal else noise.normal
        # A half-Cauchy adds between 0 and 1 to the slope in u.
        slope = (self.power + 0.5 * (bool(weight.cauchy) + bool(noise.cauchy))) / 2
        root = np.sqrt(slope**2 + rate * normal) + abs(slope)
        centre = root / rate if slope >= 0 else normal / root
        upper, lower = rate * centre, normal / centre
        level = self.power * np.log(centre) - upper - lower - 0.5 * log_det
        level += (weight.power + self.ratio.power) * t
        if self.ratio.rate:
            level -= self.ratio.rate * ratio
        knees = [weight.cauchy / (ratio * centre)] if weight.cauchy else []
        if noise.cauchy:
            knees.append(noise.cauchy / centre)
        return Slices(ratio, centre, level, upper, lower, knees)

    def log_density(self, slices: Slices, x: Array) -> Array:
        """log p(y, t, u) less `constant`, at offsets x that broadcast against the slices."""
        log = slices.level + self.power * x - slices.upper * np.expm1(x)
        log -= slices.lower * np.expm1(-x)
        for knee in slices.knees:
            log -= np.log1p(knee * np.exp(-x))
        return log

    def nodes(self, slices: Slices, top: float, depth: float) -> tuple[Nodes, float, float]:
        """The slices on a grid in u: their nodes, the log of their integral over u, its step."""
        curvature = (slices.upper + slices.lower).tolist()
        step = 1 / math.sqrt(depth / DEPTH * (1.3 * max(curvature) + 8))
        width = math.sqrt(2 * depth / max(min(curvature), 0.5))
        left, right = min(width * (1.1 + width / 3), 4 * depth), min(1.1 * width, 6)
        table = np.array([slices.level - top, slices.upper, slices.lower]).T
        negligible = math.exp(-depth)
        while True:
            x = np.arange(-int(left / step) - 1.0, right / step + 1) * step
            factors = np.exp(-x)
            mass = table @ np.array([np.ones(len(x)), -np.expm1(x), -np.expm1(-x)])
            mass += self.power * x
            np.exp(mass, out=mass)
            for knee in slices.knees:
                mass /= knee[:, None] * factors + 1
            columns = np.add.reduce(mass).tolist()
            total = sum(columns)
            tail = columns[0] * (factors[0] if self.noise_has_mean else 1)
            short_left = tail > negligible * total and left < REACH
            short_right = columns[-1] > negligible * total and right < REACH
            if not (short_left or short_right):
                break
            left, right = min(left * (1 + short_left), REACH), min(right * (1 + short_right), REACH)
        mass /= total
        moments = self.noise_has_mean, self.prior_has_mean
        nodes = Nodes(slices.ratio, 1 / slices.centre, factors, mass, math.inf, *moments)
        return nodes, self.constant + top + math.log(total * step), step


def _left_power(prior: LogPrecisionDensity) -> float:
    return math.inf if prior.normal else prior.power + bool(prior.cauchy)


class Grid(NamedTuple):
    nodes: Nodes
    log_evidence: float
    step_t: float
    step_u: float


def integrate(joint: Joint, depth: float = DEPTH) -> Grid:
    """The posterior on a grid whose errors are about exp(−depth)."""
    squares = joint.curve.spectrum.squares
    origin = math.log(squares[len(squares) // 2]) if len(squares) else 0.0
    step = 1 / math.sqrt(0.75 * min(len(squares), 16) + 8)
    low, high, settled = origin - 16, origin + 2 * depth + 6, False
    spectrum = joint.curve.spectrum
    # A second mode can hide where the noise is as small as the residual, or below a small s².
    if len(squares) and (squares[0] < 1e-3 * squares[-1] or spectrum.residual):
        explained = float(spectrum.pull @ (spectrum.pull / squares)) * joint.curve.freedom
        share = spectrum.residual / (explained + spectrum.residual) if spectrum.residual else 1
        low = max(min(low, math.log(squares[0] * share) - 4), origin - REACH)
        high = max(high, math.log(squares[-1]) + 16)
    low, high = _cover_prior(joint, low, high)
    with np.errstate(all="ignore"):
        while True:
            t = np.arange(low, high + step, step)
            slices = joint.slices(t)
            height, top = _height(joint, slices, depth)
            bend = np.abs(np.convolve(height, (1.0, -2.0, 1.0), "valid"))
            # A peak between two nodes stands at most a quarter of the bend above them.
            reach = np.minimum(height[1:-1] + 0.25 * bend, depth)
            live = np.flatnonzero(reach > 0)
            first, last = (int(live[0]), int(live[-1]) + 2) if len(live) else (0, len(t) - 1)
            if not settled:
                grow_low = max(height[0], height[1]) > 0 and low > origin - REACH
                grow_high = max(height[-1], height[-2]) > 0 and high < origin + REACH
                if grow_low or grow_high:
                    low, high = low - 2 * depth * grow_low, high + 2 * depth * grow_high
                    continue
            # A peak with second difference b is summed with a relative error of exp(−2π²/b).
            roughness = np.fmax.reduce(bend * reach) / (2 * math.pi**2)
            if not roughness > 1:
                break
            low, high, settled = t[first], t[last], True
            step /= min(1.1 * math.sqrt(roughness), 8)
        kept = slice(first, last + 1)
        *columns, knees = slices
        slices = Slices(*[column[kept] for column in columns], [knee[kept] for knee in knees])  # type: ignore[call-arg, arg-type]
        nodes, log_area, step_u = joint.nodes(slices, top, depth)
    return Grid(nodes, log_area + math.log(step), step, step_u)


def _cover_prior(joint: Joint, low: float, high: float) -> tuple[float, float]:
    """Widen the scan to where the prior on α would have λ: a mode there ignores the data."""
    weight, spectrum = joint.weight, joint.curve.spectrum
    if weight is NO_PRIOR:
        return low, high
    variance = weight.rate / weight.power if weight.rate else 1 / (weight.cauchy or weight.normal)
    total = spectrum.residual + float(spectrum.pull @ (spectrum.pull / spectrum.squares))
    noise = (total + 2 * joint.noise.rate) / (joint.curve.freedom + 1 + 2 * abs(joint.noise.power))
    favoured = math.log(noise / variance) if noise else low
    return min(low, favoured - 8), max(high, favoured + 8)


def _height(joint: Joint, slices: Slices, depth: float) -> tuple[Array, float]:
    """How far each slice stands above the level at which it could be ignored; and the top."""
    height = slices.level
    for knee in slices.knees:
        height = height - np.log1p(knee)
    peak = int(height.argmax())
    top = float(height[peak])
    height = height - (top - depth)
    spectrum = joint.curve.spectrum
    spare = joint.curve.freedom - len(spectrum.squares)
    # Variances weigh the tails more than the evidence does, where few rows hold those tails down.
    if spectrum.has_null_space or (spare < 20 and len(spectrum.squares)):
        free = spectrum.has_null_space and joint.prior_has_mean
        least = 0 if free else spectrum.squares[0] if len(spectrum.squares) else math.inf
        spread = np.nan_to_num((slices.ratio[peak] + least) / (slices.ratio + least), nan=1)
        height += np.log1p(slices.centre[peak] / slices.centre * (1 + spread))
    return height, top
