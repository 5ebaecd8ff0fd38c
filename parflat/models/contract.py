"""The model contract: what a user's file, and each general built-in model, provides.

docs/writing-a-model.md explains each name.
"""

import inspect
import math
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from parflat.arrays import Floats
from parflat.errors import InputError
from parflat.models.description import NO_FILE, Fingerprint, Origin

State = Any  # an array, or a record of several
Quantity = Callable[[State], float]
Change = Callable[[State, Any], float]

RESERVED = ("energy", "energy_2")  # observables that every general model gets


class Rng(Protocol):
    """The part of `numpy.random.Generator` that compiled code gets. Each call gives one number."""

    def random(self) -> float: ...
    def integers(self, low: int, high: int | None = None) -> int: ...
    def uniform(self, low: float = 0.0, high: float = 1.0) -> float: ...
    def normal(self, loc: float = 0.0, scale: float = 1.0) -> float: ...


class Gauge(NamedTuple):
    """Observables that are measured together, such as the entries of an array."""

    names: tuple[str, ...]
    fill: Callable[[State, Floats], None]  # writes them into the start of an array


def plain(function: Any) -> Any:
    """Without any decorator of numba's."""
    return getattr(function, "py_func", function)


@dataclass(frozen=True)
class Move:
    """One kind of move. The way back from each move must be a move of the same kind.

    If `propose` needs a third argument, that is a step size, and the run tunes it.
    """

    propose: Callable[..., tuple[Any, ...]]  # gives the move, ΔE and, if not 0, ln Hastings ratio
    apply: Callable[[State, Any], None] | None = None
    undo: Callable[[State, Any], None] | None = None  # with this, `propose` makes the move itself
    weight: float = 1.0
    step: float = 1.0  # from which tuning sets out
    largest_step: float = math.inf
    acceptance: float = 0.4  # at which tuning aims

    @property
    def is_tuned(self) -> bool:
        arguments = list(inspect.signature(plain(self.propose)).parameters.values())[2:3]
        return any(a.default is a.empty and a.kind is a.POSITIONAL_OR_KEYWORD for a in arguments)


@dataclass(frozen=True)
class Contract:
    initial_state: Callable[[np.random.Generator], State]
    energy: Quantity
    moves: Mapping[str, Move]
    observables: Mapping[str, Quantity] = field(default_factory=dict)
    ln_psi: Quantity | None = None
    changes: Mapping[str, Change] = field(default_factory=dict)  # of observables, or of ln_psi
    ln_total: float | None = None  # ln Σ ψ over all states
    ordered_states: Sequence[State] = ()  # candidates for the ends of the spectrum
    present: Callable[[State], State] = np.copy  # a state as it is stored in /best
    sites: int | None = None  # by default, the entries of a state
    scratch: Mapping[str, Any] = field(default_factory=dict)  # more fields for a record
    search: Callable[[State, Rng], None] | None = None  # makes a state as low as it can
    highest_temperature: float | None = None  # ends a range in energy that has no end of its own
    volume: float = 0.0  # of a fluid's box
    compiled: bool = True  # otherwise it runs as plain Python
    is_regular: bool = False  # it has equal bonds on a lattice, and `ordered_states`
    is_ferromagnet: bool = True  # a magnetisation or an order, if it has one, sets in on cooling
    values: Sequence[float] | None = None  # that each entry can take, for enumeration
    # Of any data that a built-in model read from a file. None means that the code is a user's.
    fingerprint: Fingerprint | None = None
    origin: Origin = NO_FILE
    gauges: Sequence[Gauge] = ()  # measured after `observables`
    added: Mapping[str, Any] = field(default_factory=dict)  # a user's functions among the gauges
    borrowed: Mapping[str, Any] = field(default_factory=dict)  # and any others in a built-in model

    @property
    def names(self) -> tuple[str, ...]:
        """Of all observables."""
        return *self.observables, *(name for gauge in self.gauges for name in gauge.names)

    @property
    def is_tuned(self) -> bool:
        return any(move.is_tuned for move in self.moves.values())

    @property
    def source(self) -> str:
        """The file that holds its energy."""
        return plain(self.energy).__code__.co_filename

    def observable(self, name: str) -> Quantity | None:
        for names, fill in self.gauges:
            if name in names:
                return _entry(fill, names.index(name), len(names))
        return self.observables.get(name)

    def as_contract(self) -> Contract:
        return self


def _entry(fill: Callable[[State, Floats], None], index: int, size: int) -> Quantity:
    def entry(state: State) -> float:
        values = np.empty(size)
        fill(state, values)
        return values[index]

    return entry


def place(function: Any) -> str:
    """Where a function is defined, for a message."""
    code = plain(function).__code__
    return f"{code.co_filename}, line {code.co_firstlineno}"


@contextmanager
def blamed(source: str) -> Iterator[None]:
    """Report an exception in the user's Python code by the last line of `source` that it passed."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == source
        ]
        text = str(error)
        if isinstance(error, SyntaxError) and error.filename == source:
            lines, text = [error.lineno], error.msg
        where = f"{source}, line {lines[-1]}" if lines else source
        raise InputError(f"{where}: {type(error).__name__}: {text.partition(chr(10))[0]}") from None
