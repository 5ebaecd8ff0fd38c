"""Measure what docs/performance.md reports:  python tests/benchmarks/benchmark.py

Run it on an idle machine. Cost is ε² × CPU seconds, where ε is the RMS difference from the exact
ln g with the mean difference removed.
"""

import argparse
import os
import resource
import runpy
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle BLAS threads would count as CPU time

import numpy as np
from baseline import lattice_gas_by_hand, textbook_ln_g

import parflat
from parflat.analysis.balance import guess_ln_g
from parflat.exact import ising
from parflat.launch import Launch
from parflat.models.catalogue import build_model
from parflat.plan import build_sampler, resolve
from parflat.sampling.tallies import frozen

BIN = Path(sys.executable).parent
JOB = Path(__file__).parents[2] / "jobs" / "ising2d.toml"
MODELS = {
    "Ising 32×32": {"name": "ising", "shape": [32, 32]},
    "Ising 31×45, open": {"name": "ising", "shape": [31, 45], "boundary": "open"},
    "Ising 12×12×12": {"name": "ising", "shape": [12, 12, 12]},
    "Ising 256×256": {"name": "ising", "shape": [256, 256]},
    "Potts q = 10, 32×32": {"name": "potts", "q": 10, "shape": [32, 32]},
    "Potts q = 3, 10×10×10": {"name": "potts", "q": 3, "shape": [10, 10, 10]},
}


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def run_afresh(job):
    Path("run.h5").unlink(missing_ok=True)
    return parflat.run(job | {"output": "run.h5"})


def with_parflat(method, side, seed):
    model = {"name": "ising", "shape": [side, side]}
    result = run_afresh({"seed": seed, "model": model, "method": {"name": method}})
    return result.ln_g, result.steps


def baseline_steps(side):
    """Long enough to be well into the 1/t regime, where cost no longer depends on length."""
    return int(1e9 * (side / 32) ** 2.5)


def with_baseline(side, seed):
    return textbook_ln_g(side, baseline_steps(side), seed), baseline_steps(side)


def with_program(program, side, seed):
    command = [program, str(side), str(baseline_steps(side)), str(seed)]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return np.loadtxt(table.splitlines())[:, 1], baseline_steps(side)


def cost(options):
    codes = {"baseline": with_baseline}
    if options.program:
        codes[options.program.name] = partial(with_program, options.program)
    codes |= {method: partial(with_parflat, method) for method in ("wang-landau", "cmc")}
    for code in codes.values():
        code(8, 0)  # compile
    print("| Lattice | Code | ns per move | ε | CPU s | Cost | Baseline / cost |")
    for side in options.sides:
        exact, rows = ising([side, side]).ln_g, {name: [] for name in codes}
        for seed in range(options.seeds):  # codes take turns, so that all see the same machine
            for turn, (name, code) in enumerate(codes.items()):
                start = cpu_seconds()
                ln_g, steps = code(side, seed * len(codes) + turn)
                rows[name].append((np.var(ln_g - exact), cpu_seconds() - start, steps))
        costs = {name: np.prod(np.array(rows[name])[:, :2], axis=1) for name in codes}
        for name in codes:
            square, seconds, steps = np.mean(rows[name], axis=0)
            mean, spread = costs[name].mean(), costs[name].std(ddof=1) / options.seeds**0.5
            print(
                f"| {side}×{side} | {name} | {seconds / steps * 1e9:.2f} | {square**0.5:.4f} "
                f"| {seconds:.2f} | {mean:.2g} ± {spread / mean:.0%} "
                f"| {costs['baseline'].mean() / mean:.3g} |",
                flush=True,
            )


def launch(ranks, *settings):
    """The result of the main job under mpirun, and the wall time of the whole command."""
    Path("ising2d.h5").unlink(missing_ok=True)
    command = [BIN / "mpirun", "-n", str(ranks), BIN / "parflat", "run", JOB]
    start = time.perf_counter()
    subprocess.run([*command, *(f"--set={s}" for s in settings)], capture_output=True, check=True)
    return parflat.load("ising2d.h5"), time.perf_counter() - start


def ranks(options):
    launch(2, "stop.steps=1")  # compile
    print(f"start-up: {launch(2, 'stop.steps=1')[1]:.2f} s for a whole run of one round")
    for side in options.sides:
        settings = f"model.shape=[{side},{side}]", "stop.error=1e-9"
        pairs = [
            [launch(n, *settings, f"stop.steps={n}e10")[0].steps_per_second for n in (1, 2)]
            for _ in range(3)
        ]
        one, two = np.median(pairs, axis=0)
        print(f"{side}×{side}: {one:.3g} moves/s on 1 rank, {two:.3g} on 2: {two / one:.2f}×")


