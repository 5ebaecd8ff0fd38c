"""What a real-valued bin holds, as a few points, from the moments of the energy measured in it.

With the moments up to x⁷, the four-point Gauss rule of the measured distribution is known. It gives
sums such as ⟨exp(-βE)⟩ over the bin, and is exact for a bin with up to four energies. What it
misses of such a sum is about β⁸ ⟨π₄²⟩ / 8!, where π₄ is the monic polynomial that vanishes at the
points. Arrays have a row for each bin, and polynomials are their coefficients in rising order.
"""

import math
from typing import NamedTuple

import numpy as np

from parflat.arrays import Floats

POINTS = 4
ROUNDING = 1e-11  # a polynomial with a smaller mean square vanishes on the whole bin


class Rule(NamedTuple):
    nodes: Floats  # [bin, point]
    weights: Floats  # [bin, point]; 0 for a point that the bin does not need
    basis: Floats  # [bin, degree, coefficient]: orthonormal polynomials, or 0 where there is none
    vanishing: Floats  # [bin, coefficient]: π₄
    misfit: Floats  # [bin]: ⟨π₄²⟩ / 8!

    def at_nodes(self) -> Floats:
        """[bin, degree, point]."""
        return self.basis @ (self.nodes[:, None, :] ** np.arange(POINTS)[:, None])


def _hankel(moments: Floats, rows: int, columns: int) -> Floats:
    return moments[..., np.add.outer(np.arange(rows), np.arange(columns))]


def gauss_rule(moments: Floats, noise: Floats) -> Rule:
    """From ⟨xᵏ⟩[bin, k]. `noise` is the factor by which a subtraction has raised their rounding."""
    bins, form = len(moments), _hankel(moments, POINTS, POINTS + 1)
    scale = np.maximum(moments[:, 2], 1)
    earlier, monic = np.zeros((2, bins, POINTS + 1))
    monic[:, 0], norm, alive = 1, np.ones(bins), np.ones(bins, bool)
    jacobi, basis = np.zeros((2, bins, POINTS, POINTS))
    ratio = np.zeros(bins)
    for degree in range(POINTS):  # Stieltjes' recurrence
        raised = np.roll(monic, 1, axis=1)
        square, tilted = (
            np.einsum("bi,bij,bj->b", monic[:, :-1], form, p) for p in (monic, raised)
        )
        if degree:
            alive &= square > ROUNDING * noise * scale**degree
            ratio = np.where(alive, square / norm, 0)
            jacobi[:, degree, degree - 1] = np.sqrt(ratio)
        norm = np.where(alive, square, 1)
        # A point that is not needed stays apart from the others, where it gets no weight.
        jacobi[:, degree, degree] = np.where(alive, tilted / norm, jacobi[:, 0, 0] + 10 * scale)
        basis[:, degree] = monic[:, :-1] * (alive / np.sqrt(norm))[:, None]
        following = raised - jacobi[:, degree, degree, None] * monic - ratio[:, None] * earlier
        earlier, monic = monic, following * alive[:, None]
    nodes, vectors = np.linalg.eigh(jacobi)
    # ⟨π₄²⟩ would need x⁸. On a bin it is about a quarter of ⟨π₃²⟩; in a long tail, more.
    misfit = alive * norm * np.maximum(0.25, 2 * ratio * (ratio > 1)) / math.factorial(2 * POINTS)
    return Rule(nodes, vectors[:, 0] ** 2, basis, monic, misfit)


def reweighted(rule: Rule, moments: Floats) -> Floats:
    """The weights [sample, bin, point] with which the same points match other, similar moments."""
    means = np.einsum("bdc,sbc->sbd", rule.basis, moments[..., :POINTS])
    return rule.weights * np.clip(np.einsum("bdp,sbd->sbp", rule.at_nodes(), means), 0.1, 10)


class CubicFit:
    """Fits observables by cubics in x, from Σ xᵏ [group, bin, k] of their measurements."""

    def __init__(self, rule: Rule, powers: Floats) -> None:
        self._count = np.maximum(powers[..., 0].sum(axis=0), 1e-300)[:, None]
        # Bins come first from here on, so that each product is one matrix for a bin.
        powers, basis = (powers / self._count).swapaxes(0, 1), rule.basis
        forms = _hankel(powers, POINTS + 1, POINTS)
        gram = basis @ forms.sum(axis=1)[:, :POINTS] @ basis.swapaxes(1, 2)
        self._solve = basis.swapaxes(1, 2) @ np.linalg.pinv(gram, 1e-6, hermitian=True) @ basis
        self._powers, self._vanishing = powers[..., : POINTS + 1].copy(), rule.vanishing
        self._forms = forms.reshape(len(forms), -1, POINTS)
        self._nodes = rule.nodes[:, None] ** np.arange(POINTS)[:, None]

    def at_nodes(self, products: Floats) -> tuple[Floats, Floats]:
        """From Σ O xᵏ [group, bin, k].

        Returns the values [sample, bin, point], the estimate and then its jackknife replicas; and
        the coefficient of β⁴ in what the fit misses of the observable's mean.
        """
        groups, products = len(products), (products / self._count).swapaxes(0, 1).copy()
        mean = products[..., 0].sum(axis=1)[:, None, None]
        products -= mean * self._powers  # so a constant stays exact
        fit = products[..., :POINTS].sum(axis=1, keepdims=True) @ self._solve
        left = products - (self._forms @ fit.swapaxes(1, 2)).reshape(products.shape)
        shifts = left[..., :POINTS] @ self._solve * (groups / (groups - 1))
        values = mean + np.concatenate([fit, fit - shifts], axis=1) @ self._nodes
        misfit = np.vecdot(left.sum(axis=1), self._vanishing) / math.factorial(POINTS)
        return values.swapaxes(0, 1), misfit
