"""The walk over x, as a model under the package's contract. Its energy is ln |f|.

Everything that differs between problems is in the state, f's address included. So the kernel is
compiled once, and each lane can have a box, a β and a proposal of its own.
"""

import math

import numpy as np

from parflat.arrays import Floats
from parflat.models.contract import Contract, Move, Rng, State
from parflat.roots.problem import Problem, norm
from parflat.sampling.jit.memory import call, doubles

# The state: these numbers, then n each of x, the lower ends, the upper ends and the equations'
# units, and then the n directions of a move, each as long as its standard deviation √ξ.
ROUTINE, WORKSPACE, N, WIDTH, OCTAVES, SIZE, X = range(7)
GREEDY, FLAT = 0.0, math.inf  # the extremes of WIDTH, which is 1/√β
SMALLEST = 5e-324  # stands in for |f| = 0 under the logarithm

Step = tuple[int, float, float]  # where its direction is stored, its length, and |f| after it


def energy(state: State) -> float:
    return math.log(max(state[SIZE], SMALLEST))


def mass(low: float, high: float) -> float:
    """Twice the standard normal's mass between low <= 0 and high >= 0."""
    if low < -9 and high > 9:
        return 2.0
    return math.erf(high / math.sqrt(2)) - math.erf(low / math.sqrt(2))


def truncated_normal(low: float, high: float, rng: Rng) -> float:
    while True:
        if high - low > 2:
            step = rng.normal(0.0, 1.0)
            if low <= step <= high:
                return step
        else:  # most normal steps would miss so short an interval
            step = low + (high - low) * rng.random()
            if rng.random() < math.exp(-step * step / 2):
                return step


def moved(state: State, direction: int, step: float, i: int) -> float:
    n = int(state[N])
    x = state[X + i] + step * state[direction + i]
    return min(max(x, state[X + n + i]), state[X + 2 * n + i])


def propose(state: State, rng: Rng) -> tuple[Step, float, float]:
    """A Gaussian step along one direction, truncated to the box and shrunk by up to OCTAVES."""
    n, work = int(state[N]), doubles(int(state[WORKSPACE]))
    direction = X + (4 + int(n * rng.random())) * n
    shrink = math.exp(-math.log(2) * state[OCTAVES] * rng.random() ** 2)
    low, high = -math.inf, math.inf
    for i in range(n):
        deviation = shrink * state[direction + i]
        if deviation != 0:
            one = (state[X + n + i] - state[X + i]) / deviation
            other = (state[X + 2 * n + i] - state[X + i]) / deviation
            low, high = max(low, min(one, other)), min(high, max(one, other))
    step = truncated_normal(low, high, rng)
    for i in range(n):
        work[1 + i] = moved(state, direction, shrink * step, i)
    call(int(state[ROUTINE]), int(state[WORKSPACE]))
    old, new, width = state[SIZE], abs(work[1 + n] / state[X + 3 * n]), state[WIDTH]
    for i in range(1, n):
        new = math.hypot(new, work[1 + n + i] / state[X + 3 * n + i])
    move = direction, shrink * step, new
    if not (new < math.inf and low < high) or (width == GREEDY and new > old):
        return move, math.inf, 0.0
    ln_ratio = 0.0
    if width != GREEDY:
        # Hastings: the Gaussians cancel, but not the masses to which they were truncated.
        ln_ratio = math.log(mass(low, high) / mass(low - step, high - step))
        if new != old:  # ψ = exp(-βE), where ε cancels
            ln_ratio -= (new - old) / width * (new / width + old / width) / 2
    return move, math.log(max(new, SMALLEST)) - energy(state), ln_ratio


def apply(state: State, move: Step) -> None:
    for i in range(int(state[N])):
        state[X + i] = moved(state, move[0], move[1], i)
    state[SIZE] = move[2]


def states(
    problem: Problem,
    starts: Floats,
    directions: Floats,
    width: Floats | float,
    *,
    box: Floats | None = None,
    units: Floats | float = 1.0,
    octaves: float = 0.0,
) -> State:
    """One state for each of starts[lane, n]. The other arguments may have a lane axis too."""
    lanes, n = starts.shape
    made = np.empty((lanes, X + (4 + n) * n))
    made[:, :WIDTH] = *problem.routine.addresses, n  # addresses fit in a float's 53 bits
    made[:, WIDTH], made[:, OCTAVES], made[:, SIZE] = width, octaves, norm(problem(starts) / units)
    low, high = problem.box if box is None else box
    vectors = [np.broadcast_to(vector, starts.shape) for vector in (starts, low, high, units)]
    made[:, X:] = np.hstack(
        [*vectors, np.broadcast_to(directions, (lanes, n, n)).reshape(lanes, -1)]
    )
    return made


def contract(example: State) -> Contract:
    return Contract(lambda rng: example, energy, {"propose": Move(propose, apply)}, fingerprint={})
