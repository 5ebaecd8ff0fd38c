"""A model that stays plain Python, under the same compiled kernels.

Their slots hold stubs, which leave their arguments in a mailbox and call back. So one compiled copy
of the kernels serves all such models.
"""

import ctypes
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Floats
from parflat.sampling.jit.data import FEW
from parflat.sampling.jit.memory import call, doubles
from parflat.sampling.streams import uniform

TASKS = (
    "ENERGY",
    "PSI",
    "ORDER",
    "APPLY",
    "UNDO",
    "PSI_AFTER",
    "ORDER_AFTER",
    "MEASURE",
    "PROPOSE",
    "SEARCH",
)
REMEMBERED = 64  # moves, which is more than are ever waiting to be applied


def _stubs(addresses: NDArray[np.intp]) -> dict[str, Any]:
    """`addresses` are those of the callback and the mailbox. A move is known by its number."""

    def ask(task: int, state: Any, other: Any, number: float, value: float) -> float:
        mail = doubles(addresses[1])
        mail[0], mail[1], mail[2] = task, state.ctypes.data, other.ctypes.data
        mail[3], mail[4] = number, value
        call(addresses[0], 0)
        return mail[0]

    def of_state(task: int) -> Any:
        return lambda state: ask(task, state, state, 0.0, 0.0)

    def of_move(task: int) -> Any:
        return lambda state, move: ask(task, state, state, move, 0.0)

    def after(task: int) -> Any:
        return lambda state, move, value, spare: ask(task, state, spare, move, value)

    def measure(state: Any, values: Floats) -> None:
        ask(7, state, values, float(len(values)), 0.0)

    def propose(state: Any, rng: Any, kind: int, step: float, spare: Any, energy: float) -> Any:
        mail = doubles(addresses[1])
        mail[5], mail[6] = step, uniform(rng.words)
        change = ask(8, state, spare, float(kind), energy)
        return mail[1], change, mail[2]

    def search(state: Any, rng: Any) -> None:
        doubles(addresses[1])[6] = uniform(rng.words)
        ask(9, state, state, 0.0, 0.0)

    made = (
        *map(of_state, (0, 1, 2)),
        *map(of_move, (3, 4)),
        *map(after, (5, 6)),
        measure,
        propose,
        search,
    )
    return dict(zip(TASKS, made, strict=True))


def _at(address: float, like: NDArray[Any]) -> NDArray[Any]:
    memory = (ctypes.c_char * like.nbytes).from_address(int(address))
    return np.frombuffer(memory, like.dtype).reshape(like.shape)


def _generator(seed: float) -> np.random.Generator:
    return np.random.default_rng(int(seed * 2**53))


class Interpreter:
    def __init__(self, functions: Mapping[str, Callable[..., Any]], example: NDArray[Any]) -> None:
        self._functions, self._example, self._mail = functions, example, np.zeros(7)
        self._moves: list[Any] = [None] * REMEMBERED
        self._latest = 0
        self._failure: BaseException | None = None
        self._callback = ctypes.CFUNCTYPE(None, ctypes.c_ssize_t)(self._answer)
        addresses = np.zeros(FEW + 1, np.intp)  # long enough to be run-time data
        addresses[0] = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        addresses[1] = self._mail.ctypes.data
        self.stubs = _stubs(addresses)

    def _results(self) -> list[float]:
        index, address, other, number, value, step, seed = self._mail.tolist()
        task, state = TASKS[int(index)], _at(address, self._example)
        function = self._functions[task]
        if task == "PROPOSE":
            rng, spare = _generator(seed), _at(other, self._example)
            self._latest = (self._latest + 1) % REMEMBERED
            outcome = function(state, rng, np.uint64(number), step, spare, value)
            self._moves[self._latest], change, ln_ratio = outcome
            return [float(change), self._latest, float(ln_ratio)]
        if task == "SEARCH":
            function(state, _generator(seed))
        elif task == "MEASURE":
            function(state, _at(other, np.zeros(int(number))))
        elif task in ("APPLY", "UNDO"):
            function(state, self._moves[int(number)])
        elif task.endswith("AFTER"):
            spare = _at(other, self._example)
            return [float(function(state, self._moves[int(number)], value, spare))]
        else:
            return [float(function(state))]
        return []

    def _answer(self, _: int) -> None:
        """No exception can pass through compiled code. After one, every answer is NaN."""
        try:
            results = [math.nan] if self._failure else self._results()
        except BaseException as failure:
            self._failure, results = failure, [math.nan]
        self._mail[: len(results)] = results

    def watched(self, kernel: Callable[..., Any]) -> Any:
        """The kernel, which then raises what the model raised."""

        def run(*arguments: Any) -> Any:
            outcome = kernel(*arguments)
            failure, self._failure = self._failure, None
            if failure is not None:
                raise failure
            return outcome

        return run
