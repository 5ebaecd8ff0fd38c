"""XY and Heisenberg spins, beside release 0.1.0 and a tuned scalar loop."""

import json
import math
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from magnets import heisenberg, xy
from tempered_spins import parallel_tempering
from truth import sampler_for

import parflat
from parflat.sampling.tallies import frozen

# For any release. The first run compiles, or loads what has been compiled.
MEASURE = """
import json, sys, time, parflat
job = json.loads(sys.argv[1])
parflat.run(job | {"stop": {"steps": 1}})
start = time.process_time()
run = parflat.run(job)
seconds = time.process_time() - start
replicas = run.dos.replicas - run.dos.replicas.mean(axis=1, keepdims=True)
variance = 31 * replicas.var(axis=0).mean()
steps = run.steps
print(json.dumps([variance * seconds, seconds, seconds / steps, run.learning_steps / steps]))
"""
# With the error that 0.1.0 is asked for; the default would take it hours.
WORK = {
    "Heisenberg 5³": (heisenberg(5, 5, 5), 0.02),
    "Heisenberg 8³": (heisenberg(8, 8, 8), 0.07),
    "Heisenberg 12³": (heisenberg(12, 12, 12), 0.2),
    "Heisenberg fcc, 256 sites": (heisenberg(4, 4, 4, lattice="fcc"), 0.04),
    "Heisenberg triangular 12×12, J = −1": (heisenberg(12, 12, lattice="triangular", J=-1), 0.03),
    "XY 16×16": (xy(16, 16), 0.05),
    "XY 32×32": (xy(32, 32), 0.2),
}


def _measured(python, job):
    command = [python, "-c", MEASURE, json.dumps(job)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def against_release(options):
    """Seeds run for as long as the release does, so that both meet the same machine."""
    for name, (model, error) in WORK.items():
        with ThreadPoolExecutor(1) as pool:
            job, runs = {"seed": 0, "model": model}, []
            release = pool.submit(_measured, options.release, job | {"stop": {"error": error}})
            while not (runs and release.done()):
                runs.append(_measured(sys.executable, job | {"seed": len(runs)}))
        old_cost, _, old_move, learning = release.result()
        old_cost *= 1 - learning  # at the default error, its learning would hardly count
        cost, seconds, move, _ = np.mean(runs, axis=0)
        cells = f"{1e9 * old_move:.0f} | {old_cost:.2g} | {1e9 * move:.1f} | {cost:.2g}"
        print(
            f"| {name} | {cells} | {old_cost / cost:.0f} | {seconds:.2g} s | {len(runs)}",
            flush=True,
        )


def _ticking(model):
    """A function that times one move of the whole walk."""
    sampler, random = sampler_for(model), np.random.default_rng(0)
    grid, landmarks = sampler.explore(random)
    walker = sampler.walker(grid, window := range(len(grid.outer.centres)), random)
    walker.enter(landmarks)
    ones = np.ones(len(window))
    weights = sampler.guess_weights(grid, window, walker.counts(), ones, ones < 0, ones)

    def per_move():
        start = time.process_time()
        walker.advance(weights, frozen(96, len(window)))
        return 1e9 * (time.process_time() - start) / (96 * sampler.tick_moves)

    return per_move


def terms(options):
    tensor = [[1, 0.1, 0.2], [0.3, 0.9, 0.05], [0.15, 0.25, 0.8]]
    offsets = np.eye(3, dtype=int).tolist()
    extras = {
        "Plain exchange": {},
        "XXZ in a field": {"exchange_anisotropy": [1, 1, 0.5], "h": [0, 0, 0.3]},
        "DM": {"dm": 0.3},
        "Single-ion": {"anisotropy": 0.2},
        "DM and single-ion": {"dm": 0.3, "anisotropy": 0.2},
        "Full tensors and single-ion": {
            "bonds": [{"offset": offset, "J": tensor} for offset in offsets],
            "anisotropy": {"K": 0.2, "axis": [1, 2, 3]},
        },
        "Stiff single-ion": {"anisotropy": 3},
    }
    timers = [_ticking(heisenberg(8, 8, 8, **keys)) for keys in extras.values()]
    times = np.array([[timer() for timer in timers] for _ in range(21)])
    for name, column in zip(extras, times.T, strict=True):
        print(f"| {name} | {np.median(column):.1f} | {np.median(column / times[:, 0]):.1f} |")


def _timed(sample, seed):
    start = time.process_time()
    return np.array(sample(seed)), time.process_time() - start


def against_tempering(options):
    """The variance of U and of C between seeds, over all temperatures, times the CPU time."""
    for side, error in ((6, 0.01), (8, 0.02)):
        model, sites = heisenberg(side, side, side), side**3
        temperatures = np.geomspace(0.8, 3, round(0.8 * math.log(3 / 0.8) * math.sqrt(sites)))
        job = {"model": model, "energy": {"lowest_temperature": 0.8}, "stop": {"error": error}}
        graph = parflat.read_job(job).model.graph()
        order = np.argsort(graph.staggered, kind="stable").astype(np.uint32)

        def lanes(seed, job=job, temperatures=temperatures):
            table = parflat.analyze(parflat.run(job | {"seed": seed}), temperatures)
            return table["energy"], table["heat_capacity"]

        def loop(reflections, near=graph.neighbours, given=(order, temperatures, 4000)):
            sample = parallel_tempering(near, reflections)
            return partial(sample, *given)

        samplers = {"parflat": lanes} | {f"{n} reflections": loop(n) for n in (1, 3)}
        seeds = range(1 + (options.seeds or 12))  # the first compiles
        found = [[_timed(sample, seed) for sample in samplers.values()] for seed in seeds][1:]
        values = np.array([[run[0] for run in row] for row in found])
        seconds = np.mean([[run[1] for run in row] for row in found], axis=0)
        costs = values.var(axis=0, ddof=1).mean(axis=2) * seconds[:, None]
        errors = np.sqrt((values.var(axis=0, ddof=1)[0] + values.var(axis=0, ddof=1)) / len(found))
        off = np.sqrt(
            np.mean(((values.mean(axis=0) - values[:, 0].mean(axis=0)) / errors) ** 2, (1, 2))
        )
        for name, cost, spent, sigmas in zip(samplers, costs, seconds, off, strict=True):
            ratios = " | ".join(f"{ratio:.1f}" for ratio in cost / costs[0])
            print(
                f"| {side}³ | {name} | {spent:.2g} s | {ratios} | off by {sigmas:.1f}σ", flush=True
            )