def ns_per_move(job, overrides):
    """The best of two runs, the first of which also compiles."""
    rates = []
    for _ in range(2):
        Path("run.h5").unlink(missing_ok=True)
        rates.append(
            parflat.run(job, {"seed": 1, "output": "run.h5", **overrides}).steps_per_second
        )
    return 1e9 / max(rates)


def models(options):
    for name, model in MODELS.items():
        print(f"| {name} | {ns_per_move({'model': model}, {'stop.steps': 4e9}):.2f} |", flush=True)
    for job in sorted(JOB.parent.glob("*.toml")):
        if job.stem not in ("ising2d", "ising3d", "long", "potts"):
            steps = 1e9 if parflat.check(job).job.method.lanes == 64 else 2e7
            speed = ns_per_move(job, {"stop.steps": steps, "stop.error": 1e-9})
            print(f"| `{job.name}` | {speed:.3g} |", flush=True)


def overheads(options):
    """Of the contract over a hand-written loop, and of observables on the vector kernel."""
    for side in (8, 32):
        path, steps = JOB.with_name("lattice_gas.py"), 5 * 10**7
        parameters = {"side": side, "particles": side * side // 2}
        gas = runpy.run_path(str(path))["model"](**parameters)
        state, times = gas["initial_state"](np.random.default_rng(0)), []
        for _ in range(2):
            start = time.perf_counter()
            energy = int(gas["energy"](state.astype(int)))
            lattice_gas_by_hand(gas["near"], state, energy, steps, np.uint64(1))
            times.append((time.perf_counter() - start) / steps * 1e9)
        job = {"model": {"file": str(path), "parameters": parameters}}
        contract = ns_per_move(job, {"stop.steps": steps})
        print(
            f"lattice gas {side}×{side}: {contract:.1f} ns through the contract, "
            f"{min(times):.1f} by hand: {contract / min(times):.2f}×"
        )
    small = {"Ising 16×16": {"name": "ising", "shape": [16, 16]}}
    for name, model in (small | {k: v for k, v in MODELS.items() if "32×32" in k}).items():
        print(f"{name}: observables add {observable_overhead(model):.1%}")


def observable_overhead(model):
    """The median ratio over many short pairs of rounds, which a noisy machine slows alike."""
    job = parflat.read_job({"seed": 1, "model": model})
    built, random = build_model(job.model), np.random.default_rng(1)
    sampler = build_sampler(resolve(job, built, None), built)
    grid, landmarks = sampler.explore(random)
    walker = sampler.walker(grid, grid.outer.found, random)
    walker.enter(landmarks)
    engine, size = walker.engine, len(walker.window)

    def seconds(measured):
        walker.engine = engine._replace(sites=engine.sites._replace(measured=measured))
        start = time.perf_counter()
        walker.advance(ln_g, frozen(200, size))
        return time.perf_counter() - start

    ln_g = guess_ln_g(walker.counts(), grid.jumps)
    return np.median([seconds(True) / seconds(False) for _ in range(100)]) - 1


def checkpoints(options):
    save, spent = Launch.save, []

    def timed(self, result):
        start = time.perf_counter()
        save(self, result)
        spent.append(time.perf_counter() - start)

    Launch.save = timed
    for name, steps in (("Ising 32×32", 3e10), ("Ising 256×256", 2e11)):
        spent.clear()
        result = run_afresh({"seed": 1, "model": MODELS[name], "stop": {"steps": steps}})
        print(
            f"{name}: {len(spent) - 1} checkpoints of {Path('run.h5').stat().st_size / 1e6:.1f} MB "
            f"took {sum(spent[:-1]) / result.seconds:.2%} of {result.seconds:.0f} s"
        )
    Launch.save = save


def main():
    parts = {part.__name__: part for part in (cost, ranks, models, overheads, checkpoints)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--sides", nargs="+", type=int, default=[16, 32])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument(
        "--program",
        type=lambda name: Path(name).resolve(),
        help="another code to measure: PROGRAM SIDE STEPS SEED prints columns of E and ln g",
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for part in options.parts:
            parts[part](options)


if __name__ == "__main__":
    main()
