"""Collapse and folding of an HP protein. First: mpirun -n 2 parflat run jobs/protein.toml"""

import parflat

run = parflat.load("protein.h5")
print(f"Lowest energy {run.best.energy:g}, reached {run.evidence.descents} times from the coil")
for peak in parflat.peaks(run):
    print(f"C peaks at T = {peak.temperature}")
table = parflat.analyze(run, [0.2, 0.35, 0.7, 2])
folded = parflat.distribution(run, table["temperature"])["probability"][:: len(run.energy)]
for temperature, size, share in zip(
    table["temperature"], table["radius_of_gyration"], folded, strict=True
):
    print(f"T = {temperature:g}: R_g = {size:.2f}, and {share:.2%} of chains are in a ground state")
figure = parflat.plot(run, ["heat_capacity", "radius_of_gyration", "structure"], [0.1, 1.2])
figure.savefig("protein.png", dpi=150)
