"""Print ln g and the observables of each level, or write the lowest state."""

import argparse

from parflat.cli import sources
from parflat.cli.text import print_numbers
from parflat.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="RUN.h5", help="runs of one job to merge")
    sources.add_format(parser, "csv")
    sources.add_provisional(parser)
    add = parser.add_argument
    add("--structure", metavar="FILE", help="write the lowest state instead, as in best.xyz")
    add("--lattice-constant", type=float, metavar="Å", help="for that: a built-in lattice's, or σ")
    add("--relax", action="store_true", help="first take the state down to its minimum")


def execute(arguments: argparse.Namespace) -> None:
    from parflat.analysis.export import levels
    from parflat.analysis.sources import merge, require_converged
    from parflat.reporting.wording import ANCHORS

    if arguments.relax and not arguments.structure:
        raise InputError("--relax: applies to the lowest state; add --structure FILE")
    result = merge(arguments.files)
    require_converged(result, arguments.provisional)
    if arguments.structure:
        from parflat.analysis.structure import lowest_structure, write_structure

        atoms = lowest_structure(result, arguments.lattice_constant, arguments.relax)
        write_structure(atoms, arguments.structure)
        state = "the lowest state" + ", relaxed" * arguments.relax
        print(f"{arguments.structure}: {state}, at energy {atoms.info['energy']:.10g}")
        return
    sources.note(f"ln g is {ANCHORS[result.estimate.anchor]}")
    sources.note_units(result.job.model.unit or "")
    print_numbers(levels(result), arguments.format)
