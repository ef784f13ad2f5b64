"""Bases: fixed functions of a number, which let a linear model follow a curve."""

from twinbayes.design.bases.base import Basis
from twinbayes.design.bases.local import Logistic, Radial, Spline, Tanh
from twinbayes.design.bases.polynomial import Polynomial
from twinbayes.design.bases.waves import Fourier, Wavelet

__all__ = ["Basis", "Fourier", "Logistic", "Polynomial", "Radial", "Spline", "Tanh", "Wavelet"]
