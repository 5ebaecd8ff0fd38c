"""Proteins, the fluid and clusters, against known values and what a user would run instead."""

import json
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import processes
import tempered_cluster
from chains import PROTEINS, polymer
from landscapes import MODELS
from test_particles import TEMPERED, gas, particles
from truth import sampler_for

import parflat
from parflat.estimator.averages import jackknife_error, rms
from parflat.formatting import with_error
from parflat.models.particles.bodies import Body
from parflat.sampling.general.kernels import Pull

QUANTITIES = ("vapour_density", "liquid_density", "pressure")
NIST = {1.1: (0.055061, 0.64075, 0.046010), 1.2: (0.10030, 0.56329, 0.077210)}
# For any release. It is charged for sampling alone.
MEASURE = """
import json, sys, parflat
run = parflat.run(json.loads(sys.argv[1]))
replicas = run.estimate.replicas - run.estimate.replicas.mean(axis=1, keepdims=True)
print(json.dumps([31 * replicas.var(axis=0).mean() * run.seconds, run.seconds / run.steps]))
"""


def on_two_ranks(model, seed, **settings):
    """The run, and the seconds that the command took."""
    Path("job.h5").unlink(missing_ok=True)
    job, start = processes.write_job({"seed": seed, "model": model, **settings}), time.monotonic()
    subprocess.run([*processes.launcher(2), *processes.PARFLAT, "run", job], capture_output=True)
    return parflat.load("job.h5"), time.monotonic() - start


def proteins(options):
    seeds = range(1, 1 + (options.seeds or 2))
    for name, (dimensions, sequence, lowest) in PROTEINS.items():
        stop = {"stop.error": 0.1, "stop.walltime": 120}
        model = polymer(sequence, dimensions)
        runs, seconds = zip(*(on_two_ranks(model, seed, **stop) for seed in seeds), strict=True)
        one, other = runs[0].estimate, runs[-1].estimate
        apart = np.nan
        if len(one.ln_g) == len(other.ln_g):
            errors = [jackknife_error(estimate.replicas) for estimate in (one, other)]
            apart = np.abs((one.ln_g - other.ln_g) / np.hypot(*errors)).max()
        cells = [
            (r.best.energy, r.converged, r.evidence.descents, round(r.estimate.error, 3))
            for r in runs
        ]
        print(f"{name} | {lowest} | {cells} | {np.round(seconds)} s | {apart:.1f}σ", flush=True)


def fluid(options):
    for temperature, known in NIST.items():
        for seed in (1, 2):
            model = gas(0, box=8, cutoff=3, temperature=temperature)["model"]
            walk = {"order.name": "particles", "order.max": 390, "stop.walltime": 60}
            run = on_two_ranks(model, seed, **walk)[0]
            found = parflat.transitions(run, provisional=True).estimates
            cells = (
                f"{found[name].value / value - 1:+.2%} ± {found[name].error / value:.2%}"
                for name, value in zip(QUANTITIES, known, strict=True)
            )
            print(
                temperature,
                *cells,
                f"{run.estimate.error:.2g}",
                run.evidence.limit,
                sep=" | ",
                flush=True,
            )


def fluid_against_release(options):
    """Both run at the same time, so that they meet the same machine."""
    own = {"file": str(MODELS / "gclj.py"), "temperature": 1.2}
    own["parameters"] = {"n_max": 390, "beta_mu": -2.902929}
    jobs = {
        options.release: {"model": own, "order": {"name": "N"}, "stop": {"steps": 1e8}},
        sys.executable: gas(390, box=8, cutoff=3, temperature=1.2) | {"stop": {"steps": 5e8}},
    }

    def measured(python):
        command = [python, "-c", MEASURE, json.dumps(jobs[python] | {"seed": 1})]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    with ThreadPoolExecutor(2) as pool:
        for python, (cost, move) in zip(jobs, pool.map(measured, jobs), strict=True):
            print(f"{python} | cost {cost:.3g} | {1e9 * move:.0f} ns", flush=True)


def boxes(options):
    """The time of a move in a crystal at density 0.8, with cells from 1,500 particles on."""
    for count in (500, 4000, 32000):
        model = particles(particles=count, box=(count / 0.8) ** (1 / 3), cutoff=2.5)
        shared = sampler_for(model).shared
        given = (
            shared.state.copy(),
            np.arange(1, 5, dtype=np.uint64),
            np.log([0.1]),
            Pull(True, 1.0),
        )
        shared.temper(*given, 10**5, 1, 0)
        start = time.process_time()
        shared.temper(*given, 10**6, 1, 0)
        print(f"{count} | {1e3 * (time.process_time() - start):.0f} ns", flush=True)


def _thirteen(seed):
    """U at each temperature and the seconds: of parflat, without glides, and of tempering."""
    rows = []
    for moves in (None, {"shift": 1}):
        model = particles(particles=13, radius=2.5, moves=moves)
        run = parflat.run({"seed": seed, "model": model, "stop": {"steps": 2.5e7}})
        table = parflat.analyze(run, list(TEMPERED), provisional=True)
        rows.append([*13 * table["energy"], run.seconds])
    energy, seconds = tempered_cluster.temper(Body(13, None, 2.5).start(), 2.5, 200_000, seed)
    return [*rows, [*energy[np.isin(tempered_cluster.LADDER, list(TEMPERED))], seconds]]


def cluster(options):
    """The known values are too rough to measure errors by, so these are the seeds' scatter."""
    with ProcessPoolExecutor(options.workers) as pool:
        rows = np.array(list(pool.map(_thirteen, range(20)))).swapaxes(0, 1)
    for name, found in zip(("parflat", "without glides", "tempering"), rows, strict=True):
        energy, seconds = found[:, :-1], found[:, -1].mean()
        variance = energy.var(axis=0, ddof=1)
        means = map(with_error, energy.mean(axis=0), np.sqrt(variance / len(energy)), strict=True)
        print(name, *means, sep=" | ")
        print(
            *(f"{cost:.2g}" for cost in (*variance * seconds, variance.mean() * seconds)),
            flush=True,
        )


def hard_cluster(options):
    run, seconds = on_two_ranks(
        particles(particles=31, radius=3), 1, **{"stop.error": 0.2, "stop.walltime": 75}
    )
    peaks = parflat.peaks(run, provisional=True)
    print(f"{parflat.relax(run).energy:.6f} | {seconds:.0f} s | {rms(run.estimate.ln_g_error):.2g}")
    print(peaks, run, sep="\n", flush=True)
