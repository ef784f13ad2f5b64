"""Bases: fixed functions of a number, which let a linear model follow a curve."""

from twinbayes.bases.base import Basis
from twinbayes.bases.local import Logistic, Radial, Spline, Tanh
from twinbayes.bases.polynomial import Polynomial
from twinbayes.bases.waves import Fourier, Wavelet

__all__ = ["Basis", "Fourier", "Logistic", "Polynomial", "Radial", "Spline", "Tanh", "Wavelet"]
