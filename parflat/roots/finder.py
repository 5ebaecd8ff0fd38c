"""`find_roots`: check the settings, search, and measure the regions."""

import math
import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np

from parflat.errors import InputError
from parflat.roots import regions
from parflat.roots.problem import Equations, Problem, norm, pose, positive
from parflat.roots.regions import Regions
from parflat.roots.result import Root, Roots, point
from parflat.roots.search import PILOT, SHORTEST, by_biased_walks, by_contours, near_zero, run_pilot
from parflat.roots.verify import Zeros
from parflat.sampling.streams import Purpose, generator

METHODS = ("cmc", "greedy", "metropolis", "histogram")  # the last three are algorithms 1 to 3
MAX_SAMPLES = 10**8  # of the walks that are kept step by step


def _whole(value: Any, name: str, most: float) -> int | None:
    number = positive(value, name)
    if number is not None and not (number.is_integer() and number <= most):
        raise InputError(f"{name}: needs a whole number from 1 to {most:,.0f}")
    return None if number is None else int(number)


def _method(name: str | int) -> str:
    word = str(name).strip().lower()
    if (word := dict(zip("123", METHODS[1:], strict=True)).get(word, word)) not in METHODS:
        raise InputError(f"method: choose from {', '.join(METHODS)}, or 1 to 3 for the last three")
    return word


def find_roots(
    f: Equations,
    domain: Any,
    *,
    method: str | int = "cmc",
    seed: int | None = None,
    steps: float | str | None = None,
    beta: float | str | None = None,
    xi: float | str | None = None,
    walks: int | str | None = None,
    starts: Sequence[Any] = (),
    variables: Sequence[str] | None = None,
    max_roots: int | str = 10_000,
) -> Roots:
    """All the roots of f in `domain`, which is (low, high), or one such pair for each unknown.

    f is an expression, a list of them, or a callable. A callable takes a number if the domain is a
    single pair, and otherwise an array; it returns as many values.

    `steps` is the length of the whole flat-histogram walk, or of each of the `walks` of the other
    methods. Those take Gaussian steps of variance `xi`, and set out from `starts` if any are given.
    The default method examines `starts` as guesses. `beta` weighs E = ε + |f|²/2.
    """
    method = _method(method)
    if method == "cmc" and not (xi is None and walks is None):
        name = "walks" if xi is None else "xi"
        raise InputError(f"{name}: belongs to the methods {', '.join(METHODS[1:])}; choose one")
    if seed is None:
        seed = secrets.randbits(48)
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError("seed: needs a whole number, 0 or more")
    beta, xi = positive(beta, "beta"), positive(xi, "xi")
    length, count = _whole(steps, "steps", 1e12), _whole(walks, "walks", 1e5)
    most, width = _whole(max_roots, "max_roots", 1e6) or 1, beta and 1 / math.sqrt(beta)
    random = generator(seed, Purpose.WALKER)
    # Poles, gaps and overflow are ordinary here, also inside the user's function.
    with np.errstate(all="ignore"):
        problem = pose(f, domain, variables)
        if method == "histogram" and problem.n > 1:
            raise InputError("method: histogram takes one equation; choose another for a system")
        listed = np.array(starts, object, ndmin=1)
        given = np.array([point(problem, x) for x in listed]).reshape(-1, problem.n)
        guesses = np.r_[given, near_zero(problem, random)]
        # A short walk is asked for when f is slow, so the other stages shrink with it.
        effort = min(length / SHORTEST, 1) if length and method == "cmc" else 1
        pilot = run_pilot(problem, max(int(effort * PILOT), 256), guesses, random)
        if method == "cmc":
            outcome = by_contours(problem, pilot, guesses, length, most, random)
        else:
            count = count or len(given) or (200 if method == "greedy" else 32)
            length = length or (1000 if method == "greedy" else 10_000)
            if count * length * problem.n > MAX_SAMPLES:
                raise InputError(f"walks × steps × unknowns: at most {MAX_SAMPLES:,} can be kept")
            if np.isnan(problem(given)).any():
                raise InputError("starts: f has no finite value at one of these points")
            if len(given):
                origins = np.resize(given, (count, problem.n))
            else:
                origins = random.choice(pilot.points, count)
            outcome = by_biased_walks(
                problem, pilot, method, origins, length, width, xi, most, random
            )
        measured = outcome.regions or regions.measure(problem, outcome.zeros, width, effort, random)
        roots = _listed(problem, outcome.zeros, measured, beta)
    path, stretches = (
        a[..., 0] if problem.n == 1 else a for a in (outcome.walks, outcome.stretches)
    )
    settled = outcome.settled if len(roots) <= most else False
    return Roots(
        roots[:most],
        method,
        int(seed),
        outcome.steps,
        problem.evaluations,
        settled,
        stretches,
        path,
        problem,
    )


def _listed(
    problem: Problem, zeros: Zeros, measured: Regions, beta: float | None
) -> tuple[Root, ...]:
    residuals, betas = norm(problem(zeros.x)), measured.width**-2.0
    x, error, mean, sigma = (
        column[:, 0].tolist() if problem.n == 1 else column
        for column in (zeros.x, zeros.error, measured.mean, measured.sigma)
    )
    # Coordinates that differ by rounding alone must not decide the order.
    keys = zeros.x if problem.n == 1 else np.round(zeros.x / problem.span, 9)
    return tuple(
        Root(
            x[i],
            error[i],
            float(residuals[i]),
            max(round(zeros.order[i]), 1),
            mean[i],
            sigma[i],
            beta or float(betas[i]),
        )
        for i in np.lexsort(keys.T[::-1])
    )
