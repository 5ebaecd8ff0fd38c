"""Time the commands in docs/exact.md:  python tests/benchmarks/exact.py [WORD ...]

Run it on an idle machine. Words pick the commands that hold any of them.
"""

import sys
import tempfile

from timing import command

COMMANDS = [
    "exact ising --shape 32 32",
    "exact ising --shape 64 64",
    "exact ising --shape 63 65",
    "exact ising --shape 128 128",
    "exact ising --shape 128 128",  # now from the cache
    "exact ising --shape 256 256 --no-counts",
    "exact ising --shape 255 255 --no-counts",
    "exact ising --shape 512 512 --no-counts",
    "exact ising --shape 256 256 --temperatures 1:4:301",
    "exact ising --shape 3 3 3",
    "exact potts --q 10 --shape 3 3",
    "tmes --dim 1 --sizes 100000",
    "tmes --dim 2 --sizes 10",
    "tmes --dim 2 --sizes 12 --method exact",
    "tmes --dim 2 --sizes 16 --seed 1",
    "tmes --dim 2 --sizes 32 --seed 1",
    "tmes --dim 2 --sizes 64 --seed 1",
    "tmes --dim 2 --sizes 32 --seed 1 --tunnelling",
]


def main(words):
    with tempfile.TemporaryDirectory() as folder:
        for line in COMMANDS:
            if any(word in line for word in words or [""]):
                seconds, megabytes = command(
                    *line.split(), "--format", "csv", env={"XDG_CACHE_HOME": folder}
                )
                print(f"| `{line}` | {seconds:.1f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
