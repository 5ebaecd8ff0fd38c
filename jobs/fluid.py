"""The phase diagram of the Lennard-Jones fluid:  mpirun -n 2 python jobs/fluid.py

Each temperature is one run, which resumes if it was stopped. Near the critical point the gap
between the densities closes as (T_c - T)^β, and their mean is linear in T.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from mpi4py import MPI

import parflat

BETA = 0.326  # of the 3D Ising class
MOST = {1.1: 385, 1.15: 370, 1.2: 360, 1.25: 345}  # particles, well beyond the liquid's peak

job, temperatures = Path(__file__).with_suffix(".toml"), np.array(list(MOST))
runs = [
    parflat.run(job, {"model.temperature": t, "order.max": most, "output": f"fluid-{t}.h5"})
    for t, most in MOST.items()
]
if MPI.COMM_WORLD.rank == 0:
    rows = [parflat.transitions(run).estimates for run in runs]
    names = ("vapour_density", "liquid_density", "pressure", "ln_activity", "barrier")
    print("T", *names, "seconds", sep="\t")
    for temperature, row, run in zip(temperatures, rows, runs, strict=True):
        print(temperature, *(row[name] for name in names), round(run.seconds), sep="\t")

    # The runs are independent, so drawing each from its errors gives those of the fit.
    values, errors = np.array(
        [[(r[n].value, r[n].error) for r in rows] for n in names[:2]]
    ).transpose(2, 0, 1)
    vapour, liquid = (
        np.random.default_rng(0).normal(values, errors, (1000, *values.shape)).transpose(1, 2, 0)
    )
    slope, start = np.polyfit(temperatures, (liquid - vapour) ** (1 / BETA), 1)
    critical, mean = -start / slope, np.polyfit(temperatures, (liquid + vapour) / 2, 1)
    density = mean[0] * critical + mean[1]
    print(f"T_c = {critical.mean():.3f} ± {critical.std():.3f}", end=", ")
    print(f"ρ_c = {density.mean():.3f} ± {density.std():.3f}")

    figure = Figure(figsize=(3.6, 2.8), layout="constrained")
    axes, fine = figure.subplots(), np.linspace(temperatures[0] - 0.02, critical.mean(), 400)
    gap = (slope.mean() * (fine - critical.mean())) ** BETA
    for side, value, error in zip((-1, 1), values, errors, strict=True):
        axes.plot(np.polyval(mean.mean(axis=1), fine) + side * gap / 2, fine, color="0.6")
        axes.errorbar(value, temperatures, xerr=error, fmt="o", color="#0072B2")
    axes.set(xlabel=r"Density $\rho$", ylabel="Temperature $T$")
    figure.savefig("fluid.png", dpi=150)
