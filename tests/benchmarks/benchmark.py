"""Measure what docs/performance.md reports. Run it on an idle machine:

python tests/benchmarks/benchmark.py PART [PART ...]
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle BLAS threads would count as CPU time
sys.path.insert(0, str(Path(__file__).parents[1]))

import costs
import materials
import peers
import soft_matter
import speeds
import spread
import vector_spins
from cases import CASES, glass_file

PARTS = {
    "cost": costs.cost,
    "methods": costs.methods,
    "tuning": costs.tuning,
    "peers": peers.peers,
    "real": materials.real,
    "glasses": materials.glasses,
    "expansion": materials.expansion,
    "large-alloy": materials.large_alloy,
    "magnets": vector_spins.against_release,
    "magnet-terms": vector_spins.terms,
    "magnet-tempering": vector_spins.against_tempering,
    "proteins": soft_matter.proteins,
    "fluid": soft_matter.fluid,
    "fluid-release": soft_matter.fluid_against_release,
    "boxes": soft_matter.boxes,
    "cluster": soft_matter.cluster,
    "hard-cluster": soft_matter.hard_cluster,
    "avx2": speeds.avx2,
    "models": speeds.models,
    "commands": speeds.commands,
    "ranks": spread.ranks,
    "large": spread.large,
    "projection": spread.projection,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", type=int, help="default: from 6 to 48, by the case")
    parser.add_argument("--workers", type=int, default=1, help="seeds to run at once")
    parser.add_argument(
        "--program",
        type=lambda name: Path(name).resolve(),
        help="the baseline for square Ising lattices: PROGRAM SIDE STEPS SEED prints E and ln g",
    )
    parser.add_argument(
        "--release",
        help="for `real`, `magnets`, `fluid-release`: the Python of an install of 0.1.0",
    )
    parser.add_argument(
        "--tempering",
        type=lambda name: Path(name).resolve(),
        help="for `glasses`: PROGRAM SWEEPS SEED reads edges, and prints a line, then T and U",
    )
    parser.add_argument("--folder", type=Path, help="keep the runs and figures there")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(options.folder or folder)
        glass_file()
        for part in options.parts:
            PARTS[part](options)


if __name__ == "__main__":
    main()
