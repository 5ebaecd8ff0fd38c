"""A progress bar on standard error: redrawn in a terminal, and ever rarer lines in a log."""

import sys
import time

from parflat.phrases import duration

WIDTH = 30


class Bar:
    """Shows nothing for work that ends within a second or two."""

    def __init__(self) -> None:
        self._start, self._terminal = time.monotonic(), sys.stderr.isatty()
        self._due = 1.0 if self._terminal else 5.0

    def __call__(self, task: str, share: float) -> None:
        if (seconds := time.monotonic() - self._start) < self._due:
            return
        self._due = seconds + 0.2 if self._terminal else 1.5 * seconds
        bar = ("#" * round(WIDTH * share)).ljust(WIDTH, ".")
        end = "\x1b[K\r" if self._terminal else "\n"
        line = f"{duration(seconds):>9}  [{bar}] {share:4.0%}  {task}"
        print(line, end=end, file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._terminal:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
