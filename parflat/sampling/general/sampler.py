"""Any model, through the contract, on the general kernel."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parflat.activity import announce
from parflat.arrays import Flags, Floats
from parflat.errors import InputError
from parflat.estimator.balance import guess_from_neighbours
from parflat.job.schema import Bins, Energy
from parflat.models.contract import Contract
from parflat.models.packing import Packing
from parflat.sampling.binning import LEAST_BINS, make_axis
from parflat.sampling.general import hastings, recall
from parflat.sampling.general.assembly import assemble, order_of
from parflat.sampling.general.audit import CompileFailure, audit
from parflat.sampling.general.fingerprint import fingerprint, of_added, of_borrowed
from parflat.sampling.general.kernels import Pull
from parflat.sampling.general.pilot import Pilot
from parflat.sampling.general.walker import GeneralWalker, Shared
from parflat.sampling.grid import Axis, Grid
from parflat.sampling.growth import adopted, coarsened
from parflat.sampling.jit.compiler import uncached_is_fine
from parflat.sampling.sampler import Model, Request, Sampler
from parflat.sampling.streams import Purpose, generator
from parflat.sampling.tallies import frozen
from parflat.sampling.walker import Landmark

THERMAL_WIDTH = 1.0  # of a bin, over its temperature, where steps follow that too
FEW_FREEDOMS = 8  # no bin is wider than its height above the first, over this
THERMAL_REACH = 10  # such bins. Longer jumps are too rare to be worth counting.


class GeneralSampler(Sampler):
    NAME, REVISION = "general", 2
    LANES, SITE_ORDERS, BATCH = 8, ("random",), 10
    CAN_TEMPER = COUNTS_LEAD = False  # one proposal for each sample says too little

    @classmethod
    def accepts(cls, model: Model, request: Request) -> bool:
        return True

    def __init__(self, model: Model, request: Request) -> None:
        contract, order, self._request = model.as_contract(), order_of(request), request
        if order is not None and order not in contract.names:
            names = ", ".join(contract.names) or "none"
            raise InputError(f'order.name = "{order}": the model\'s observables are: {names}')
        packing = Packing(contract)
        state = packing.initial(generator(0, Purpose.AUDIT))
        self.lanes = self.tick_moves = request.lanes or self.LANES
        self.sites, self.state_bytes = contract.sites or packing.entries, state.nbytes
        self.has_sites = contract.sites is not None or contract.fingerprint is not None
        self.volume = contract.volume
        self.least_batch = self.proposals = 1
        self.observables, self.moves = contract.names, tuple(contract.moves)
        self.ln_total, self.ln_ground = None if request.beta else contract.ln_total, None
        self.counts_states = packing.is_whole and not (
            contract.is_tuned or contract.ln_psi or request.beta
        )
        self.is_ferromagnet, self.origin = contract.is_ferromagnet, contract.origin
        self._is_users = contract.fingerprint is None
        own = fingerprint(contract, state) if self._is_users else contract.fingerprint or {}
        self.fingerprint = own | of_added(contract.added) | of_borrowed(contract.borrowed)
        self._bind(contract, packing, state)

    def _bind(self, contract: Contract, packing: Packing, state: NDArray[Any]) -> None:
        size = state.size if packing.record is None and contract.compiled else self.sites
        kernels = assemble(contract, packing, state, self._request)
        self.shared = Shared(
            contract, kernels, state, self.lanes, packing, size, self._request.beta
        )
        if contract.compiled:  # a move may take a microsecond
            self.sweep_ticks, self.move_cost = max(size, 64), 1000
            self.shortest_round = 16 * self.sweep_ticks
        else:  # or a millisecond
            self.sweep_ticks, self.move_cost, self.shortest_round = max(size // 4, 4), 10**6, 32
            self._note("in plain Python")

    def _note(self, text: str) -> None:
        self.origin = self.origin._replace(summary=text)

    def walker(self, grid: Grid, window: range, random: np.random.Generator) -> GeneralWalker:
        return GeneralWalker(self.shared, grid, window, random)

    def _audit(self, thorough: bool) -> None:
        shared, order = self.shared, order_of(self._request) or ""
        audit(shared.contract, shared.packing, order, shared.kernels.audit, thorough)

    def _interpret(self, failure: CompileFailure, thorough: bool) -> None:
        """Go on in plain Python. What is wrong there too is a fault, and is reported as such."""
        contract, _, state, _, packing, *_ = self.shared
        self._bind(replace(contract, compiled=False), packing, state)
        try:
            self._audit(thorough)
        except InputError as error:
            raise (
                error if str(error).startswith(f"{contract.source}, line") else failure
            ) from None
        if "does not compile" in str(failure):
            self._note(f"in plain Python, because of {failure}")

    def prepare(self, thorough: bool = False) -> None:
        contract = self.shared.contract
        with uncached_is_fine():
            if thorough or self._is_users or contract.added or contract.borrowed:
                announce("compiling and checking the model")
                try:
                    self._audit(thorough)
                except CompileFailure as failure:
                    if not self._is_users:
                        raise
                    self._interpret(failure, thorough)
            announce("compiling the walk")
            grid = Grid.with_all_jumps(Axis.open_ended("", np.zeros(1), reach=1))
            shared, walker = self.shared, self.walker(grid, range(1), np.random.default_rng(0))
            walker.lanes.states[:] = shared.state
            walker.advance(np.zeros(1), frozen(0, 1))
            announce("compiling the pilot")
            words, steps = walker.lanes.streams[0], np.zeros(len(self.moves))
            shared.temper(shared.state.copy(), words, steps, Pull(True, 0.0), 0, 1, 0)
            shared.kernels.evaluate(shared.state)

    def test_moves(self, grid: Grid, landmarks: list[Landmark]) -> tuple[list[str], list[str]]:
        announce("testing the Hastings ratios")
        shared, axis = self.shared, grid.outer
        middle = (axis.reported.start + axis.reported.stop) // 2
        nearest = sorted(landmarks, key=lambda landmark: abs(landmark.value - axis.centres[middle]))
        states = [landmark.state.copy() for landmark in nearest[:8]]
        steps = np.exp(shared.ln_steps(axis)[middle])
        with uncached_is_fine():
            return hastings.test_ratios(
                shared.contract, shared.packing, shared.kernels.flows, states, steps
            )

    def _axis(
        self, name: str, spec: Bins, random: np.random.Generator
    ) -> tuple[Axis, list[Landmark]]:
        pilot, beta = Pilot(self.shared, name, random), self._request.beta
        hottest, joint = self.shared.contract.highest_temperature, len(self._request.axes) > 1
        coldest = spec.lowest_temperature if isinstance(spec, Energy) else None
        if name == "energy" and hottest and spec.max is None:
            top = pilot.ceiling(max(hottest, 2 * (coldest or 0)))
            spec = spec.model_copy(update={"max": top, "margin": 0.0})
        scan = pilot.scan(spec, runs_away=name == "energy" and bool(hottest) and not beta)
        axis = make_axis(scan, spec, name, lambda t: pilot.warm(1 / t - beta), joint)
        if is_thermal := name == "energy" and pilot.is_tuned:
            pilot.heat(2 / axis.widths.min(), scan.pulls)
        slopes, steps = pilot.table()
        axis = replace(axis, steps=steps) if pilot.is_tuned else axis
        if is_thermal and not (spec.is_binned or axis.is_exact):
            betas = np.interp(axis.centres, slopes[0], slopes[1]) / THERMAL_WIDTH
            # With few degrees of freedom, a bin also matters far below its own temperature.
            height = axis.centres - axis.centres[0] + axis.widths[0]
            widest = np.minimum(height[-1] / LEAST_BINS, height / FEW_FREEDOMS)
            axis = coarsened(axis, 1 / np.maximum(betas, 1 / widest))
            axis = replace(axis, reach=min(axis.reach, THERMAL_REACH))
        if is_thermal or (pilot.is_tuned and axis.is_exact):  # the latter as for a fluid's N
            axis = replace(axis, slopes=slopes)
        # An estimate that has lost a known valley would take its bins for needless.
        return replace(axis, is_trimmed=self.shared.knows_lowest), pilot.landmarks

    def warm(self, state: NDArray[Any], temperature: float, random: np.random.Generator) -> Floats:
        pilot = Pilot(self.shared, "energy", random)
        pilot.landmarks.append(Landmark(0.0, state))
        return pilot.warm(1 / temperature - self._request.beta)

    def present(self, state: NDArray[Any]) -> NDArray[Any]:
        return self.shared.packing.presented(state)

    @cached_property
    def ordered_energies(self) -> tuple[float, float] | None:  # type: ignore[override]
        contract, kernels, *_ = self.shared
        if not contract.is_regular:
            return None
        states = map(self.shared.packing.packed, contract.ordered_states)
        energies = [kernels.evaluate(state)[0] for state in states]
        return min(energies), max(energies)

    def explore(
        self, random: np.random.Generator, axes: tuple[Axis, ...] = ()
    ) -> tuple[Grid, list[Landmark]]:
        def pilots() -> list[tuple[Axis, list[Landmark]]]:
            announce("finding the range")
            return [self._axis(name, spec, random) for name, spec in self._request.axes.items()]

        found = recall.remembered(pilots, self.shared, self._request, self.fingerprint, random)
        own = [axis for axis, _ in found]
        return Grid.with_all_jumps(*(map(adopted, axes, own, strict=True) if axes else own)), found[
            0
        ][1]

    def guess_weights(
        self,
        grid: Grid,
        window: range,
        counts: Floats,
        ln_g: Floats,
        settled: Flags,
        frequencies: Floats,
    ) -> Floats:
        return guess_from_neighbours(counts, grid.jumps, ln_g, settled)  # there is no smooth slope

    def recognises(self, grid: Grid, window: range, stored: Mapping[str, NDArray[Any]]) -> bool:
        contract, kernels, example, *_ = self.shared
        if contract.fingerprint is not None:
            return True
        best = stored["best_state"]
        if (best.size, best.dtype) != (example.size, example.dtype):
            return False
        states = np.concatenate([stored["states"].ravel(), best.ravel()]).reshape(
            -1, *example.shape
        )
        energies, _, orders = np.array([kernels.evaluate(state) for state in states]).T
        for axis, bins in zip(grid.axes, grid.bins(window.start + stored["levels"]), strict=True):
            values = (energies if axis.name == "energy" else orders)[:-1]
            slack = 1e-5 * np.diff(axis.centres).min()
            inside = (axis.edges[bins] - slack < values) & (values <= axis.edges[bins + 1] + slack)
            if not inside.all():
                return False
        return bool(abs(energies[-1] - stored["best"][0]) <= 1e-5 * np.abs(energies).max())
