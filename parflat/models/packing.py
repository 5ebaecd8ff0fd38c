"""A state of several arrays as one, which is all that lanes, exchange and checkpoints know."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parflat.errors import InputError
from parflat.models.contract import Contract, State, blamed, place, plain


def _fields(parts: Mapping[str, Any], where: str) -> list[tuple[str, Any, tuple[int, ...]]]:
    for name, part in parts.items():
        if not str(name).isidentifier() or hasattr(np.record, name):
            raise InputError(f"{where}: rename {name!r} in the state; numpy takes no such field")
        if np.asarray(part).dtype.kind not in "biufc" or not np.size(part):
            raise InputError(f"{where}: {name} in the state must be a number or an array of them")
    return [(name, np.asarray(part).dtype, np.shape(part)) for name, part in parts.items()]


class Packing:
    """If `initial_state` gives a dict, the model's functions get a record with those fields."""

    def __init__(self, contract: Contract) -> None:
        self._contract, self._where = contract, place(contract.initial_state)
        self.record: np.dtype[Any] | None = None
        example = self._given(np.random.default_rng(0))
        if not isinstance(example, Mapping):
            example = np.asarray(example)
            if not example.ndim or not example.size or example.dtype.kind not in "biufc":
                raise InputError(
                    f"{self._where}: initial_state must return an array, or a dict of arrays"
                )
            self.dtype, self.shape, self.own = example.dtype, example.shape, example.size
            self.entries, self.is_whole = example.size, example.dtype.kind in "biu"
            return
        if twice := example.keys() & contract.scratch.keys():
            raise InputError(f"{self._where}: {min(twice)} is in both the state and scratch")
        fields = _fields({**example, **contract.scratch}, self._where)
        self._names, self.record = list(example), np.dtype(fields, align=True)
        kinds = {kind for _, kind, _ in fields[: len(example)]}
        self.is_whole = all(kind.kind in "biu" for kind in kinds)
        self.dtype = kinds.pop() if len(kinds) == 1 else np.dtype(np.uint8)
        self.shape = (-(-self.record.itemsize // 16) * 16 // self.dtype.itemsize,)
        last, start, *_ = (self.record.fields or {})[self._names[-1]]
        self.own = (start + last.itemsize) // self.dtype.itemsize  # the scratch comes after these
        self.entries = max(np.size(part) for part in example.values())

    def _given(self, random: np.random.Generator) -> Any:
        with blamed(plain(self._contract.initial_state).__code__.co_filename):
            return self._contract.initial_state(random)

    def initial(self, random: np.random.Generator) -> NDArray[Any]:
        return self.packed(self._given(random))

    def packed(self, given: Any) -> NDArray[Any]:
        try:
            if self.record is None:
                return np.array(given, self.dtype, order="C").reshape(self.shape)
            state = np.zeros(self.shape, self.dtype)
            for name, part in (
                {n: given[n] for n in self._names} | {**self._contract.scratch}
            ).items():
                self.view(state)[name] = part
        except ValueError, TypeError, LookupError:
            raise InputError(f"{self._where}: all states must have one type and shape") from None
        return state

    def view(self, state: NDArray[Any]) -> State:
        """As the model's functions take it."""
        if self.record is None:
            return state
        return np.frombuffer(state.data, np.dtype((np.record, self.record)), 1)[0]

    def presented(self, state: NDArray[Any]) -> Any:
        shown = self._contract.present(self.view(state))
        if isinstance(shown, np.void):
            return {name: np.array(shown[name]) for name in self._names}
        return shown
