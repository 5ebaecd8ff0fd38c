"""Show the progress and health of a run, also while it runs."""

import argparse
import time
from pathlib import Path

from parflat.cli.text import print_table
from parflat.formatting import duration
from parflat.storage.lock import is_being_written


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="RUN.h5", type=Path)


def execute(arguments: argparse.Namespace) -> None:
    from parflat.analysis.tmes import window_tmes
    from parflat.cli import summary
    from parflat.reporting.advice import advice, move_table, seconds_left, window_table
    from parflat.reporting.wording import headline
    from parflat.storage.results import load

    path, alive = arguments.file, is_being_written(arguments.file)
    if alive and not path.exists():
        print("Status: running; the first checkpoint has not been written yet.")
        return
    result = load(path)
    state = result.status
    if alive:
        state = "running"
    elif state == "running":
        state = "killed"
    print(headline(result))
    print(f"Status: {state}; saved {duration(max(time.time() - path.stat().st_mtime, 0))} ago.")
    print_table(window_table(result) | window_tmes(result).columns())
    if moves := move_table(result):
        print_table(moves)
    summary.print_verdict(result)
    if result.converged:
        print(advice(result))
    elif result.status != "complete":
        left = seconds_left(result)
        print(f"Time left: {'unknown so far' if left is None else duration(left)}.")
