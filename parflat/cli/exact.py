"""Print the exact density of states of the periodic Ising model in one or two dimensions."""

import argparse
import sys

from parflat.cli.text import FORMATS, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=str.lower, choices=["ising"])
    parser.add_argument("--shape", type=int, nargs="+", required=True, metavar="SIDE")
    parser.add_argument("--J", type=float, default=1.0, help="the coupling (default: 1)")
    parser.add_argument("--format", type=str.lower, choices=FORMATS, default="table")


def execute(arguments: argparse.Namespace) -> None:
    from parflat.exact import ising

    dos = ising(arguments.shape, arguments.J)
    sys.set_int_max_str_digits(0)  # counts print in full
    energy = [int(value) if value.is_integer() else value for value in dos.energy.tolist()]
    print_table({"energy": energy, "count": dos.count, "ln_g": dos.ln_g.tolist()}, arguments.format)
