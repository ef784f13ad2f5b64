"""Integrating the precisions out, by the trapezoid rule over t = log(α/β) and u = log β.

Given t the integrand is log-concave in u, with a mode in closed form. All the modes and plateaus
lie along t, which `scan` searches.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from twinbayes.analytic.one_block.nodes import Nodes
from twinbayes.analytic.one_block.scan import DEPTH, REACH, TOO_VAGUE, Grid, scan
from twinbayes.analytic.one_block.spectrum import Curve
from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.problems.priors import LogPrecisionDensity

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

    def part(self, kept: slice) -> "Slices":
        ratio, centre, level, upper, lower, knees = self
        knees = [knee[kept] for knee in knees]
        return Slices(ratio[kept], centre[kept], level[kept], upper[kept], lower[kept], knees)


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
            x = np.arange(-left - step, right + step, step)
            shapes = np.empty((3, len(x)))
            shapes[0], shapes[1], shapes[2] = -1.0, np.expm1(x), np.expm1(-x)
            factors = np.exp(-x)
            mass = self.power * x - table.dot(shapes)
            np.exp(mass, out=mass)
            for knee in slices.knees:
                mass /= knee[:, None].dot(factors[None]) + 1.0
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
        nodes = Nodes(slices.ratio, np.reciprocal(slices.centre), factors, mass, math.inf, *moments)
        return nodes, self.constant + top + math.log(total * step), step

    def integrate(self, depth: float = DEPTH) -> Grid:
        def measure(t: Array) -> tuple[Array, float, Slices]:
            slices = self.slices(t)
            return *_height(self, slices, depth), slices

        step = 1 / math.sqrt(0.75 * min(len(self.curve.spectrum.squares), 16) + 8)
        with np.errstate(all="ignore"):
            slices, kept, top, step, cut_short = scan(measure, *_first_range(self), step, depth)
            nodes, log_area, step_u = self.nodes(slices.part(kept), top, depth)
        if (cut_short or self.power < 0.25) and _edge_mass(nodes) > 1e-11:
            raise InputError(TOO_VAGUE)
        return Grid(nodes, log_area + math.log(step), step, step_u)

    def at_ratios(self, ratio: Array, mass: Array) -> Nodes:
        slices = self.slices(np.log(ratio))
        level = sum((np.log1p(knee) for knee in slices.knees), np.zeros(len(ratio)))
        nodes = self.nodes(slices._replace(level=level), 0, DEPTH)[0]
        nodes.mass *= (mass / nodes.mass.sum(axis=1))[:, None]
        return nodes

    def with_curve(self, curve: Curve) -> "Joint":
        return replace(self, curve=curve)


def _left_power(prior: LogPrecisionDensity) -> float:
    return math.inf if prior.normal else prior.power + bool(prior.cauchy)


def _edge_mass(nodes: Nodes) -> float:
    return float(nodes.mass[[0, -1]].sum() + nodes.mass[:, [0, -1]].sum())


def _first_range(joint: Joint) -> tuple[float, float]:
    """A range of t that holds every mode. Beyond it the integrand only falls away.

    Modes lie among the s², down to where the noise is as small as the residual, and where the
    prior on α would have λ if the data were ignored.
    """
    spectrum, weight, freedom = joint.curve.spectrum, joint.weight, joint.curve.freedom
    marks = [math.log(joint.ratio.power / joint.ratio.rate)] if joint.ratio.rate else []
    if len(spectrum.squares):
        share = spectrum.residual / spectrum.total / (freedom + 1) if spectrum.residual else 1
        marks += [math.log(spectrum.squares[0] * share), math.log(spectrum.squares[-1])]
    if weight is not NO_PRIOR:
        variance = (
            weight.rate / weight.power if weight.rate else 1 / (weight.cauchy or weight.normal)
        )
        noise = (spectrum.total + 2 * joint.noise.rate) / (freedom + 1 + 2 * abs(joint.noise.power))
        marks.append(math.log((noise or 1) / variance))
    return min(marks) - 8, max(marks) + 2 * DEPTH


def _height(joint: Joint, slices: Slices, depth: float) -> tuple[Array, float]:
    """How far each slice stands above the level at which it could be ignored; and the top."""
    height = slices.level
    for knee in slices.knees:
        height = height - np.log1p(knee)
    peak = int(height.argmax())
    top = float(height[peak])
    # With a row or two the slices are so wide that their centres may understate them.
    height = height - (top - depth * (1 if joint.power > 0.25 else 1.6))
    spectrum = joint.curve.spectrum
    spare = joint.curve.freedom - len(spectrum.squares)
    # Variances weigh the tails more than the evidence does, where few rows hold those tails down.
    if spectrum.has_null_space or (spare < 20 and len(spectrum.squares)):
        free = spectrum.has_null_space and joint.prior_has_mean
        least = 0 if free else spectrum.squares[0] if len(spectrum.squares) else math.inf
        spread = np.nan_to_num((slices.ratio[peak] + least) / (slices.ratio + least), nan=1)
        height += np.log1p(slices.centre[peak] / slices.centre * (1 + spread))
    return height, top
