"""What a run reports. The parts of a `Result` are the groups of its HDF5 file."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Flags, Floats, Ints
from parflat.errors import NotConvergedError
from parflat.job.schema import Job
from parflat.models.description import NO_FILE, Description, Fingerprint


@dataclass(frozen=True)
class Estimate:
    """The density of states over the sampled levels of the range, in rising order."""

    energy: Floats  # of an exact level, or the mean measured in a bin
    order: Floats  # likewise, of the observable walked in; empty if there is none
    ln_g: Floats
    ln_g_error: Floats  # one standard error
    replicas: Floats  # [group, level]: jackknife replicas of ln_g, each normalised like it
    method_ln_g: Floats  # the method's own working ln g, joined across windows
    histogram: Ints  # samples since learning ended, over all windows
    level: Ints  # the index on the run's grid
    bin_low: Floats  # [level], or for a joint walk [level, axis]
    bin_high: Floats
    transitions: Floats  # [level, jump]: the probability that a proposed move has that jump
    jumps: Ints  # [jump]: the change in `level`
    anchor: str  # what fixes the constant: "total", "unit-sum", "ground-state" or "lowest-level"
    error: float  # the RMS of ln_g_error
    converged: bool
    problems: str  # why not, one reason a line


@dataclass(frozen=True)
class Observable:
    """A quantity averaged within each level of the estimate."""

    mean: Floats
    error: Floats  # NaN where there are too few measurements to tell it
    replicas: Floats  # [group, level], for the same groups as those of ln g


def _empty() -> Any:
    return np.zeros(0)


@dataclass(frozen=True)
class Points:
    """A few energies for each real-valued bin, whose weighted sums stand for the bin's states.

    A sample is the estimate, or one of its jackknife replicas.
    """

    row: Ints = field(default_factory=_empty)  # of the estimate
    energy: Floats = field(default_factory=_empty)
    ln_share: Floats = field(default_factory=_empty)  # [sample, point]: of its bin's g
    misfit: Floats = field(default_factory=_empty)  # times β⁸: the share of its bin's g missed
    observables: dict[str, Floats] = field(default_factory=dict)  # [sample, point]
    observable_misfits: dict[str, Floats] = field(default_factory=dict)  # times β⁴, of the mean


@dataclass(frozen=True)
class Evidence:
    """What the verdict rests on, beside the error bars."""

    descents: int = 0  # independent excursions from the melt to the lowest level or energy
    ascents: int = 0  # and to the highest level
    limit: str = ""  # the kind of problem that holds the run up most
    steps_needed: float = math.nan  # in all, to converge; NaN if that cannot be told
    # States that surely exist, wherever the range ends: ln of their number, at most at this energy.
    beyond_energy: Floats = field(default_factory=_empty)
    beyond_ln_g: Floats = field(default_factory=_empty)
    ln_total: float = math.nan  # of all states, if g counts them


@dataclass(frozen=True)
class Windows:
    """The health of each window."""

    low: Floats  # the ends visited, along the first axis
    high: Floats
    crossed: Flags  # often enough, by its lanes, for learning to end
    staged: Flags  # the gain is still constant within stages, not falling as 1/t
    gain: Floats  # per sample; ln f for Wang-Landau
    coverage: Floats  # the share of levels known to hold states that were visited
    error: Floats  # RMS error of ln g over the window, with the window's mean removed
    epsilon_f: Floats  # the largest relative departure of the histogram from its target
    exchange_rate: Floats  # with the next window; NaN for the last
    round_trips: Ints  # between the window's ends, over all lanes
    moves: dict[str, Ints] = field(default_factory=dict)  # [window, 2]: accepted and tried


@dataclass(frozen=True)
class WindowLevels:
    """One row for each visited level of each window."""

    window: Ints
    level: Ints
    ln_g: Floats  # the method's own, with an arbitrary constant for each window
    histogram: Ints


@dataclass(frozen=True)
class History:
    """One row for each test of convergence."""

    steps: Ints
    error: Floats
    coverage: Floats
    learning: Flags
    gain: Floats  # the largest of any window
    epsilon_f: Floats


@dataclass(frozen=True)
class Best:
    """The lowest state sampled."""

    energy: float
    state: NDArray[Any]  # or a dict of arrays, if the model's state is one
    labels: Ints = field(default_factory=lambda: NO_FILE.labels)  # of its sites, in an edge file

    def __lt__(self, other: Best) -> bool:
        return self.energy < other.energy


@dataclass(frozen=True)
class Progress:
    """A glance at a run in mid-flight."""

    job: Job
    kernel: str
    ranks: int
    seconds: float  # of sampling in this launch
    steps: int
    steps_per_second: float
    error: float  # projected from the latest check
    coverage: float  # the least of any window
    learning: bool  # so that `error` means little
    limit: str  # as in `Evidence`, at the latest check
    steps_needed: float
    origin: str = ""  # what was read from an edge file


@dataclass(frozen=True, repr=False)
class Result:
    job: Job  # with all defaults written out
    model: Description
    kernel: str  # "vector" or "general"
    fingerprint: Fingerprint  # of the model's code and data
    status: str  # "running", "interrupted" or "complete"
    steps: int
    seconds: float  # wall time spent sampling, over all launches
    steps_per_second: float  # in the latest launch
    ranks: int  # of the latest launch
    learning_steps: int  # the steps after which learning ended, or 0 if it has not
    estimate: Estimate  # as it stands, whether converged or not
    observables: dict[str, Observable]
    windows: Windows
    window_levels: WindowLevels
    history: History
    best: Best
    points: Points = field(default_factory=Points)
    evidence: Evidence = field(default_factory=Evidence)
    origin: str = ""  # what was read from an edge file

    def __repr__(self) -> str:
        from parflat.reporting.wording import headline, verdict

        return "\n".join([headline(self), *verdict(self)])

    @property
    def converged(self) -> bool:
        return self.status == "complete" and self.estimate.converged

    @property
    def dos(self) -> Estimate:
        """The estimate, if it can be trusted. Raises `NotConvergedError` otherwise."""
        if not self.converged:
            reasons = "; ".join(self.estimate.problems.splitlines()) or f"it is {self.status}"
            raise NotConvergedError(
                f"the run has no result yet: {reasons}. `estimate` holds the provisional numbers"
            )
        return self.estimate

    @property
    def energy(self) -> Floats:
        return self.dos.energy

    @property
    def ln_g(self) -> Floats:
        return self.dos.ln_g

    @property
    def ln_g_error(self) -> Floats:
        return self.dos.ln_g_error
