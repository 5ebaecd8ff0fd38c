"""The work that is timed: each model as a parflat job, and as a textbook loop on the same bins."""

import runpy
from pathlib import Path
from typing import NamedTuple

import baseline
import numpy as np

import parflat

JOBS = Path(__file__).parents[2] / "jobs"
PAIRS = parflat.read_job(JOBS / "alloy.toml").model.interactions


class Case(NamedTuple):
    model: dict
    error: float  # that parflat is asked for
    steps: float  # of the baseline: well into the 1/t regime, where cost no longer depends on them
    seeds: int
    energy: dict = {}  # noqa: RUF012

    def job(self, seed):
        stop = {"error": self.error}
        return {"seed": seed, "model": self.model, "energy": self.energy, "stop": stop}

    @property
    def side(self):
        """Of a square Ising torus, whose exact ln g is known; otherwise 0."""
        shape = self.model.get("shape", ())
        return shape[0] * (self.model.get("name") == "ising" and len(shape) == 2) if shape else 0


def square(side, seeds):
    return Case(
        {"name": "ising", "shape": [side, side]},
        0.01 * max(side / 40, 1),
        1e9 * (side / 32) ** 2.5,
        seeds,
    )


def glass_file(side=16):
    """A ±J torus, written into the current folder."""
    random, grid = np.random.default_rng(side), np.arange(side * side).reshape(side, side)
    ends = [
        pair for axis in (0, 1) for pair in zip(grid.flat, np.roll(grid, 1, axis).flat, strict=True)
    ]
    Path("glass.edges").write_text("".join(f"{i} {j} {random.choice([-1, 1])}\n" for i, j in ends))


ALLOY = {"name": "alloy", "lattice": "bcc", "shape": [4, 4, 3], "composition": [1, 1, 1]}
GAS = {"file": str(JOBS / "lattice_gas.py"), "parameters": {"side": 10, "particles": 50}}
CASES = {
    "ising-16": square(16, 24),
    "ising-22": square(22, 20),
    "ising-32": square(32, 20),
    "ising-46": square(46, 10),
    "ising-64": square(64, 6),
    "ising-12x12x12": Case({"name": "ising", "shape": [12, 12, 12]}, 0.01, 2e9, 8),
    "potts-32": Case({"name": "potts", "q": 10, "shape": [32, 32]}, 0.04, 6e9, 6),
    "glass-16": Case({"name": "ising", "couplings": "glass.edges"}, 0.01, 3e8, 16),
    "alloy": Case(
        ALLOY | {"interactions": PAIRS}, 0.03, 1e8, 48, {"width": 0.04, "lowest_temperature": 0.04}
    ),
    "lattice-gas": Case(GAS, 0.02, 1e8, 48),
}


def textbook_for(case, result):
    """A function of the seed, which gives ln g at the levels of `result`."""
    spec, dos = result.job.model, result.estimate
    model = spec.build()
    width = np.diff(dos.bin_low[1:]).min()
    bottom = dos.bin_high[0] - width
    state, spare = result.best.state, 0
    if spec.name == "alloy":
        shells = [spec.geometry().graph(shell).neighbours for shell in ([1], [0, 1])]
        pair = np.repeat(PAIRS, [shell.shape[1] for shell in shells], axis=0)
        walk, state = baseline.alloy(np.hstack(shells), pair, width), state.ravel()
    elif spec.name == "custom":
        near = runpy.run_path(spec.file)["model"](**spec.parameters)["near"]
        walk, spare = baseline.lattice_gas(near.astype(np.uint32)), 50
    else:
        graph, spare = model.graph, 50
        signs = (graph.neighbour_weights < 0).astype(np.uint8) if spec.couplings else None
        walk = (
            baseline.potts(graph.neighbours, spec.q)
            if spec.name == "potts"
            else baseline.ising(graph.neighbours, signs)
        )
        state = (state if spec.name == "potts" else state < 0).astype(np.uint8).ravel()
    # The lowest state is a start that needs no burn-in. Exact levels get room for unknown ones.
    levels, place = spare + dos.level - dos.level[0], spare + (result.best.energy - bottom) / width
    occupied = np.isin(np.arange(levels[-1] + 1 + spare), levels)

    def sample(seed, steps=case.steps):
        seed = np.random.default_rng(seed).integers(2**64, dtype=np.uint64)
        ln_g, is_settled = walk(
            state.copy(), int(place) if spare else place, occupied, int(steps), seed
        )
        assert is_settled or steps == 0, "the baseline needs more steps"
        return ln_g[levels]

    sample(0, 0)  # compile
    return sample
